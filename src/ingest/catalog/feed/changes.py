"""Lists every committed change in order, from a cursor on."""

import msgspec
from sqlalchemy import Connection

from ingest.model import Json


class FeedPage(msgspec.Struct):
    """Holds the next entries of the feed."""

    items: list[Json]
    """Each has its own `cursor`."""
    cursor: str
    """Where to go on from, also if there are no items."""
    more: bool


def changes_after(
    connection: Connection, after: str | None, limit: int, *, runs: bool, bodies: bool
) -> FeedPage:
    """Return the changes after a cursor. None is the start of history, and `now` its end."""
    raise NotImplementedError
