"""The `clickhouse` source, on the real engine behind an HTTP front of ours."""

import re

import pytest
import requests

from benchmarks.environments import python_with
from benchmarks.servers import free_port, running
from ingest.sources.clickhouse.source import ClickHouseSource
from ingest.sources.clickhouse.tables import TableRow, table_of
from ingest.testing import check_reader
from tests.support.curation import tag, tagged
from tests.support.lineage import catalog_edges, upstreams
from tests.support.servers import PASSWORD, installing
from tests.support.warehouses import changes, columns, kind_of, series
from tests.support.workspace import PROJECT, messages, step, urn

pytestmark = pytest.mark.xdist_group("clickhouse")
SHOP = """
    CREATE DATABASE shop COMMENT 'Sales.';
    CREATE TABLE shop.orders (
        id UInt64 COMMENT 'The key.', day Date, total Nullable(Decimal(8, 2)), tags Array(String),
        note LowCardinality(Nullable(String)), ip IPv4, pair Tuple(Int8, String), at DateTime64(3),
        home Tuple(zip String, `geo x` Array(Tuple(n Int8))), seen AggregateFunction(uniq, UInt8)
    ) ENGINE = MergeTree PARTITION BY day ORDER BY id COMMENT 'What was sold.';
    CREATE TABLE shop.daily (spent Float64, other Int8, day Date) ENGINE = MergeTree ORDER BY day;
    CREATE MATERIALIZED VIEW shop.filling TO shop.daily (spent Float64, day Date)
        AS SELECT day, toFloat64(ifNull(sum(total), 0)) AS spent FROM shop.orders GROUP BY day;
    CREATE MATERIALIZED VIEW shop.ids ENGINE = Memory AS SELECT id FROM shop.orders;
    CREATE VIEW shop.zips AS SELECT home.zip AS zip FROM shop.orders;
    CREATE TABLE shop.`it's {odd:x}` (n Int8) ENGINE = Memory;
    CREATE TABLE shop.secret (n Int8) ENGINE = Memory;
    INSERT INTO shop.orders (id, day, total) VALUES (1, '2024-01-01', 10), (2, '2024-01-02', 30);
    CREATE TABLE shop.totals (s Float64) ENGINE = Memory;
    USE shop;
    INSERT INTO totals FORMAT JSONEachRow {"s": 1};
    ALTER TABLE totals DELETE WHERE s = 1;
    INSERT INTO totals SELECT sum(total) FROM orders;
    SELECT s FROM totals WHERE s > 4711.25;
    USE default
"""


def sql(port, script):
    with requests.Session() as session:
        session.trust_env, session.auth = False, ("default", PASSWORD)
        for statement in [*script.split(";"), "SYSTEM FLUSH LOGS"]:
            reply = session.post(f"http://127.0.0.1:{port}", statement)
            assert reply.ok, reply.text


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with installing("chdb"):
        python = python_with("chdb==4.6.0")
    folder, port = tmp_path_factory.mktemp("clickhouse"), free_port()
    front = PROJECT / "tests/support/clickhouse_front.py"
    with running([python, "-P", front, folder, port, PASSWORD], folder, port):
        sql(port, SHOP)
        yield port


def source(port, **options):
    return step("clickhouse", **{"host_port": f"127.0.0.1:{port}", "password": PASSWORD, **options})


def shop(name):
    return urn(f"shop.{name}", "clickhouse")


def test_it_keeps_the_contract(port):
    assert check_reader(ClickHouseSource, source(port, profiling={"enabled": True})["config"])


