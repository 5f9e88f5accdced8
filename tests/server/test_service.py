"""The service: one protocol, directly and through a server, with the same rules and errors."""

import pytest

from ingest.api.errors import ConfigError, ConflictError, NotFoundError, PipelineBusyError
from ingest.catalog import Catalog, DeleteRequest, EditRequest, LocalCatalog
from ingest.datahub.client import connect
from ingest.remote import RemoteCatalog
from tests.support.workspace import Workspace, entry, step, urn

A, B = urn("a"), urn("b")
SCHEMA = {
    "schemaName": "a",
    "platform": "urn:li:dataPlatform:sqlite",
    "version": 0,
    "hash": "",
    "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
    "fields": [
        {
            "fieldPath": "id",
            "nativeDataType": "INT",
            "type": {"type": {"com.linkedin.schema.NumberType": {}}},
            "description": "Said",
        }
    ],
}


@pytest.fixture(autouse=True)
def _tables(work):
    said = entry(A, "datasetProperties", {"description": "Said"})
    work.replay([said, entry(A, "schemaMetadata", SCHEMA), entry(B, "datasetProperties", {})])


@pytest.fixture(params=["local", "remote"])
def catalog(request, work):
    if request.param == "local":
        opened = work.open()
    else:
        opened = RemoteCatalog(connect(request.getfixturevalue("api").url))
    with opened:
        yield opened


def describing(text, replaces=None):
    return [EditRequest("description", text, replaces=replaces)]


@pytest.mark.parametrize("column", [None, "ID"])
def test_an_edit_of_a_description_that_has_changed_is_refused(work, catalog, column):
    catalog.edit("ann", "a", describing("Ann's", replaces="Said"), column)
    runs = len(work.runs())
    with pytest.raises(ConflictError, match="Ann's"):
        catalog.edit("bob", "a", describing("Bob's", replaces="Said"), column)
    assert len(work.runs()) == runs
    assert "Bob's" not in str(catalog.get("a"))

    catalog.edit("bob", "a", describing("Ann's", replaces="Said"), column)
    catalog.edit("bob", "a", describing("Bob's", replaces="Ann's"), column)
    catalog.edit("cy", "a", describing("Cy's"), column)
    assert "Cy's" in str(catalog.get("a"))


def test_rest_offers_the_check_and_a_conflict_stores_no_part_of_the_edit(work, api):
    edit = {"urn": B, "description": "Mine", "previous_description": ""}
    api.post("edits", edit)
    reply = api.send("POST", "edits", json=edit | {"description": "Late", "add": {"tags": ["x"]}})
    assert (reply.status_code, reply.headers["Ingest-Error"]) == (409, "conflict")
    assert reply.json()["message"].endswith("Mine")
    assert "globalTags" not in api.get("entity", urn=B)["aspects"]
    api.post("edits", {"urn": B, "previous_description": "Mine", "add": {"tags": ["x"]}}, 400)


def test_errors_have_the_same_types_on_both_sides(work, catalog):
    with pytest.raises(NotFoundError, match="No entity is named nothing"):
        catalog.get("nothing")
    with pytest.raises(ConfigError, match="Name the tag"):
        catalog.edit("ann", "a", [EditRequest("tag", " ")], None)
    with pytest.raises(ConfigError, match="without a name"):
        catalog.edit("ann", "a", describing("x"), "")
    (run,) = catalog.runs(writer=None, limit=0, switches=False)
    with work.open() as other, other.database.lock(run.writer), pytest.raises(PipelineBusyError):
        catalog.switch(run.id, live=False, and_later=False, detailed=0, by="@ann")


def test_a_preview_changes_nothing_and_a_delete_takes_what_it_showed(catalog):
    (run,) = catalog.runs(writer=None, limit=0, switches=False)
    result, breakages = catalog.preview_switch(run.id, live=False, and_later=False, detailed=9)
    assert [change.urn for change in result.changes] == [A, B]
    assert [breakage.urn for breakage in breakages] == [A, B]
    shown = catalog.preview_delete(request := DeleteRequest([A]))
    catalog.delete("ann", request, shown)
    found = catalog.search("", None, deleted=False, offset=0, limit=9)
    assert [hit.urn for hit in found.hits] == [B]


def test_both_implement_the_whole_protocol():
    methods = {name for name in vars(Catalog) if not name.startswith("_")} - {"location"}
    assert methods <= vars(LocalCatalog).keys()
    assert methods == {name for name in dir(RemoteCatalog) if not name.startswith("_")}


