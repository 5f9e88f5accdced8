"""The example warehouse and its sink, on a real DuckDB."""

import ast
import importlib
import os
import re
import shutil
from contextlib import contextmanager

import duckdb
import pytest

from benchmarks.environments import install_into
from ingest import simple_path
from ingest.testing import check_reader, check_sink
from tests.support.lineage import catalog_edges, upstreams
from tests.support.workspace import PROJECT, counts, messages, step, urn

PACKAGE = PROJECT / "plugins/ingest-duckdb"
SHOP = """
    CREATE SCHEMA sales;
    CREATE TABLE sales.customers (
        id INT PRIMARY KEY, salary INT, joined TIMESTAMPTZ,
        home STRUCT(zip TEXT, "Geo ""x" STRUCT(n DECIMAL(8, 2))), visits STRUCT(day DATE)[]
    );
    COMMENT ON TABLE sales.customers IS 'Who buys.';
    CREATE TABLE sales.orders (buyer INT REFERENCES sales.customers (id), total DOUBLE);
    INSERT INTO sales.customers (id, salary, joined) VALUES (1, 500, '2024-01-01'), (2, 700, NULL);
    INSERT INTO sales.orders VALUES (1, 10), (1, 30), (2, NULL);
    CREATE VIEW zips AS SELECT c.home.zip, o.total FROM sales.customers c, sales.orders o;
    CREATE TABLE totals AS SELECT buyer, sum(total) AS spent FROM sales.orders GROUP BY buyer;
    SELECT spent FROM totals WHERE buyer = 4711
"""
STATEFUL = {"stateful_ingestion": {"enabled": True}}


@contextmanager
def database(path="shop.duckdb"):
    with duckdb.connect(path, config={"autoinstall_known_extensions": False}) as db:
        yield db


def sql(script):
    with database() as db:
        db.execute("CALL enable_logging('QueryLog', storage = 'file', storage_path = 'log.csv')")
        db.execute(script)


def source(**options):
    return step("ingest_duckdb:DuckDBSource", path="shop.duckdb", **options)


def duck(name):
    return urn(f"shop.{name}", "duckdb")


def inventory():
    with database("inventory.duckdb") as db:
        return {name for (name,) in db.execute("SELECT name FROM inventory").fetchall()}


@pytest.fixture(autouse=True)
def plugin(work, monkeypatch):
    monkeypatch.syspath_prepend(PACKAGE)
    sql(SHOP)
    return importlib.import_module("ingest_duckdb")


def test_it_is_short_and_uses_public_names_alone():
    code = (PACKAGE / "ingest_duckdb.py").read_text()
    assert code.count("\n") < 200
    imports = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.ImportFrom)]
    ours = {node.module for node in imports if node.module.startswith("ingest")}
    assert ours == {"ingest", "ingest.lineage", "ingest.relational"}
    assert "._" not in code.replace(".__init__", "")


def test_schemas_nested_columns_keys_and_view_lineage(work):
    assert messages(work.run(source())) == ""
    names = ["sales.customers", "sales.orders", "main.zips", "main.totals"]
    assert work.urns() == set(map(duck, names))
    customers = work.get(duck("sales.customers"))
    assert customers["datasetProperties"]["description"] == "Who buys."
    assert work.get(customers["container"]["container"])["containerProperties"]["name"] == "sales"
    fields = {simple_path(path): f for path, f in work.fields(duck("sales.customers")).items()}
    assert [*fields][3:] == [
        *("home", "home.zip", 'home.Geo "x', 'home.Geo "x.n', "visits", "visits.day")
    ]
    assert fields['home.Geo "x.n']["nativeDataType"] == "DECIMAL(8,2)"
    assert fields["id"]["isPartOfKey"]
    [key] = work.get(duck("sales.orders"))["schemaMetadata"]["foreignKeys"]
    assert key["foreignDataset"] == duck("sales.customers")
    edges = catalog_edges(work, "shop.")
    assert upstreams(edges, "main.zips.zip") == {"sales.customers.home.zip"}
    assert upstreams(edges, "main.zips.total") == {"sales.orders.total"}


def test_history_gives_lineage_and_usage_and_counts_once(work):
    recipe = source(query_log="log.csv")
    assert messages(work.run(recipe)) == ""
    assert upstreams(catalog_edges(work, "shop."), "main.totals.spent") == {"sales.orders.total"}
    assert counts(work.run(recipe))[:2] == (0, 0)
    usage = work.get(duck("main.totals"), "-a", "datasetUsageStatistics")["datasetUsageStatistics"]
    assert usage["totalSqlQueries"] == 1
    assert b"4711" not in work.export()


