"""Finds the problems that began or ended after a place in the feed."""

from sqlalchemy import Connection

from ingest.catalog.problems.problem import News


def news_after(connection: Connection, after: str | None) -> News:
    """Return the news of the next runs after a cursor. None is the start of history."""
    raise NotImplementedError
