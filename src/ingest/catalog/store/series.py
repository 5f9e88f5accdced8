"""Time series. What is visible is worked out on reading, so a rollback rewrites no value."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, select

from ingest.catalog.replay.merge import latest
from ingest.catalog.replay.moves import Moves
from ingest.catalog.replay.statement import Deletion, LiveRuns, within
from ingest.catalog.store.bodies import canonical, digest_of, load_texts
from ingest.catalog.store.bulk import chunks, fetch_for
from ingest.catalog.store.past import load_deletions
from ingest.catalog.store.renamed import moves_about
from ingest.catalog.store.series_columns import NewName, rename_columns
from ingest.catalog.store.tables import point
from ingest.model import Json
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.links import Column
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


@dataclass(frozen=True, slots=True)
class Stored:
    """Names one body, or the tallies that add up to one."""

    digests: tuple[str, ...]
    tally: bool = False
    new_names: Mapping[str, NewName] | None = field(default=None, compare=False)
    """By digest, how to rename the columns in it. Use it within the transaction."""

    def parts(self, texts: Mapping[str, str]) -> list[Any]:
        """Return the body or the tallies, given the JSON of their digests."""
        kind: Any = Tally if self.tally else Any
        parts = [msgspec.json.decode(texts[digest], type=kind) for digest in self.digests]
        if self.new_names:
            for digest, part in zip(self.digests, parts, strict=True):
                if new_name := self.new_names.get(digest):
                    rename_columns(part, new_name)
        return parts

    def body(self, texts: Mapping[str, str]) -> Any:
        """Return the value, given the JSON of its digests."""
        parts = self.parts(texts)
        return usage_of(parts) if self.tally else parts[0]

    def uses(self, texts: Mapping[str, str], name: str) -> object:
        """Return the field that counts uses. A lone tally gives it without building the body."""
        if self.tally and len(self.digests) == 1:
            tally = msgspec.json.decode(texts[self.digests[0]], type=Tally)
            return sum(query.count for query in tally.queries)
        return self.body(texts).get(name)


def visible_points(
    connection: Connection,
    urns: Sequence[str],
    live_runs: Mapping[str, LiveRuns],
    aspects: Collection[str] | None = None,
    start: int | None = None,
    *,
    follow: bool = True,
) -> dict[PointKey, Stored]:
    """Return these entities' values in key order, optionally of some aspects and from a time on.

    As for a single field, the latest change wins. Tallies all count, whoever wrote them. Values
    and their columns follow a rename, or without `follow` keep the names that they were given for.
    """
    moves = moves_about(connection, urns, live_runs) if follow else Moves()
    query = select(point).where(point.c.urn.in_(moves.earlier_names(urns)))
    if aspects is not None:
        query = query.where(point.c.aspect.in_(aspects))
    if start is not None:
        query = query.where(point.c.time >= start)
    rows = connection.execute(query.order_by(*point.primary_key)).all()
    found = _visible(connection, rows, live_runs, moves)
    if not moves:
        return found
    wanted = {*urns}
    return {key: found[key] for key in sorted(found) if key.urn in wanted}


def follow_point(
    moves: Moves, deletions: Mapping[str, Sequence[Deletion]], urn: str, seq: int
) -> tuple[str, Sequence[Deletion]]:
    """Return whose a value is that a run gave for `urn`, and the deletes that can reach it."""
    if not moves.out_of(urn):
        return urn, deletions.get(urn, ())
    cuts, arrived = list[Deletion](), 0
    for move in moves.path(Column(urn, ""), seq):
        cuts += (cut for cut in deletions.get(urn, ()) if arrived < cut.seq < move.seq)
        urn, arrived = move.new, move.seq
    return urn, [*cuts, *(cut for cut in deletions.get(urn, ()) if cut.seq > arrived)]


def first_live_run(
    key: PointKey,
    writer: str,
    since: int,
    until: int | None,
    cuts: Sequence[Deletion],
    live_runs: Mapping[str, LiveRuns],
) -> int | None:
    """Return the first live run that gave a value after its last delete, if one did."""
    for cut in cuts:
        if cut.covers(key.aspect, key.time) and cut.seq in live_runs[cut.writer].all:
            since = max(since, cut.seq)
    runs = live_runs[writer].all
    return runs[live[0]] if (live := within(runs, since, until)) else None


def _visible(
    connection: Connection, rows: Sequence[Any], live_runs: Mapping[str, LiveRuns], moves: Moves
) -> dict[PointKey, Stored]:
    deletions = load_deletions(connection, moves.later_names(row[0] for row in rows))
    by_writer: dict[PointKey, dict[str, list[tuple[int, str]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    tallies: dict[PointKey, set[str]] = defaultdict(set)
    new_names: dict[PointKey, dict[str, NewName]] = defaultdict(dict)
    renamer = cache(partial(column_renamer, moves))
    for name, *fields, writer, since, until, digest, tally in rows:
        urn, cuts = follow_point(moves, deletions, name, since)
        key = PointKey(urn, *fields)
        if seq := first_live_run(key, writer, since, until, cuts, live_runs):
            insort(by_writer[key][writer], (seq, digest))
            if tally:
                tallies[key].add(digest)
            if moves and (new_name := renamer(name, seq)):
                new_names[key][digest] = new_name
    return {
        key: Stored(tuple(sorted(tallies[key])), True, new_names.get(key))
        if key in tallies
        else Stored((latest([*histories.values()]),), False, new_names.get(key))
        for key, histories in by_writer.items()
    }


def column_renamer(moves: Moves, urn: str, seq: int) -> NewName | None:
    """Return how to rename the columns in what a run gave for `urn`, if any may need it."""
    if not any(m.old_column for name in moves.later_names([urn]) for m in moves.out_of(name)):
        return None
    return cache(lambda column: column and moves.follow(Column(urn, column), seq).name)


def newest_points(
    connection: Connection,
    urns: Sequence[str],
    live_runs: Mapping[str, LiveRuns],
    aspects: Collection[str],
    count: int,
) -> dict[str, list[tuple[str, Stored]]]:
    """Return each entity's last values in key order, with their aspects.

    It reads no older ones, except those of an entity that has been renamed.
    """
    renamed = moves_about(connection, urns, live_runs).renamed(urns)
    wanted, depth = [(urn, aspect) for urn in {*urns} - renamed for aspect in aspects], count + 1
    found: dict[tuple[str, str], list[Stored]] = {}
    if renamed:
        for key, stored in visible_points(connection, [*renamed], live_runs, aspects).items():
            found.setdefault((key.urn, key.aspect), []).append(stored)
    while wanted:
        rows = sorted(fetch_for(connection, _NEWEST, wanted, depth - 1), key=lambda row: row[:6])
        read = Counter(row[:2] for row in rows)
        found |= {series: [] for series in read}
        for key, stored in _visible(connection, rows, live_runs, Moves()).items():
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
    names = moves_about(connection, [urn]).earlier_names([urn])
    return sorted(
        connection.scalars(select(point.c.aspect).where(point.c.urn.in_(names)).distinct())
    )


def with_renamed(moves: Moves, used: Iterable[str], moved: Iterable[str]) -> Iterable[str]:
    """Return the entities whose count of uses may change with these values and these moves."""
    return sorted(moves.later_names(used) | moves.renamed(moved)) if moves else used


def usage_aspects() -> dict[str, str]:
    """Return the time series that count uses, each with the field that does."""
    return {name: aspect.uses for name, aspect in BUILT_IN_TYPES.aspects.items() if aspect.uses}


def recent_uses(
    connection: Connection, urns: Sequence[str], live_runs: Mapping[str, LiveRuns]
) -> dict[str, int]:
    """Return the highest count among each entity's newest usage values. Some are totals."""
    fields = usage_aspects()
    newest = newest_points(connection, urns, live_runs, fields, RECENT_VALUES)
    uses = dict.fromkeys(urns, 0)
    for some in chunks(newest, 50):
        texts = load_texts(
            connection, (d for urn in some for _, s in newest[urn] for d in s.digests)
        )
        for urn in some:
            counts = (stored.uses(texts, fields[aspect]) for aspect, stored in newest[urn])
            uses[urn] = max((n for n in counts if type(n) is int and 0 < n < 2**62), default=0)
    return uses
