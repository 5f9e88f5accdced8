"""What else changes when the destination is a DataHub server."""

import json

import pytest
from click.testing import CliRunner

from ingest import IngestError, dataset, emit
from ingest.cli import main
from tests.support import dbt, lookml
from tests.support.samples import described, varied
from tests.support.workspace import entry, step, urn

THEIRS = urn("theirs")


def tags(*names):
    return {"tags": [{"tag": f"urn:li:tag:{name}"} for name in names]}


def upstreams(gms, entity):
    return {each["dataset"] for each in gms.aspects[entity]["upstreamLineage"]["upstreams"]}


def with_their_lineage(gms, entity):
    gms.aspects[entity]["upstreamLineage"] = {"upstreams": [{"dataset": THEIRS, "type": "COPY"}]}


@pytest.mark.parametrize(
    ("semantics", "left"), [("PATCH", ["ours", "theirs"]), ("OVERWRITE", ["ours"])]
)
def test_semantics_decide_what_others_keep(work, gms, semantics, left):
    gms.aspects[urn("t0")] = {
        "globalTags": tags("theirs"),
        "datasetProperties": {"customProperties": {"theirs": "1"}},
    }
    steps = (
        step("simple_add_dataset_tags", tag_urns=["ours"], semantics=semantics),
        step("add_properties", properties={"ours": "2"}, semantics=semantics),
    )
    work.replay(described(2), *steps, sink=gms.sink())
    assert gms.tags(urn("t0")) == left and gms.tags(urn("t1")) == ["ours"]
    assert sorted(gms.aspects[urn("t0")]["datasetProperties"]["customProperties"]) == left
    assert gms.aspects["urn:li:tag:ours"] == {"tagKey": {"name": "ours"}}


def test_a_merge_takes_only_what_is_not_the_sources_to_say(work, gms):
    work.sql("CREATE TABLE t (id INT)")
    shop, table = step("sqlite", database="shop.db"), urn("main.t")
    work.run(shop, sink=gms.sink())
    gms.aspects[table]["datasetProperties"]["description"] = "Old"
    gms.aspects[table]["schemaMetadata"]["fields"][0] |= {
        "description": "Old",
        "globalTags": tags("theirs"),
    }
    work.replay(
        [entry(table, "status", {})], step("add_properties", properties={"a": "b"}), sink=gms.sink()
    )
    assert gms.aspects[table]["datasetProperties"]["description"] == "Old"
    steps = (
        step("add_properties", properties={"c": "d"}, semantics="PATCH"),
        step("add_column_tags", tags="ours", match={"column": "id"}, semantics="PATCH"),
    )
    work.run(shop, *steps, sink=gms.sink())
    assert gms.aspects[table]["datasetProperties"]["customProperties"] == {"a": "b", "c": "d"}
    assert gms.aspects[table]["schemaMetadata"]["fields"][0]["globalTags"] == tags("theirs", "ours")
    assert "Old" not in json.dumps(gms.aspects[table])


@pytest.mark.parametrize("incremental", [True, False])
def test_incremental_lineage_is_a_patch(work, gms, incremental):
    work.sql('CREATE TABLE t ("a/b" INT); CREATE VIEW v AS SELECT "a/b" / 2 AS half FROM t')
    with_their_lineage(gms, urn("main.v"))
    work.run(step("sqlite", database="shop.db", incremental_lineage=incremental), sink=gms.sink())
    assert upstreams(gms, urn("main.v")) == {urn("main.t"), *[THEIRS] * incremental}
    (edge,) = gms.aspects[urn("main.v")]["upstreamLineage"]["fineGrainedLineages"]
    assert edge["upstreams"] == [f"urn:li:schemaField:({urn('main.t')},a/b)"]


def test_a_log_adds_to_the_lineage_and_gets_its_schemas_from_the_server(work, gms):
    work.sql("CREATE TABLE a (x INT); CREATE TABLE b (y INT)")
    work.run(step("sqlite", database="shop.db"), sink=gms.sink(), name="db")
    with_their_lineage(gms, urn("main.b"))
    log = work.write("log.jsonl", {"query": "INSERT INTO B SELECT * FROM A", "timestamp": 1e9})
    source = step("sql-queries", query_file=str(log), platform="sqlite", default_schema="main")
    work.run(source, sink=gms.sink())
    assert upstreams(gms, urn("main.b")) == {THEIRS, urn("main.a")}
    in_a_file = json.dumps(work.to_file(source, datahub_api={"server": gms.url}))
    for said in (in_a_file, json.dumps(gms.aspects[urn("main.b")])):
        assert "main.a,PROD),x)" in said and "main.b,PROD),y)" in said


def test_dbt_takes_datahubs_names_and_keeps_what_people_added(work, gms):
    source = dbt.project(work, dbt.model("Orders", "select 1 as id", tags=["new"]))
    work.run(source, sink=gms.sink())
    node, table = (next(u for u in gms.aspects if f":{name}," in u) for name in ("dbt", "postgres"))
    assert node.split(",")[1].endswith(".orders") and table.split(",")[1].endswith(".orders")
    gms.aspects[node]["globalTags"] = tags("dbt:old", "theirs")
    with_their_lineage(gms, table)
    work.run(source, sink=gms.sink())
    assert gms.tags(node) == ["dbt:new", "theirs"] and upstreams(gms, table) == {THEIRS, node}
    source["config"]["convert_urns_to_lowercase"] = False
    work.run(source, sink=gms.sink())
    assert any(".Orders," in each for each in gms.aspects)


