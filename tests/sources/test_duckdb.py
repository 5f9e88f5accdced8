"""The `duckdb` source, on real files."""

import subprocess
import sys
from contextlib import contextmanager, suppress

import duckdb
import pytest

from ingest.sources.duckdb.source import DuckDBSource
from ingest.testing import check_reader
from tests.support.lineage import catalog_edges, upstreams
from tests.support.warehouses import changes, columns, series
from tests.support.workspace import messages, step, urn

SHOP = """
    CREATE SCHEMA sales;
    CREATE TABLE sales.customers (
        id INT PRIMARY KEY, home STRUCT(zip TEXT), visits STRUCT(day DATE)[], flags BIT,
        mood ENUM('calm', 'it''s (odd)'), either UNION(n INT, s TEXT), joined TIMESTAMPTZ
    );
    COMMENT ON TABLE sales.customers IS 'Who buys.';
    COMMENT ON COLUMN sales.customers.id IS 'The key.';
    CREATE TABLE sales.orders (buyer INT REFERENCES sales.CUSTOMERS (ID), total DOUBLE NOT NULL);
    CREATE TABLE "it's ""odd" (n INT);
    INSERT INTO sales.customers (id, joined) VALUES (1, '2024-01-01'), (2, NULL);
    INSERT INTO sales.orders VALUES (1, 10), (1, 30), (2, 5);
    CREATE VIEW zips AS SELECT c.home.zip, o.total FROM sales.customers c, sales.orders o;
    CREATE TABLE totals AS SELECT buyer, sum(total) AS spent FROM sales.orders GROUP BY buyer;
    SELECT spent FROM totals WHERE buyer = 4711;
    SELECT * FROM information_schema.tables
"""


@contextmanager
def logging():
    with duckdb.connect("shop.duckdb", config={"autoinstall_known_extensions": False}) as db:
        db.execute(
            "CALL enable_logging(level = 'debug', storage = 'file', storage_path = 'log.csv')"
        )
        db.execute("SET enabled_log_types = 'QueryLog,Transaction'")
        db.execute("SET logging_mode = 'ENABLE_SELECTED'")
        yield db


def sql(script):
    with logging() as db:
        db.execute(script).fetchall()


def source(**options):
    return step("duckdb", **{"path": "shop.duckdb", **options})


def duck(name):
    return urn(f"shop.{name}", "duckdb")


@pytest.fixture(autouse=True)
def shop(work):
    sql(SHOP)


def test_it_keeps_the_contract():
    options = {"path": "shop.duckdb", "query_log": "log.csv", "profiling": {"enabled": True}}
    assert check_reader(DuckDBSource, options)


def test_tables_views_and_history(work):
    recipe = source(query_log="log.csv")
    assert messages(work.run(recipe)) == ""
    names = ["sales.customers", "sales.orders", "main.zips", "main.totals", "main.it's \"odd"]
    assert work.urns() == set(map(duck, names))
    assert work.get(duck("sales.customers"))["datasetProperties"]["description"] == "Who buys."
    fields = columns(work, duck("sales.customers"))
    assert [*fields][:5] == ["id", "home", "home.zip", "visits", "visits.day"]
    assert (fields["id"]["isPartOfKey"], fields["id"]["description"]) == (True, "The key.")
    [key] = work.get(duck("sales.orders"))["schemaMetadata"]["foreignKeys"]
    assert key["foreignFields"] == [f"urn:li:schemaField:({duck('sales.customers')},id)"]
    edges = catalog_edges(work, "shop.")
    assert upstreams(edges, "main.zips.zip") == {"sales.customers.home.zip"}
    assert upstreams(edges, "main.totals.spent") == {"sales.orders.total"}
    [usage] = series(work, duck("main.totals"), "datasetUsageStatistics")
    assert usage["totalSqlQueries"] == 1
    assert b"4711" not in work.export()
    assert changes(work.run(recipe)) == 0


def test_changes_to_rows_and_columns_are_followed(work):
    sql("CREATE VIEW everything AS SELECT * FROM totals; CREATE VIEW broken AS FROM zips")
    work.run(source())
    sql("DELETE FROM sales.orders WHERE buyer = 2; ALTER TABLE totals ADD n INT; DROP VIEW zips")
    work.run(source())
    assert [p["rowCount"] for p in series(work, duck("sales.orders"), "datasetProfile")] == [3, 2]
    assert [*columns(work, duck("main.everything"))] == ["buyer", "spent", "n"]
    assert [*columns(work, duck("main.broken"))] == ["zip", "total"]
    assert work.withdrawn() == {duck("main.zips")}


def test_a_view_of_a_file_does_not_open_it(work):
    work.write("rates.csv", "code,rate\nEUR,1\n")
    sql("CREATE VIEW rates AS FROM 'rates.csv'")
    work.write("rates.csv", "other\n1\n")
    work.run(source())
    assert [*columns(work, duck("main.rates"))] == ["code", "rate"]


def test_a_locked_file_says_what_to_do(work):
    hold = "import duckdb; db = duckdb.connect('shop.duckdb'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold], **pipes) as writer:
        writer.stdout.readline()
        output = work.run(source(), code=1)["output"]
        writer.communicate(b"\n")
    assert "Another program has shop.duckdb open for writing" in output