@pytest.mark.parametrize("words", ["doctor", "export", "prune -n", "token list", "model remove x"])
def test_what_needs_the_database_is_refused_through_a_server(work, api, words):
    result = Workspace(work.folder, api.url).cli(*words.split(), code=2)
    assert "needs the catalog's file or database" in result.stderr


def test_a_snapshot_sees_one_state_and_cannot_write(work):
    with work.open() as catalog, catalog.snapshot() as before:
        catalog.edit("ann", "a", describing("New"))
        assert "New" not in str(before.get("a"))
        assert (len(before.runs()), len(catalog.runs())) == (1, 2)
        with pytest.raises(RuntimeError):
            before.edit("ann", "a", describing("Newer"))


def test_a_transaction_stores_all_or_nothing(work):
    with work.open() as catalog:
        with pytest.raises(NotFoundError), catalog.transaction() as together:
            together.edit("ann", "a", describing("New"))
            assert "New" in str(together.get("a"))
            together.edit("ann", "nothing", describing("New"))
        assert "New" not in str(catalog.get("a"))


def test_a_request_that_reads_twice_sees_one_state(work, api, monkeypatch):
    list_runs = LocalCatalog.runs

    def with_an_edit_behind_it(self, **which):
        found = list_runs(self, **which)
        with work.open() as other:
            other.edit("ann", "a", describing("New"))
        return found

    monkeypatch.setattr(LocalCatalog, "runs", with_an_edit_behind_it)
    page = api.get("runs")
    assert (page["total"], len(page["items"])) == (1, 1)


@pytest.mark.parametrize("root", ["", "/api/gms"])
def test_routes_are_found_under_both_roots_and_with_a_last_slash(api, root):
    assert api.get(f"{root}/api/v1/resolve/", urn="a") == {"urn": A}
    assert api.send("PUT", f"{root}/api/graphql").headers["Allow"] == "GET, POST"
    assert "?action=nothing" in api.post(f"{root}/runs?action=nothing", {}, 404)["message"]
    assert api.post(f"{root}/runs?action=list", {})["value"]


FEED = "urn:li:feed:(clicks,growth,PROD)"


@pytest.fixture
def feed(work):
    """Declare a type whose name is not the last part of its key. Its entity feeds `a`."""
    fields = {"writes": {"to": "dataset", "lineage": "downstream"}, "after": {"to": "feed"}}
    declared = {"entity": "feed", "key": ["name", "team", "origin"]}
    declared["aspects"] = {"feedInfo": {"fields": fields}}
    work.cli("model", "add", work.write("feed.json", declared))
    body = {"writes": urn("missing"), "after": "urn:li:feed:(visits,growth,PROD)"}
    return work.replay([entry(FEED, "feedInfo", body)], name="feeds")["run_id"]


@pytest.mark.parametrize("through_server", [False, True])
def test_commands_name_the_entities_of_a_declared_type(work, api, feed, through_server):
    cli = Workspace(work.folder, api.url if through_server else work.catalog).cli
    for words in ("blame clicks", "timeline clicks --full", f"show --run-id {feed} --full"):
        assert "reference visits (feed)" in cli(*words.split()).stdout
    assert "! clicks (feed) is removed" in cli("rollback", "--run-id", feed, "-n").stdout


def test_a_plan_and_the_doctor_name_the_entities_of_a_declared_type(work, feed):
    assert "named by clicks (feed)" in work.cli("doctor").stdout
    later = [entry(FEED, "feedInfo", {"after": "urn:li:feed:(orders,growth,PROD)"})]
    recipe = work.recipe(step("file", path=str(work.write("later.json", later))), name="feeds")
    for flags in ([], ["--markdown"]):
        assert "reference orders (feed)" in work.cli("plan", "-c", recipe, *flags).stdout


def test_pages_and_datahubs_search_name_the_entities_of_a_declared_type(api, feed):
    assert ">visits</a>" in api.send("GET", "/entity/properties", params={"urn": FEED}).text
    assert "clicks (feed) is removed" in api.send("GET", "/run/undo", params={"id": feed}).text
    query = '{scrollAcrossEntities(input: {types: ["FEED"]}) {searchResults {entity {name}}}}'
    found = api.graphql(query)["scrollAcrossEntities"]["searchResults"]
    assert found == [{"entity": {"name": "clicks"}}]