def test_tables_views_and_history(work, port):
    recipe = source(port, database="shop")
    assert messages(work.run(recipe)) == ""
    names = ["orders", "daily", "filling", "ids", "zips", "it's {odd:x}", "secret", "totals"]
    assert work.urns() == set(map(shop, names))
    orders = work.get(shop("orders"))
    assert orders["datasetProperties"]["description"] == "What was sold."
    assert orders["datasetProperties"]["customProperties"]["engine"] == "MergeTree"
    assert orders["schemaMetadata"]["primaryKeys"] == ["id"]
    database = work.get(orders["container"]["container"])
    assert database["containerProperties"]["description"] == "Sales."
    fields = columns(work, shop("orders"))
    assert {name: kind_of(field) for name, field in fields.items()} == {
        "id": "number",
        "day": "date",
        "total": "number",
        "tags": "array",
        "note": "string",
        "ip": "string",
        "pair": "record",
        "at": "time",
        "home": "record",
        "seen": "bytes",
        "home.zip": "string",
        "home.geo x": "array",
        "home.geo x.n": "number",
    }
    assert [fields[name]["nullable"] for name in ("id", "total", "note")] == [False, True, True]
    assert fields["tags"]["fieldPath"] == "tags"
    assert fields["day"]["isPartitioningKey"]

    edges = catalog_edges(work, "shop.")
    assert upstreams(edges, "zips.zip") == {"orders.home.zip"}
    assert upstreams(edges, "filling.spent") == {"orders.total"}
    assert upstreams(edges, "filling.day") == {"orders.day"}
    # The second is from the statement in the log that made the view.
    assert upstreams(edges, "daily.spent") == {"filling.spent", "orders.total"}
    assert upstreams(edges, "daily.other") == set()
    assert upstreams(edges, "totals.s") == {"orders.total"}
    [usage] = series(work, shop("totals"), "datasetUsageStatistics")
    assert usage["totalSqlQueries"] == 1
    assert b"4711.25" not in work.export()
    [profile] = series(work, shop("orders"), "datasetProfile")
    assert profile["rowCount"] == 2
    assert "UNKNOWN" in [
        each["operationType"] for each in series(work, shop("orders"), "operation")
    ]
    sql(port, "SELECT 1")
    assert changes(work.run(recipe)) == 0


def test_profiles_are_no_usage(work, port):
    recipe = source(
        port, profiling={"enabled": True}, table_pattern={"allow": "shop.(orders|secret)"}
    )
    assert messages(work.run(recipe)) == ""
    total = series(work, shop("orders"), "datasetProfile")[-1]["fieldProfiles"][2]
    assert (total["fieldPath"], total["mean"]) == ("total", "20.0")
    sql(port, "SELECT 1")
    work.run(recipe)
    assert series(work, shop("secret"), "datasetUsageStatistics") == []


def test_drops_of_rows_and_tables_are_followed(work, port):
    sql(
        port,
        """CREATE DATABASE brief; CREATE TABLE brief.gone (n Int8) ENGINE = Memory;
        CREATE TABLE brief.t (n Int8) ENGINE = MergeTree PARTITION BY n ORDER BY n;
        INSERT INTO brief.t VALUES (1), (2)""",
    )
    work.run(source(port, schema_pattern={"allow": "brief"}))
    sql(port, "ALTER TABLE brief.t DROP PARTITION 2; DROP TABLE brief.gone")
    work.run(source(port, schema_pattern={"allow": "brief"}))
    profiles = series(work, urn("brief.t", "clickhouse"), "datasetProfile")
    assert [profile["rowCount"] for profile in profiles] == [2, 1]
    assert work.withdrawn() == {urn("brief.gone", "clickhouse")}


def test_a_views_column_without_a_name_is_traced(work, port):
    sql(port, "CREATE DATABASE odd; CREATE VIEW odd.v AS SELECT max(total) FROM shop.orders")
    work.run(source(port, database="odd", include_query_history=False))
    sql(port, "DROP DATABASE odd")
    assert upstreams(catalog_edges(work), "odd.v") == {"shop.orders"}
    assert "shop.orders.total" in {upstream for _, upstream in catalog_edges(work)}


