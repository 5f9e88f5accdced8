"""Transactions that several calls share, that a guard checks, or that a dry run takes back."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from ingest.catalog.store.database import Database

if TYPE_CHECKING:
    from ingest.catalog.access.guard import Guard


class OpenTransaction:
    """Stands in for a database, so that whatever asks it for a transaction joins the open one."""

    def __init__(self, database: Database, connection: Connection, *, may_write: bool) -> None:
        self._database, self._connection, self._may_write = database, connection, may_write

    def __getattr__(self, name: str) -> Any:
        return getattr(self._database, name)

    def reading(self) -> AbstractContextManager[Connection]:
        return nullcontext(self._connection)

    glancing = reading

    def writing(self, patience: float | None = None) -> AbstractContextManager[Connection]:
        if not self._may_write:
            raise RuntimeError("A snapshot cannot write.")
        return self.reading()


class GuardedDatabase:
    """Stands in for a database, so that no write transaction commits unless a guard allows it."""

    def __init__(self, database: Database, guard: "Guard") -> None:
        self._database, self._guard = database, guard

    def __getattr__(self, name: str) -> Any:
        return getattr(self._database, name)

    @contextmanager
    def writing(self, patience: float | None = None) -> Iterator[Connection]:
        ended = None
        with self._database.writing(patience) as connection:
            with self._guard.checking(self._database, connection):
                try:
                    yield connection
                except _DryRunEnded as signal:
                    # A dry run is checked too, so that it is refused if the real one would be.
                    ended = signal
            if ended:
                raise ended


class _DryRunEnded(Exception):
    pass


@contextmanager
def rolled_back_if(
    dry_run: bool, transaction: AbstractContextManager[Connection]
) -> Iterator[Connection]:
    """Let a dry run do all the work and then take it back. It therefore queues like a writer."""
    with suppress(_DryRunEnded), transaction as connection:
        yield connection
        if dry_run:
            raise _DryRunEnded