def test_lookml_lower_cases_its_tables(work, gms):
    work.run(
        lookml.project(work, "explore: Orders {} view: Orders {}", lookml.BIGQUERY), sink=gms.sink()
    )
    assert upstreams(gms, urn("p.view.Orders", "looker")) == {urn("db.s.orders", "bigquery")}


def test_what_could_not_be_read_stays_on_the_server(work, gms):
    files = {"m.model.lkml": lookml.MODEL + "explore: a {}", "a.view.lkml": "view: a {}"}
    files["more.view.lkml"] = "view: +a { dimension: x {} }"
    work.run(lookml.project(work, files), sink=gms.sink())
    before = json.dumps(gms.aspects, sort_keys=True)
    work.run(lookml.project(work, {"more.view.lkml": "view: +a {"}), sink=gms.sink(), code=3)
    assert json.dumps(gms.aspects, sort_keys=True) == before


def test_a_domain_is_found_by_its_name(work, gms):
    gms.aspects["urn:li:domain:4f2a"]["domainProperties"] = {"name": "Sales EU"}
    domains = step("simple_add_dataset_domain", domains=["Sales EU", "typo", "urn:li:domain:x"])
    report = work.replay(described(2), domains, sink=gms.sink())
    assert gms.aspects[urn("t1")]["domains"]["domains"] == [
        f"urn:li:domain:{id}" for id in ("4f2a", "typo", "x")
    ]
    assert [(g["count"], g["examples"]) for g in report["warnings"]] == [(1, ["typo"])]


def test_a_recipe_with_no_sink_goes_where_datahubs_would(work, gms, monkeypatch):
    def destination(*before):
        words = [*before, "run", "-c", "main.yml", "--no-default-report"]
        return CliRunner().invoke(main, words).output.splitlines()[0].removeprefix("Writing to ")

    gms.token = "a-saved-token"
    work.recipe(step("file", path=str(work.write("in.json", described(1)))))
    monkeypatch.setenv("HOME", str(work.folder))
    monkeypatch.delenv("DATAHUB_SKIP_CONFIG")
    assert destination().startswith("catalog")
    work.write(".datahubenv", f"gms:\n  server: {gms.url}\n  token: {gms.token}\n  other: 1\n")
    assert destination() == destination("--catalog", gms.url) == f"server {gms.url}"
    work.write(".datahubenv", "gms: [")
    monkeypatch.setenv("DATAHUB_GMS_URL", gms.url)
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", gms.token)
    assert destination() == f"server {gms.url}" and len(gms.applied) == 3
    assert destination("--catalog", "named.db").startswith("catalog")
    monkeypatch.setenv("INGEST_CATALOG", "named.db")
    assert destination().startswith("catalog") and len(gms.applied) == 3


def test_runs_can_be_listed_shown_and_rolled_back_on_a_server(work, gms, monkeypatch):
    def cli(*words, code=0):
        return work.cli(*words, "--catalog", gms.url, code=code)

    first = work.replay(described(250), sink=gms.sink())["run_id"]
    second = work.replay([*varied(), entry(urn("t0"), "status", {})], sink=gms.sink())["run_id"]
    gms.token = "a-server-token"
    assert "Check the token" in cli("list-runs", code=1).output
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", gms.token)
    assert [run["run_id"] for run in json.loads(cli("list-runs", "--json").stdout)] == [
        second,
        first,
    ]
    assert len(json.loads(cli("show", "--run-id", first, "--json").stdout)["entities"]) == 250
    assert [*json.loads(cli("get", urn("t0")).stdout)] == ["datasetProperties", "status"]
    profile = json.loads(cli("get", varied()[0]["entityUrn"], "-a", "datasetProfile").stdout)
    assert profile["datasetProfile"]["rowCount"] == 2**40
    cli("get", urn("nothing"), code=1)
    cli("show", "--run-id", "nothing", code=1)
    for refused in (["export"], ["get", "t0"], ["rollback", "--run-id", first, "--and-later"]):
        assert "DataHub server" in cli(*refused, code=2).output
    assert "This rolls back" in cli("rollback", "--run-id", first, "--dry-run").output
    cli("rollback", "--run-id", first, code=2)
    assert "datasetProperties" in gms.aspects[urn("t0")]
    gms.fault = lambda path, body: 504 if body and body.get("dryRun") is False else None
    assert "may have rolled back" in cli("rollback", "--run-id", first, "--yes", code=1).output
    gms.fault = lambda *_: None
    assert "250 aspects" in cli("rollback", "--run-id", first, "--yes").output
    assert gms.aspects[urn("t0")] == {"status": {}}


def test_a_job_emits_through_any_sink(work, gms):
    unit = dataset("sqlite", "daily", upstreams=[THEIRS])
    run_id = emit(unit, sink=gms.sink(), pipeline="job")
    assert (
        upstreams(gms, unit.urn) == {THEIRS} and gms.applied[0]["systemMetadata"]["runId"] == run_id
    )
    run_id = emit(iter([unit]), sink=step("catalog", url=work.catalog))
    assert [*work.get("daily")] == ["upstreamLineage"]
    work.rollback({"run_id": run_id})
    assert work.urns() == set()
    gms.refuses = lambda proposal: proposal["aspectName"] == "upstreamLineage" and 422
    with pytest.raises(IngestError, match="upstreamLineage: HTTP 422"):
        emit(unit, sink=gms.sink())
    with pytest.raises(IngestError, match="Did you mean `server`"):
        emit(unit, sink=step("rest", sever=gms.url))
