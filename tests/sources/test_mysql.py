import pytest
from sqlalchemy import Engine, event

from benchmarks.agreement import records_in
from ingest.sources.sql.mysql import MariaDBSource, MySQLSource
from ingest.testing import check_reader
from tests.support.datahub import assert_datahub_accepts, datahub_ingest
from tests.support.servers import PASSWORD
from tests.support.workspace import counts, messages, step, urn

SCHEMA = """
CREATE TABLE customers (
    id int unsigned PRIMARY KEY, email varchar(80) NOT NULL COMMENT 'Lower case',
    tier enum('Gold', 'plain'), credit decimal(10, 2), joined datetime, born date
) COMMENT 'Everyone who ordered';
CREATE TABLE Customers (other int);
CREATE TABLE `order``s 100%` (
    id int, customer int unsigned, PRIMARY KEY (id, customer),
    FOREIGN KEY (customer) REFERENCES customers (id)
);
CREATE VIEW emails AS SELECT email FROM customers
"""


@pytest.fixture
def shop(mariadb):
    mariadb.sql(SCHEMA)
    return mariadb


def source(server, **config):
    return step("mysql", **server.config | {"stateful_ingestion": {"enabled": True}} | config)


def test_what_is_read(work, shop):
    assert work.run(source(shop))["warnings"] == []
    natives = [field["nativeDataType"] for field in work.fields("customers").values()]
    assert natives == [
        "INT(10) UNSIGNED",
        "VARCHAR(80)",
        "ENUM('Gold','plain')",
        "DECIMAL(10,2)",
        "DATETIME",
        "DATE",
    ]
    assert list(work.fields("Customers")) == ["other"]
    assert work.fields("customers")["email"]["description"] == "Lower case"
    assert work.get("customers")["datasetProperties"]["description"] == "Everyone who ordered"
    orders = work.get("order`s 100%")["schemaMetadata"]
    assert orders["primaryKeys"] == ["id", "customer"]
    assert orders["foreignKeys"][0]["foreignDataset"] == urn(f"{shop.database}.customers", "mysql")
    view = work.get("emails")
    assert view["viewProperties"]["viewLogic"].startswith("select ")
    assert "description" not in view["datasetProperties"]
    assert counts(work.run(source(shop))) == (0, 0, 5, 0)


def test_datahub_gives_the_same_names_and_accepts_ours(work, shop):
    def names(path):
        records = [record for record in records_in(path) if ":query:" not in record[0]]
        return {
            (u, f["fieldPath"])
            for u, _, body in records
            for f in body.get("fields", [{"fieldPath": ""}])
        }

    recipe = step("mysql", **shop.config)
    work.to_file(recipe)
    assert names(work.folder / "out.json") == names(datahub_ingest(work.folder, recipe))
    assert_datahub_accepts(work.folder / "out.json")


def test_a_broken_view_costs_that_view(work, shop):
    work.run(source(shop))
    shop.sql("ALTER TABLE customers DROP email")
    report = work.run(source(shop), code=3)
    assert "emails" in messages(report, "failures") and report["changes"]["changed"] == 1
    assert list(work.fields("emails")) == ["email"] and not work.removed("emails")


def test_a_login_that_may_not_see_a_views_sql_keeps_the_earlier_one(work, shop):
    user = f"reader_{shop.database}"
    shop.sql(f"GRANT SELECT ON {shop.database}.* TO {user}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'")
    work.run(source(shop))
    report = work.run(source(shop, username=user, database=None))
    assert "SHOW VIEW" in messages(report) and counts(report) == (0, 0, 5, 0)


def test_a_wrong_password_or_database_is_named(work, mariadb):
    report = work.run(source(mariadb, password="hunter2"), code=1)
    assert "Check `username`" in report["error"] and "hunter2" not in str(report)
    assert "Check `database`" in work.run(source(mariadb, database="nope"), code=1)["error"]


