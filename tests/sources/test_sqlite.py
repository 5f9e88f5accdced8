import sqlite3
from contextlib import closing

import pytest
import sqlalchemy

from ingest.sources.sql import source as sql_source
from ingest.sources.sql.connection import parse_url
from ingest.sources.sql.dialects.inspector import InspectorCatalog
from ingest.sources.sql.dialects.sqlite import SQLiteCatalog
from ingest.sources.sql.generic import SQLAlchemySource
from ingest.sources.sql.sqlite import SQLiteSource
from ingest.testing import check_reader
from tests.support.workspace import messages, step, urn

SCHEMA = """
CREATE TABLE "Café, (old)" (id INTEGER PRIMARY KEY AUTOINCREMENT, "it's" VARCHAR(20) NOT NULL);
CREATE TABLE orders (
    shop INT, number INT, placed DATETIME, paid BOOLEAN, total DECIMAL(8, 2), day DATE, raw BLOB,
    cafe INT REFERENCES "CAFé, (OLD)",
    PRIMARY KEY (number, shop)
);
CREATE TABLE items (
    s INT, n INT, CONSTRAINT "of order" FOREIGN KEY (n, s) REFERENCES orders (number, shop)
);
CREATE VIEW big AS SELECT number, total FROM orders WHERE total > 100;
"""
SHOP = {"path": "shop.db"}


def canonical(field):
    return next(iter(field["type"]["type"])).split(".")[-1].removesuffix("Type")


@pytest.fixture(autouse=True)
def schema(work):
    work.sql(SCHEMA)


@pytest.mark.parametrize("reader", [SQLiteCatalog, InspectorCatalog])
def test_columns_keys_and_views(work, monkeypatch, reader):
    monkeypatch.setitem(sql_source._CATALOGS, "sqlite", reader)
    assert (
        work.run(step("sqlalchemy", platform="sqlite", connect_uri="sqlite:///shop.db"))["warnings"]
        == []
    )
    names = ["main.Café%2C %28old%29", "main.orders", "main.items", "main.big"]
    assert work.urns() == set(map(urn, names))
    fields = work.fields("orders")
    types = ["Number", "Number", "Time", "Boolean", "Number", "Date", "Bytes", "Number"]
    assert [canonical(field) for field in fields.values()] == types
    assert fields["total"]["nativeDataType"] == "DECIMAL(8, 2)"
    assert work.get("orders")["schemaMetadata"]["primaryKeys"] == ["number", "shop"]
    (key,) = work.get("items")["schemaMetadata"]["foreignKeys"]
    # SQLAlchemy 2.0 does not find a key's name that is in quotes.
    is_named = reader is not InspectorCatalog or not sqlalchemy.__version__.startswith("2.0.")
    assert key["name"] == ("of order" if is_named else "items_n_s_fkey")
    assert key["foreignFields"] == [
        f"urn:li:schemaField:({urn('main.orders')},{c})" for c in ("number", "shop")
    ]
    view = work.get("big")
    assert (
        view["subTypes"]["typeNames"] == ["View"]
        and "total > 100" in view["viewProperties"]["viewLogic"]
    )
    assert view["browsePathsV2"]["path"][1]["urn"] == view["container"]["container"]


def test_the_readers_keep_the_contract():
    options = {"profiling": {"enabled": True}}
    assert len(check_reader(SQLiteSource, SHOP | options)) == 6
    options |= {"platform": "sqlite", "connect_uri": "sqlite:///shop.db"}
    assert len(check_reader(SQLAlchemySource, options)) == 6


def test_an_unnamed_key_in_another_case_points_at_the_real_table(work):
    work.run(step("sqlite", **SHOP))
    (key,) = work.get("orders")["schemaMetadata"]["foreignKeys"]
    target = urn("main.Café%2C %28old%29")
    assert (key["name"], key["foreignDataset"]) == ("orders_cafe_fkey", target)
    assert key["foreignFields"] == [f"urn:li:schemaField:({target},id)"]


