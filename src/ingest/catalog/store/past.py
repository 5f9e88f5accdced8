"""Storing and loading entities' histories: spans, deletions and checkpoints.

A span is one row for all the consecutive runs of a writer that said the same.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
from sqlalchemy import Column, Connection, delete, select

from ingest.catalog.replay.history import START, Checkpoint, Past
from ingest.catalog.replay.statement import Deletion, Span, decode_statement
from ingest.catalog.store.bulk import (
    execute,
    fetch_among,
    fetch_for,
    fetch_rows,
    insert_rows,
    update_rows,
)
from ingest.catalog.store.tables import checkpoint, point, statement

_Rows = Iterable[Sequence[Any]]
_OF_LAST_RUN = "writer = ? AND until = (SELECT max(seq) + 1 FROM run WHERE writer = ?)"
_SPANS = "SELECT urn, writer, since, until, json FROM statement WHERE urn"
_DELETIONS = 'SELECT urn, seq, writer, kind, aspect, start, "end" FROM deletion WHERE urn'
_CHECKPOINTS = """
    SELECT c.urn, c.json FROM given CROSS JOIN LATERAL checkpoint c
    WHERE c.urn = given.column1 AND c.level = (
        SELECT level FROM checkpoint WHERE urn = given.column1 AND seq < ? ORDER BY seq DESC LIMIT 1
    )
"""
# It steps from writer to writer in the primary key, and skips the older statements of each.
_RECENT_SPANS = """
    , writers (urn, seq, writer) AS (
        SELECT column1, column2, (SELECT min(writer) FROM statement WHERE urn = column1) FROM given
        UNION ALL
        SELECT urn, seq, (SELECT min(writer) FROM statement WHERE urn = w.urn AND writer > w.writer)
        FROM writers w WHERE writer IS NOT NULL
    )
    SELECT s.urn, s.writer, s.since, s.until, s.json FROM writers w CROSS JOIN LATERAL statement s
    WHERE s.urn = w.urn AND s.writer = w.writer AND s.since >= coalesce((
        SELECT max(since) FROM statement WHERE urn = w.urn AND writer = w.writer AND since <= w.seq
    ), 0)
"""
_decode_checkpoint = msgspec.json.Decoder(Checkpoint).decode


def close_spans(connection: Connection, writer: str, seq: int) -> None:
    """End the writer's open spans, which would count the run at `seq` as a repeat of its last."""
    for table in (statement, point):
        closing = f"UPDATE {table.name} SET until = ? WHERE writer = ? AND until IS NULL"
        execute(connection, closing, seq, writer)


def save_single_run(
    connection: Connection,
    writer: str,
    seq: int,
    statements: _Rows,
    points: _Rows = (),
    *,
    repeats: bool = True,
) -> None:
    """Store the rows of a run that says nothing beyond them. They lack the writer and the span.

    With `repeats`, a row that the writer's last run had too only gets a longer span.
    """
    close_spans(connection, writer, seq)
    for table, rows in ((statement, statements), (point, points)):
        at, previous = table.c.keys().index("writer"), {}
        if repeats and rows:
            query = f"SELECT * FROM {table.name} WHERE {_OF_LAST_RUN}"
            found = fetch_rows(connection, query, writer, writer)
            previous = {(*row[:at], *row[at + 3 :]): row[: at + 2] for row in found}
        new, repeated = [], []
        for row in rows:
            if key := previous.get(tuple(row)):
                repeated.append((seq + 1, *key))
            else:
                new.append((*row[:at], writer, seq, seq + 1, *row[at:]))
        insert_rows(connection, table, new)
        update_rows(connection, table, "until", repeated)


def rows_of_runs(
    connection: Connection, writer: str, first: int, last: int, *columns: Column[Any]
) -> Iterator[Any]:
    """Return these columns of the writer's rows whose spans reach into [first, last]."""
    span = columns[0].table.c
    query = select(*columns).where(span.writer == writer, span.since <= last)
    # With OR, SQLite would read all of the writer's rows.
    either = query.where(span.until.is_(None)).union_all(query.where(span.until > first))
    return iter(connection.execute(either))


def load_pasts(connection: Connection, urns: Sequence[str], before: int = 0) -> dict[str, Past]:
    """Return each entity's history, from its newest checkpoint that precedes the run at `before`.

    By default that is the whole history. Each writer's last span is always there.
    """
    found = fetch_for(connection, _CHECKPOINTS, [(urn,) for urn in urns], before) if before else ()
    starts = {urn: _decode_checkpoint(text) for urn, text in found}
    return _load(connection, urns, starts)


def load_since(connection: Connection, urns: Sequence[str], seq: int) -> dict[str, Past]:
    """Return what has happened to each entity after the run at `seq`, and all of its deletions."""
    return _load(connection, urns, dict.fromkeys(urns if seq else (), Checkpoint(seq)))


def _load(
    connection: Connection, urns: Sequence[str], starts: Mapping[str, Checkpoint]
) -> dict[str, Past]:
    deletions = load_deletions(connection, urns)
    pasts = {u: Past(defaultdict(list), deletions.get(u, []), starts.get(u, START)) for u in urns}
    rows = fetch_among(connection, _SPANS, (urn for urn in pasts if urn not in starts))
    rows += fetch_for(connection, _RECENT_SPANS, [(u, start.seq) for u, start in starts.items()])
    for urn, writer, since, until, text in sorted(rows):
        pasts[urn].spans[writer].append(Span(since, until, decode_statement(text)))
    return pasts


def load_deletions(connection: Connection, urns: Iterable[str]) -> dict[str, list[Deletion]]:
    """Return the deletions of those entities that have any, whether live or rolled back."""
    found = defaultdict(list)
    for urn, *rest in fetch_among(connection, _DELETIONS, urns):
        found[urn].append(Deletion(*rest))
    return found


def save_checkpoints(connection: Connection, made: Mapping[str, Checkpoint]) -> None:
    """Store checkpoints, each in place of the entity's last one of the same level.

    The level is the lowest set bit of the number. So an entity keeps a logarithmic number of them,
    further apart as they get older, and a rollback finds one not far before its run.
    """
    rows = (
        (urn, each.number & -each.number, each.seq, msgspec.json.encode(each).decode())
        for urn, each in made.items()
    )
    insert_rows(connection, checkpoint, rows, "replace")


def drop_checkpoints(connection: Connection, urns: Sequence[str], since: int) -> None:
    """Delete these entities' checkpoints that include the run at `since`."""
    outdated = checkpoint.c.urn.in_(urns), checkpoint.c.seq >= since
    connection.execute(delete(checkpoint).where(*outdated))
