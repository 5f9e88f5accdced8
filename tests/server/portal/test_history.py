"""History, runs, undo and incidents, through the service and a browser without scripts."""

import html
import random
import re

import pytest

from ingest.api.errors import ConflictError
from ingest.catalog import DeleteRequest, EditRequest
from ingest.catalog.curate.manual_run import ManualRun
from ingest.cli import undo
from ingest.server.portal.differences import difference
from tests.support import shop
from tests.support.portal import Visitor, at, words_of
from tests.support.served import token
from tests.support.workspace import Workspace, entry, urn

A, B = urn("a"), urn("b")


def describe(work, text):
    return work.replay([shop.described(A, text)])["run_id"]


def tag(work, person, name="pii"):
    with work.open() as catalog:
        return catalog.edit(person, A, [EditRequest("tag", name)], None).run_id


def statuses(work):
    return [run["status"] for run in work.runs()]


@pytest.mark.parametrize("route", ["rollback", "restore"])
def test_a_switch_is_held_to_its_preview(work, api, route):
    first, second = describe(work, "one"), describe(work, "two")
    body = {"run_id": first} | ({"and_later": True} if route == "rollback" else {})
    if route == "restore":
        api.post("rollback", body | {"and_later": True})
    seen = api.post(route, body | {"dry_run": True})
    assert [run["run_id"] for run in seen["runs"]] == [first, second]
    describe(work, "three")
    before = work.export(), statuses(work)
    api.post(route, body | {"expect": seen["fingerprint"]}, 409)
    assert (work.export(), statuses(work)) == before
    seen = api.post(route, body | {"dry_run": True})
    done = api.post(route, body | {"expect": seen["fingerprint"]})
    assert [r["run_id"] for r in done["runs"]] == [r["run_id"] for r in seen["runs"]]


def test_a_preview_of_no_change_does_not_allow_one(work):
    first, second = describe(work, "same"), describe(work, "same")
    with work.open() as catalog:
        seen, _ = catalog.preview_switch(first, live=False, detailed=0)
        catalog.switch(second, live=False)
        with pytest.raises(ConflictError):
            catalog.switch(first, live=False, expect=seen.fingerprint)
    assert work.urns() == {A}


@pytest.mark.parametrize("remote", [False, True])
def test_the_command_asks_again_if_a_run_came_meanwhile(work, api, monkeypatch, remote):
    first, answers = describe(work, "one"), []
    describe(work, "two")

    def confirm(may_ask):
        answers.append(statuses(work))
        if len(answers) == 1:
            with work.open() as catalog, catalog.database.writing() as connection:
                ManualRun(connection, "ann", "run", pipeline="main").record("Again")

    monkeypatch.setattr(undo, "confirm", confirm)
    client = Workspace(work.folder, api.url) if remote else work
    said = client.cli("rollback", "--run-id", first, "--and-later").stdout
    assert answers == [["succeeded"] * 2, ["succeeded"] * 3]
    assert re.findall(r"This rolls back \S+ and (\d)", said) == ["1", "2"]


def test_an_editor_undoes_only_their_own_edits(work, api):
    ingested = describe(work, "one")
    own, assisted, other = tag(work, "ann"), tag(work, "assistant:ann", "x"), tag(work, "bob", "y")
    ann, reader = (api.using(token(work, *who)) for who in (("ann", "editor"), ("bob", "reader")))
    reader.post("rollback", {"run_id": other}, 403)
    for run_id in (ingested, other):
        ann.post("rollback", {"run_id": run_id, "dry_run": True}, 403)
        ann.post("rollback", {"run_id": run_id}, 403)
    undone = ann.post("rollback", {"run_id": own})["run_id"]
    ann.post("rollback", {"run_id": assisted})
    assert work.tags(A) == ["y"]
    ann.post("restore", {"run_id": assisted})
    ann.post("rollback", {"run_id": undone})
    assert sorted(work.tags(A)) == ["pii", "x", "y"]

    with work.open() as catalog:
        request = DeleteRequest([A])
        deleted = catalog.delete("ann", request, catalog.preview_delete(request)).run_id
    ann.post("rollback", {"run_id": deleted}, 403)
    ann.post("rollback", {"run_id": own, "and_later": True}, 403)


