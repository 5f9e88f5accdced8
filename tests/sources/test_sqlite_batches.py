"""SQLite is asked about many tables at once."""

import pytest
from sqlalchemy import create_engine

from ingest.relational import ForeignKey
from ingest.sources.sql.dialects.sqlite import SQLiteCatalog


@pytest.fixture
def connection():
    engine = create_engine("sqlite://")
    with engine.connect() as connection:
        yield connection
    engine.dispose()


def catalog_of(connection, *statements):
    for statement in statements:
        connection.exec_driver_sql(statement)
    catalog = SQLiteCatalog(connection)
    return catalog, catalog.relations("main")


def test_keys_may_lead_out_of_the_batch_or_nowhere(connection):
    catalog, _ = catalog_of(
        connection,
        "CREATE TABLE p (B, A, PRIMARY KEY (A, B))",
        "CREATE TABLE t (x, y, z REFERENCES gone (id), FOREIGN KEY (y, x) REFERENCES P)",
    )
    described = catalog.describe("main", {"t": "table"})
    assert [*described] == ["t"]
    assert described["t"].foreign_keys == [
        ForeignKey(None, ["y", "x"], ("main", "p"), ["A", "B"]),
        ForeignKey(None, ["z"], ("main", "gone"), ["id"]),
    ]


def test_each_of_a_full_batch_gets_its_own_columns_in_order(connection):
    statements = (f'CREATE TABLE "{n}" (z{n}, a{n})' for n in range(1000))
    catalog, relations = catalog_of(connection, *statements)
    described = catalog.describe("main", relations)
    names = {name: [column.name for column in table.columns] for name, table in described.items()}
    assert names == {str(n): [f"z{n}", f"a{n}"] for n in range(1000)}


def test_views_that_are_made_anew_or_dropped_after_the_listing(connection):
    views = (f"CREATE VIEW {name} AS SELECT 1 AS old" for name in "abc")
    catalog, relations = catalog_of(connection, *views)
    for name in "abc":
        connection.exec_driver_sql(f"DROP VIEW {name}")
    for name in "ba":
        connection.exec_driver_sql(f"CREATE VIEW {name} AS SELECT 2 AS new")
    described = catalog.describe("main", relations)
    assert {name: table.definition for name, table in described.items()} == {
        name: f"CREATE VIEW {name} AS SELECT 2 AS new" for name in "ab"
    }