def test_odd_tables_cost_only_themselves(work, port):
    sql(
        port,
        """CREATE DATABASE odd;
        CREATE TABLE odd.t (e Int8 EPHEMERAL, a Int8, b Int8) ENGINE = MergeTree ORDER BY (b, a);
        CREATE VIEW odd.v (`x y` Int8, z Int8) AS SELECT b AS z, a AS `x y` FROM odd.t;
        CREATE TABLE odd.endless (n Int8) ENGINE = GenerateRandom;
        CREATE DICTIONARY odd.d (a UInt64, b Int8) PRIMARY KEY a LAYOUT(FLAT()) LIFETIME(0)
            SOURCE(CLICKHOUSE(DB 'odd' TABLE 't' PASSWORD 'wrong'));
        CREATE TABLE odd.merged (a UInt64) ENGINE = Merge('odd', '^d$')""",
    )
    options = {"include_query_history": False, "profiling": {"enabled": True}}
    said = messages(work.run(source(port, database="odd", **options)))
    sql(port, "DROP DATABASE odd")
    assert re.findall(r"(odd\.\w+): ", said) == ["odd.merged"]
    assert "Check `username`" not in said
    table = urn("odd.t", "clickhouse")
    measured = series(work, table, "datasetProfile")[-1]["fieldProfiles"]
    assert [field["fieldPath"] for field in measured] == ["a", "b"]
    assert work.get(table)["schemaMetadata"]["primaryKeys"] == ["b", "a"]
    assert upstreams(catalog_edges(work, "odd."), "v.x y") == {"t.a"}


def test_datahubs_switches_of_the_history(work, port):
    work.run(source(port, include_query_log_lineage=False, start_time="-2 days"))
    assert upstreams(catalog_edges(work, "shop."), "totals") == set()
    assert series(work, shop("totals"), "datasetUsageStatistics")


def test_missing_grants(work, port):
    guest = source(port, username="guest")
    assert "Grant that to `guest`" in messages(work.run(guest))
    work.run(source(port))
    failures = messages(work.run(guest, code=3), "failures")
    assert "The query history cannot be read" in failures
    assert "shop.secret" in failures
    assert work.withdrawn() == set()


def test_a_wrong_login_database_or_port_says_what_to_do(work, port):
    assert "Check `username`" in work.run(source(port, password="wrong"), code=1)["output"]
    assert "Check `database`" in work.run(source(port, database="none"), code=1)["output"]
    assert "has the HTTP port" in work.run(source(free_port()), code=1)["output"]


@pytest.mark.parametrize(
    ("engine", "shard", "may_be_profiled"),
    [
        ("Distributed('main', 'shop', 'it\\'s', rand())", ("shop", "it's"), True),
        ("Distributed('main', '', 't')", None, True),
        ("Kafka('broker', 'topic', 'group', 'CSV')", None, False),
    ],
)
def test_engines_that_need_other_servers(engine, shard, may_be_profiled):
    row = TableRow("t", engine.partition("(")[0], engine, "", "", "", None, None, *[""] * 5)
    table = table_of(row, statistics=True)
    assert (table.shard, table.may_be_profiled) == (shard, may_be_profiled)


def test_curation_follows_renames_and_not_exchanges(work, port):
    tables = (f"CREATE TABLE moving.{name} (n Int8) ENGINE = Memory" for name in "abc")
    sql(port, ";".join(["CREATE DATABASE moving", *tables]))
    recipe = source(port, database_pattern={"allow": ["mov.*"]}, include_query_history=False)
    work.run(recipe)
    for name in "ab":
        tag(work, urn(f"moving.{name}", "clickhouse"), f"was_{name}")
    tag(work, "moving", "database")
    sql(port, "RENAME TABLE moving.a TO moving.z; EXCHANGE TABLES moving.b AND moving.c")
    work.run(recipe)
    sql(port, "RENAME DATABASE moving TO moved")
    work.run(recipe)
    sql(port, "DROP DATABASE moved")
    assert tagged(work) == {"was_a": "z", "was_b": "b", "database": "moved"}
