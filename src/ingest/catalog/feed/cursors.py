"""Places in the change feed, the cursors that name them, and the runs that follow one."""

import hashlib
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Row, func, select

from ingest.api.errors import ConfigError, ConflictError
from ingest.catalog.store.runs import next_position
from ingest.catalog.store.tables import feed_gap, run

START, NOW = "start", "now"
"""The words that stand for a cursor at either end of the feed."""

# Without it, a cursor could start with a hyphen and be taken for an option.
_PREFIX = "c"
_RUNS_AT_A_TIME = 200
# Each copy of a catalog in an older format gets an upgrade run of its own.
_UPGRADE = "upgrade"


class Place(NamedTuple):
    """Says how far a reader has come."""

    position: int
    """Of the last run that it has read, in whole or in part."""
    urn: str | None = None
    """If in part, the last entity that it has read."""

    @property
    def last_whole(self) -> int:
        """The position of the last run that it has read to its end."""
        return self.position if self.urn is None else self.position - 1

    def is_before_end_of(self, position: int) -> bool:
        """Return whether some of the run at this position is still to be read."""
        return self.last_whole < position


class _Cursor(NamedTuple):
    position: Annotated[int, msgspec.Meta(ge=0)]
    urn: Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$")] | None
    anchor: bytes
    """A digest of the last published run up to there. It tells one history from another."""
    pruned_at: int
    """The position of the last prune whose gap the reader has no need to be told of."""


class Feed:
    """Turns cursors into places and back, and lists the runs after one, within a transaction."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._gaps = connection.execute(select(feed_gap)).all()
        self._anchors: dict[int, bytes] = {}
        self.end = Place(next_position(connection) - 1)

    def place(self, cursor: str | None, *, runs: bool = True, allow_gap: bool = False) -> Place:
        """Return the place that a cursor names. None is the start of what history there is.

        Raise `ConfigError` unless it is a cursor of this catalog. Unless `allow_gap`, raise
        `ConflictError` if a prune has since erased changes after it, or with `runs` their records.
        """
        if cursor is None or cursor == START:
            return Place(0)
        if cursor == NOW:
            return self.end
        found = _decode(cursor)
        if found.position > self.end.position:
            raise ConfigError(
                "The cursor is past the end of this catalog's feed. It comes from another catalog, "
                f"or this one is an older copy. Go on from `{START}` or from `{NOW}`."
            )
        if found.anchor != self._anchor(found.position):
            raise ConfigError(
                "The cursor comes from another catalog, or from a copy that has had other runs "
                f"since. Go on from `{START}` or from `{NOW}`."
            )
        place = Place(found.position, found.urn)
        if not allow_gap and self.is_behind_prune(cursor, runs=runs):
            raise ConflictError(
                "A prune has erased part of the feed that comes after the cursor. Go on from "
                f"`{START}` to read the whole catalog anew, from `{NOW}` to skip to the end, or "
                f"from {self.cursor(place)} to read what is left."
            )
        return place

    def is_behind_prune(self, cursor: str, *, runs: bool) -> bool:
        """Return whether a prune has since erased changes after a cursor, or `runs`' records."""
        found = _decode(cursor)
        return self._misses(Place(found.position, found.urn), found.pruned_at, runs=runs)

    def cursor(self, place: Place) -> str:
        """Return the cursor for a place."""
        # It is left out where it makes no difference, so that a prune alters no other cursor.
        is_in_gap = self._misses(place, 0, runs=True)
        pruned_at = max(gap.position for gap in self._gaps) if is_in_gap else 0
        return _encode(_Cursor(*place, self._anchor(place.position), pruned_at))

    def runs_after(self, place: Place) -> Iterator[Row[Any]]:
        """Yield in order the rows of the ended runs that a reader has not read to their ends."""
        last = place.last_whole
        while last < self.end.position:
            later = select(run).where(run.c.position > last).order_by(run.c.position)
            for row in self._connection.execute(later.limit(_RUNS_AT_A_TIME)).all():
                last = row.position
                if _is_anchor(row):
                    self._anchors = {last: _digest(row)}
                yield row

    def count_after(self, place: Place) -> int:
        """Return how many runs `runs_after` has."""
        query = select(func.count()).where(run.c.position > place.last_whole)
        return self._connection.scalar(query) or 0

    def _misses(self, place: Place, pruned_at: int, *, runs: bool) -> bool:
        later = (gap for gap in self._gaps if gap.position > pruned_at)
        return any(place.is_before_end_of(gap.runs if runs else gap.changes) for gap in later)

    def _anchor(self, position: int) -> bytes:
        if position not in self._anchors:
            # A prune deletes the rows of failed runs, but never that of a published one.
            query = select(run.c.id, run.c.started_at, run.c.seq).where(
                run.c.position <= position, run.c.seq.is_not(None), run.c.kind != _UPGRADE
            )
            row = self._connection.execute(query.order_by(run.c.position.desc()).limit(1)).first()
            self._anchors[position] = _digest(row) if row else b""
        return self._anchors[position]


def without_name(cursor: str) -> str:
    """Return, for a cursor inside a run, one at the start of that run. It names no entity."""
    return _encode(_decode(cursor)._replace(urn=""))


def _is_anchor(row: Row[Any]) -> bool:
    return row.seq is not None and row.kind != _UPGRADE


def _digest(row: Any) -> bytes:
    return hashlib.sha256(f"{row.seq} {row.started_at} {row.id}".encode()).digest()[:6]


def _encode(cursor: _Cursor) -> str:
    packed = msgspec.msgpack.encode(cursor)
    checked = packed + zlib.crc32(packed).to_bytes(4, "big")
    return _PREFIX + urlsafe_b64encode(checked).decode().rstrip("=")


def _decode(text: str) -> _Cursor:
    with suppress(ValueError, msgspec.DecodeError):
        checked = urlsafe_b64decode(text.strip().removeprefix(_PREFIX) + "==")
        cursor = msgspec.msgpack.decode(checked[:-4], type=_Cursor)
        if _encode(cursor) == text.strip():
            return cursor
    raise ConfigError(
        f"That is not a cursor of the change feed, or not all of one. Give the `cursor` of an "
        f"entry, `{START}` or `{NOW}`."
    )
