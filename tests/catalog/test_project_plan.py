import gzip
import json

import pytest
import yaml

from ingest.catalog.store import snapshot, tables
from tests.support.identified import identified
from tests.support.served import token
from tests.support.shop import RAW, described, owned, profiled, schema, tagged
from tests.support.workspace import Workspace, step, urn

ORDERS, TOTALS = urn("main.orders"), urn("main.totals")
GOLD = {"name": "gold", "match": {"tag": ["gold"]}, "has": ["owner", "description"]}


def project(work, recipes, rules=()):
    for name, recipe in recipes.items():
        work.write(f"p/{name}.yml", yaml.safe_dump({"pipeline_name": name, **recipe}))
    settings = {"project_name": "shop", "monitor": {"rules": [*rules]}}
    work.write("p/ingest.yml", yaml.safe_dump(settings))


def saying(work, name, *records):
    path = work.write(f"{name}.json", records)
    return {"source": step("file", path=str(path), stateful_ingestion={"enabled": True})}


def run(work):
    work.cli("run", "-c", "p")
    return work.runs()[0]["project_run"]


def shop(work):
    work.sql("CREATE TABLE orders (id INT, amount INT); CREATE TABLE totals (id INT, amount INT)")
    work.write("sql/totals.sql", "INSERT INTO totals SELECT * FROM orders")
    files = step(
        "sql-files", path=str(work.folder / "sql"), platform="sqlite", default_schema="main"
    )
    database = step("sqlite", database=str(work.folder / "shop.db"))
    project(work, {"a_sql": {"source": files}, "db": {"source": database}})


def test_it_is_what_running_the_project_then_does_and_writes_nothing(work, anywhere):
    shop(work)
    run(anywhere)
    for table in ("orders", "totals"):
        work.sql(f"ALTER TABLE {table} DROP amount; ALTER TABLE {table} ADD day TEXT")
    before = work.export(), work.runs("--all")
    plan = anywhere.json("plan", "-c", "p", "--fail-on", "breaking", code=4)
    assert (work.export(), work.runs("--all")) == before

    # The SQL has a `*`, so only the schema of the earlier recipe gives the new edge.
    assert "orders,PROD),day)" in json.dumps(plan["entities"])
    dropped = next(each for each in plan["breaking"] if each["urn"] == ORDERS)
    assert (TOTALS, "amount") in [(hit["urn"], hit["column"]) for hit in dropped["hits"]]
    assert [recipe["name"] for recipe in plan["recipes"]] == ["db", "a_sql"]
    assert anywhere.json("show", "--run-id", run(anywhere))["entities"] == plan["entities"]


def test_a_table_that_moves_to_another_recipe_is_not_removed(work):
    one, other = described(urn("one")), described(urn("other"))
    project(work, {"a": saying(work, "a", one, schema(RAW, "id")), "b": saying(work, "b", other)})
    run(work)
    saying(work, "a", one)
    saying(work, "b", other, schema(RAW, "id"))
    work.cli("plan", "-c", "p/a.yml", "--fail-on", "breaking", code=4)
    assert work.json("plan", "-c", "p", "--fail-on", "change")["entities"] == []