@pytest.mark.parametrize(
    ("plugin", "platform"), [(MySQLSource, "mysql"), (MariaDBSource, "mariadb")]
)
def test_the_contract(shop, plugin, platform):
    config = shop.config | {"database": None, "schema_pattern": {"allow": [shop.database]}}
    assert urn(f"{shop.database}.emails", platform) in [u.urn for u in check_reader(plugin, config)]


@pytest.mark.parametrize("password", ["café", "пароль"])
def test_a_password_that_is_not_ascii(work, shop, password):
    user = f"reader_{shop.database}"
    shop.sql(f"GRANT ALL ON {shop.database}.* TO {user}@'127.0.0.1' IDENTIFIED BY '{password}'")
    assert counts(work.run(source(shop, username=user, password=password)))[0] == 5


def test_neither_a_limit_on_rows_nor_a_closed_connection_loses_a_table(work, shop):
    killed = []

    def kill(connection, cursor, statement, *_):
        if "information_schema.columns" in statement and not killed:
            killed.append(cursor.connection.thread_id())
            shop.sql(f"KILL {killed[0]}")

    work.run(source(shop))
    shop.sql("SET GLOBAL sql_select_limit = 1")
    event.listen(Engine, "before_cursor_execute", kill)
    try:
        assert counts(work.run(source(shop))) == (0, 0, 5, 0) and killed
    finally:
        event.remove(Engine, "before_cursor_execute", kill)
        shop.sql("SET GLOBAL sql_select_limit = DEFAULT")


def grant(shop, right, *tables):
    user = f"reader_{shop.database}"
    for table in tables:
        shop.sql(f"GRANT {right} ON {table} TO {user}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'")
    return user


def test_a_table_that_the_login_no_longer_sees_is_kept_and_a_dropped_one_goes(work, shop):
    work.run(source(shop))
    user = grant(shop, "SELECT, SHOW VIEW", "customers", "Customers", "emails")
    shop.sql("DROP TABLE Customers")
    report = work.run(source(shop, username=user), code=3)
    assert "may no longer see" in messages(report, "failures")
    assert report["kept"] == [urn(f"{shop.database}.order`s 100%", "mysql")]
    assert work.withdrawn() == {urn(f"{shop.database}.Customers", "mysql")}
    work.run(source(shop, username=user), flags=["--allow-removals"])
    assert work.removed("order`s 100%")


def test_a_login_that_may_read_no_rows_still_sees_a_table_go(work, shop):
    shop.sql("DROP VIEW emails")
    user = grant(shop, "REFERENCES", f"{shop.database}.*")
    work.run(source(shop, username=user))
    shop.sql("DROP TABLE Customers")
    work.run(source(shop, username=user))
    assert work.withdrawn() == {urn(f"{shop.database}.Customers", "mysql")}


@pytest.mark.parametrize("is_visible", [True, False])
@pytest.mark.parametrize("how", ["denied", "not allowed", "not named"])
def test_a_database_that_is_left_out_goes_only_if_denied(work, shop, how, is_visible):
    other = shop.new_database()
    other.sql("CREATE TABLE notes (id int)")
    both = {"allow": [shop.database, other.database]}
    work.run(source(shop, database=None, database_pattern=both))
    options = {
        "denied": {"database": None, "database_pattern": both | {"deny": [other.database]}},
        "not allowed": {"database": None, "database_pattern": {"allow": [shop.database]}},
        "not named": {},
    }[how]
    if not is_visible:
        options["username"] = grant(shop, "ALL", f"{shop.database}.*")
    work.run(source(shop, **options))
    assert len(work.withdrawn()) == (2 if how == "denied" else 0)


def test_a_recipe_with_a_variable_keeps_the_databases_that_its_login_does_not_see(
    work, shop, monkeypatch
):
    other = shop.new_database()
    other.sql("CREATE TABLE notes (id int)")
    recipe = step("mysql", **shop.config | {"database": "${SHOP_DATABASE}"})
    for database in (other.database, shop.database):
        monkeypatch.setenv("SHOP_DATABASE", database)
        report = work.run(recipe)
        recipe["config"]["username"] = grant(shop, "ALL", f"{shop.database}.*")
    assert report["kept"] == []
    assert work.withdrawn() == set()
