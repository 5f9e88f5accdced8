import json
import socket
from dataclasses import replace

import pytest
from sqlalchemy import Engine, event

from benchmarks.agreement import records_in
from ingest.sources.sql.connection import connect
from ingest.sources.sql.dialects.postgres import PostgresCatalog
from ingest.sources.sql.postgres import PostgresConfig, PostgresSource
from ingest.sources.sql.source import SqlReader
from ingest.testing import check_reader
from tests.support.datahub import assert_datahub_accepts, datahub_ingest
from tests.support.servers import PASSWORD, free_port
from tests.support.workspace import PROJECT, counts, messages, step, urn

SCHEMA = """
CREATE SCHEMA "Sales";
COMMENT ON SCHEMA "Sales" IS 'What we sold';
CREATE TYPE mood AS ENUM ('good', 'bad');
CREATE DOMAIN day AS date NOT NULL;
CREATE TABLE customers (
    id bigint PRIMARY KEY, email varchar(80) NOT NULL, joined timestamp, seen timestamptz,
    credit numeric(10, 2), active boolean, tags text[], data jsonb, photo bytea, key uuid
);
COMMENT ON TABLE customers IS 'Everyone who ordered';
COMMENT ON COLUMN customers.email IS 'Lower case';
CREATE TABLE "Sales"."Orders" (
    id int, customer bigint REFERENCES customers, feeling mood, placed day, place point,
    PRIMARY KEY (customer, id)
);
CREATE TABLE old_stock (id int);
CREATE VIEW emails AS SELECT email FROM customers;
CREATE MATERIALIZED VIEW "Sales".totals AS SELECT count(*) AS n FROM "Sales"."Orders"
"""


@pytest.fixture
def shop(postgres):
    postgres.sql(SCHEMA)
    return postgres


def source(server, **config):
    return step("postgres", **server.config | {"stateful_ingestion": {"enabled": True}} | config)


def test_a_rollback_gives_back_the_same_bytes(work, shop):
    first = work.run(source(shop))
    after_first = work.export()
    shop.sql(
        "ALTER TABLE customers ADD phone text; DROP TABLE old_stock; CREATE TABLE returns (id int)"
    )
    second = work.run(source(shop))
    after_second = work.export()
    assert counts(second) == (1, 1, 6, 1)
    work.rollback(second)
    assert work.export() == after_first
    work.restore(second)
    assert work.export() == after_second
    work.rollback(first, "--and-later")
    assert work.export() == b"[]\n"


def test_ingest_roll_back_ingest_gives_the_first_state(work, shop):
    # A row count has the time at which it was read.
    undated = source(shop, include_table_statistics=False)
    first = work.run(undated)
    state = work.export()
    work.rollback(first)
    assert counts(work.run(undated)) == counts(first)
    assert work.export() == state


def test_what_is_read(work, shop):
    assert work.run(source(shop))["warnings"] == []
    fields = work.fields("customers") | work.fields("Orders")
    found = {n: (f["nativeDataType"], *f["type"]["type"], f["nullable"]) for n, f in fields.items()}
    for name, native, canonical, nullable in [
        ("email", "VARCHAR(80)", "String", False),
        ("credit", "NUMERIC(10, 2)", "Number", True),
        ("seen", "TIMESTAMP WITH TIME ZONE", "Time", True),
        ("tags", "TEXT[]", "Array", True),
        ("data", "JSONB", "Record", True),
        ("feeling", "public.mood", "Enum", True),
        ("placed", "public.day", "Date", False),
        ("place", "POINT", "Bytes", True),
    ]:
        assert found[name] == (native, f"com.linkedin.schema.{canonical}Type", nullable)
    assert fields["email"]["description"] == "Lower case"
    assert work.get("customers")["datasetProperties"]["description"] == "Everyone who ordered"
    assert work.get("Sales")["containerProperties"]["description"] == "What we sold"
    orders = work.get("Orders")["schemaMetadata"]
    assert orders["primaryKeys"] == ["customer", "id"]
    assert orders["foreignKeys"][0]["foreignDataset"] == urn(
        f"{shop.database}.public.customers", "postgres"
    )
    assert work.get("totals")["viewProperties"]["materialized"] is True
    assert "FROM public.customers" in work.get("emails")["viewProperties"]["viewLogic"]


def test_datahub_gives_the_same_names_and_accepts_ours(work, shop):
    def names(path):
        found = set()
        for entity, aspect, body in records_in(path):
            if aspect in ("container", "containerProperties", "browsePathsV2"):
                found.add((entity, aspect, json.dumps(body.get("name") or body, sort_keys=True)))
            found |= {(entity, f["fieldPath"]) for f in body.get("fields", ())}
        return found

    recipe = step("postgres", **shop.config, platform_instance="eu", env="DEV")
    work.to_file(recipe)
    theirs = names(datahub_ingest(work.folder, recipe))
    ours = names(work.folder / "out.json")
    assert theirs <= ours
    # DataHub leaves out materialized views.
    assert all("totals" in name[0] for name in ours - theirs)
    assert_datahub_accepts(work.folder / "out.json")


def test_the_number_of_queries_does_not_grow_with_the_tables(work, shop):
    def queries():
        seen = []

        def note(connection, *_):
            seen.append(connection.dialect.name)

        event.listen(Engine, "before_cursor_execute", note)
        work.run(source(shop))
        event.remove(Engine, "before_cursor_execute", note)
        return seen.count("postgresql")

    few = queries()
    shop.sql(";".join(f"CREATE TABLE t{i} (id int REFERENCES customers)" for i in range(30)))
    assert queries() == few


