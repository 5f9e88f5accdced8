"""Keeps each named reader's place in the feed."""

from sqlalchemy import Connection, select

from ingest.api.errors import ConflictError
from ingest.catalog.store.bulk import insert_rows
from ingest.catalog.store.runs import check_name
from ingest.catalog.store.tables import feed_reader


def reader_cursor(connection: Connection, name: str) -> str | None:
    """Return how far a reader has come, or None if it is new."""
    return connection.scalar(select(feed_reader.c.cursor).filter_by(name=name))


def advance_reader(connection: Connection, name: str, before: str | None, cursor: str) -> None:
    """Move a reader on to a cursor. Raise `ConflictError` unless it still stood at `before`."""
    check_name(name, "A reader's name")
    if reader_cursor(connection, name) != before:
        raise ConflictError(f"Another process is reading the feed as {name}.")
    insert_rows(connection, feed_reader, [(name, cursor)], "replace")
