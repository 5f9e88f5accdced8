"""What the patterns of the SQL sources withdraw, and what they keep."""

import pytest
from sqlalchemy.exc import DBAPIError

from ingest.sources.sql.dialects.sqlite import SQLiteCatalog
from tests.support.workspace import Workspace, step, urn

SCHEMA = """
CREATE TABLE a (k); CREATE TABLE b (k); CREATE TABLE c (k); CREATE VIEW v AS SELECT k FROM a
"""


def source(**options):
    return step(
        "sqlalchemy",
        platform="sqlite",
        connect_uri="sqlite:///shop.db",
        stateful_ingestion={"enabled": True},
        **options,
    )


def urns(names):
    return {urn(f"main.{name}") for name in names}


@pytest.mark.parametrize(
    ("options", "withdrawn", "kept"),
    [
        ({"table_pattern": {"deny": "main.[bv]"}}, "bv", ""),
        ({"table_pattern": {"allow": "main.[av]", "deny": "main.b"}}, "b", "c"),
        ({"view_pattern": {"deny": ".*"}}, "v", ""),
        ({"view_pattern": {"allow": "none"}, "table_pattern": {"deny": "main.v"}}, "", "v"),
        ({"include_views": False}, "", "v"),
        ({"include_views": False, "table_pattern": {"deny": "main.v"}}, "v", ""),
    ],
)
def test_what_is_denied_goes_and_what_is_only_left_out_stays(work, options, withdrawn, kept):
    work.sql(SCHEMA)
    work.run(source())
    report = work.run(source(**options))
    assert work.withdrawn() == urns(withdrawn)
    assert {*report["kept"]} == urns(kept)


@pytest.fixture
def two_schemas(monkeypatch):
    """The schema `other` has the same tables as `main`."""
    monkeypatch.setattr(SQLiteCatalog, "schemas", lambda _: {"main": None, "other": None})


@pytest.mark.usefixtures("two_schemas")
def test_a_denied_table_goes_from_a_schema_that_is_left_out(work, new_catalog, monkeypatch):
    monkeypatch.setattr("ingest.catalog.store.listed.PAGE_SIZE", 2)
    work = Workspace(work.folder, new_catalog())
    work.sql(SCHEMA)
    work.run(source())
    work.run(source(schema_pattern={"allow": "other"}, table_pattern={"deny": "main.c"}))
    assert work.withdrawn() == urns("c")


@pytest.mark.usefixtures("two_schemas")
def test_it_does_so_through_a_server(work, api):
    work.sql(SCHEMA)
    sink = step("datahub-rest", server=api.url)
    work.run(source(), sink=sink)
    work.run(source(schema_pattern={"allow": "other"}, table_pattern={"deny": "main.c"}), sink=sink)
    assert work.withdrawn() == urns("c")


@pytest.mark.usefixtures("two_schemas")
def test_it_does_so_in_another_sink(work, gms):
    work.sql(SCHEMA)
    work.run(source(), sink=gms.sink())
    narrowed = source(schema_pattern={"allow": "other"}, table_pattern={"deny": "main.c"})
    work.run(narrowed, sink=gms.sink())
    assert gms.removed() == urns("c")


@pytest.mark.usefixtures("two_schemas")
@pytest.mark.parametrize(
    ("options", "withdrawn"),
    [({"table_pattern": {"deny": "main.c"}}, "c"), ({"view_pattern": {"deny": "main"}}, "")],
)
def test_an_unreadable_schema_loses_only_what_is_denied_as_any_kind(
    work, monkeypatch, options, withdrawn
):
    def refuse(reader, schema, relations=SQLiteCatalog.relations):
        if schema == "main":
            raise DBAPIError("", None, OSError("refused"))
        return relations(reader, schema)

    work.sql(SCHEMA)
    work.run(source())
    monkeypatch.setattr(SQLiteCatalog, "relations", refuse)
    work.run(source(**options), code=3)
    assert work.withdrawn() == urns(withdrawn)