def test_a_database_that_turns_unreadable_keeps_all_that_is_in_it(work, shop):
    other, user = shop.new_database(), f"reader_{shop.database}"
    shop.sql(f"CREATE ROLE {user} LOGIN PASSWORD '{PASSWORD}'")
    pattern = {"allow": [shop.database, other.database]}
    recipe = source(shop, database=None, username=user, database_pattern=pattern)
    work.run(recipe)
    before = work.export()
    shop.sql(f"REVOKE CONNECT ON DATABASE {shop.database} FROM PUBLIC")
    report = work.run(recipe, code=3)
    assert "permission denied" in messages(report, "failures") and len(report["kept"]) == 8
    assert work.export() == before


def test_a_filtered_schema_is_kept_and_a_dropped_one_goes_with_its_container(work, shop):
    work.run(source(shop))
    assert len(work.run(source(shop, schema_pattern={"allow": ["public"]}))["kept"]) == 3
    shop.sql('DROP SCHEMA "Sales" CASCADE')
    assert work.run(source(shop))["changes"]["removed"] == 3 and work.removed("Sales")


@pytest.mark.parametrize("in_url", [False, True])
def test_a_wrong_password_is_named_but_never_shown(work, postgres, in_url):
    wrong = "wr$@#ng-hunter2"
    uri = f"postgresql://admin:{wrong}@127.0.0.1:{postgres.port}/postgres"
    recipe = (
        step("sqlalchemy", platform="postgres", connect_uri=uri)
        if in_url
        else source(postgres, password=wrong)
    )
    report = work.run(recipe, flags=["--debug"], code=1)
    assert (
        "password authentication failed" in report["error"]
        and "Check `username`" in report["error"]
    )
    assert "hunter2" not in json.dumps(report) and b"hunter2" not in work.catalog.read_bytes()


@pytest.mark.parametrize("source_type", ["postgres", "mysql"])
def test_a_host_that_never_answers_times_out(work, source_type):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        error = work.run(step(source_type, host_port=address, connect_timeout=2), code=1)["error"]
    assert address in error and "`connect_timeout`" in error
    refused = work.run(step(source_type, host_port=f"127.0.0.1:{free_port()}"), code=1)["error"]
    assert "Check `host_port`" in refused


def test_the_example_recipe_and_the_contract(work, shop, monkeypatch):
    for name, key in (
        ("HOST", "host_port"),
        ("NAME", "database"),
        ("USER", "username"),
        ("PASSWORD", "password"),
    ):
        monkeypatch.setenv(f"DB_{name}", shop.config[key])
    assert work.run(PROJECT / "recipes/postgres.yml")["entities"] == 8
    assert len(check_reader(PostgresSource, shop.config | {"scheme": "postgresql+psycopg2"})) == 8


def test_a_database_with_no_encoding(work, postgres):
    plain = replace(postgres, database=f"{postgres.database}_ascii")
    postgres.sql(
        f"CREATE DATABASE {plain.database} ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0"
    )
    work.run(source(plain))
    assert len(work.urns("container")) == 2


@pytest.mark.parametrize("may_return", [True, False])
def test_a_connection_that_the_server_closes_is_opened_again(
    work, shop, postgres_server, monkeypatch, may_return
):
    recipe, make_unit = source(shop, profiling={"enabled": True}), SqlReader.table_unit
    expected = (0, 0, counts(work.run(recipe))[0], 0)

    def after_a_cut(*arguments):
        postgres_server.sql(f"""
            ALTER DATABASE {shop.database} ALLOW_CONNECTIONS {may_return};
            SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity
            WHERE datname = '{shop.database}'
        """)
        return make_unit(*arguments)

    monkeypatch.setattr(SqlReader, "table_unit", after_a_cut)
    report = work.run(recipe, code=0 if may_return else 1)
    assert counts(report) == expected if may_return else "Cannot read" in report["error"]


def test_nothing_stays_in_the_session_that_a_pooler_would_pass_on(shop):
    postgres = PostgresSource(PostgresConfig(**shop.config))
    with connect(postgres.url, postgres.config) as connection:
        reader = PostgresCatalog(connection)
        tables = reader.describe("public", reader.relations("public"))
        left = reader.connection.exec_driver_sql(
            "SELECT name FROM pg_settings WHERE source = 'session'"
        )
        assert left.all() == [] and "public.customers" in tables["emails"].definition
        for _ in range(7):
            reader.relations("public")
        assert reader.connection.exec_driver_sql("TABLE pg_prepared_statements").all() == []


def test_a_denied_schema_goes_with_all_that_is_in_it(work, shop):
    work.run(source(shop))
    report = work.run(source(shop, schema_pattern={"deny": ["sales"]}))
    assert report["changes"]["removed"] == 3
    assert work.removed("Orders")


@pytest.fixture
def two_databases(work, shop):
    """The second one, and a recipe that has read both."""
    other = shop.new_database()
    other.sql("CREATE TABLE notes (id int)")
    both = {"allow": [shop.database, other.database]}
    work.run(recipe := source(shop, database=None, database_pattern=both))
    return other, recipe


def test_a_denied_database_goes(work, two_databases):
    other, recipe = two_databases
    recipe["config"]["database_pattern"]["deny"] = [other.database]
    assert work.run(recipe)["changes"]["removed"] == 3
    assert work.removed("notes")


def test_naming_one_database_keeps_the_others(work, shop, two_databases):
    work.run(source(shop))
    assert work.withdrawn() == set()


@pytest.mark.parametrize("setting", ["ALLOW_CONNECTIONS false", "IS_TEMPLATE true"])
def test_a_database_that_is_closed_is_kept(work, shop, two_databases, setting):
    other, recipe = two_databases
    shop.sql(f"ALTER DATABASE {other.database} {setting}")
    assert len(work.run(recipe)["kept"]) == 3
    assert work.withdrawn() == set()
