"""Opening a catalog: choosing its kind of database, and creating or upgrading it."""

from pathlib import Path
from typing import Any

from sqlalchemy import Connection, MetaData, select

from ingest.api.errors import IngestError, needing_extra
from ingest.catalog.store.bulk import insert_rows
from ingest.catalog.store.database import (
    QUEUE_SECONDS,
    Database,
    WriterLock,
)
from ingest.catalog.store.location import Location, is_missing
from ingest.catalog.store.read_only import ReadOnlyDatabase, UnchangingDatabase, is_read_only
from ingest.catalog.store.sqlite import BlankDatabase, SqliteDatabase
from ingest.catalog.store.tables import FORMAT
from ingest.io.files import write_error


def open_database(location: Location, *, create: bool = False, upgrade: bool = True) -> Database:
    """Open a catalog. Unless `create` is set, a missing one reads as empty and stays missing.

    One in an older format is upgraded in place. If it is read-only or `upgrade` is off, it stays as
    it is, and what is returned reads an upgraded copy.
    """
    if create and isinstance(location, Path):
        try:
            location.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise write_error(location, error) from error
    database = _database_at(location)
    try:
        found = database._stored_format() if create or not is_missing(location) else None
        if found not in (None, FORMAT):
            return _upgraded(database, str(found), in_place=upgrade and not database.is_read_only)
        if found is None and create:
            database._create()
        if found or create:
            return database
    except BaseException:
        database.close()
        raise
    database.close()
    return BlankDatabase(location)


def _database_at(location: Location) -> Database:
    if isinstance(location, Path):
        return ReadOnlyDatabase(location) if is_read_only(location) else SqliteDatabase(location)
    with needing_extra("postgres"):
        from ingest.catalog.store.postgres import PostgresDatabase
    return PostgresDatabase(location)


def _upgraded(database: Database, found: str, *, in_place: bool) -> Database:
    from ingest.catalog import migrations

    if found not in migrations.known_formats():
        raise IngestError(
            f"{database.location} has format {found}, from a newer release; this one reads up to "
            f"{FORMAT}. It was not touched. Upgrade ingest to use it."
        )
    if not in_place:
        return _UpgradedCopy(database, found)
    with database._connection() as connection:
        database._begin_writing(connection, QUEUE_SECONDS)
        migrations.upgrade(connection)
        connection.commit()
    return database


class _UpgradedCopy(UnchangingDatabase):
    """Reads a private copy, in the current format, of a catalog that stays in an older one."""

    def __init__(self, source: Database, stored_format: str) -> None:
        from ingest.catalog import migrations

        super().__init__(self._new_copy())
        self.location, self._source = source.location, source
        try:
            with source._connection() as inp, self._connection() as out:
                source._begin_reading(inp)
                if isinstance(source, SqliteDatabase):
                    _copy_pages(inp, out)
                    out.exec_driver_sql("BEGIN")
                else:
                    out.exec_driver_sql("BEGIN")
                    migrations.upgrade(out, stored_format)
                    _copy_rows(inp, out)
                migrations.upgrade(out)
                out.commit()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        super().close()
        self._source.close()

    def _real_lock(self, writer: str) -> WriterLock:
        return self._source.lock(writer)


def _copy_pages(inp: Connection, out: Connection) -> None:
    source: Any = inp.connection.driver_connection
    source.backup(out.connection.driver_connection)


def _copy_rows(inp: Connection, out: Connection) -> None:
    tables = MetaData()
    tables.reflect(out, only=lambda name, _: name != "ingest_format")
    for table in tables.tables.values():
        insert_rows(out, table, inp.execute(select(table).execution_options(yield_per=400)))
