"""The `trino` source, on a real server."""

import json
from contextlib import ExitStack, closing

import pytest
from trino.dbapi import connect

from benchmarks.servers import free_port
from benchmarks.trino_server import PASSWORD, execute, trino
from ingest.relational import ReadError
from ingest.sources.trino.config import ConnectorDetail, TrinoConfig
from ingest.sources.trino.connectors import Connector
from ingest.sources.trino.server import Server
from ingest.sources.trino.source import TrinoSource
from ingest.testing import check_reader
from tests.support.lineage import catalog_edges, full_edges, upstreams
from tests.support.servers import installing
from tests.support.warehouses import changes, columns, series
from tests.support.workspace import messages, step, urn

pytestmark = pytest.mark.xdist_group("trino")
SHOP = """
    CREATE SCHEMA shop;
    CREATE TABLE shop.customers (
        id bigint COMMENT 'The key.', joined timestamp(9) with time zone,
        home row("zip code" varchar, "a:b" real, geo row(at timestamp(3) with time zone)),
        visits array(row(day date)), scores map(varchar, decimal(8, 2))
    ) COMMENT 'Who buys.';
    CREATE TABLE shop."it's" AS SELECT 1 n;
    CREATE TABLE shop.secret AS SELECT 1 n;
    CREATE TABLE shop.orders AS SELECT * FROM (VALUES (1, 10.5), (1, 29.5)) t (buyer, total);
    CREATE VIEW shop.zips AS SELECT c.home."zip code" zip FROM shop.customers c;
    CREATE SCHEMA lake.raw;
    CREATE TABLE lake.raw.events AS SELECT * FROM (VALUES 1, 2, 3) t (n);
    CREATE MATERIALIZED VIEW lake.raw.sums COMMENT 'Kept.' AS SELECT sum(n) s FROM lake.raw.events
"""


@pytest.fixture(scope="module")
def server():
    with ExitStack() as stack:
        with installing("Trino"):
            server = stack.enter_context(trino())
        port = server.port
        execute(port, *SHOP.split(";"))
        with closing(connect("127.0.0.1", port, "ann", catalog="memory", schema="shop")) as ann:
            ann.cursor().execute(
                "CREATE TABLE totals AS SELECT sum(total) s FROM orders"
            ).fetchall()
            ann.cursor().execute("SELECT s FROM totals WHERE s > 4711.25").fetchall()
        yield server


@pytest.fixture
def port(server):
    return server.port


def source(port, **options):
    return step("trino", host_port=f"127.0.0.1:{port}", **options)


def shop(name):
    return urn(f"memory.shop.{name}", "trino")


def test_it_keeps_the_contract(port):
    profiled = {
        "profiling": {"enabled": True},
        "profile_pattern": {"allow": ".*(orders|customers)"},
    }
    config = source(port, database="memory", include_query_history=False, **profiled)["config"]
    units = {unit.urn: unit for unit in check_reader(TrinoSource, config)}
    [profile] = (each for each in units[shop("orders")].series if each.aspect == "datasetProfile")
    assert (profile.body["rowCount"], profile.body["fieldProfiles"][1]["max"]) == (2, "29.5")


def test_tables_views_and_history(work, port):
    assert messages(work.run(source(port))) == ""
    described = (e for e in json.loads(work.export()) if e["aspectName"] == "schemaMetadata")
    listed = {each["entityUrn"].split(",")[1] for each in described}
    assert {name for name in listed if not name.startswith("memory.shop.")} == {
        "lake.raw.events",
        "lake.raw.sums",
    }
    assert work.get(shop("customers"))["datasetProperties"]["description"] == "Who buys."
    fields = columns(work, shop("customers"))
    assert [*fields][2:] == [
        *("home", "home.zip code", "home.a:b", "home.geo", "home.geo.at"),
        *("visits", "visits.day", "scores"),
    ]
    assert fields["id"]["description"] == "The key."
    assert fields["home.a:b"]["fieldPath"].endswith("[type=float].a:b")
    sums = work.get(urn("lake.raw.sums", "trino"))
    assert sums["viewProperties"]["materialized"]
    assert sums["datasetProperties"]["description"] == "Kept."

    edges = catalog_edges(work, "memory.shop.")
    assert upstreams(edges, "zips.zip") == {"customers.home.zip code"}
    assert upstreams(edges, "totals.s") == {"orders.total"}
    assert upstreams(edges, "lake.raw.sums.s") == {"lake.raw.events.n"}
    assert ("trino:lake.raw.events.n", "iceberg:raw.events.n") in full_edges(work)
    [usage] = series(work, shop("totals"), "datasetUsageStatistics")
    assert [(each["user"], each["count"]) for each in usage["userCounts"]] == [
        ("urn:li:corpuser:ann", 1)
    ]
    assert b"4711.25" not in work.export()

    events = urn("lake.raw.events", "trino")
    [profile] = series(work, events, "datasetProfile")
    assert profile["rowCount"] == 3
    assert profile["sizeInBytes"] > 0
    assert profile["timestampMillis"] in [
        each["lastUpdatedTimestamp"] for each in series(work, events, "operation")
    ]
    assert changes(work.run(source(port))) == 0