def test_history_says_nothing_of_a_denied_table_and_can_be_switched_off(work):
    work.run(source(query_log="log.csv", table_pattern={"deny": ".*totals"}))
    assert b"spent" not in work.export()
    work.run(source(query_log="log.csv", include_query_history=False))
    assert upstreams(catalog_edges(work, "shop."), "main.totals") == set()


def test_a_log_that_cannot_be_read_costs_only_the_history(work):
    report = work.run(source(query_log="none.csv"), code=3)
    assert "The query history cannot be read" in messages(report, "failures")
    assert len(work.urns()) == 4


def test_profiles_hold_no_personal_values(work):
    assert messages(work.run(source(profiling={"enabled": True}))) == ""
    orders = work.get(duck("sales.orders"), "-a", "datasetProfile")["datasetProfile"]
    total = orders["fieldProfiles"][1]
    assert (orders["rowCount"], total["mean"], total["nullCount"]) == (3, "20.0", 1)
    customers = work.get(duck("sales.customers"), "-a", "datasetProfile")["datasetProfile"]
    assert "max" not in customers["fieldProfiles"][1]


def test_a_dropped_table_goes_and_a_filtered_schema_stays(work):
    work.run(source(query_log="log.csv"))
    sql("DROP TABLE totals")
    work.run(source(query_log="log.csv", schema_pattern={"allow": "main"}))
    assert work.withdrawn() == {duck("main.totals")}


def test_a_view_is_traced_to_a_table_that_only_the_catalog_knows(work):
    sql("CREATE VIEW everything AS SELECT * FROM sales.orders")
    work.run(source(schema_pattern={"allow": "sales"}), name="sales")
    work.run(source(schema_pattern={"allow": "main"}))
    edges = catalog_edges(work, "shop.")
    assert upstreams(edges, "main.everything.total") == {"sales.orders.total"}


def test_the_sink_gets_removals(work):
    sink = step("ingest_duckdb:InventorySink", path="inventory.duckdb")
    work.run(source(**STATEFUL), sink=sink)
    assert "shop.main.totals" in inventory()
    sql("DROP TABLE totals")
    work.run(source(**STATEFUL), sink=sink)
    assert inventory() == {"shop.sales.customers", "shop.sales.orders", "shop.main.zips"}


def test_both_keep_the_contract(plugin):
    options = {"path": "shop.duckdb", "query_log": "log.csv", "profiling": {"enabled": True}}
    assert check_reader(plugin.DuckDBSource, options)
    assert check_sink(plugin.InventorySink, {"path": "inventory.duckdb"})
    assert inventory()


def test_the_steps_of_the_guide_make_a_warehouse_and_a_sink(work, monkeypatch):
    guide = (PROJECT / "docs/guides/writing-a-plugin.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    reader, check, sink = blocks[1:5], blocks[5], blocks[8]
    work.write("plugins/first_step.py", reader[0])
    assert messages(work.run(step("first_step", path="shop.duckdb"))) == ""
    assert upstreams(catalog_edges(work, "shop."), "main.zips") == {
        "sales.customers",
        "sales.orders",
    }

    work.write("plugins/duck.py", "\n".join(reader))
    recipe = step("duck", path="shop.duckdb", query_log="log.csv", **STATEFUL)
    assert messages(work.run(recipe)) == ""
    assert upstreams(catalog_edges(work, "shop."), "main.totals.spent") == {"sales.orders.total"}
    monkeypatch.syspath_prepend(work.folder / "plugins")
    exec(f"{check}\ntest_duck()", {})

    work.write("plugins/names.py", sink)
    work.run(recipe, sink=step("names", folder="out"))
    sql("DROP TABLE totals")
    work.run(recipe, sink=step("names", folder="out"))
    left = {file.read_text() for file in (work.folder / "out").iterdir()}
    assert left == set(map(duck, ["sales.customers", "sales.orders", "main.zips"]))


def test_the_package_installs_and_its_entry_points_run(work):
    package, target = shutil.copytree(PACKAGE, work.folder / "package"), work.folder / "site"
    install_into(target, package)
    sink = step("duckdb-inventory", path="inventory.duckdb")
    recipe = work.recipe(step("duck", path="shop.duckdb"), sink=sink)
    process = work.spawn("run", "-c", recipe, env=os.environ | {"PYTHONPATH": str(target)})
    assert "Writing to DuckDB file" in process.communicate()[0]
    assert len(inventory()) == 4
