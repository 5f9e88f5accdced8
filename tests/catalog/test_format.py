import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine

from ingest import IngestError
from ingest.catalog import LocalCatalog, catalog_location, migrations
from ingest.catalog.store.tables import FORMAT, metadata
from tests.support.workspace import Workspace, entry, urn

ENTRIES = [entry(urn("a"), "status", {"removed": False})]


def connect(work):
    is_url = isinstance(work.catalog, str)
    url = work.catalog.replace(":", "+psycopg:", 1) if is_url else f"sqlite:///{work.catalog}"
    return create_engine(url, poolclass=NullPool).begin()


def content(work):
    with connect(work) as connection:
        names = connection.dialect.get_table_names(connection)
        return {name: connection.exec_driver_sql(f"SELECT * FROM {name}").all() for name in names}


def test_the_migrations_build_the_same_tables_as_a_new_catalog_gets(work):
    with connect(work) as connection:
        migrations.upgrade(connection)
        context = MigrationContext.configure(connection, opts={"version_table": "ingest_format"})
        assert context.get_current_revision() == FORMAT
        assert compare_metadata(context, metadata) == []
    assert work.replay(ENTRIES)["changes"]["added"] == 1


def test_a_catalog_from_a_newer_release_is_refused_untouched(work):
    work.replay(ENTRIES)
    work.query("UPDATE ingest_format SET version_num = '9999'")
    before = content(work)
    assert "newer release" in work.replay(ENTRIES, code=1)["error"]
    assert "newer release" in work.cli("export", code=1).output
    assert content(work) == before


def test_another_kind_of_database_is_refused_untouched(work):
    with connect(work) as connection:
        connection.exec_driver_sql("CREATE TABLE run (id int)")
    assert "Name a catalog" in work.replay(ENTRIES, code=1)["error"]
    assert content(work) == {"run": []}


@pytest.mark.parametrize(
    "command", ["search x", "browse", "doctor", "model list", "prune --yes", "delete --env PROD -y"]
)
def test_a_missing_catalog_reads_as_empty_and_is_not_created(work, command):
    assert "There is no catalog" in work.cli(*command.split()).output
    assert work.runs() == [] and work.export() == b"[]\n"
    assert not list(work.folder.glob("catalog*")) and not content(work)


def test_a_file_that_is_no_catalog_is_refused_and_a_catalog_is_no_output_file(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    work = Workspace(tmp_path)
    work.catalog.write_text("source: {}\n" * 20)
    assert "Name a catalog" in work.replay(ENTRIES, code=1)["error"]
    assert work.catalog.read_text() == "source: {}\n" * 20
    work.catalog.unlink()
    work.replay(ENTRIES)
    assert "is a database" in work.cli("export", "-o", work.catalog, code=1).output
    assert work.urns() == {urn("a")}


def test_an_open_catalog_writes_nothing_once_a_newer_release_has_upgraded_it(new_catalog):
    with LocalCatalog.open(catalog_location(str(new_catalog())), create=True) as catalog:
        with catalog.database.writing() as connection:
            connection.exec_driver_sql("UPDATE ingest_format SET version_num = '9999'")
        with pytest.raises(IngestError, match="now has format 9999"):
            catalog.create_token("ann", "admin", "@ann")
        assert not catalog.has_tokens()
