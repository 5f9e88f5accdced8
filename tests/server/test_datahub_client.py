"""DataHub's own CLI and SDK against our server."""

import json
from urllib.parse import quote

import pytest
import yaml

from tests.support import shop
from tests.support.datahub import datahub_python, run_datahub
from tests.support.served import as_proposal, token
from tests.support.shop import CLEAN, RAW
from tests.support.workspace import PROJECT, entry, step, urn

SDK = """
import sys
from datahub.emitter.mcp import MetadataChangeProposalWrapper as Proposal
from datahub.emitter.rest_emitter import DataHubRestEmitter
from datahub.ingestion.graph.client import get_default_graph
from datahub.metadata import schema_classes as s
from datahub.specific.dataset import DatasetPatchBuilder

graph, urn = get_default_graph(), sys.argv[1]
graph.emit(Proposal(entityUrn=urn, aspect=s.DatasetPropertiesClass(description="é")))
graph.emit(s.MetadataChangeEventClass(s.DatasetSnapshotClass(urn, [s.StatusClass(False)])))
patch = DatasetPatchBuilder(urn).add_tag(s.TagAssociationClass("urn:li:tag:a/b"))
graph.emit_mcps(patch.add_custom_property("k", "v").build())
newer = DataHubRestEmitter(graph.config.server, graph.config.token, openapi_ingestion=True)
newer.emit(Proposal(entityUrn=urn, aspect=s.SubTypesClass(["View"])))
owner = s.OwnerClass("urn:li:corpuser:u", "DATAOWNER")
newer.emit_mcps(DatasetPatchBuilder(urn).add_owner(owner).build())
graph.emit(Proposal(entityUrn="urn:li:domain:1", aspect=s.DomainPropertiesClass("Sales")))

assert graph.get_aspect(urn, s.DatasetPropertiesClass).customProperties == {"k": "v"}
assert graph.get_tags(urn).tags[0].tag == "urn:li:tag:a/b"
assert graph.get_schema_metadata(urn) is None and not graph.exists("urn:li:tag:none")
assert graph.get_entities("dataset", [urn], ["subTypes"])[urn]["subTypes"][0].typeNames == ["View"]
assert graph.get_domain_urn_by_name("Sales") == "urn:li:domain:1"
assert list(graph.get_urns_by_filter(env="PROD", batch_size=1)) == [urn]
"""


@pytest.fixture
def datahub(work, api):
    access = {"DATAHUB_GMS_URL": api.url, "DATAHUB_GMS_TOKEN": token(work, "peer", "admin")}

    def call(*words, python=False):
        return (datahub_python if python else run_datahub)(work.folder, *words, **access)

    def ingest(source, **top):
        work.write("theirs.yml", yaml.safe_dump({"source": source, **top}))
        call("ingest", "-c", "theirs.yml", "--no-progress")

    call.ingest = ingest
    return call


def test_a_stateful_recipe_removes_what_is_gone_and_rolls_back(work, datahub):
    work.sql("CREATE TABLE a (id INT); CREATE TABLE b (id INT); CREATE TABLE é (id INT)")
    config = {"connect_uri": "sqlite:///shop.db", "stateful_ingestion": {"enabled": True}}
    source = step("sqlalchemy", platform="sqlite", **config)
    datahub.ingest(source, pipeline_name="shop", run_id="first")
    after_first = work.export()
    assert work.urns() == {urn(f"main.{name}") for name in "abé"}
    assert b"connect_uri" not in after_first

    work.sql("DROP TABLE b; ALTER TABLE a ADD COLUMN x TEXT")
    datahub.ingest(source, pipeline_name="shop", run_id="second")
    assert work.removed(urn("main.b")) and "x" in work.fields(urn("main.a"))
    runs = [(run["run_id"], run["pipeline"], run["by"]) for run in work.runs()]
    assert runs == [("second", "shop", "@peer"), ("first", "shop", "@peer")]

    assert "second" in datahub("ingest", "list-runs")
    assert "schemaMetadata" in datahub("ingest", "show", "--run-id", "second")
    timeline = datahub("timeline", "--urn", urn("main.a"), "--category", "technical_schema")
    assert "Added column x: TEXT" in timeline
    assert urn("main.b") in datahub("ingest", "rollback", "--run-id", "second", "--force")
    assert work.export() == after_first


def test_dbt_arrives_with_its_lineage(work, datahub):
    folder = PROJECT / "recipes/shop/artifacts"
    paths = {f"{name}_path": f"{folder}/{name}.json" for name in ("manifest", "catalog")}
    datahub.ingest(step("dbt", target_platform="sqlite", **paths))
    models = [each for each in work.urns() if "dbt" in each and "region_revenue" in each]
    assert len(work.json("lineage", models[0], "--upstream")["nodes"]) > 2
    assert [run["pipeline"] for run in work.runs()] == ["peer"]