@pytest.mark.parametrize(
    ("config", "names"),
    [
        ({"table_pattern": {"allow": "MAIN.orders$"}}, ["main.orders"]),
        ({"table_pattern": {"allow": ["main.[oi]"], "deny": [".*items"]}}, ["main.orders"]),
        ({"table_pattern": {"allow": ["main.o"]}, "view_pattern": {}}, ["main.orders", "main.big"]),
        (
            {"include_tables": False, "platform_instance": "EU", "convert_urns_to_lowercase": True},
            ["eu.main.big"],
        ),
    ],
)
def test_filters_and_names(work, config, names):
    assert work.run(step("sqlite", **SHOP, **config))["warnings"] == []
    assert work.urns() == set(map(urn, names))


@pytest.mark.parametrize("pattern", [{"allow": ["orders"]}, {"deny": ["orders"]}, {"deny": [".*"]}])
def test_a_filter_that_matches_nothing_warns_with_a_name(work, pattern):
    report = work.run(step("sqlite", **SHOP, table_pattern=pattern))
    assert "table_pattern" in messages(report) and "like `main." in messages(report)


def test_domains_by_pattern(work):
    work.run(step("sqlite", **SHOP, domain={"sales": {"allow": [".*orders"]}}))
    assert work.get("orders")["domains"] == {"domains": ["urn:li:domain:sales"]}
    assert "domains" not in work.get("items")


def test_a_file_that_is_no_database_is_named(work):
    work.write("notes.db", "plain text " * 20)
    assert "not a database" in work.run(step("sqlite", path="notes.db"), code=1)["error"]


@pytest.mark.parametrize("password", ["plain", "p$@#", "@@", "a:b/c", "a@b?c"])
def test_a_password_in_a_url_needs_no_escaping(password):
    url = parse_url(f"postgres://me:{password}@db.example:5432/shop", "uri")
    assert (url.password, url.host, url.database) == (password, "db.example", "shop")


def test_a_misspelt_url_with_options_creates_no_file(work):
    source = step("sqlalchemy", connect_uri="sqlite:///typo.db?timeout=5", platform="sqlite")
    assert "no database at" in work.run(source, code=1)["error"]
    assert not (work.folder / "typo.db").exists()


def test_two_tables_with_one_urn_are_a_failure(work):
    work.sql('CREATE TABLE "Ä" (a INT); CREATE TABLE "ä" (b INT)')
    report = work.run(step("sqlite", **SHOP, convert_urns_to_lowercase=True), code=3)
    assert "main.Ä and main.ä" in messages(report, "failures")
    assert [*work.fields("main.ä")] == ["a"]


def test_unnamed_keys_get_distinct_names_and_shadow_tables_are_left_out(work):
    work.sql("""
        CREATE TABLE a (id INT PRIMARY KEY); CREATE VIRTUAL TABLE words USING fts5(word);
        CREATE TABLE b (id INT PRIMARY KEY REFERENCES a REFERENCES b);
    """)
    work.run(step("sqlite", **SHOP))
    keys = work.get("b")["schemaMetadata"]["foreignKeys"]
    assert [key["name"] for key in keys] == ["b_id_fkey", "b_id_fkey1"]
    assert [name for name in work.urns() if "words" in name] == [urn("main.words")]


def test_a_writers_lock_ends_the_run_at_the_first_wait(work, monkeypatch):
    describe, tries = SQLiteCatalog.describe, []

    def while_locked(*arguments):
        tries.append(arguments)
        with closing(sqlite3.connect("shop.db")) as writer:
            writer.execute("BEGIN EXCLUSIVE")
            return describe(*arguments)

    monkeypatch.setattr(SQLiteCatalog, "describe", while_locked)
    report = work.run(step("sqlite", **SHOP, options={"connect_args": {"timeout": 0}}), code=1)
    assert "`options.connect_args.timeout`" in report["error"] and len(tries) == 1
