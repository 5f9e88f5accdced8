"""Where a setting requires approval, only owners and admins change curation directly."""

from dataclasses import replace

import pytest

from ingest.api.errors import ConfigError
from ingest.catalog import ANY_COLUMN, Caller, edit_requests
from ingest.model.urn import field_urn
from ingest.server import workers
from ingest.server.routing import NeedsWriter, WorkRequest
from ingest.server.settings import Settings
from ingest.server.table import ROUTES
from tests.catalog.test_upgrade import make_it_0001
from tests.support import shop
from tests.support.portal import Visitor
from tests.support.served import as_proposal, serving, token
from tests.support.workspace import Workspace, entry, urn

LEDGER, MODEL, USERS = urn("ledger"), urn("ledger", "dbt"), urn("users")
COPY, FREE, TEAMS = urn("copy"), urn("free"), urn("teams")
FINANCE, TAX, PII = "urn:li:domain:f1", "urn:li:domain:tax", "urn:li:tag:pii"
GROUP, EVE = "urn:li:corpGroup:books", "urn:li:corpuser:eve"
SETTING = {"domains": "Finance", "tags": "PII"}


def group(*members):
    people = [f"urn:li:corpuser:{name}" for name in members]
    return entry(GROUP, "corpGroupInfo", {"admins": [], "members": people, "groups": []})


def noted(entity, column, **note):
    notes = [{"fieldPath": column, **note}]
    return entry(entity, "editableSchemaMetadata", {"editableSchemaFieldInfo": notes})


def siblings(entity, other):
    return entry(entity, "siblings", {"siblings": [other], "primary": False})


def estate():
    """The ledger is in a subdomain by its dbt model, and copy.mail inherits from users.email."""
    return [
        entry(FINANCE, "domainProperties", {"name": "Finance"}),
        entry(TAX, "domainProperties", {"name": "Tax", "parentDomain": FINANCE}),
        *(shop.schema(each, "id", "email") for each in (LEDGER, MODEL, USERS, FREE, TEAMS)),
        *(siblings(LEDGER, MODEL), siblings(MODEL, LEDGER), shop.described(LEDGER, "Books")),
        *(entry(MODEL, "domains", {"domains": [TAX]}), shop.owned(MODEL, "ann")),
        noted(USERS, "email", globalTags={"tags": [{"tag": PII}]}),
        *(shop.owned(USERS, "ann"), shop.schema(COPY, "id", "mail")),
        shop.reads(COPY, USERS, mail="email"),
        *(shop.tagged(TEAMS, "pii"), group("ann")),
        entry(TEAMS, "ownership", {"owners": [{"owner": GROUP, "type": "TECHNICAL_OWNER"}]}),
    ]


@pytest.fixture
def people(work, serve):
    """An owner, another editor and an admin."""
    work.replay(estate())
    roles = {"ann": "editor", "eve": "editor", "root": "admin"}
    secrets = [token(work, name, role) for name, role in roles.items()]
    api = serve(approval=SETTING, mcp={"allow_edits": True})
    return [api.using(secret) for secret in secrets]


def signed_in(api):
    visitor = Visitor(api)
    visitor.post("/sign-in", 200, "/", token=api.token)
    return visitor


def test_what_is_protected(work):
    work.replay(estate())
    with work.open() as catalog:
        labels = catalog.approval_labels("domain", ["finance"])
        labels += catalog.approval_labels("tag", [PII])
        assert labels == [FINANCE, PII]
        for place in (
            *([LEDGER], [MODEL], [LEDGER, "id"], [USERS, "EMAIL"], [USERS, ANY_COLUMN]),
            *([COPY, "mail"], [field_urn(COPY, "mail")], [TAX], [PII]),
        ):
            assert catalog.requires_approval(labels, *place), place
        for place in ([FREE], [FREE, ANY_COLUMN], [USERS], [USERS, "id"], [urn("unknown")]):
            assert not catalog.requires_approval(labels, *place), place


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"domains": "Finanse"}, "Did you mean `Finance`"),
        ({"tags": ["pii", "urn:li:tag:pi"]}, "no such tag"),
        ({"tags": FINANCE}, "no such tag"),
    ],
)
def test_a_misspelt_label_stops_the_server(work, serve, setting, said):
    work.replay(estate())
    with pytest.raises(ConfigError, match="needs tokens"):
        serve(approval=SETTING)
    token(work, "ann", "editor")
    with pytest.raises(ConfigError, match=said):
        serve(approval=setting)


