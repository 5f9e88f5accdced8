"""How much a catalog holds, and how fresh it is."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from ingest.catalog.index.postings import sets_starting
from ingest.catalog.read.filters import present
from ingest.catalog.store.runs import PERSON
from ingest.catalog.store.tables import live_runs, run


class Census(NamedTuple):
    entities: dict[str, int]
    """By type."""
    last_published: dict[str, int]
    """By pipeline."""


def census(connection: Connection) -> Census:
    live = present(connection)
    counts = {name: len(ids & live) for name, ids in sets_starting(connection, "type").items()}
    own = select(run.c.ended_at).where(run.c.writer == live_runs.c.writer, run.c.live)
    newest = own.order_by(run.c.seq.desc()).limit(1).scalar_subquery()
    rows = connection.execute(select(live_runs.c.writer, newest))
    return Census(
        {name: count for name, count in counts.items() if count},
        {writer: time for writer, time in rows if time and not writer.startswith(PERSON)},
    )
