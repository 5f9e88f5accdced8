"""A catalog that may not be written is read and copied, and stays as it is."""

import gzip
import shutil
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import MetaData, select

from ingest.catalog import migrations
from ingest.catalog.store.bulk import insert_rows
from ingest.catalog.store.location import catalog_location
from ingest.catalog.store.postgres import PostgresDatabase
from ingest.catalog.store.read_only import ReadOnlyDatabase
from ingest.catalog.store.sqlite import SqliteDatabase
from tests.promises.catalog import FIXTURES, TOKEN
from tests.support import shop
from tests.support.served import serving
from tests.support.workspace import Workspace

OLDEST = gzip.decompress(FIXTURES[0].read_bytes())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(params=["plain", "wal", "wal and shm", "oldest format"])
def backup(request, work):
    """A backup, alone in its folder, of the workspace's catalog."""
    (folder := work.folder / "backups?#").mkdir()
    if request.param == "oldest format":
        work.catalog.write_bytes(OLDEST)
        shutil.copy(work.catalog, folder)
    else:
        work.replay(shop.shop())
        with closing(sqlite3.connect(work.catalog)) as holder:
            holder.execute("PRAGMA schema_version")
            work.cli("edit", shop.RAW, "--add-tag", "only-in-the-log")
            for part in ("wal", "shm"):
                if part in request.param:
                    shutil.copy(f"{work.catalog}-{part}", folder)
            if request.param == "plain":
                holder.execute("PRAGMA wal_checkpoint")
            shutil.copy(work.catalog, folder)
    yield Workspace(work.folder, folder / "catalog.db")
    folder.chmod(0o755)


@pytest.mark.parametrize("protected", ["file", "folder"])
def test_a_backup_is_read_and_copied_but_not_changed(work, backup, protected):
    folder, before = backup.catalog.parent, contents(backup.catalog.parent)
    (folder if protected == "folder" else backup.catalog).chmod(0o555)
    assert backup.export() == work.export()
    for command in ("list-runs", "search", "browse", "doctor"):
        assert backup.json(command) == work.json(command)
    work.write("in.json", shop.shop())
    recipe = work.recipe({"type": "file", "config": {"path": "in.json"}})
    backup.cli("plan", "-c", recipe)
    backup.cli("catalog", "copy", backup.catalog, "restored.db")
    assert Workspace(work.folder, "restored.db").export() == work.export()
    for words in (["run", "-c", recipe], ["prune", "--yes"], ["token", "create", "new"]):
        assert "is read-only" in backup.cli(*words, code=1).output
    assert contents(folder) == before


def test_a_server_reads_a_backup(work):
    work.catalog.write_bytes(OLDEST)
    work.catalog.chmod(0o444)
    with serving(work) as api:
        assert api.using(TOKEN).get("search", q="customer")["total"]
    assert work.catalog.read_bytes() == OLDEST


@pytest.mark.parametrize("stays_open", [False, True])
def test_a_reader_sees_one_state_and_then_what_was_written(work, stays_open):
    work.replay(shop.shop())
    count = "SELECT count(*) FROM run"
    with ReadOnlyDatabase(work.catalog) as reader, closing(sqlite3.connect(work.catalog)) as other:
        with reader.reading() as connection:
            if stays_open:
                other.execute(count).fetchall()
            assert work.spawn("edit", shop.RAW, "--add-tag", "new").wait() == 0
            assert connection.exec_driver_sql(count).scalar() == 1
        with reader.reading() as connection:
            assert connection.exec_driver_sql(count).scalar() == 2


def test_a_copy_leaves_its_source_in_the_older_format(work, new_catalog):
    work.catalog.write_bytes(OLDEST)
    if isinstance(location := new_catalog(), str):
        source = PostgresDatabase(catalog_location(location))
        with source._connection() as out, SqliteDatabase(work.catalog) as old:
            migrations.upgrade(out, "0001")
            (tables := MetaData()).reflect(out, only=lambda name, _: name != "ingest_format")
            with old.reading() as inp:
                for table in tables.tables.values():
                    insert_rows(out, table, inp.execute(select(table)))
            out.commit()
    else:
        source = SqliteDatabase(shutil.copy(work.catalog, location))
    with source:
        work.cli("catalog", "copy", location, "copy.db")
        assert source._stored_format() == "0001"
    assert Workspace(work.folder, "copy.db").export() == work.export()
