"""Keeps each named reader's place in the feed."""

import msgspec
from sqlalchemy import Connection, delete, select

from ingest.api.errors import ConflictError, NotFoundError, did_you_mean
from ingest.catalog.feed.cursors import NOW, START, Feed
from ingest.catalog.store.bulk import insert_rows
from ingest.catalog.store.runs import check_name
from ingest.catalog.store.tables import feed_reader, message

_NAME = "A reader's name"


class FeedReader(msgspec.Struct):
    """Says how far a named reader has come."""

    name: str
    cursor: str
    unread_runs: int
    behind_prune: bool
    """A prune has erased changes that it had not read."""


def reader_cursor(connection: Connection, name: str) -> str | None:
    """Return how far a reader has come, or None if it is new."""
    check_name(name, _NAME)
    cursor: str | None = connection.scalar(select(feed_reader.c.cursor).filter_by(name=name))
    return cursor


def advance_reader(connection: Connection, name: str, before: str | None, cursor: str) -> None:
    """Move a reader on to a cursor. Raise `ConflictError` unless it still stood at `before`."""
    if reader_cursor(connection, name) != before:
        raise ConflictError(f"Another process is reading the feed as {name}.")
    feed = Feed(connection)
    place = feed.place(cursor, allow_gap=True)
    kept = feed.cursor(place) if cursor in (START, NOW) else cursor
    insert_rows(connection, feed_reader, [(name, kept)], "replace")


def list_readers(connection: Connection) -> list[FeedReader]:
    """List the named readers, by name."""
    feed, found = Feed(connection), []
    for name, cursor in connection.execute(select(feed_reader).order_by(feed_reader.c.name)).all():
        unread = feed.count_after(feed.place(cursor, allow_gap=True))
        found.append(FeedReader(name, cursor, unread, feed.is_behind_prune(cursor, runs=False)))
    return found


def forget_reader(connection: Connection, name: str) -> None:
    """Forget a reader's place, and the messages that wait to be sent for it."""
    if reader_cursor(connection, name) is None:
        hint = did_you_mean(name, connection.scalars(select(feed_reader.c.name)))
        raise NotFoundError(f"The feed has no reader {name}.{hint}")
    connection.execute(delete(feed_reader).filter_by(name=name))
    connection.execute(delete(message).filter_by(reader=name, sent_at=None))