def test_no_route_can_store_what_its_caller_may_not(work, monkeypatch):
    """Whatever a handler does with its catalog, also that of a route which is yet to be written."""
    work.replay(estate())

    def edit(call):
        call.start_writing()
        call.catalog.edit(call.person, LEDGER, edit_requests({}, {}, "Mine"))

    def withdraw(call):
        call.start_writing()
        call.catalog.retire_pipeline(call.person, "main")

    with work.open() as catalog:
        worker = workers.Worker(catalog.location, Settings(approval={"domains": FINANCE}))
    with worker.catalog:
        for route in (route for route in ROUTES if route.method != "GET"):
            for handler in (edit, withdraw):
                monkeypatch.setitem(workers._ROUTES, route.name, replace(route, handler=handler))
                work_request = WorkRequest(
                    route.name, Caller("eve", "editor"), {}, b"", {}, b"", route.lane
                )
                if isinstance(answer := worker.answer(work_request), NeedsWriter):
                    answer = worker.answer(replace(work_request, lane="write"))
                assert answer.status == 403, route.name
    assert len(work.runs("--all")) == 1


def test_each_way_of_editing_is_refused_with_the_way_to_suggest(work, people, monkeypatch):
    ann, eve, root = people
    before = work.export()
    for edit in (
        {"urn": LEDGER, "description": "Mine"},
        {"urn": LEDGER, "description": "Books"},
        {"urn": MODEL, "remove": {"domains": [TAX]}},
        {"urn": LEDGER, "add": {"owners": ["eve"]}},
        {"urn": USERS, "add": {"owners": ["eve"]}},
        {"urn": USERS, "column": "email", "remove": {"tags": ["pii"]}},
        {"urn": COPY, "column": "mail", "remove": {"tags": ["pii"]}},
        {"urn": PII, "propagation": "none"},
        {"urn": PII, "add": {"owners": ["eve"]}},
    ):
        assert "--suggest" in eve.post("edits", edit, 403)["message"], edit
    mutation = 'mutation($urn: String!) { edit(urn: $urn, description: "x") { runId } }'
    assert "the domain Tax" in eve.graphql(mutation, 403, urn=LEDGER)
    arguments = {"name": "edit", "arguments": {"name": LEDGER, "description": "x"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": arguments}
    accept = {"Accept": "application/json, text/event-stream"}
    assert "need approval" in str(eve.post("/mcp", message, headers=accept))
    form = {"urn": LEDGER, "kind": "tag", "value": "pii"}
    assert "an owner (ann)" in signed_in(eve).post("/entity/edit", 403, "/", **form)
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", eve.token)
    command = "edit", LEDGER, "--description", "x"
    assert "need approval" in Workspace(work.folder, eve.url).cli(*command, code=1).output
    assert work.export() == before

    eve.post("edits", {"urn": USERS, "column": "id", "description": "Key"})
    eve.post("edits", {"urn": FREE, "add": {"tags": ["pii"]}})
    eve.post("edits", {"urn": FREE, "remove": {"tags": ["pii"]}}, 403)
    root.post("edits", {"urn": FREE, "remove": {"tags": ["pii"]}})
    ann.post("edits", {"urn": LEDGER, "description": "By its owner"})
    ann.post("edits", {"urn": TEAMS, "description": "By a member of its group"})
    ann.post("edits", {"urn": USERS, "column": "email", "remove": {"tags": ["pii"]}})


def test_a_move_needs_approval_at_either_end(work, people):
    ann, eve, _ = people
    old = urn("old")
    work.replay([shop.described(old), shop.described(FREE)], name="other")
    eve.post("edits", {"urn": old, "add": {"owners": ["eve"]}})
    work.replay([shop.described(FREE)], name="other")
    eve.post("moves", {"old": old, "new": COPY}, 403)
    work.replay([each for each in estate() if each["entityUrn"] != TEAMS])
    move, runs = {"old": TEAMS, "new": FREE}, work.runs("--all")
    for dry_run in (True, False):
        refused = eve.post("moves", move | {"dry_run": dry_run}, 403)
        assert "Ask one to confirm the rename" in refused["message"]
    click = {"command": f"ingest move '{TEAMS}' '{FREE}'"}
    assert "need approval" in signed_in(eve).post("/renames/confirm", 403, "/", **click)
    assert ann.post("moves", move | {"dry_run": True})["entities"]
    assert work.runs("--all") == runs
    assert "Move of teams to free" in signed_in(ann).post("/renames/confirm", 200, "/", **click)


@pytest.mark.parametrize(
    ("old", "new"),
    [("urn:li:corpuser:ann", EVE), (GROUP, "urn:li:corpGroup:mine"), (PII, "urn:li:tag:x")],
)
def test_renaming_an_owner_or_a_label_is_no_way_round(work, people, old, new):
    _, eve, _ = people
    work.replay([each for each in estate() if each["entityUrn"] != GROUP])
    eve.propose([entry(new, "status", {"removed": False})])
    assert "need approval" in eve.post("moves", {"old": old, "new": new}, 403)["message"]


def test_undoing_ones_own_edit_needs_approval_from_its_preview_on(work, people):
    ann, eve, root = people
    edits = [
        eve.post("edits", {"urn": FREE, "description": text})["run_id"] for text in ("One", "Two")
    ]
    assert "Roll back this run?" in signed_in(eve).get(f"/run/undo?id={edits[1]}")
    eve.post("rollback", {"run_id": edits[1]})
    root.post("edits", {"urn": FREE, "add": {"tags": ["pii"]}})
    owners_edit = {"run_id": ann.post("edits", {"urn": LEDGER, "description": "Hers"})["run_id"]}
    before = work.export(), work.runs("--all")
    for dry_run in (True, False):
        for path, run_id in zip(("rollback", "restore"), edits, strict=True):
            refused = eve.post(path, {"run_id": run_id, "dry_run": dry_run}, 403)
            assert "need approval" in refused["message"]
    assert "need approval" in signed_in(eve).get(f"/run/undo?id={edits[0]}", 403)
    shown = ann.post("rollback", owners_edit | {"dry_run": True})
    assert (work.export(), work.runs("--all")) == before
    assert ann.post("rollback", owners_edit | {"expect": shown["fingerprint"]})["run_id"]


def test_anybody_discusses_and_suggests_there_and_an_owner_decides(work, people):
    ann, eve, root = people
    olga, cy = (eve.using(token(work, name, "reader")) for name in ("olga", "cy"))
    root.post("edits", {"urn": LEDGER, "add": {"owners": ["olga"]}})
    root.post("edits", {"urn": "urn:li:corpuser:ann", "add": {"tags": ["pii"]}})

    def decide(who, suggestion, verdict, status=200):
        decision = {"id": suggestion["id"], "verdict": verdict, "reason": "So"}
        return who.post("suggestions/decide", decision, status)

    for who in (eve, cy, ann):
        who.post("threads", {"urn": USERS, "column": "email", "text": "Why, @ann?"})
        who.post("following", {"urn": LEDGER})
    made = cy.post("suggestions", {"urn": LEDGER, "description": "Better"})
    decide(eve, made, "accepted", 403)
    accepted = decide(olga, made, "accepted")
    assert "suggested by cy, accepted by olga" in accepted["summary"]
    eve.post("rollback", {"run_id": accepted["run_id"]}, 403)

    mine = {"urn": USERS, "add": {"owners": ["eve"]}}
    decide(eve, eve.post("suggestions", mine), "withdrawn")
    declined = decide(ann, made := eve.post("suggestions", mine), "declined")
    ann.post("rollback", {"run_id": declined["run_id"]})
    decide(ann, made, "accepted")
    own = eve.post("suggestions", {"urn": USERS, "column": "email", "remove": {"tags": ["pii"]}})
    decide(eve, own, "accepted", 403)
    ann.post("rollback", {"run_id": decide(ann, own, "accepted")["run_id"]})


def test_a_token_of_the_last_release_needs_approval_until_its_pipeline_is_given(work):
    work.replay(estate())
    secret = token(work, "etl", "editor")
    make_it_0001(work)
    with serving(work, approval=SETTING) as api:
        etl, change = api.using(secret), [shop.described(LEDGER, "Mine")]
        etl.propose([shop.used(LEDGER, 3)], pipelineName="main")
        refused = etl.propose(change, 403, pipelineName="main")
        assert "ingest token give etl --pipeline main" in refused["message"]
        work.cli("token", "give", "etl", "--pipeline", "main")
        etl.propose(change, pipelineName="main")


STAMP = {"time": 0, "actor": EVE}
WAYS_ROUND = [
    shop.described(LEDGER, "Mine"),
    entry(LEDGER, "editableDatasetProperties", {"description": "Mine"}),
    shop.owned(COPY, "eve"),
    shop.tagged(LEDGER, "x"),
    entry(
        LEDGER, "glossaryTerms", {"terms": [{"urn": "urn:li:glossaryTerm:x"}], "auditStamp": STAMP}
    ),
    entry(MODEL, "domains", {"domains": ["urn:li:domain:other"]}),
    entry(LEDGER, "deprecation", {"deprecated": True, "note": "", "actor": EVE}),
    noted(COPY, "mail", description="Mine"),
    shop.tagged(field_urn(COPY, "mail"), "x"),
    entry(TAX, "domainProperties", {"name": "Tax", "parentDomain": "urn:li:domain:other"}),
    entry(LEDGER, "globalTags", [{"op": "remove", "path": f"/tags/{PII}"}], "PATCH"),
    siblings(FREE, USERS),
    group("ann", "eve"),
    group("ann", "friend"),
    entry(EVE, "groupMembership", {"groups": [GROUP]}),
    entry("urn:li:corpuser:ann", "corpUserEditableInfo", {"email": "friend@example.com"}),
]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_pipeline_writes_there_only_if_an_admin_gave_it(work, request, database):
    if database == "postgres":
        work.catalog = request.getfixturevalue("postgres_server").new_schema()
    work.replay(estate())
    secret, before = token(work, "eve", "editor"), work.export()
    with serving(work, approval=SETTING) as api:
        eve = api.using(secret)
        sink = {"type": "datahub-rest", "config": {"server": api.url, "token": secret}}
        for way in WAYS_ROUND:
            reply = eve.send("POST", "/aspects?action=ingestProposal", json=_proposal(way))
            assert reply.status_code == 403, (way, reply.text)
            assert "ingest token give eve --pipeline mine" in reply.text
        refused = work.replay(WAYS_ROUND[:1], name="mine", sink=sink, code=1)
        assert "need approval" in refused["error"]
        assert work.export() == before
        harmless = [shop.used(LEDGER, 3), shop.reads(LEDGER, FREE), shop.described(FREE, "x")]
        eve.propose(harmless, pipelineName="mine")
        work.cli("token", "give", "eve", "--pipeline", "mine")
        work.replay(WAYS_ROUND[:1], name="mine", sink=sink)
        eve.propose(WAYS_ROUND[1:], pipelineName="mine")


def _proposal(way):
    return {"proposal": as_proposal(way, pipelineName="mine")}


def test_a_pipeline_that_was_only_taken_cannot_withdraw_what_protects(work, people):
    _, eve, _ = people
    sink = {"type": "datahub-rest", "config": {"server": eve.url, "token": eve.token}}
    new, others = urn("new"), [shop.described(urn(name)) for name in "abc"]
    table, lineage = shop.schema(new, "mail"), shop.reads(new, USERS, mail="email")
    work.replay([*others, table, lineage], name="mine", sink=sink)
    for left in ([table, shop.reads(new, USERS)], [entry(new, "status", {"removed": True})]):
        refused = work.replay([*others, *left], name="mine", sink=sink, code=1)
        assert "the tag pii" in refused["error"]
