"""Time series. What is visible is worked out on reading, so a rollback rewrites no value."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, select

from ingest.catalog.replay.merge import latest
from ingest.catalog.replay.statement import LiveRuns, within
from ingest.catalog.store.bodies import canonical, digest_of, load_texts
from ingest.catalog.store.bulk import chunks, fetch_for
from ingest.catalog.store.past import load_deletions
from ingest.catalog.store.tables import point
from ingest.model import Json
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.registry import SERIES_KEY, Registry
from ingest.model.usage import Tally, usage_of

RECENT_VALUES = 7

_NEWEST = """
    SELECT p.* FROM given CROSS JOIN LATERAL point p
    WHERE p.urn = column1 AND p.aspect = column2 AND p.time >= coalesce((
        SELECT time FROM point WHERE urn = column1 AND aspect = column2
        ORDER BY time DESC LIMIT 1 OFFSET ?
    ), -9223372036854775807)
"""


class PointKey(NamedTuple):
    """Identifies one value of a time series."""

    urn: str
    aspect: str
    time: int
    key: str


def point_key(urn: str, aspect: str, body: Json, types: Registry) -> PointKey:
    """Return the key of a value. It sorts by time, then by stage."""
    known = types.aspect(aspect)
    fields, stages = known.series_key or SERIES_KEY, known.stages
    stage = str([*stages, body["status"]].index(body["status"])) if stages else ""
    identity = canonical({name: body[name] for name in fields if name in body})
    return PointKey(urn, aspect, body["timestampMillis"], stage + digest_of(identity)[:16])


class Stored(NamedTuple):
    """Names one body, or the tallies that add up to one."""

    digests: tuple[str, ...]
    tally: bool = False

    def body(self, texts: Mapping[str, str]) -> Any:
        """Return the value, given the JSON of its digests."""
        if not self.tally:
            return msgspec.json.decode(texts[self.digests[0]])
        return usage_of([msgspec.json.decode(texts[d], type=Tally) for d in self.digests])

    def uses(self, texts: Mapping[str, str], field: str) -> object:
        """Return the field that counts uses. A lone tally gives it without building the body."""
        if self.tally and len(self.digests) == 1:
            tally = msgspec.json.decode(texts[self.digests[0]], type=Tally)
            return sum(query.count for query in tally.queries)
        return self.body(texts).get(field)


def visible_points(
    connection: Connection,
    urns: Sequence[str],
    live_runs: Mapping[str, LiveRuns],
    aspects: Collection[str] | None = None,
    start: int | None = None,
) -> dict[PointKey, Stored]:
    """Return these entities' values in key order, optionally of some aspects and from a time on.

    As for a single field, the latest change wins. Tallies all count, whoever wrote them.
    """
    query = select(point).where(point.c.urn.in_(urns)).order_by(*point.primary_key)
    if aspects is not None:
        query = query.where(point.c.aspect.in_(aspects))
    if start is not None:
        query = query.where(point.c.time >= start)
    return _visible(connection, connection.execute(query).all(), live_runs)


def _visible(
    connection: Connection, rows: Sequence[Any], live_runs: Mapping[str, LiveRuns]
) -> dict[PointKey, Stored]:
    deletions = load_deletions(connection, {row[0] for row in rows})
    by_writer: dict[PointKey, dict[str, list[tuple[int, str]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    tallies: dict[PointKey, set[str]] = defaultdict(set)
    for *fields, writer, since, until, digest, tally in rows:
        key, runs = PointKey(*fields), live_runs[writer].all
        for cut in deletions.get(key.urn, ()):
            if cut.covers(key.aspect, key.time) and cut.seq in live_runs[cut.writer].all:
                since = max(since, cut.seq)
        if live := within(runs, since, until):
            by_writer[key][writer].append((runs[live[0]], digest))
            if tally:
                tallies[key].add(digest)
    return {
        key: Stored(tuple(sorted(tallies[key])), tally=True)
        if key in tallies
        else Stored((latest([*histories.values()]),))
        for key, histories in by_writer.items()
    }


def _newest_points(
    connection: Connection,
    urns: Iterable[str],
    live_runs: Mapping[str, LiveRuns],
    aspects: Iterable[str],
    count: int,
) -> dict[str, list[tuple[str, Stored]]]:
    """Return each entity's last values in key order, with their aspects. It reads no older ones."""
    wanted, depth = [(urn, aspect) for urn in {*urns} for aspect in aspects], count + 1
    found: dict[tuple[str, str], list[Stored]] = {}
    while wanted:
        rows = sorted(fetch_for(connection, _NEWEST, wanted, depth - 1), key=lambda row: row[:6])
        read = Counter(row[:2] for row in rows)
        found |= {series: [] for series in read}
        for key, stored in _visible(connection, rows, live_runs).items():
            found[key.urn, key.aspect].append(stored)
        # Some of the rows were rolled back, deleted or repeated, and there may be more.
        wanted = [series for series in read if len(found[series]) < count and read[series] >= depth]
        depth *= 3
    newest: dict[str, list[tuple[str, Stored]]] = defaultdict(list)
    for (urn, aspect), values in sorted(found.items()):
        newest[urn] = [*newest[urn], *((aspect, stored) for stored in values)][-count:]
    return newest


def series_names(connection: Connection, urn: str) -> list[str]:
    """Return the time series that the entity has ever had a value of."""
    return sorted(connection.scalars(select(point.c.aspect).filter_by(urn=urn).distinct()))


def usage_aspects() -> dict[str, str]:
    """Return the time series that count uses, each with the field that does."""
    return {name: aspect.uses for name, aspect in BUILT_IN_TYPES.aspects.items() if aspect.uses}


def recent_uses(
    connection: Connection, urns: Sequence[str], live_runs: Mapping[str, LiveRuns]
) -> dict[str, int]:
    """Return the highest count among each entity's newest usage values. Some are totals."""
    fields = usage_aspects()
    newest = _newest_points(connection, urns, live_runs, fields, RECENT_VALUES)
    uses = dict.fromkeys(urns, 0)
    for some in chunks(newest, 50):
        texts = load_texts(
            connection, (d for urn in some for _, s in newest[urn] for d in s.digests)
        )
        for urn in some:
            counts = (stored.uses(texts, fields[aspect]) for aspect, stored in newest[urn])
            uses[urn] = max((n for n in counts if type(n) is int and 0 < n < 2**62), default=0)
    return uses