@pytest.mark.parametrize("column", [None, "id"])
def test_an_undo_is_no_way_round_approval(work, serve, column):
    work.replay([shop.schema(A, "id")])
    with work.open() as catalog:
        masked, _, own = (
            catalog.edit(person, A, [EditRequest(kind, value)], column).run_id
            for person, kind, value in (
                ("ann", "description", "Hers"),
                ("bob", "description", "His"),
                ("ann", "tag", "pii"),
            )
        )
        catalog.switch(masked, live=False)
    secret, before = token(work, "ann", "editor"), work.export()
    ann = serve(approval={"tags": ["pii"]}).using(secret)
    assert "need approval" in ann.post("rollback", {"run_id": own}, 403)["message"]
    assert "need approval" in ann.post("restore", {"run_id": masked}, 403)["message"]
    assert work.export() == before


def test_history_names_who_rolled_back(work, api):
    describe(work, "one")
    edit, visitor = tag(work, "ann"), Visitor(api)
    work.cli("rollback", "--run-id", edit, "--yes", "--as", "root")
    assert "Rollback by root" in visitor.read(at("/entity/history", A))
    assert work.json("timeline", A)[-1]["by"] == "@root"
    assert "@root" in work.cli("timeline", A).stdout
    made = work.runs()[0]["summary"]
    assert f"Rollback of “{made}”" in visitor.read("/runs?only=rollbacks")


def test_history_is_in_plain_words_and_outlasts_its_only_run(work, api):
    folder = {"path": [{"id": "c", "urn": "urn:li:container:c"}]}
    said = [shop.described(A), entry(A, "browsePathsV2", folder)]
    said += [entry(A, "siblings", {"siblings": [B], "primary": True})]
    run = work.replay([*said, entry(A, "status", {"removed": True})])
    work.rollback(run)
    page = Visitor(api).read(at("/entity/history", A))
    assert "+ Same asset as b" in page
    assert "\N{MINUS SIGN} Folder" in page
    assert not re.search(r"FiledUnder|siblings\.|SiblingOf|No longer|Brought|Properties\.", page)


def test_history_shows_the_changed_part_of_a_long_text(work, api):
    sql = "select\n" + "".join(f"  column_{n},\n" for n in range(200)) + "from t where x < {}"
    for limit in (1, 2):
        view = {"viewLogic": sql.format(limit), "viewLanguage": "SQL", "materialized": False}
        work.replay([entry(A, "viewProperties", view)])
    page = Visitor(api).get(at("/entity/history", A))
    assert "x &lt; <del>1</del><ins>2</ins>" in page
    assert "column_100" not in page
    whole = html.unescape(re.search(r'href="(\?[^"]*alone=true)"', page)[1])
    assert "column_100" in Visitor(api).get("/entity/history" + whole)


def test_a_text_that_is_shown_whole_has_no_link_to_the_whole(work, api):
    describe(work, 'A sentence with class="left-out" in it. ' * 4)
    page = Visitor(api).read(at("/entity/history", A))
    assert page.count("A sentence") >= 4
    assert "The whole text" not in page


@pytest.mark.parametrize("size", [0, 1, 30, 5000])
def test_a_whole_difference_holds_both_texts(size):
    chance, words = random.Random(size), ["a", "bb", "<i>", "&", " ", " ", "\n", "\r\n", "é"]
    before, after = ("".join(chance.choices(words, k=size)) for _ in "ab")
    shown = str(difference(before, after, whole=True))
    for text, other in ((before, "ins"), (after, "del")):
        left = re.sub(f"<{other}>[^<]*</{other}>", "", shown)
        assert html.unescape(re.sub("<[^>]*>", "", left)) == text


@pytest.mark.parametrize("categories", [[], ["tags"]])
def test_the_pages_of_a_long_history_add_up_to_the_timeline(work, categories):
    describe(work, "one")
    with work.open() as catalog:
        for n in range(80):
            request = EditRequest("description" if n % 9 else "tag", f"t{n}")
            catalog.edit("ann", A, [request], None)
        pages = [catalog.recent_versions(A, categories, None, 7)]
        while pages[-1].older:
            pages.append(catalog.recent_versions(A, categories, pages[-1].older, 7))
        whole = catalog.timeline(A, categories)[::-1]
    paged = [version for page in pages for version in page.versions.values()]
    told = [[(v.run_id, v.severity, v.events) for v in each] for each in (paged, whole)]
    assert told[0] == told[1]
    assert all(one.version in ("", other.version) for one, other in zip(paged, whole, strict=True))
    assert paged[-1] == whole[-1]