def test_partial_names_in_a_view_follow_the_session_that_made_it(work, port):
    def make(catalog, schema, script):
        with closing(connect("127.0.0.1", port, "admin", catalog=catalog, schema=schema)) as db:
            for statement in script.split(";"):
                db.cursor().execute(statement).fetchall()

    execute(port, "CREATE SCHEMA staging", "CREATE SCHEMA mart")
    try:
        make(
            "memory",
            "shop",
            """CREATE VIEW staging.orders AS SELECT total FROM Orders;
            CREATE VIEW mart.orders AS WITH orders AS (SELECT * FROM orders) SELECT * FROM orders;
            CREATE VIEW mart.mixed AS SELECT a.total, b.total other
                FROM orders a, memory.staging.orders b;
            CREATE MATERIALIZED VIEW lake.raw.kept AS SELECT total FROM orders;
            REFRESH MATERIALIZED VIEW lake.raw.kept""",
        )
        make("memory", "staging", "CREATE VIEW mart.nested AS SELECT total FROM orders")
        make("lake", None, "CREATE VIEW memory.mart.far AS SELECT n FROM raw.events")
        recipe = source(port, include_query_history=False)
        assert messages(work.run(recipe)) == ""
        edges = catalog_edges(work, "memory.")
        assert upstreams(edges, "staging.orders.total") == {"shop.orders.total"}
        assert upstreams(edges, "mart.orders.total") == {"shop.orders.total"}
        assert upstreams(edges, "mart.mixed.total") == {"shop.orders.total"}
        assert upstreams(edges, "mart.mixed.other") == {"staging.orders.total"}
        assert upstreams(edges, "mart.nested") == {"staging.orders"}
        assert upstreams(edges, "mart.far.n") == {"lake.raw.events.n"}
        assert upstreams(edges, "lake.raw.kept.total") == {"shop.orders.total"}

        execute(port, "DROP VIEW staging.orders")
        said = messages(work.run(recipe))
        assert "memory.mart.nested: Trino does not tell" in said
        assert "mart.far" not in said
        assert upstreams(catalog_edges(work, "memory."), "mart.far") == {"lake.raw.events"}
    finally:
        views = ("mart.orders", "mart.mixed", "mart.nested", "mart.far", "staging.orders")
        drops = (f"DROP VIEW IF EXISTS {view}" for view in views)
        execute(port, *drops, "DROP MATERIALIZED VIEW IF EXISTS lake.raw.kept")


def test_a_hidden_table_is_kept_and_a_dropped_one_goes(work, port):
    execute(port, "CREATE TABLE shop.brief AS SELECT 1 n")
    work.run(source(port, database="memory"))
    execute(port, "DROP TABLE shop.brief")
    report = work.run(source(port, database="memory", username="guest"), code=3)
    assert "memory.shop.secret" in messages(report, "failures")
    assert work.withdrawn() == {shop("brief")}


def test_a_slow_query_is_cancelled(port):
    slow = "SELECT count(*) FROM UNNEST(sequence(1, 9999)) a (n), UNNEST(sequence(1, n)) b (m), "
    slow += "UNNEST(sequence(1, m)) c (k) WHERE random() < k"
    with closing(Server(TrinoConfig(host_port=f"127.0.0.1:{port}"))) as server:
        with pytest.raises(ReadError, match="more than 1 seconds") as caught:
            server.rows(slow, 1)
        assert caught.value.final
        assert server.rows("SELECT 1") == [[1]]


def test_a_wrong_catalog_or_port_says_what_to_do(work, port):
    assert "Check `database`" in work.run(source(port, database="none"), code=1)["output"]
    assert "Check `host_port`" in work.run(source(free_port()), code=1)["output"]


def test_a_password_over_https(work, server):
    def login(password=PASSWORD, **arguments):
        options = {"connect_args": arguments}
        return source(
            server.tls_port, database="memory", username="admin", password=password, options=options
        )

    trusting = {"verify": str(server.certificate)}
    assert messages(work.run(login(**trusting))) == ""
    assert upstreams(catalog_edges(work, "memory.shop."), "totals") == {"orders"}
    assert "refuses the login `admin`" in work.run(login("wrong", **trusting), code=1)["output"]
    assert "certificate" in work.run(login(), code=1)["output"]


@pytest.mark.parametrize(
    ("connector", "detail", "expected"),
    [
        ("hive", {"connector_platform": "glue"}, urn("s.t", "glue")),
        ("postgresql", {"connector_database": "Shop"}, urn("Shop.s.t", "postgres")),
        ("postgresql", {}, None),
        ("tpch", {}, None),
    ],
)
def test_the_table_behind_a_connector(connector, detail, expected):
    assert Connector(connector, ConnectorDetail(**detail)).urn("s", "t") == expected
