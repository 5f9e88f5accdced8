"""Makes one problem of the columns that a run has made sensitive."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from sqlalchemy import Connection, Row

from ingest.catalog.feed.notes import SensitiveColumn, notes_of
from ingest.catalog.index.entries import short_name
from ingest.catalog.problems.breaking import MAX_NAMED
from ingest.catalog.problems.problem import Problem
from ingest.catalog.problems.reach import Reach
from ingest.catalog.read.past_index import PastIndex
from ingest.catalog.store.runs import PERSON, iso_time


def sensitive_news(connection: Connection, row: Row[Any]) -> Iterator[Problem]:
    """Yield the problem of a run's newly sensitive columns, if it has any."""
    notes = notes_of(connection, row.seq).items()
    if not (found := {urn: note.sensitive for urn, note in notes if note.sensitive}):
        return
    reach, count = Reach(PastIndex(connection, row.seq)), sum(map(len, found.values()))
    columns = ((urn, column) for urn, own in found.items() for column in own)
    texts = [_text(reach, urn, column) for urn, column in islice(columns, MAX_NAMED)]
    problem = Problem(
        id=f"sensitive:{row.id}:{row.seq}",
        kind="sensitive column",
        title=texts[0] if count == 1 else f"{count:,} columns have become sensitive",
        details=texts if count > 1 else [],
        severity="warning",
        since=iso_time(row.ended_at),
        urn=next(iter(found)) if len(found) == 1 else None,
        pipeline=None if row.writer.startswith(PERSON) else row.writer,
        run_id=row.id,
    )
    if count > MAX_NAMED:
        problem.details.append(f"... and {count - MAX_NAMED:,} more")
    reach.add_hits(problem, [], also=found, spreads=False)
    yield problem


def _text(reach: Reach, urn: str, column: SensitiveColumn) -> str:
    labels = ", ".join(map(short_name, column.labels))
    origin = (
        f", from {column.origin_column} of {reach.name(column.origin)}" if column.origin else ""
    )
    return f"The column {column.column} of {reach.name(urn)} is now marked {labels}{origin}"
