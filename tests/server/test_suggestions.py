"""Suggestions: in the service, and by role through a server."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import ingest
from ingest.api.errors import ConfigError, ConflictError, ForbiddenError, NotFoundError
from ingest.catalog import Decision, EditRequest, Rights, ThreadFilter
from ingest.mcp.tools import tool_named
from tests.support import shop
from tests.support.portal import Visitor
from tests.support.served import token
from tests.support.workspace import Workspace, entry, urn

A, B = urn("a"), urn("b")
PII, NOT_ADMIN = [EditRequest("tag", "pii")], Rights(is_admin=False)


def records(*columns):
    owners = [{"owner": "urn:li:corpuser:olga", "type": "DATA_STEWARD"}]
    return [
        shop.schema(A, "id", *columns),
        entry(A, "datasetProperties", {"description": "Said"}),
        entry(A, "ownership", {"owners": owners}),
        entry(B, "datasetProperties", {}),
    ]


@pytest.fixture
def work(tmp_path, monkeypatch, new_catalog):
    monkeypatch.chdir(tmp_path)
    return Workspace(tmp_path, new_catalog())


@pytest.fixture
def catalog(work):
    work.replay(records("email"))
    with work.open() as opened:
        yield opened


def suggest(catalog, *request, by="bob", column=None):
    return catalog.suggest(by, "a", [EditRequest(*request)], column, "")


def accept(catalog, made, by="olga", rights=NOT_ADMIN, seen=None):
    return catalog.decide(by, Decision(made.id, "accepted", seen=seen), rights)


def test_an_accepted_one_is_one_edit_that_names_both_and_rolls_back(catalog, work):
    made = catalog.suggest("bob", "a", PII, "EMAIL", "It is personal")
    assert (made.summary, made.reason) == ("Add the tag pii to a.email", "It is personal")
    assert made.notes == ["The tag pii is new to the catalog."]
    assert catalog.describe("a").columns[1].tags == []
    assert catalog.suggestions("a", "open", 0, 9, "email").total == 1
    assert catalog.suggestions("a", "open", 0, 9, "id").total == 0

    runs, done = len(work.runs()), accept(catalog, made)
    assert done.summary == "Added the tag pii to a.email (suggested by bob, accepted by olga)"
    assert [change.urn for change in done.changes] == [A]
    assert len(work.runs()) == runs + 1
    assert catalog.suggestion(made.id).state == "accepted"
    assert catalog.suggestions(None, "closed", 0, 9).total == 1
    assert "@olga (suggested by bob)" in work.cli("blame", "a").output
    assert catalog.timeline("a", ())[-1].summary == done.summary
    assert "suggested by bob, accepted by olga" in work.cli("timeline", "a").output
    assert done.summary in tool_named("changes", edits=False).call(catalog, {"name": "a"}, "cy")

    work.cli("rollback", "--run-id", done.run_id, "--yes")
    assert catalog.describe("a").columns[1].tags == []
    assert catalog.suggestion(made.id).state == "open"
    accept(catalog, made)
    assert len(catalog.describe("a").columns[1].tags) == 1


@pytest.mark.parametrize("verdicts", [("accepted", "declined"), ("declined", "accepted")])
def test_a_restore_gives_no_second_outcome(catalog, work, verdicts):
    made = suggest(catalog, "tag", "pii")

    def decide(verdict):
        return catalog.decide("olga", Decision(made.id, verdict, "Because")).run_id

    def assert_is(verdict):
        assert catalog.suggestion(made.id).state == verdict
        assert work.tags(A) == ["pii"] * (verdict == "accepted")

    first = decide(verdicts[0])
    work.cli("rollback", "--run-id", first, "--yes")
    [(rollback,)] = work.query("SELECT id FROM run WHERE kind = 'rollback'")
    second = decide(verdicts[1])
    for command, run in (("restore", first), ("rollback", rollback)):
        refusal = work.cli(command, "--run-id", run, "--yes", code=1).output
        assert f"olga has decided that suggestion anew, in run {second}" in refusal
    assert_is(verdicts[1])
    work.cli("rollback", "--run-id", second, "--yes")
    work.cli("restore", "--run-id", first, "--yes")
    work.cli("restore", "--run-id", second, "--yes", code=1)
    assert_is(verdicts[0])


@pytest.mark.parametrize("column", [None, "email"])
@pytest.mark.parametrize("kind", ["description", "deprecation", "tag"])
def test_a_list_knows_which_are_stale(catalog, kind, column):
    def stale():
        return [each.is_stale for each in catalog.suggestions_to_decide("olga", False, 9).items]

    suggest(catalog, kind, "Mine", column=column)
    new_role = [
        EditRequest("owner", "olga", True),
        EditRequest("owner", "olga", False, "BUSINESS_OWNER"),
    ]
    catalog.suggest("bob", "a", new_role, None, "")
    catalog.edit("ann", "a", [EditRequest("description", "Elsewhere")], "id")
    assert stale() == [False, False]
    catalog.edit("ann", "a", [EditRequest(kind, "Mine")], column)
    assert stale() == [False, True]


def test_the_portals_lists_mark_what_has_changed_or_gone(catalog, work, api):
    suggest(catalog, "description", "Bob's")
    suggest(catalog, "description", "Where to write", column="email")
    catalog.edit("ann", "a", [EditRequest("description", "Ann's")])
    work.replay(records())
    for path in ("/", "/suggestions", "/suggestions?mine=true", "/entity?urn=a"):
        page = Visitor(api).read(path)
        assert "Change the description of a Changed since" in page
        assert "Add a description to a.email Cannot be accepted" in page


def test_one_waits_for_whom_it_mentions_and_its_reason_is_no_reply(catalog, api):
    catalog.start_thread("cy", "b", "Hello")
    made = catalog.suggest("bob", "a", PII, "id", "Is it, @cy?")
    catalog.start_thread("bob", "a", "Unique?", "id")
    column = Visitor(api).read("/entity/column?urn=a&column=id")
    assert column.count(made.summary) == 1
    assert "Unique?" in column
    waiting = catalog.threads(ThreadFilter(waiting_for="cy")).threads
    assert [thread.id for thread in waiting] == [made.id]
    assert [t.title for t in catalog.threads(ThreadFilter(waiting_for="olga")).threads] == [
        "Unique?"
    ]
    assert "1 reply" not in Visitor(api).read("/discussions")
    catalog.reply("cy", made.id, "Yes")
    assert "1 reply, the last by cy" in Visitor(api).read("/discussions")


def test_graphql_deprecates_a_table_and_a_column(catalog, api):
    def edit(arguments):
        api.graphql(f'mutation {{ edit(urn: "a", {arguments}) {{ runId }} }}')
        return catalog.describe("a")

    assert edit('deprecationNote: "Slow", replacement: "b"').deprecation == f"Slow; replaced by {B}"
    assert edit('column: "email", deprecated: true').columns[1].deprecation is not None
    assert edit("deprecated: false").deprecation is None


def test_an_outcome_outlasts_a_rollback_of_the_proposal(catalog, work):
    made, proposal = suggest(catalog, "tag", "pii"), work.runs()[0]["run_id"]
    accept(catalog, made)
    work.cli("rollback", "--run-id", proposal, "--yes")
    kept = catalog.suggestion(made.id)
    assert (kept.state, kept.by, kept.summary) == ("accepted", "bob", made.summary)
    assert work.tags(A) == ["pii"]


@pytest.mark.parametrize(
    ("request_", "column", "error", "words"),
    [
        (("tag", "x"), "nothing", NotFoundError, "no column"),
        (("tag", "x", True), None, NotFoundError, "has no tag x"),
        (("link", "ftp://x"), None, ConfigError, "not a link"),
        (("description", "Said"), None, ConfigError, "change nothing"),
        (("description", "x", False, None, "Older"), None, ConflictError, "Said"),
        (("tag", "pii"), None, ConflictError, "bob has suggested that already"),
    ],
)
def test_it_is_checked_when_proposed(catalog, request_, column, error, words):
    suggest(catalog, "tag", "pii")
    with pytest.raises(error, match=words):
        suggest(catalog, *request_, by="cy", column=column)
    assert catalog.suggestions(None, "open", 0, 9).total == 1


def test_a_stale_one_is_accepted_only_with_the_present_text_seen(catalog):
    made = suggest(catalog, "description", "Bob's")
    assert not made.is_stale
    catalog.edit("ann", "a", [EditRequest("description", "Ann's")])
    stale = catalog.suggestion(made.id)
    assert stale.is_stale
    assert (stale.differences[0].before, stale.differences[0].after) == ("Ann's", "Bob's")
    catalog.edit("ann", "a", [EditRequest("description", "Ann's second")])
    for seen in (None, made.fingerprint, stale.fingerprint):
        with pytest.raises(ConflictError, match="has changed"):
            accept(catalog, made, seen=seen)
    accept(catalog, made, seen=catalog.suggestion(made.id).fingerprint)
    assert catalog.describe("a").description == "Bob's"
    assert catalog.suggestion(made.id).differences[0].before == "Ann's second"


def test_it_follows_a_rename_and_says_when_its_column_has_gone(catalog, work):
    made = suggest(catalog, "description", "Where to write", column="email")
    work.replay(records("address"))
    assert "no column" in catalog.suggestion(made.id).problem
    with pytest.raises(NotFoundError, match="no column"):
        accept(catalog, made)
    catalog.move("ann", "a", None, [("email", "address")])
    assert accept(catalog, made).summary.startswith("Added a description to a.address")


def test_who_may_decide(catalog):
    made = suggest(catalog, "owner", "bob")
    assert catalog.suggestions_to_decide("bob", False, 9).total == 0
    assert catalog.suggestions_to_decide("Olga", False, 9).total == 1
    assert catalog.suggestions_to_decide("root", True, 9).total == 1
    with pytest.raises(ForbiddenError, match="Only an owner"):
        accept(catalog, made, "bob")
    with pytest.raises(ForbiddenError, match="Only bob"):
        catalog.decide("olga", Decision(made.id, "withdrawn"))
    with pytest.raises(ConfigError, match="a reason"):
        catalog.decide("olga", Decision(made.id, "declined", " "))
    catalog.decide("olga", Decision(made.id, "declined", "Ask Finance"), NOT_ADMIN)
    declined = catalog.suggestion(made.id)
    assert (declined.state, declined.decision_reason) == ("declined", "Ask Finance")

    own = suggest(catalog, "tag", "pii", by="assistant:olga")
    with pytest.raises(ForbiddenError, match="someone else"):
        accept(catalog, own, "Olga", Rights(is_admin=True, needs_another=True))
    catalog.decide("olga", Decision(own.id, "withdrawn"), NOT_ADMIN)
    assert catalog.suggestions(None, "open", 0, 9).total == 0


def test_of_two_who_decide_at_once_one_wins(catalog, work):
    made = suggest(catalog, "tag", "pii")

    def decide(verdict):
        with work.open() as own:
            try:
                own.decide(verdict, Decision(made.id, verdict, "Because"))
            except ConflictError as error:
                return str(error)

    with ThreadPoolExecutor() as pool:
        told = {*pool.map(decide, ["accepted", "declined"])}
    winner = catalog.suggestion(made.id).state
    assert told == {None, f"{winner} has {winner} that suggestion already."}
    assert ("pii" in str(catalog.get("a"))) == (winner == "accepted")


def test_commands_and_an_assistant(catalog, work):
    asked = {"name": "a.email", "deprecation_note": "Unused", "reason": "No query reads it"}
    answer = tool_named("suggest", edits=False).call(catalog, asked, "bob")
    assert json.loads(answer)["data"]["suggested"] == "Deprecate a.email"
    work.cli("edit", "a", "--suggest", "--description", "Mine", "--as", "cy")
    mine, theirs = json.loads(work.cli("suggestion", "list", "--json").stdout)
    assert theirs["by"] == "assistant:bob"
    assert "Deprecate a.email" in work.cli("suggestion", "list", "a").output
    work.cli("suggestion", "decline", theirs["id"], "--reason", "It is read monthly")
    assert "It is read monthly" in work.cli("suggestion", "show", theirs["id"]).output
    heard = tool_named("threads", edits=False).call(catalog, {"thread": theirs["id"]}, "bob")
    assert json.loads(heard)["data"]["state"] == "declined"
    assert "It is read monthly" in heard
    work.cli("edit", "a", "--description", "Newer")
    assert "stale" in work.cli("suggestion", "list").output
    seen = work.cli("suggestion", "show", mine["id"]).output.split()[-1]
    assert "suggested by cy" in work.cli("suggestion", "accept", mine["id"], "--seen", seen).output


def test_through_a_server_a_reader_suggests_and_a_reader_who_owns_accepts(catalog, work, serve):
    roles = {"bob": "reader", "olga": "reader", "eve": "editor"}
    secrets = {name: token(work, name, role) for name, role in roles.items()}
    url = serve().url
    bob, olga, eve = (ingest.connect(url, token=secrets[name]) for name in roles)
    with bob, olga, eve:
        made = bob.suggest("a", replacement="b", add_tags="old", reason="See b")
        assert [each.reason for each in olga.suggestions("a")] == ["See b"]
        for other in (bob, eve):
            with pytest.raises(ForbiddenError, match="Only an owner"):
                other.accept(made.id)
        assert "suggested by bob, accepted by olga" in olga.accept(made.id).summary
        assert bob.describe("a").deprecation == f"replaced by {B}"
        with pytest.raises(ConflictError, match="olga has accepted"):
            bob.withdraw(made.id)
        assert eve.edit("a", add_tags="old").run_id is None
        assert eve.edit("a", deprecated=False).summary == "Ended the deprecation of a"


def test_where_approval_is_required_the_forms_suggest_and_nobody_accepts_their_own(
    catalog, work, serve
):
    catalog.edit("ann", "a", PII, "email")
    secrets = {"eve": token(work, "eve", "editor"), "root": token(work, "root", "admin")}
    api = serve(approval={"tags": ["pii"]})
    visitor = Visitor(api)
    visitor.post("/sign-in", form_at="/sign-in", token=secrets["eve"])
    assert "Suggest a description" in visitor.read("/entity/column?urn=a&column=email")
    assert "Add a description" in visitor.read("/entity/column?urn=a&column=id")
    form = {"urn": A, "column": "email", "kind": "description", "value": "Eve's text"}
    assert "Eve's text" in visitor.post("/entity/edit", 403, **form)
    assert "Suggested by eve" in visitor.post("/entity/suggest", **form)
    with ingest.connect(api.url, token=secrets["root"]) as root:
        root.accept(root.suggestions()[0].id)
        own = root.suggest("a", column="email", remove_tags="pii")
        with pytest.raises(ForbiddenError, match="someone else"):
            root.accept(own.id)


def test_a_suggestion_shows_as_text_and_names_its_replacement(catalog, api):
    made, visitor = suggest(catalog, "deprecation", "<b>Old</b>", False, "b"), Visitor(api)
    assert "<b>Old</b>; replaced by b (sqlite)" in visitor.read(f"/suggestion?id={made.id}")
    assert "replaced by b (sqlite)" in visitor.read("/suggestions")
