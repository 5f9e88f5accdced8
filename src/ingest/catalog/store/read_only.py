"""Reading a catalog without changing any of its files: a backup, or another user's."""

import os
import shutil
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from sqlalchemy import NullPool, create_engine

from ingest.catalog.store.database import CatalogBusyError, CatalogError, Database, WriterLock
from ingest.catalog.store.sqlite import SqliteDatabase, connect

_SECONDS_TO_SETTLE = 30
# The files that hold data. SQLite builds `-shm` again from `-wal`.
_PARTS = ("", "-wal", "-journal")


def is_read_only(path: Path) -> bool:
    """Return whether the file exists, and it, its log or its folder may not be written."""
    needed = (path, path.parent, Path(f"{path}-wal"), Path(f"{path}-shm"))
    return path.is_file() and not all(map(_may_write, needed))


def _may_write(path: Path) -> bool:
    is_allowed = os.access(path, os.W_OK)
    try:
        # Root is allowed anything, but what nobody may write is meant to stay as it is.
        return bool(path.stat().st_mode & 0o222) and is_allowed
    except FileNotFoundError:
        return True


class _LockOfOthers:
    """Tells whether a lock is held, and refuses to take it."""

    def __init__(self, database: Database, lock: WriterLock) -> None:
        self._database, self._lock = database, lock

    def __enter__(self) -> None:
        self._database.require_writable()

    def __exit__(self, *_: object) -> None:
        pass

    def is_held(self) -> bool:
        try:
            return self._lock.is_held()
        except PermissionError:
            return False


class UnchangingDatabase(SqliteDatabase):
    """Refuses writes, and has a private folder for copies until it is closed."""

    is_read_only = True
    _folder: TemporaryDirectory[str] | None = None

    def close(self) -> None:
        super().close()
        if self._folder:
            self._folder.cleanup()

    def lock(self, writer: str) -> WriterLock:
        return _LockOfOthers(self, self._real_lock(writer))

    def _real_lock(self, writer: str) -> WriterLock:
        return super().lock(writer)

    def _new_copy(self) -> Path:
        self._folder = self._folder or TemporaryDirectory(prefix="ingest-catalog-")
        return Path(mkdtemp(dir=self._folder.name), "catalog.db")


class ReadOnlyDatabase(UnchangingDatabase):
    """Reads a SQLite file without changing it.

    SQLite keeps a reader safe from writers through the files `-wal` and `-shm`, which this may not
    create. So while they are missing it reads a private copy, which it renews if the file changes.
    """

    def __init__(self, path: Path) -> None:
        self.location = self._path = path
        self._copy: Path | None = None
        self._copied_state: object = None
        self._copying = threading.Lock()
        # Without a pool, each transaction sees the file as it is by then.
        self._engine = create_engine(
            "sqlite://", creator=self._connect, poolclass=NullPool, hide_parameters=True
        )

    def _connect(self) -> sqlite3.Connection:
        deadline = time.monotonic() + _SECONDS_TO_SETTLE
        with self._copying:
            while time.monotonic() < deadline:
                if self._copy and self._state() == self._copied_state:
                    return connect(f"{self._copy.as_uri()}?immutable=1", uri=True)
                if connection := self._join_writers():
                    return connection
                self._renew_copy()
        raise CatalogBusyError(f"The catalog {self.location} keeps changing. Try again.")

    def _join_writers(self) -> sqlite3.Connection | None:
        """Return a connection to the file itself, if the files that make that safe are there."""
        if not all(Path(f"{self._path}{part}").exists() for part in ("-wal", "-shm")):
            return None
        connection = connect(f"{self._path.as_uri()}?mode=ro&readonly_shm=1", uri=True)
        try:
            # From its first read on, it keeps the last writer from removing them.
            connection.execute("PRAGMA schema_version")
        except sqlite3.OperationalError:
            connection.close()
            return None
        return connection

    def _renew_copy(self) -> None:
        if self._copy:
            shutil.rmtree(self._copy.parent, ignore_errors=True)
        self._copied_state, state = None, self._state()
        try:
            self._copy = self._new_copy()
            for part in _PARTS:
                with suppress(FileNotFoundError):
                    shutil.copyfile(f"{self._path}{part}", f"{self._copy}{part}")
        except OSError as error:
            raise CatalogError(
                f"Cannot read the catalog {self.location} into the temporary folder: "
                f"{error.strerror}. Check its permissions, and the space in TMPDIR."
            ) from error
        if self._state() == state:
            with closing(connect(str(self._copy))) as connection:
                connection.execute("PRAGMA journal_mode=DELETE")  # Takes in the log.
            self._copied_state = state

    def _state(self) -> list[tuple[str, int, int, int]]:
        """Return what differs after any write."""
        state = []
        for part in _PARTS:
            with suppress(FileNotFoundError):
                found = Path(f"{self._path}{part}").stat()
                state.append((part, found.st_ino, found.st_size, found.st_ctime_ns))
        return state