def test_a_path_that_is_no_database(work):
    assert "There is no file" in work.run(source(path="none.db"), code=1)["output"]
    assert not (work.folder / "none.db").exists()
    for name, text in {"empty.db": "", "a.csv": "a\n1\n", "lite.db": "SQLite format 3\0"}.items():
        work.write(name, text)
        assert f"{name} is not a DuckDB database" in work.run(source(path=name), code=1)["output"]
        assert (work.folder / name).read_text() == text


def test_a_bare_name_in_a_view_is_in_its_schema_or_else_in_main(work):
    sql("""
        CREATE TABLE orders (total INT);
        CREATE VIEW sales.both AS SELECT total, Totals.spent FROM orders, Totals;
        CREATE VIEW sales.shadowed AS WITH totals AS (SELECT spent AS s FROM totals) FROM totals
    """)
    assert messages(work.run(source())) == ""
    edges = catalog_edges(work, "shop.")
    assert upstreams(edges, "sales.both") == {"sales.orders", "main.totals"}
    assert upstreams(edges, "sales.both.spent") == {"main.totals.spent"}
    assert upstreams(edges, "sales.shadowed.s") == {"main.totals.spent"}


def test_only_what_was_committed_gives_lineage(work):
    script = """
        CREATE TABLE failed (n INT PRIMARY KEY); CREATE TABLE undone (n INT);
        CREATE TABLE done (n INT); CREATE TABLE sales.done (n INT); CREATE TABLE unread (n INT);
        INSERT INTO failed SELECT buyer FROM sales.orders;
        BEGIN; INSERT INTO undone SELECT buyer FROM totals; ROLLBACK;
        BEGIN; INSERT INTO undone SELECT id FROM sales.customers; FROM nowhere; COMMIT;
        SELECT nothing FROM unread; SELECT count(*) FROM failed, range(9);
        BEGIN; USE sales; ROLLBACK; USE nowhere;
        BEGIN; INSERT INTO done SELECT id FROM customers; COMMIT;
        BEGIN; INSERT INTO main.undone SELECT buyer FROM orders
    """
    with logging() as db:
        for statement in script.split(";"):
            with suppress(duckdb.Error):
                db.execute(statement).fetchone()
    # The next program has the same ids, and none of that one's settings.
    sql("INSERT INTO done SELECT buyer FROM totals")
    assert messages(work.run(source(query_log="log.csv"))) == ""
    edges = catalog_edges(work, "shop.")
    assert upstreams(edges, "main.failed") == set()
    assert upstreams(edges, "main.undone") == set()
    assert upstreams(edges, "sales.done") == {"sales.customers"}
    assert upstreams(edges, "main.done") == {"main.totals"}
    [usage] = series(work, duck("main.failed"), "datasetUsageStatistics")
    assert usage["totalSqlQueries"] == 1
    assert series(work, duck("main.unread"), "datasetUsageStatistics") == []
    assert b"nowhere" not in work.export()


def test_names_in_the_log_mean_what_they_did_to_duckdb(work):
    sql("""
        ATTACH 'far.duckdb'; CREATE TABLE far.rates AS SELECT 1 AS n;
        CREATE TABLE shop.a AS SELECT n FROM "far".rates;
        USE far; CREATE TABLE shop.b AS SELECT n FROM rates;
        USE shop; CREATE TABLE c AS SELECT spent FROM Shop.totals;
        USE sales; CREATE TABLE d AS SELECT spent, total FROM totals, shop.orders
    """)
    assert messages(work.run(source(query_log="log.csv"))) == ""
    edges = catalog_edges(work, "shop.")
    assert upstreams(edges, "main.a") == {"far.main.rates"}
    assert upstreams(edges, "main.b") == {"far.main.rates"}
    assert upstreams(edges, "main.c.spent") == {"main.totals.spent"}
    assert upstreams(edges, "sales.d") == {"main.totals", "sales.orders"}


def test_a_log_without_commits_gives_only_usage(work):
    rows = (work.folder / "log.csv").read_text().splitlines(keepends=True)
    work.write("bare.csv", "".join(row for row in rows if ",Transaction," not in row))
    assert "level = 'debug'" in messages(work.run(source(query_log="bare.csv")))
    assert upstreams(catalog_edges(work, "shop."), "main.totals") == set()
    assert series(work, duck("main.totals"), "datasetUsageStatistics")


def test_a_damaged_log_costs_only_its_bad_rows(work):
    header, *rows = (work.folder / "log.csv").read_text().splitlines(keepends=True)
    work.write("saved.csv", "".join(["\ufeff", header, "1,2\n", *rows]).replace("\n", "\r\n"))
    report = work.run(source(query_log="saved.csv"), code=3)
    assert "saved.csv, line 2" in messages(report, "failures")
    assert upstreams(catalog_edges(work, "shop."), "main.totals") == {"sales.orders"}
    work.write("other.csv", "a,b\n")
    assert "enable_logging" in work.run(source(query_log="other.csv"), code=3)["output"]
