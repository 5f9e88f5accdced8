"""Statements and points as spans: one row for all the consecutive runs that said the same."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import Column, Connection, Row, select

from ingest.catalog.store.bulk import execute, fetch_rows, insert_rows, update_rows
from ingest.catalog.store.tables import point, statement

_Rows = Iterable[Sequence[Any]]
_OF_LAST_RUN = "writer = ? AND until = (SELECT max(seq) + 1 FROM run WHERE writer = ?)"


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
) -> Iterator[Row[Any]]:
    """Return these columns of the writer's rows whose spans reach into [first, last]."""
    span = columns[0].table.c
    query = select(*columns).where(span.writer == writer, span.since <= last)
    # With OR, SQLite would read all of the writer's rows.
    either = query.where(span.until.is_(None)).union_all(query.where(span.until > first))
    return iter(connection.execute(either))
