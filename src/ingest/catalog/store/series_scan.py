"""Reads the recent values of many entities' time series at once, into typed structs.

The database joins each series into one JSON text, so that Python does nothing for a single row.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from operator import itemgetter
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import msgspec
from sqlalchemy import Connection

from ingest.catalog.store.bulk import execute, fetch_among, fetch_for, fetch_rows
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.moves import load_moves
from ingest.catalog.store.past import load_deletions
from ingest.catalog.store.series import PointKey, column_renamer, first_live_run, follow_point
from ingest.catalog.store.series_columns import rename_columns

_T = TypeVar("_T")
Given = tuple[int, str, _T]
"""A value, after the place and the writer of the run that gave it."""

LAST_TIME = 221_845_392_000_000
"""The start of the year 9000."""
Time = Annotated[int, msgspec.Meta(ge=0, le=LAST_TIME)]
"""A time in milliseconds that can be shown as a date."""

_NEVER = -(2**62)
# It steps from entity to entity in the primary key, and skips the values of each.
_NAMES = """
    WITH RECURSIVE names (urn) AS (
        SELECT min(urn) FROM point WHERE urn > ?
        UNION ALL
        SELECT (SELECT min(urn) FROM point WHERE urn > names.urn) FROM names WHERE urn < ?
    )
    SELECT urn FROM names WHERE urn < ?
"""
_HAVING = "AND (SELECT 1 FROM point WHERE urn = names.urn AND aspect = ? LIMIT 1) = 1"
# A row's `since` is a run that gave it, so only where that is rolled back is there more to ask.
_IS_LIVE = """ AND (p.since NOT IN (SELECT target FROM switch) OR EXISTS (
    SELECT 1 FROM run WHERE writer = p.writer AND live
    AND seq >= p.since AND seq < coalesce(p.until, 2147483647)
))"""
_BODY = """CASE substr(p.digest, 1, 1) WHEN '{' THEN p.digest
    ELSE (SELECT json FROM body WHERE digest = p.digest) END"""
_JOINED = {
    "sqlite": f"""'[' || json_group_array(p.since) || ',' || json_group_array(p.writer)
        || ',[' || group_concat({_BODY}) || ']]'""",
    "postgresql": f"""'[' || json_agg(p.since)::text || ',' || json_agg(p.writer)::text
        || ',[' || string_agg({_BODY}, ',') || ']]'""",
}
_CUT = "SELECT DISTINCT urn FROM deletion WHERE kind <> 'soft'"
_WHOLE_ROWS = f"""
    SELECT p.urn, p.time, p.key, p.writer, p.since, p.until, {_BODY}
    FROM point p WHERE p.aspect = ? AND p.urn
"""


class Window(NamedTuple):
    """Says which values to read, counting back from a series' newest one up to a time."""

    span: int
    """In milliseconds."""
    fewest: int
    """So many, however old."""
    most: int
    with_later: bool = False
    """Also all after that time, for values that tell of an earlier one."""
    with_lists: bool = False
    """Values that hold no list may be passed over, such as profiles with only a count."""


EVERYTHING = Window(0, 2**31, 2**31)


class Series(msgspec.Struct, Generic[_T], array_like=True, gc=False):
    """Holds values in the order of their runs, so that of two for one moment the later stands."""

    seqs: list[int]
    writers: list[str]
    values: list[_T]

    def __iter__(self) -> Iterator[Given[_T]]:
        return zip(self.seqs, self.writers, self.values, strict=True)


