"""Transactions on a catalog, whichever database holds it, and its format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Protocol, Self

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from ingest.api.errors import IngestError, needing_extra
from ingest.catalog.store.location import Location, is_missing
from ingest.catalog.store.model_store import adopt_model
from ingest.catalog.store.tables import FORMAT, metadata
from ingest.io.files import write_error

QUEUE_SECONDS = 600

AroundCommit = Callable[[], AbstractContextManager[None]]


class CatalogError(IngestError):
    """The database failed, through no fault of the request."""


class ReadOnlyError(IngestError):
    pass


class CatalogBusyError(CatalogError):
    pass


class WriterLock(Protocol):
    """Held while a writer's run is under way, and no longer than its process lives."""

    def __enter__(self) -> object: ...
    def __exit__(self, *_: object) -> None: ...
    def is_held(self) -> bool: ...


class Database(ABC):
    """Threads may share one."""

    location: Location
    is_empty = False
    """There is no catalog yet, and this is a blank one in memory."""
    patience: float = QUEUE_SECONDS
    """The seconds that a writer queues, unless it says otherwise."""
    is_read_only = False
    around_commit: AroundCommit = staticmethod(nullcontext)
    """Entered for the commit of each write, which it can still refuse by raising."""
    _engine: Engine

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view, which waits for no writer."""
        with self._connection() as connection:
            self._begin_reading(connection)
            adopt_model(connection)
            yield connection
            connection.commit()

    @contextmanager
    def glancing(self) -> Iterator[Connection]:
        """For single statements that need neither one view nor the model, at half the cost."""
        with self._connection() as connection:
            yield connection

    @contextmanager
    def writing(self, patience: float | None = None) -> Iterator[Connection]:
        """All or nothing, after the writers ahead in the queue."""
        self.require_writable()
        with self._connection() as connection:
            self._begin_writing(connection, patience or self.patience)
            adopt_model(connection)
            yield connection
            with self.around_commit():
                connection.commit()

    def require_writable(self) -> None:
        if self.is_read_only:
            raise ReadOnlyError(
                f"The catalog {self.location} is read-only: you may not write to it or its folder. "
                "`ingest catalog copy` makes a copy that you can change."
            )

    @abstractmethod
    def lock(self, writer: str) -> WriterLock: ...

    @abstractmethod
    def vacuum(self) -> None:
        """Give up the space, and with it the content, of deleted rows."""

    @abstractmethod
    def settle(self) -> None:
        """After a bulk load, so that the first queries are planned well."""

    @abstractmethod
    def size(self) -> int:
        """Bytes on disk."""

    @abstractmethod
    def _begin_reading(self, connection: Connection) -> None: ...

    @abstractmethod
    def _begin_writing(self, connection: Connection, patience: float) -> None: ...

    @abstractmethod
    def _table_names(self, connection: Connection) -> set[str]: ...

    @abstractmethod
    def _explain(self, error: DBAPIError) -> IngestError: ...

    @abstractmethod
    def _set_up(self, connection: Connection) -> None:
        """Before a new catalog's tables are made."""

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise self._explain(error) from error

    def _stored_format(self) -> str | None:
        """The format, or None if it holds nothing yet. Raises for one that this cannot read."""
        with self._connection() as connection:
            self._begin_reading(connection)
            found = self._format(connection)
        if found not in (None, FORMAT):
            self._refuse_newer(str(found))
        return found

    def _prepare(self, found: str | None) -> None:
        """Create the catalog, or upgrade it from the format that was found."""
        if found == FORMAT:
            return
        self.require_writable()
        with self._connection() as connection:
            if found is None:
                self._set_up(connection)
            self._begin_writing(connection, QUEUE_SECONDS)
            if found is not None:
                from ingest.catalog import migrations

                migrations.upgrade(connection)
            elif self._format(connection) is None:
                _create(connection)
            connection.commit()

    def _format(self, connection: Connection) -> str | None:
        """None for a database that holds nothing yet."""
        names = self._table_names(connection)
        if not names:
            return None
        if "ingest_format" not in names:
            blank = "a file that does not exist yet"
            raise IngestError(
                f"{self.location} is a database, but not a catalog. It was not touched. Name a "
                f"catalog, or {blank if isinstance(self.location, Path) else 'an empty database'}."
            )
        return str(connection.exec_driver_sql("SELECT version_num FROM ingest_format").scalar())

    def _refuse_newer(self, found: str) -> None:
        from ingest.catalog import migrations

        if found not in migrations.known_formats():
            raise IngestError(
                f"{self.location} has format {found}, from a newer release; this one reads up to "
                f"{FORMAT}. It was not touched. Upgrade ingest to use it."
            )


def open_database(location: Location, *, create: bool = False, upgrade: bool = True) -> Database:
    """Open a catalog. Unless `create` is set, a missing one reads as empty and stays missing.

    One in an older format is upgraded in place. If it is read-only or `upgrade` is off, it stays as
    it is, and what is returned reads an upgraded copy.
    """
    from ingest.catalog.store.read_only import UpgradedCopy
    from ingest.catalog.store.sqlite import BlankDatabase

    if create and isinstance(location, Path):
        try:
            location.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise write_error(location, error) from error
    database = _database_at(location)
    try:
        if create or not is_missing(location):
            found = database._stored_format()
            if found not in (None, FORMAT) and (database.is_read_only or not upgrade):
                return UpgradedCopy(database, str(found))
            if found is not None or create:
                database._prepare(found)
                return database
    except BaseException:
        database.close()
        raise
    database.close()
    return BlankDatabase(location)


def _database_at(location: Location) -> Database:
    from ingest.catalog.store.read_only import ReadOnlyDatabase, is_read_only
    from ingest.catalog.store.sqlite import SqliteDatabase

    if isinstance(location, Path):
        return ReadOnlyDatabase(location) if is_read_only(location) else SqliteDatabase(location)
    with needing_extra("postgres"):
        from ingest.catalog.store.postgres import PostgresDatabase
    return PostgresDatabase(location)


def _create(connection: Connection) -> None:
    """What the migrations would build, without the half second that importing Alembic costs."""
    metadata.create_all(connection, checkfirst=False)
    connection.exec_driver_sql("CREATE TABLE ingest_format (version_num VARCHAR(32) PRIMARY KEY)")
    connection.exec_driver_sql(f"INSERT INTO ingest_format VALUES ('{FORMAT}')")