def test_a_failed_recipe_makes_it_incomplete(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    work = Workspace(tmp_path)
    recipes = {name: saying(work, name, described(urn(name))) for name in "abc"}
    recipes["b"]["after"] = ["a"]
    project(work, recipes)
    run(work)
    work.write("a.json", "[")
    plan = work.json("plan", "-c", "p", "--fail-on", "breaking", code=3)
    statuses = {recipe["name"]: recipe["status"] for recipe in plan["recipes"]}
    assert statuses == {"a": "failed", "b": "skipped", "c": "succeeded"}
    for flags in ([], ["--markdown"]):
        assert "The plan is incomplete" in work.cli("plan", "-c", "p", *flags, code=3).stdout
    work.write("p/c.yml", "pipeline_name: c\nsource: {type: nothing}")
    assert "The plan failed" in work.cli("plan", "-c", "p", "--markdown", code=2).stdout


def test_a_read_only_catalog_stays_as_it_is_and_a_missing_one_missing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    work = Workspace(tmp_path)
    project(work, {"a": saying(work, "a", described(RAW))})
    assert work.json("plan", "-c", "p")["changes"]["added"] == 1
    work.cli("plan", "-c", "p", "--fail-on", "breaking", code=1)
    assert not work.catalog.exists()
    run(work)
    work.catalog.chmod(0o444)
    stored = work.catalog.read_bytes()
    saying(work, "a", described(RAW, "new"))
    assert work.json("plan", "-c", "p")["changes"]["changed"] == 1
    assert work.catalog.read_bytes() == stored


def test_only_new_breaches_of_rules_fail_it(work, anywhere):
    old, edited, new = urn("old"), urn("edited"), urn("new")
    gold = [tagged(each, "gold") for each in (old, edited)]
    project(work, {"a": saying(work, "a", *gold, described(edited, "Text"))}, [GOLD])
    run(anywhere)
    work.cli("edit", edited, "--add-owner", "ann")

    saying(work, "a", *gold, described(edited, "Text"), owned(old, "bob"))
    plan = anywhere.json("plan", "-c", "p", "--fail-on", "rule")
    assert [(b["urn"], b["seen"]) for b in plan["existing_breaches"]] == [(old, "no description")]

    saying(work, "a", *gold, described(edited), tagged(new, "gold"), owned(new, "bob"))
    plan = anywhere.json("plan", "-c", "p", "--fail-on", "rule", code=4)
    assert [(b["urn"], b["rule"], b["seen"]) for b in plan["broken_rules"]] == [
        (edited, "gold", "no description"),
        (new, "gold", "no description"),
    ]
    for flags in ([], ["--markdown"]):
        assert "edited breaks the rule “gold”" in anywhere.cli("plan", "-c", "p", *flags).stdout


def test_a_rule_that_only_warns_is_shown_and_does_not_fail_it(work):
    project(work, {"a": saying(work, "a", schema(RAW, "id"))}, [GOLD | {"severity": "warning"}])
    work.replay([schema(RAW, "id")])
    saying(work, "a", tagged(RAW, "gold"))
    assert "! Warning: " in work.cli("plan", "-c", "p", "--fail-on", "rule").stdout
    assert "(a warning)" in work.cli("plan", "-c", "p", "--markdown").stdout


@pytest.mark.parametrize(
    ("records", "seen"),
    [
        ([schema(RAW, "day", id="INT"), profiled(RAW, 10, day=1)], []),
        ([schema(RAW, "id", "day")], ["id as TEXT"]),
        ([schema(RAW, id="INT")], ["no day"]),
        ([schema(RAW)], ["none recorded", "none recorded"]),
        ([schema(RAW, "day", id="INT"), profiled(RAW, 9, day=1)], ["9 rows"]),
    ],
)
def test_one_recipe_is_held_to_the_rules_of_a_named_file(tmp_path, monkeypatch, records, seen):
    monkeypatch.chdir(tmp_path)
    work = Workspace(tmp_path)
    recipe = work.recipe(
        saying(work, "a", schema(RAW, "day", id="INT"), profiled(RAW, 20))["source"]
    )
    work.run(recipe)
    rule = {
        "name": "orders",
        "columns": ["day", {"id": "INT"}],
        "min_rows": 10,
        "max_age": "1 hour",
    }
    rules = work.write("rules/ingest.yml", yaml.safe_dump({"monitor": {"rules": [rule]}}))
    saying(work, "a", *records)
    words = "plan", "-c", recipe, "--fail-on", "rule"
    plan = work.json(*words, "--rules", rules, code=4 if seen else 0)
    assert [breach["seen"] for breach in plan["broken_rules"]] == seen
    assert "no rules" in work.cli(*words, code=2).output


def test_a_snapshot_is_for_editors_and_has_no_trace_of_tokens(work, serve):
    work.replay([described(RAW, "a-description")])
    editor, reader = token(work, "a-token-name", "editor"), token(work, "bob", "reader")
    api = serve()
    assert api.using(reader).send("GET", "uploads/snapshot").status_code == 403
    file = gzip.decompress(api.using(editor).send("GET", "uploads/snapshot").content)
    assert b"a-description" in file
    assert b"a-token-name" not in file


def test_a_snapshot_leaves_out_only_what_no_run_reads():
    assert tables.metadata.tables.keys() - {table.name for table in snapshot.COPIED} == {
        *("token", "holding", "sign_in", "upload", "upload_part", "activity", "known_warning"),
        *("feed_gap", "feed_note", "feed_reader", "message", "consumed", "avro_schema"),
    }


def test_the_monitor_finds_what_the_plan_did_and_is_rolled_back_with_its_night(work):
    project(work, {"a": saying(work, "a", described(RAW, "Text"))}, [GOLD])
    run(work)
    before = work.export()
    saying(work, "a", described(RAW, "Text"), tagged(RAW, "gold"))
    (breach,) = work.json("plan", "-c", "p")["broken_rules"]
    night = run(work)
    assert breach["urn"] == RAW
    assert len(work.urns("incident")) == 1
    assert len(work.json("rollback", "--run-id", night, "--yes")["runs"]) == 2
    assert work.export() == before


def test_a_rename_is_planned_and_rolled_back_as_one(work):
    def publish_as(table):
        source = identified(**{table: "1 id"})
        source["config"]["stateful_ingestion"] = {"enabled": True}
        project(work, {"db": {"source": source}})

    publish_as("orders")
    run(work)
    work.cli("edit", urn("orders"), "--add-owner", "ann")
    before = work.get(urn("orders"))
    publish_as("sales")
    plan = work.json("plan", "-c", "p", "--fail-on", "removal", code=4)
    assert (plan["changes"]["renamed"], len(plan["renames"]), len(plan["breaking"])) == (1, 1, 1)
    night = run(work)
    assert "ann" in str(work.get(urn("sales")))
    work.rollback({"run_id": night})
    assert work.get(urn("orders")) == before