def test_get_exists_put_and_search(work, datahub):
    work.replay([*shop.shop(), shop.profiled(RAW, 7), shop.tagged(RAW, "pii")])
    got = json.loads(datahub("get", "--urn", RAW))
    assert got == work.get(RAW) | {"datasetKey": got["datasetKey"]}
    assert (
        json.loads(datahub("get", "--urn", RAW, "-a", "datasetProfile"))["datasetProfile"][
            "rowCount"
        ]
        == 7
    )
    assert datahub("exists", "--urn", RAW).strip() == "true"
    work.write("tags.json", {"tags": [{"tag": "urn:li:tag:put"}]})
    datahub("put", "--urn", RAW, "-a", "globalTags", "-d", "tags.json", "--run-id", "by-hand")
    assert work.tags(RAW) == ["pii", "put"] and work.runs()[0]["run_id"] == "by-hand"
    found = json.loads(
        datahub("search", "orders", "--filter", "platform=sqlite", "--filter", "tag=urn:li:tag:pii")
    )
    (entity,) = (result["entity"] for result in found["searchResults"])
    assert (entity["urn"], entity["properties"]["name"]) == (RAW, "shop.raw_orders")


def test_deletes_soft_hard_and_by_platform_are_runs(work, datahub):
    work.replay(
        [
            *shop.shop(),
            shop.tagged(RAW, "pii"),
            entry("urn:li:tag:pii", "tagProperties", {"name": "pii"}),
        ]
    )
    before = work.export()
    datahub("delete", "--urn", RAW, "--force")
    assert work.removed(RAW) and "Soft delete" in work.runs()[0]["summary"]
    datahub("delete", "--urn", "urn:li:tag:pii", "--hard", "--force")
    assert work.tags(RAW) == [] and not work.urns("tag")
    datahub("delete", "--platform", "looker", "--batch-size", "1", "--force")
    assert (
        work.removed(shop.CHART)
        and work.removed(shop.DASHBOARD)
        and "status" not in work.get(CLEAN)
    )
    for run in work.runs()[:-1]:
        work.rollback(run)
    assert work.export() == before


def test_the_sdk_writes_in_every_form_and_reads_back(work, datahub):
    odd = urn("café/a%2Cb")
    datahub("-c", SDK, odd, python=True)
    aspects = work.get(odd)
    assert aspects["datasetProperties"]["description"] == "é" and not aspects["status"]["removed"]
    assert aspects["ownership"]["owners"][0]["owner"] == "urn:li:corpuser:u"


def test_references_can_be_deleted_while_their_entity_stays(work, api):
    work.replay([*shop.shop(), shop.tagged(RAW, "a", "b")])
    path = "/entities?action=deleteReferences"
    for dry_run, left in ((True, ["a", "b"]), (False, ["b"])):
        found = api.post(path, {"urn": "urn:li:tag:a", "dryRun": dry_run})["value"]
        assert found["total"] == 1 and work.tags(RAW) == left
    assert work.json("blame", RAW)
    work.rollback(work.runs()[0])
    assert work.tags(RAW) == ["a", "b"]


def test_time_series_are_read_and_deleted_by_range(work, api):
    api.propose([shop.profiled(RAW, day, day) for day in range(3)])
    span = {"urn": RAW, "startTimeMillis": shop.TIME, "endTimeMillis": shop.TIME + shop.DAY}
    assert (
        api.post("/entities?action=delete", span | {"aspectName": "datasetProfile"})["value"][
            "timeseriesRows"
        ]
        == 2
    )
    read = api.post(
        "/aspects?action=getTimeseriesAspectValues", {"urn": RAW, "aspect": "datasetProfile"}
    )
    assert [json.loads(v["aspect"]["value"])["rowCount"] for v in read["value"]["values"]] == [2]


def test_placeholder_run_ids_get_a_run_each_and_secrets_are_refused(work, api):
    for name in "ab":
        api.propose([shop.described(urn(name))], runId="no-run-id-provided")
    assert [run["pipeline"] for run in work.runs()] == ["push", "push"]
    secret = entry("urn:li:dataHubSecret:x", "dataHubSecretValue", {"name": "x", "value": "y"})
    assert "Proposal 2 of 2" in api.propose([shop.described(RAW), secret], 422)["message"]
    assert api.get(f"/api/gms/aspects/{quote(RAW, safe='')}", 404, aspect="datasetKey")


def test_a_name_that_their_client_has_garbled_past_repair_is_refused(api):
    proposal = as_proposal(shop.described(urn("\\u1f600")))
    headers = {"User-Agent": "DataHub-Client/1.0"}
    refused = api.post(
        "/aspects?action=ingestProposal", {"proposal": proposal}, 422, headers=headers
    )
    assert "in a batch" in refused["message"]


@pytest.mark.parametrize(
    "criterion",
    [
        {"field": "hasOwners", "values": ["true"]},
        {"field": "platform", "values": ["x"], "condition": "START_WITH"},
        {"field": "platform", "values": []},
        {"field": "platform", "values": ["x"], "negate": True},
    ],
)
def test_a_filter_that_is_not_understood_is_an_error(api, criterion):
    query = "query($f: X) { scrollAcrossEntities(input: {orFilters: $f}) { total } }"
    assert api.graphql(query, 400, f=[{"and": [criterion]}])
