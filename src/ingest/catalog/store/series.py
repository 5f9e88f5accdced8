"""Time series. What is visible is worked out on reading, so a rollback rewrites no value."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, select

from ingest.catalog.replay.merge import latest
from ingest.catalog.replay.statement import LiveRuns, within
from ingest.catalog.store.bodies import canonical, digest_of, load_texts
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.past import load_deletions
from ingest.catalog.store.tables import point
from ingest.model import Json
from ingest.model.builtin import REGISTRY
from ingest.model.registry import SERIES_KEY
from ingest.model.usage import Tally, usage_of

RECENT_VALUES = 7


class PointKey(NamedTuple):
    urn: str
    aspect: str
    time: int
    key: str


def point_key(urn: str, aspect: str, body: Json) -> PointKey:
    known = REGISTRY.aspect(aspect)
    fields, stages = known.series_key or SERIES_KEY, known.stages
    stage = str([*stages, body["status"]].index(body["status"])) if stages else ""
    identity = canonical({name: body[name] for name in fields if name in body})
    return PointKey(urn, aspect, body["timestampMillis"], stage + digest_of(identity)[:16])


class Stored(NamedTuple):
    """One body, or the tallies that add up to one."""

    digests: tuple[str, ...]
    tally: bool = False

    def body(self, texts: Mapping[str, str]) -> Any:
        if not self.tally:
            return msgspec.json.decode(texts[self.digests[0]])
        return usage_of([msgspec.json.decode(texts[d], type=Tally) for d in self.digests])


def visible_points(
    connection: Connection,
    urns: Sequence[str],
    live_runs: Mapping[str, LiveRuns],
    aspects: Collection[str] | None = None,
    start: int | None = None,
) -> dict[PointKey, Stored]:
    """Each value, in key order. As for a single field, the latest change wins; but tallies, from
    whichever runs and writers, all count."""
    query = select(point).where(point.c.urn.in_(urns)).order_by(*point.primary_key)
    if aspects is not None:
        query = query.where(point.c.aspect.in_(aspects))
    if start is not None:
        query = query.where(point.c.time >= start)
    rows = connection.execute(query).all()
    deletions = load_deletions(connection, {row[0] for row in rows})
    said: dict[PointKey, dict[str, list[tuple[int, str]]]] = defaultdict(lambda: defaultdict(list))
    tallies: dict[PointKey, set[str]] = defaultdict(set)
    for *fields, writer, since, until, digest, tally in rows:
        key, runs = PointKey(*fields), live_runs[writer].all
        for deletion in deletions.get(key.urn, ()):
            if deletion.covers(key.aspect, key.time) and live_runs[deletion.writer].has(
                deletion.seq
            ):
                since = max(since, deletion.seq)
        if live := within(runs, since, until):
            said[key][writer].append((runs[live[0]], digest))
            if tally:
                tallies[key].add(digest)
    return {
        key: Stored(tuple(sorted(tallies[key])), tally=True)
        if key in tallies
        else Stored((latest([*histories.values()]),))
        for key, histories in said.items()
    }


def series_names(connection: Connection, urn: str) -> list[str]:
    """Those that it has ever had a value of."""
    return sorted(connection.scalars(select(point.c.aspect).filter_by(urn=urn).distinct()))


def newest_values(
    connection: Connection,
    urns: Sequence[str],
    live_runs: Mapping[str, LiveRuns],
    aspect: str,
    count: int,
) -> dict[str, list[Json]]:
    """For each entity, oldest first."""
    newest: dict[str, list[Stored]] = defaultdict(list)
    for some in chunks(urns):
        for key, stored in visible_points(connection, some, live_runs, [aspect]).items():
            newest[key.urn].append(stored)
            del newest[key.urn][:-count]
    texts = load_texts(connection, (d for own in newest.values() for s in own for d in s.digests))
    return {urn: [stored.body(texts) for stored in newest[urn]] for urn in urns}


def usage_aspects() -> dict[str, str]:
    """Each with the field that counts uses."""
    return {name: aspect.uses for name, aspect in REGISTRY.aspects.items() if aspect.uses}


def recent_uses(
    connection: Connection, urns: Sequence[str], live_runs: Mapping[str, LiveRuns]
) -> dict[str, int]:
    """The highest count among each entity's newest usage values. Some sources give totals."""
    fields, newest = usage_aspects(), defaultdict(list)
    for key, stored in visible_points(connection, urns, live_runs, fields).items():
        newest[key.urn].append((fields[key.aspect], stored))
        del newest[key.urn][:-RECENT_VALUES]
    uses = dict.fromkeys(urns, 0)
    for some in chunks(newest, 50):
        texts = load_texts(
            connection, (d for urn in some for _, s in newest[urn] for d in s.digests)
        )
        for urn in some:
            counts = (stored.body(texts).get(field) for field, stored in newest[urn])
            uses[urn] = max((n for n in counts if type(n) is int and 0 < n < 2**62), default=0)
    return uses
