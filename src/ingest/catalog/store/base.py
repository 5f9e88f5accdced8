"""Transactions on a catalog, whichever database holds it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Protocol, Self

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from ingest.api.errors import IngestError
from ingest.catalog.store.location import Location
from ingest.catalog.store.model_store import adopt_model
from ingest.catalog.store.tables import FORMAT, metadata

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
        """Return the format, or None if it holds nothing yet. Raise if it is no catalog."""
        with self._connection() as connection:
            self._begin_reading(connection)
            return self._format(connection)

    def _create(self) -> None:
        """Build what the migrations would, without the half second that importing Alembic costs."""
        self.require_writable()
        with self._connection() as connection:
            self._set_up(connection)
            self._begin_writing(connection, QUEUE_SECONDS)
            if self._format(connection) is None:
                metadata.create_all(connection, checkfirst=False)
                sql = connection.exec_driver_sql
                sql("CREATE TABLE ingest_format (version_num VARCHAR(32) PRIMARY KEY)")
                sql(f"INSERT INTO ingest_format VALUES ('{FORMAT}')")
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
