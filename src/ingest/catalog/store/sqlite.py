"""A catalog in one SQLite file."""

import sqlite3
import time
from contextlib import nullcontext
from pathlib import Path

from sqlalchemy import Connection, StaticPool, create_engine
from sqlalchemy.exc import DBAPIError, OperationalError

from ingest.catalog.store.database import (
    QUEUE_SECONDS,
    CatalogBusyError,
    CatalogError,
    Database,
    WriterLock,
    pooled_engine,
)
from ingest.catalog.store.location import Location
from ingest.io.locks import PipelineLock, is_busy

_BUSY_MILLISECONDS = 30_000
_CURES = {
    "SQLITE_FULL": "Free some space and run again; the catalog is as it was.",
    "SQLITE_IOERR": "Check for a full disk and run again; the catalog is as it was.",
    "SQLITE_NOTADB": "Name a catalog, or a file that does not exist yet.",
    "SQLITE_BUSY": "Another process has kept it locked; try again when that has ended.",
    "SQLITE_CORRUPT": "Restore it from a backup.",
}


class SqliteDatabase(Database):
    """Keeps a catalog in one SQLite file."""

    # The first counts the writes of other connections, and the second this one's.
    _state_query = "SELECT data_version, total_changes() FROM pragma_data_version"

    def __init__(self, path: Path) -> None:
        self.location = self._path = path
        self._engine = pooled_engine("sqlite://", lambda: connect(str(path)))

    def lock(self, writer: str) -> WriterLock:
        return PipelineLock(self._path.with_name(f"{self._path.name}-locks"), writer)

    def vacuum(self) -> None:
        with self._connection() as connection:
            _when_free(connection, "VACUUM")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def settle(self) -> None:
        """Do nothing, as its planner takes the indexes that the queries were written for."""

    def size(self) -> int:
        with self._connection() as connection:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return int(connection.exec_driver_sql(query).scalar_one())

    def _set_up(self, connection: Connection) -> None:
        _when_free(connection, "PRAGMA journal_mode=WAL")

    def _begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def _begin_writing(self, connection: Connection, patience: float) -> None:
        _when_free(connection, "BEGIN IMMEDIATE", patience)
        # With the usual 2 MB, a large run writes the same index pages to the log again and again.
        connection.exec_driver_sql("PRAGMA cache_size=-32000")
        # With the usual 4 MB, each group of pushes would be written and synced a second time.
        connection.exec_driver_sql("PRAGMA wal_autocheckpoint=16000")

    def _table_names(self, connection: Connection) -> set[str]:
        listed = connection.exec_driver_sql("SELECT name FROM sqlite_master WHERE type = 'table'")
        return set(listed.scalars())

    def _explain(self, error: DBAPIError) -> CatalogError:
        kind = "_".join(getattr(error.orig, "sqlite_errorname", "").split("_")[:2])
        cure = _CURES.get(kind, "Check the path and its permissions.")
        failure = CatalogBusyError if kind == "SQLITE_BUSY" else CatalogError
        return failure(f"Cannot use the catalog {self.location}: {error.orig}. {cure}")


class _NoLock(nullcontext[None]):
    def is_held(self) -> bool:
        return False


class BlankDatabase(SqliteDatabase):
    """Stands in for a catalog that does not exist yet, as an empty one in memory."""

    is_empty = True

    def __init__(self, location: Location) -> None:
        self.location = location
        self._engine = create_engine(
            "sqlite://", creator=lambda: connect(":memory:"), poolclass=StaticPool
        )
        self._create()

    def lock(self, writer: str) -> WriterLock:
        return _NoLock()


def connect(target: str, *, uri: bool = False) -> sqlite3.Connection:
    """Return a connection that any thread may use, and that begins no transaction by itself."""
    return sqlite3.connect(
        target, _BUSY_MILLISECONDS / 1000, isolation_level=None, check_same_thread=False, uri=uri
    )


def _when_free(connection: Connection, statement: str, patience: float = QUEUE_SECONDS) -> None:
    """Run a statement, waiting in short steps, since SQLite's own wait blocks signals."""
    deadline = time.monotonic() + patience
    connection.exec_driver_sql("PRAGMA busy_timeout=200")
    try:
        while True:
            try:
                connection.exec_driver_sql(statement)
                return
            except OperationalError as error:
                if not is_busy(error.orig) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={_BUSY_MILLISECONDS}")