class SeriesScanner:
    """Reads time series as of the events up to `at`, by the rules of `visible_points`."""

    def __init__(self, connection: Connection, at: int) -> None:
        self.connection, self.at = connection, at
        if connection.dialect.name == "sqlite":
            # A series has a page from each run, which the next entities' series need again.
            execute(connection, "PRAGMA cache_size=-64000")
        self._live_runs = Timeline(connection)
        self.moves = load_moves(connection, self._live_runs)
        self.moves.prefetch(None)
        self._cut = {urn for (urn,) in fetch_rows(connection, _CUT)}
        self._is_live = _IS_LIVE if fetch_rows(connection, "SELECT 1 FROM switch LIMIT 1") else ""

    def names(self, entity_type: str, aspect: str | None = None) -> list[str]:
        """Return the entities of a type that may have values, under their present names too."""
        start, end = f"urn:li:{entity_type}:", f"urn:li:{entity_type};"
        query, more = (_NAMES + _HAVING, [aspect]) if aspect else (_NAMES, [])
        found = fetch_rows(self.connection, query, start, end, end, *more)
        return sorted(self.moves.later_names(urn for (urn,) in found))

    def read(
        self, urns: Sequence[str], aspect: str, kind: type[_T], window: Window
    ) -> dict[str, Series[_T]]:
        """Return the values that fit `kind`, for each entity that has any."""
        moved = {urn for urn in urns if self.moves.naming(urn)} if self.moves else set()
        special = moved | self._cut.intersection(urns)
        plain = [(urn,) for urn in urns if urn not in special]
        texts = fetch_for(self.connection, self._query(aspect, window), plain)
        for urn in sorted(special):
            if found := [*self._followed(urn, aspect, window)]:
                texts.append((urn, msgspec.json.encode([*zip(*found, strict=True)])))
        return {urn: series for urn, text in texts if text and (series := _decoded(text, kind))}

    def _query(self, aspect: str, window: Window) -> str:
        series = f"p.urn = column1 AND p.aspect = '{aspect}'{self._is_live}"
        # No value with a list stands in the place of its digest.
        series += " AND substr(p.digest, 1, 1) <> '{'" if window.with_lists else ""
        by_then = f"{series} AND p.time <= {self.at:d}"

        def nth(number: int) -> str:
            order = f"ORDER BY p.time DESC LIMIT 1 OFFSET {number - 1}"
            time = f"(SELECT p.time FROM point p WHERE {by_then} {order})"
            # Where there is no newest value, there is none to look for.
            return (
                time
                if window.most == 1 and not window.with_later
                else f"coalesce({time}, {_NEVER})"
            )

        dialect = self.connection.dialect.name
        least, greatest = ("min", "max") if dialect == "sqlite" else ("least", "greatest")
        wanted = f"{least}({nth(1)} - {window.span}, {nth(window.fewest)})"
        start = f"{greatest}({wanted}, {nth(window.most)})"
        if window.fewest == window.most:
            start = str(_NEVER) if window == EVERYTHING else nth(window.most)
        return f"""
            SELECT column1, (
                SELECT {_JOINED[dialect]} FROM point p
                WHERE {series if window.with_later else by_then} AND p.time >= {start}
            ) FROM given
        """

    def _followed(self, urn: str, aspect: str, window: Window) -> Iterator[Given[Any]]:
        """Yield the values of an entity that a rename or a delete concerns."""
        moves, names = self.moves, self.moves.earlier_names([urn])
        deletions = load_deletions(self.connection, moves.later_names(names))
        renamer, visible = cache(partial(column_renamer, moves)), defaultdict(list)
        rows = fetch_among(self.connection, _WHOLE_ROWS, names, aspect)
        for name, time, key, writer, since, until, text in rows:
            holder, cuts = follow_point(moves, deletions, name, since)
            point = PointKey(urn, aspect, time, key)
            seq = first_live_run(point, writer, since, until, cuts, self._live_runs)
            is_wanted = (time <= self.at or window.with_later) and (
                "[" in text or not window.with_lists
            )
            if seq and holder == urn and is_wanted:
                visible[time].append((name, seq, writer, text))
        times = sorted(time for time in visible if time <= self.at) or [_NEVER]
        start = min(times[-1] - window.span, times[-window.fewest :][0])
        start = max(start, times[-window.most :][0])
        for time in (time for time in visible if time >= start):
            for name, seq, writer, text in visible[time]:
                value = msgspec.json.decode(text)
                if new_name := renamer(name, seq):
                    rename_columns(value, new_name)
                yield seq, writer, value


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(Series[kind])


def _decoded(text: str | bytes, kind: Any) -> Series[Any] | None:
    try:
        series: Series[Any] = _decoder(kind).decode(text)
        if series.seqs == sorted(series.seqs):
            return series
        given = [*series]
    except msgspec.ValidationError:
        # Only a value's time is checked when it is stored.
        given = []
        for seq, writer, value in _decoder(Any).decode(text):
            with suppress(msgspec.ValidationError):
                given.append((seq, writer, msgspec.convert(value, kind, strict=False)))
    if not given:
        return None
    seqs, writers, values = zip(*sorted(given, key=itemgetter(0)), strict=True)
    return Series([*seqs], [*writers], [*values])
