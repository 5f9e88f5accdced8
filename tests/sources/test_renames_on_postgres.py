"""Curation follows what PostgreSQL has really renamed, and nothing else."""

import os
import secrets
import subprocess
from dataclasses import replace

import pytest

from ingest.sources.sql.postgres import PostgresSource
from ingest.testing import check_reader
from tests.support.curation import tag, tagged
from tests.support.servers import PASSWORD, program
from tests.support.workspace import Workspace, messages, step, urn

SCHEMA = """
CREATE SCHEMA sales;
CREATE TABLE sales.customers (id int PRIMARY KEY, email text, phone text);
CREATE TABLE sales.orders (id int, customer int REFERENCES sales.customers);
CREATE VIEW emails AS SELECT email FROM sales.customers;
CREATE FUNCTION sales.one() RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE TABLE a (n int); CREATE TABLE b (n int); CREATE TABLE c (n int)
"""
AT_FIRST = {"gold": "customers", "pii": "customers:email", "busy": "orders"}


class Shop:
    def __init__(self, work, server):
        self.work, self.server = work, server

    def urn(self, name, schema="sales"):
        return urn(f"{self.server.database}.{schema}.{name}", "postgres")

    def run(self, script="", work=None):
        self.server.sql(script)
        return (work or self.work).run(step("postgres", **self.server.config))


@pytest.fixture
def shop(work, postgres):
    shop = Shop(work, postgres)
    shop.run(SCHEMA)
    tag(work, "customers", "gold")
    tag(work, "customers", "pii", "email")
    tag(work, "orders", "busy")
    return shop


def rename(table, new, column=None):
    return f"ALTER TABLE sales.{table} RENAME {column or ''} TO {new};"


def ids(server):
    units = check_reader(PostgresSource, server.config)
    return {unit.urn: unit.system_id for unit in units}


def test_edits_and_sheets_follow_a_table_and_a_column_and_roll_back(work, shop):
    work.cli("edit", "customers", "--description", "Who pays.", "--add-owner", "maya")
    work.cli("edit", "customers", "--column", "email", "--description", "As typed.")
    work.write("notes.csv", "resource,column,tags\ncustomers,,audited\ncustomers,email,contact\n")
    work.run(step("csv-enricher", filename="notes.csv"), name="notes")
    before = work.export()

    def assert_curated(table, column):
        on_table = dict.fromkeys(("gold", "audited"), table)
        on_column = dict.fromkeys(("pii", "contact"), f"{table}:{column}")
        assert tagged(work) == {"busy": "orders"} | on_table | on_column
        found = work.get(shop.urn(table))
        assert found["status"] == {"removed": False}
        assert found["editableDatasetProperties"]["description"] == "Who pays."
        assert [each["owner"] for each in found["ownership"]["owners"]] == ["urn:li:corpuser:maya"]
        [note] = found["editableSchemaMetadata"]["editableSchemaFieldInfo"]
        assert (note["fieldPath"], note["description"]) == (column, "As typed.")

    report = shop.run(rename("customers", "mail", "email") + rename("customers", "clients"))
    assert_curated("clients", "mail")
    work.rollback(report)
    assert_curated("customers", "email")
    assert work.export() == before
    shop.run()
    assert_curated("clients", "mail")


def test_a_schema_takes_its_tables_and_routines_along(work, shop):
    [job], [flow] = work.urns("dataJob"), work.urns("dataFlow")
    tag(work, work.get("customers")["container"]["container"], "schema")
    tag(work, job, "job")
    tag(work, flow, "flow")
    shop.run("ALTER SCHEMA sales RENAME TO trade")
    routines = f"{shop.server.database}.trade.stored_procedures"
    assert tagged(work) == AT_FIRST | {"schema": "trade", "job": "one", "flow": routines}
    assert work.tags(shop.urn("customers", "trade")) == ["gold"]
    assert work.tags(job.replace(".sales.", ".trade.")) == ["job"]


def test_a_database_takes_all_that_is_in_it_along(work, postgres_server, postgres):
    old, new = postgres.database, f"{postgres.database}_new"
    postgres.sql(SCHEMA)
    source = step("postgres", **postgres.config | {"database": None})
    source["config"]["database_pattern"] = {"allow": [old, new]}
    work.run(source)
    tag(work, old, "database")
    tag(work, "customers", "gold")
    postgres_server.sql(f"ALTER DATABASE {old} RENAME TO {new}")
    work.run(source)
    assert tagged(work) == {"database": new, "gold": "customers"}
    assert work.tags(urn(f"{new}.sales.customers", "postgres")) == ["gold"]


