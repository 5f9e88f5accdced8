"""Works out when the writers of a table's readings have looked at it, and so what is known."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, func, select

from ingest.catalog.monitor.learned import HISTORY_DAYS, MOST_VALUES
from ingest.catalog.replay.statement import decode_statement
from ingest.catalog.store.bulk import fetch_among, fetch_rows
from ingest.catalog.store.succession import successor_of
from ingest.catalog.store.tables import listing, run
from ingest.io.times import DAY, HOUR

Arrival = tuple[int, str, int]
"""The place and the writer of a run, and the time of an event that it gave."""

_RECENT_VALUES, _RECENT_PUSHES = 5, 3
_SERIES = {"operation", "datasetProfile"}
_WITH_GAPS = """
    SELECT urn, since, until, json FROM statement
    WHERE writer = ? AND coalesce(until, 2147483647) > ? AND (json LIKE ? OR json LIKE ?)
"""


class Knowledge(NamedTuple):
    """Says who supplies an entity's events, when they looked, and up to when all are known."""

    writers: frozenset[str]
    looks: list[int]
    known_until: int


@dataclass
class _Writer:
    pushes: bool = False
    starts: dict[int, int] = field(default_factory=dict)
    """When each of its recent live runs started, by place."""
    missed: dict[str, list[range]] = field(default_factory=lambda: defaultdict(list))
    """By entity, the places of the runs that could not read it."""


class _Kept(msgspec.Struct):
    kept: list[str] = []


class Suppliers:
    """Answers for the writers of time series, each of which it loads once.

    With `among`, it is asked about those entities alone, and reads nothing of the others.
    """

    def __init__(self, connection: Connection, at: int, among: Sequence[str] | None = None) -> None:
        self._connection, self._at, self._among = connection, at, among
        self._writer, self._of_all = cache(self._load), cache(self._looks)
        self.name_of = cache(lambda writer: successor_of(connection, writer, 0) or writer)
        self.heard: dict[str, int] = defaultdict(int)
        """By writer, the time of the newest event that has been read."""

    def hear(self, writer: str, time: int) -> None:
        """Note that a writer has reported an event at this time."""
        name = self.name_of(writer)
        self.heard[name] = max(self.heard[name], min(time, self._at))

    def knowledge(self, urns: Sequence[str], arrivals: Sequence[Arrival]) -> Knowledge:
        """Return what is known of an asset, given how its events have arrived, oldest first."""
        names = frozenset([self.name_of(each[1]) for each in arrivals[-_RECENT_VALUES:]])
        has_gaps = False
        for writer in map(self._writer, names):
            if writer.pushes:
                return Knowledge(names, [], self._at - self._delay(arrivals))
            has_gaps |= not writer.missed.keys().isdisjoint(urns)
        looks, last = self._looks(names, urns) if has_gaps else self._of_all(names, ())
        # A file may hold events from after the run that has read it.
        return Knowledge(names, looks, max(last, arrivals[-1][2]) if arrivals else last)

    def last_look(self, name: str) -> int:
        """Return when a writer last ran well, or reported an event."""
        return max(self._of_all(frozenset([name]), ())[1], self.heard[name])

    def lists(self, name: str) -> bool:
        """Return whether a writer lists a system, and does not just pass events on."""
        listed = select(listing.c.urn).where(listing.c.writer == name, listing.c.listed)
        return self._connection.scalar(listed.limit(1)) is not None

    def _looks(self, names: Iterable[str], urns: Sequence[str]) -> tuple[list[int], int]:
        starts = sorted(
            start
            for writer in map(self._writer, names)
            for seq, start in writer.starts.items()
            if not any(seq in span for urn in urns for span in writer.missed.get(urn, ()))
        )
        last = min(starts[-1], self._at) if starts else 0
        return [start for start in starts if start <= self._at], last

    def _delay(self, arrivals: Sequence[Arrival]) -> int:
        """Return how long events take to come, if they are pushed in batches, as by a cron job."""
        oldest = {seq: time for seq, _, time in reversed(arrivals)}
        if len(oldest) <= _RECENT_PUSHES:
            return 0
        query, seqs = "SELECT seq, ended_at FROM run WHERE seq", sorted(oldest)[-_RECENT_PUSHES:]
        pushed: dict[int, int] = dict(fetch_among(self._connection, query, seqs))
        # History that was pushed in one go says nothing of how events come.
        if max(pushed.values()) - min(pushed.values()) < HOUR:
            return 0
        return max(0, min(time - oldest[seq] for seq, time in pushed.items()))

    def _load(self, name: str) -> _Writer:
        def newest(kind: str) -> int:
            query = select(func.max(run.c.number)).filter_by(writer=name, kind=kind)
            return self._connection.scalar(query) or 0

        writer = _Writer(pushes=newest("push") > newest("run"))
        renamed = select(run.c.former_writer).where(run.c.former_writer.is_not(None))
        for former in () if writer.pushes else {name, *self._connection.scalars(renamed)}:
            if self.name_of(former) == name:
                self._add_runs(writer, former)
        return writer

    def _add_runs(self, writer: _Writer, name: str) -> None:
        connection, own = self._connection, (run.c.writer == name, run.c.kind == "run", run.c.live)
        query = select(run.c.seq, run.c.started_at).where(*own).order_by(run.c.number.desc())
        rows = [*connection.execute(query.where(run.c.started_at <= self._at).limit(MOST_VALUES))]
        rows = [row for row in rows if row.started_at >= rows[0].started_at - HISTORY_DAYS * DAY]
        rows += connection.execute(query.where(run.c.started_at > self._at).limit(1))
        if not rows:
            return
        writer.starts |= {row.seq: row.started_at for row in rows}
        first, patterns = min(row.seq for row in rows), ('%"spared":%', '%"keeps":%')
        if self._among is None:
            gaps = fetch_rows(connection, _WITH_GAPS, name, first, *patterns)
        else:
            query_among = f"{_WITH_GAPS} AND urn"
            gaps = [*fetch_among(connection, query_among, self._among, name, first, *patterns)]
        for urn, since, until, text in gaps:
            said = decode_statement(text)
            if (said.protected and not said.lists) or any(a in _SERIES for a, _ in said.keeps):
                writer.missed[urn].append(range(since, until or 2**31))
        # Without stale removal, only a run's report says what it could not read.
        partial = run.c.seq >= first, run.c.status == "partial", ~run.c.sweeps
        reports = select(run.c.seq, run.c.report).where(*own, *partial)
        for seq, report in connection.execute(reports):
            for urn in msgspec.json.decode(report or "{}", type=_Kept).kept:
                writer.missed[urn].append(range(seq, seq + 1))
