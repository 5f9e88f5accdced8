"""The one check of what a server's caller writes: it sees each transaction before its commit.

It judges by what was stored, and not by the request, so it binds every route and protocol alike.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection, select

from ingest.catalog.access import holders
from ingest.catalog.access.tokens import Caller
from ingest.catalog.store import runs
from ingest.catalog.store.database import Database
from ingest.catalog.store.tables import run


@dataclass(frozen=True)
class Guard:
    """Refuses runs under another's pipeline, and changes that need an owner's approval."""

    caller: Caller
    labels: tuple[str, ...] = ()
    """The URNs of the domains and tags that require approval."""
    pipeline: str | None = None
    """The name that the transaction writes under, if it makes no run that would show it."""

    @contextmanager
    def checking(self, database: Database, connection: Connection) -> Iterator[None]:
        """Raise `ForbiddenError` after the block, unless the caller may write what it has."""
        person, is_admin = self.caller.name, self.caller.may("admin")
        if person is None:
            yield
            return
        if self.pipeline is not None:
            runs.check_name(self.pipeline, "The name of a pipeline or a reader")
            name = holders.pipeline_of(self.pipeline) or self.pipeline
            holders.claim(connection, person, name, is_admin=is_admin)
        start, position = runs.mark(connection), runs.next_position(connection)
        yield
        unapproved = {}
        for writer, seqs in _written_since(connection, start.number, position).items():
            if pipeline := holders.pipeline_of(writer):
                basis = holders.claim(
                    connection, person, pipeline, is_admin=is_admin, last_run=start.number
                )
                if basis == "given":
                    continue
            if seqs:
                unapproved[writer] = seqs
        if self.labels and not is_admin and unapproved:
            # Few servers require approval.
            from ingest.catalog.access.review import Review

            # Another connection still sees the catalog as it was when this one took its turn.
            with database.reading() as before:
                review = Review(before, connection, person, self.labels)
                for writer, seqs in unapproved.items():
                    review.check(writer, seqs)


def _written_since(connection: Connection, number: int, position: int) -> dict[str, list[int]]:
    """Return the writers of the runs begun or ended since, each with its places in the replay."""
    some, found = select(run.c.writer, run.c.seq), dict[str, list[int]]()
    begun, ended = some.where(run.c.number > number), some.where(run.c.position >= position)
    for writer, seq in connection.execute(begun.union(ended)):
        found.setdefault(writer, []).extend([seq] if seq else [])
    return found