def test_who_says_what_has_columns_and_local_times(work, visitor):
    with work.open() as catalog:
        catalog.edit("ann", A, [EditRequest("tag", "pii")], "id")
    page = visitor.get(at("/entity/authors", A))
    assert "Column What Value Said by id Tag pii ann since" in words_of(page)
    assert "<time>" not in page


def test_runs_are_filtered_and_comments_listed_apart(work, api):
    ingested, edit = describe(work, "one"), tag(work, "ann")
    with work.open() as catalog:
        undone = catalog.switch(edit, live=False).id
        with catalog.database.writing() as connection:
            comment = ManualRun(connection, "ann", "comment").record("A remark").run_id
    groups = {"pipelines": ingested, "edits": edit, "rollbacks": undone, "comments": comment}
    for only, run_id in groups.items():
        assert [run["run_id"] for run in work.runs("--only", only)] == [run_id]
        assert Workspace(work.folder, api.url).runs("--only", only)[0]["run_id"] == run_id
        assert re.findall(r'/run\?id=([^"]+)', Visitor(api).get(f"/runs?only={only}")) == [run_id]
    assert "A remark" not in Visitor(api).read("/runs")


def incident_on(catalog, name):
    done = catalog.raise_incident("ann", name, "Late", "", "FRESHNESS")
    return done.run_id, done.changes[0].urn


def test_an_incident_goes_with_the_run_that_raised_it(work):
    describe(work, "one")
    with work.open() as catalog:
        raised, incident = incident_on(catalog, A)
        catalog.set_incident("bob", incident, "Fixed", active=False)
        before = work.export()
        catalog.switch(raised, live=False)
        assert work.urns("incident") == set()
        assert not catalog.incidents_in_state("RESOLVED")
        catalog.switch(raised, live=True)
    assert work.export() == before


@pytest.mark.parametrize("erased", [False, True])
def test_an_incident_goes_with_its_last_subject(work, erased):
    stamp = {"time": 1, "actor": "urn:li:corpuser:ann"}
    info = {"type": "VOLUME", "created": stamp, "status": {"state": "ACTIVE", "lastUpdated": stamp}}
    on = {"urn:li:incident:one": [A], "urn:li:incident:both": [A, B]}
    pushed = [entry(name, "incidentInfo", info | {"entities": on[name]}) for name in on]
    pushing = work.replay([shop.described(A), shop.described(B), *pushed])["run_id"]
    with work.open() as catalog:
        raised, _ = incident_on(catalog, A)
        before, request = work.export(), DeleteRequest([A], hard=True)
        deleted = catalog.delete("ann", request, catalog.preview_delete(request)).run_id
        assert work.urns("incident") == {"urn:li:incident:both"}
        if erased:
            catalog.prune("ann")
        # This replays the incidents, which the delete did not.
        for run_id in (raised, pushing):
            catalog.switch(run_id, live=False)
            catalog.switch(run_id, live=True)
        assert work.urns("incident") == {"urn:li:incident:both"}
        assert len(catalog.incidents_in_state("ACTIVE")) == 1
        if not erased:
            catalog.switch(deleted, live=False)
            assert work.export() == before


def test_an_incident_on_a_column_shows_downstream(work, api):
    stamp = {"time": 1, "actor": "urn:li:corpuser:ann"}
    info = {"type": "FIELD", "created": stamp, "status": {"state": "ACTIVE", "lastUpdated": stamp}}
    info |= {"title": "Ids repeat", "entities": [f"urn:li:schemaField:({A},id)"]}
    incident = entry("urn:li:incident:i", "incidentInfo", info)
    work.replay([shop.schema(A, "id"), shop.reads(B, A), incident])
    assert "Ids repeat" in Visitor(api).read(at("/entity/incidents", B))
