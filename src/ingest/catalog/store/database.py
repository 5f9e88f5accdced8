"""Transactions on a catalog, whichever database holds it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Protocol, Self

from sqlalchemy import Connection, Engine, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from ingest.api.errors import IngestError
from ingest.catalog.store.bulk import fetch_rows
from ingest.catalog.store.location import Location
from ingest.catalog.store.model_store import adopt_model
from ingest.catalog.store.remembered import remembering
from ingest.catalog.store.tables import FORMAT, metadata

_STORED_FORMAT = "SELECT version_num FROM ingest_format"
QUEUE_SECONDS = 600

AroundCommit = Callable[[], AbstractContextManager[None]]


class CatalogError(IngestError):
    """Raised when the database fails, through no fault of the request."""


class ReadOnlyError(IngestError):
    """Raised on a write to a catalog that may only be read."""


class CatalogBusyError(CatalogError):
    """Raised when the catalog cannot take a write now, but may later."""


class WriterLock(Protocol):
    """Locks a writer while its run is under way, and for no longer than its process lives."""

    def __enter__(self) -> object: ...
    def __exit__(self, *_: object) -> None: ...
    def is_held(self) -> bool:
        """Return whether any process holds the lock."""


def pooled_engine(dialect: str, connect: Callable[[], Any], **options: Any) -> Engine:
    """Return an engine that keeps some connections open, and never makes a thread wait for one."""
    pool = {"poolclass": QueuePool, "pool_size": 16, "max_overflow": -1, "pool_use_lifo": True}
    return create_engine(dialect, creator=connect, hide_parameters=True, **pool, **options)


class Database(ABC):
    """Gives transactions and locks on one catalog. Threads may share one."""

    location: Location
    is_empty = False
    """There is no catalog yet, and this is a blank one in memory."""
    patience: float = QUEUE_SECONDS
    """The seconds that a writer queues, unless it says otherwise."""
    is_read_only = False
    around_commit: AroundCommit = staticmethod(nullcontext)
    """Entered for the commit of each write, which it can still refuse by raising."""
    _engine: Engine
    _state_query: str
    """It gives a connection the same answer twice only if nothing was written in between."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close all connections."""
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Give one consistent view, which waits for no writer."""
        with self._connection() as connection:
            self._begin_reading(connection)
            with remembering(connection, fetch_rows(connection, self._state_query)):
                adopt_model(connection)
                yield connection
            connection.commit()

    @contextmanager
    def glancing(self) -> Iterator[Connection]:
        """Give a connection for single statements that need neither one view nor the model."""
        with self._connection() as connection:
            yield connection

    @contextmanager
    def writing(self, patience: float | None = None) -> Iterator[Connection]:
        """Give a transaction that commits on leaving, after the writers ahead in the queue."""
        self.require_writable()
        with self._connection() as connection:
            self._begin_writing(connection, patience or self.patience)
            self._refuse_other_format(connection)
            adopt_model(connection)
            yield connection
            with self.around_commit():
                connection.commit()

    def require_writable(self) -> None:
        """Raise if the catalog is read-only."""
        if self.is_read_only:
            raise ReadOnlyError(
                f"The catalog {self.location} is read-only: you may not write to it or its folder. "
                "`ingest catalog copy` makes a copy that you can change."
            )

    @abstractmethod
    def lock(self, writer: str) -> WriterLock:
        """Return a writer's lock, which is taken by entering it."""

    @abstractmethod
    def vacuum(self) -> None:
        """Give up the space, and with it the content, of deleted rows."""

    @abstractmethod
    def settle(self) -> None:
        """Update the statistics after a bulk load, so that the first queries are planned well."""

    @abstractmethod
    def size(self) -> int:
        """Return the bytes on disk."""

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
        """Prepare the database, before a new catalog's tables are made."""

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise self._explain(error) from error

    def _refuse_other_format(self, connection: Connection) -> None:
        """Raise if a newer release has upgraded the catalog since this process opened it."""
        if (found := fetch_rows(connection, _STORED_FORMAT)[0][0]) != FORMAT:
            raise IngestError(
                f"{self.location} now has format {found}, and this release writes {FORMAT}. "
                "Nothing was written. Upgrade ingest here too, and start it again."
            )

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
        """Return the format, or None for a database that holds nothing yet."""
        names = self._table_names(connection)
        if not names:
            return None
        if "ingest_format" not in names:
            blank = "a file that does not exist yet"
            raise IngestError(
                f"{self.location} is a database, but not a catalog. It was not touched. Name a "
                f"catalog, or {blank if isinstance(self.location, Path) else 'an empty database'}."
            )
        return str(connection.exec_driver_sql(_STORED_FORMAT).scalar())