def test_swapped_tables_and_columns_keep_what_their_names_have(work, shop):
    columns = [("x", "email"), ("email", "phone"), ("phone", "x")]
    shop.run("".join(rename("customers", *each) for each in columns))
    assert tagged(work) == AT_FIRST
    shop.run(rename("customers", "x") + rename("orders", "customers") + rename("x", "orders"))
    assert tagged(work) == AT_FIRST


def test_a_chain_is_followed_over_several_runs_and_within_one(work, shop):
    shop.run(rename("customers", "clients") + rename("clients", "mail", "email"))
    shop.run(rename("clients", "buyers") + rename("buyers", "address", "mail"))
    assert tagged(work) == AT_FIRST | {"gold": "buyers", "pii": "buyers:address"}
    shop.run(rename("buyers", "x") + rename("x", "people"))
    assert tagged(work) == AT_FIRST | {"gold": "people", "pii": "people:address"}
    shop.run(rename("people", "customers") + rename("customers", "email", "address"))
    assert tagged(work) == AT_FIRST


def test_a_name_that_is_reused_at_once_keeps_its_curation(work, shop):
    shop.run(
        rename("orders", "orders_old")
        + "CREATE TABLE sales.orders (id int);"
        + rename("customers", "old_email", "email")
        + "ALTER TABLE sales.customers ADD email text"
    )
    assert tagged(work) == AT_FIRST
    shop.run("DROP TABLE sales.orders_old; ALTER TABLE sales.customers DROP old_email CASCADE")
    assert tagged(work) == AT_FIRST


def test_a_name_that_is_reused_later_starts_bare(work, shop):
    shop.run(rename("orders", "sold") + rename("customers", "mail", "email"))
    shop.run("CREATE TABLE sales.orders (id int); ALTER TABLE sales.customers ADD email text")
    assert tagged(work) == AT_FIRST | {"busy": "sold", "pii": "customers:mail"}
    assert not work.removed(shop.urn("orders"))


def test_columns_of_a_table_that_is_made_again_are_new_ones(work, shop):
    shop.run("DROP TABLE sales.customers CASCADE; CREATE TABLE sales.customers (id int, city text)")
    assert tagged(work) == AT_FIRST


def test_a_column_that_is_dropped_and_added_is_a_new_one(work, shop):
    tag(work, "customers", "last", "phone")
    shop.run("ALTER TABLE sales.customers DROP phone, ADD fax text")
    assert tagged(work) == AT_FIRST | {"last": "customers:phone"}


def test_ids_mean_nothing_after_a_dump_and_restore(work, shop, postgres_server):
    server, before = shop.server, ids(shop.server)
    folder = program("initdb", "postgresql").parent
    login = ["-h", "127.0.0.1", "-p", str(server.port), "-U", server.user, server.database]
    options = {"env": os.environ | {"PGPASSWORD": PASSWORD}, "check": True, "capture_output": True}
    dump = subprocess.run([folder / "pg_dump", *login], **options).stdout
    postgres_server.sql(f"DROP DATABASE {server.database}; CREATE DATABASE {server.database}")
    subprocess.run([folder / "psql", "-X", "-v", "ON_ERROR_STOP=1", *login], input=dump, **options)
    after = ids(server)
    assert after.keys() == before.keys()
    assert {*after.values()}.isdisjoint(before.values())
    shop.run(rename("orders", "sold") + rename("customers", "mail", "email"))
    assert tagged(work) == AT_FIRST
    shop.run(rename("customers", "clients"))
    assert tagged(work) == AT_FIRST | {"gold": "clients", "pii": "clients:email"}


def test_a_copy_of_a_database_has_the_same_oids_and_other_ids(postgres_server, postgres):
    postgres.sql(SCHEMA)
    copy = replace(postgres, database=f"{postgres.database}_copy")
    postgres_server.sql(f"CREATE DATABASE {copy.database} TEMPLATE {postgres.database}")
    assert {*ids(postgres).values()}.isdisjoint(ids(copy).values())


def test_ids_need_no_grant_and_none_is_given_without_the_clusters(work, postgres):
    login = replace(postgres, user=f"reader_{secrets.token_hex(3)}")
    postgres.sql(f"{SCHEMA}; CREATE USER {login.user} PASSWORD '{PASSWORD}'")
    assert all(ids(login).values())
    postgres.sql("REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC")
    assert not any(ids(login).values())
    assert messages(work.run(step("postgres", **login.config))) == ""


def test_a_run_through_the_server_follows_renames(work, shop, api):
    remote = Workspace(work.folder, api.url)
    script = rename("customers", "mail", "email") + rename("customers", "clients")
    report = shop.run(script, remote)
    assert tagged(work) == AT_FIRST | {"gold": "clients", "pii": "clients:mail"}
    remote.rollback(report)
    assert tagged(work) == AT_FIRST
