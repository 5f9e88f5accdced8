"""Finds the tables that a table is joined to, on which keys and how often."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection, select

from ingest.catalog.index.assets import load_members
from ingest.catalog.index.current import Current, by_id
from ingest.catalog.index.derived import load_derived
from ingest.catalog.index.entries import DELETED, STATE
from ingest.catalog.index.joins import (
    EVIDENCE,
    JOINS,
    LOGGED_WRITE,
    QUERY,
    Joined,
    Keys,
    decode_joined,
    mirrored,
)
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.cards import bodies_of, cards_by_id
from ingest.catalog.read.join_sql import ephemeral_ref, join_sql
from ingest.catalog.read.names import find
from ingest.catalog.read.usage import period_start
from ingest.catalog.store.bodies import load_texts
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.series import visible_points
from ingest.catalog.store.tables import derived
from ingest.model.field_paths import simple_path
from ingest.model.registry import values_at
from ingest.model.urn import platform_of

_USAGE, _SCHEMA = "queryUsageStatistics", "schemaMetadata"
_SPARE_PARTNERS = 100
"""Looked at beyond a limit, since a join counts only if its columns are there."""
_Stated = Mapping[int, Sequence[Joined]]
"""The joins in the index, by their table's id."""
_Stating = dict[str, set[int]]
"""The ids of the entities that state a join, by the kind of evidence."""


class Join(msgspec.Struct, kw_only=True):
    """Describes one way in which a table is joined to another."""

    urn: str
    """The partner."""
    name: str
    keys: list[tuple[str, str]]
    """Each column of the table, with the partner's that it is compared to."""
    table: str
    """What follows `JOIN` in SQL: the partner, with an alias if both have one name.

    An ephemeral dbt model has no table, so for one it is dbt's `ref`."""
    on: str
    """What follows `ON`."""
    evidence: list[str]
    """Of `foreign key`, `dbt test`, `explore`, `view`, `model`, `job` and `query`."""
    count: int
    """The definitions that have it, and the recent runs of logged queries that do."""


def joins_of(connection: Connection, name: str, limit: int) -> list[Join]:
    """Return an asset's usual joins, the most frequent first."""
    joins, _ = joins_by_partner(connection, name, 0, limit and limit + _SPARE_PARTNERS)
    return joins[: limit or None]


def joins_by_partner(
    connection: Connection, name: str, offset: int, limit: int
) -> tuple[list[Join], int]:
    """Return an asset's joins to some of its partners, and how many partners there are.

    Thousands of tables may refer to one, and only the chosen ones' schemas are read.
    """
    row = find(connection, name, referred=True)
    members = load_members(connection, [row.id]).get(row.id, [row.id])
    stored = load_derived(connection, JOINS, members)
    stated: _Stated = {id: decode_joined(text) for id, text in stored.items()}
    runs = _recent_runs(connection, stated)
    partners = _ranked_partners(connection, stated, runs)
    kept = set[int]().union(*partners[offset:][: limit or None])
    stated = {id: [each for each in own if each.partner in kept] for id, own in stated.items()}
    return [join for _, join in _joins(connection, stated, runs)], len(partners)


def _ranked_partners(
    connection: Connection, stated: _Stated, runs: Mapping[int, int]
) -> list[set[int]]:
    """Return the joined members of each live asset, those of the most often joined first."""
    every = [*chain(*stated.values())]
    assets = load_members(connection, {each.partner for each in every})
    counts, members = Counter[int](), defaultdict[int, set[int]](set)
    for partner, _, stated_by in every:
        first = assets.get(partner, [partner])[0]
        members[first].add(partner)
        counts[first] += sum(runs.get(id) or 1 for ids in stated_by.values() for id in ids)
    live = [row for row in by_id(connection, counts).values() if not row.removed]
    return [members[row.id] for row in sorted(live, key=lambda row: (-counts[row.id], row.urn))]


def all_joins(connection: Connection) -> list[tuple[str, Join]]:
    """Return every join with its table's URN: once from each side, and a self-join once."""
    query = select(derived.c.entity, derived.c.json).where(derived.c.kind == JOINS)
    stated = {id: decode_joined(text) for id, text in connection.execute(query)}
    return _joins(connection, stated, _recent_runs(connection, stated))


def partners_of(connection: Connection, ids: Iterable[int]) -> dict[int, dict[int, int]]:
    """Return the other assets that each entity's is joined to, by their representatives' ids.

    Each comes with the number of definitions and distinct queries that join the two. For speed,
    neither usage nor schemas are read.
    """
    wanted = [*ids]
    assets = load_members(connection, wanted)
    stored = load_derived(connection, JOINS, {m for id in wanted for m in assets.get(id, [id])})
    if not stored:
        return {}
    joins = {id: decode_joined(text) for id, text in stored.items()}
    assets |= load_members(connection, {each.partner for own in joins.values() for each in own})
    deleted, found = ids_of(connection, STATE, DELETED), defaultdict[int, Counter[int]](Counter)
    for id in wanted:
        members = assets.get(id, [id])
        for partner, _, stated_by in (each for m in members for each in joins.get(m, ())):
            if partner not in deleted and partner not in members:
                found[id][assets.get(partner, [partner])[0]] += sum(map(len, stated_by.values()))
    return {id: dict(partners) for id, partners in found.items()}


def _joins(
    connection: Connection, stated: _Stated, runs: Mapping[int, int]
) -> list[tuple[str, Join]]:
    """Return the joins in these tables' derived rows, by asset, the most frequent first."""
    joins = _by_asset(connection, stated)
    queries = {id for stating in joins.values() for id in stating.get(QUERY, ())}
    others = {id for stating in joins.values() for ids in stating.values() for id in ids} - queries
    assets = load_members(connection, others)
    cards, found = cards_by_id(connection, {id for join in joins for id in join[:2]}), []
    refs = _ephemeral_refs(connection, [id for id in cards if cards[id].platform == "dbt"])
    for (table, partner, keys), stating in joins.items():
        logged, ran = stating.pop(LOGGED_WRITE, set()), stating.pop(QUERY, set())
        # A dbt model and the view that it builds are one definition.
        definitions = {assets.get(id, [id])[0] for ids in stating.values() for id in ids}
        kinds = {*stating, *([QUERY] if logged or ran else [])}
        joined, on = join_sql(cards[table], cards[partner], keys, refs.get(cards[partner].urn))
        join = Join(
            urn=cards[partner].urn,
            name=cards[partner].name,
            keys=[*keys],
            table=joined,
            on=on,
            evidence=[kind for kind in EVIDENCE if kind in kinds],
            count=len(definitions) + (sum(runs.get(id) or 1 for id in ran) or len(logged)),
        )
        found.append((cards[table].urn, join))

    def order(each: tuple[str, Join]) -> tuple[object, ...]:
        table, join = each
        surest = EVIDENCE.index(join.evidence[0])
        return table, join.urn in refs, -join.count, surest, join.urn, join.keys

    return sorted(found, key=order)


def _ephemeral_refs(connection: Connection, nodes: Iterable[int]) -> dict[str, str]:
    """Return how dbt refers to those of these nodes that have no table, by URN."""
    bodies = bodies_of(connection, by_id(connection, nodes).values(), ["datasetProperties"])
    return {
        urn: ref
        for urn, aspects in bodies.items()
        for properties in values_at(aspects, "datasetProperties.customProperties")
        if (ref := ephemeral_ref(properties))
    }


def _by_asset(connection: Connection, decoded: _Stated) -> dict[tuple[int, int, Keys], _Stating]:
    """Return the joins whose tables and columns are there, as joins of assets."""
    tables = {*decoded, *(each.partner for own in decoded.values() for each in own)}
    assets = _Assets(connection, tables)
    spellings: dict[tuple[int, int, Keys], tuple[int, int, Keys]] = {}
    joins: dict[tuple[int, int, Keys], _Stating] = defaultdict(lambda: defaultdict(set))
    for table, partner, keys, stated_by in assets.in_order(decoded):
        pairs = [(assets.column(table, a), assets.column(partner, b)) for a, b in keys]
        if not all(a and b for a, b in pairs):
            continue
        left, right, spelt = assets.first(table), assets.first(partner), (*sorted(pairs),)
        folded = (*sorted((a.lower(), b.lower()) for a, b in pairs),)
        if left == right and mirrored(folded) < folded:
            spelt, folded = mirrored(spelt), mirrored(folded)
        join = spellings.setdefault((left, right, folded), (left, right, spelt))
        for kind, ids in stated_by.items():
            joins[join][kind].update(ids)
    return joins


class _Assets:
    """Knows of some tables which assets they are part of, and which columns those have."""

    def __init__(self, connection: Connection, tables: set[int]) -> None:
        self._members = load_members(connection, tables)
        self._rows = by_id(connection, tables.union(*self._members.values()))
        self._columns: dict[int, dict[str, str]] = {}
        for rows in chunks(self._rows.values()):
            aspects = bodies_of(connection, rows, [_SCHEMA])
            for row in rows:
                paths = values_at(aspects[row.urn], f"{_SCHEMA}.fields.fieldPath")
                if names := [*map(simple_path, paths)]:
                    self._columns[row.id] = {n.lower(): n for n in names} | {n: n for n in names}

    def first(self, table: int) -> int:
        return self._members.get(table, [table])[0]

    def in_order(
        self, joins: Mapping[int, Iterable[tuple[int, Keys, dict[str, list[int]]]]]
    ) -> Iterator[tuple[int, int, Keys, dict[str, list[int]]]]:
        """Yield the joins of tables that are not deleted, in the order of their URNs."""
        for table in sorted(filter(self._is_there, joins), key=lambda id: self._rows[id].urn):
            yield from ((table, *each) for each in joins[table] if self._is_there(each[0]))

    def column(self, table: int, name: str) -> str:
        """Return a column as the asset's first schema spells it, or "" if that lacks it."""
        schemas = (self._columns.get(id) for id in self._members.get(table, [table]))
        if not (columns := next(filter(None, schemas), None)):
            return name
        # A dbt node's schema may have only the documented columns.
        first = self.first(table)
        is_partial = first not in self._columns or platform_of(self._rows[first].urn) == "dbt"
        return columns.get(name) or columns.get(name.lower()) or (name if is_partial else "")

    def _is_there(self, table: int) -> bool:
        row: Current | None = self._rows.get(table)
        return row is not None and not row.removed


def _recent_runs(connection: Connection, stated: _Stated) -> dict[int, int]:
    """Return how often each query that has a join ran in the 90 days up to its latest run."""
    queries = (id for _, _, stated_by in chain(*stated.values()) for id in stated_by.get(QUERY, ()))
    runs, live_runs = Counter[int](), Timeline(connection)
    for some in chunks(BitMap(queries)):
        ids = {row.urn: id for id, row in by_id(connection, some).items()}
        points = visible_points(connection, [*ids], live_runs, [_USAGE])
        newest = {key.urn: key.time for key in sorted(points, key=lambda key: key.time)}
        recent = {k: v for k, v in points.items() if k.time >= period_start(newest[k.urn])}
        texts = load_texts(connection, (d for stored in recent.values() for d in stored.digests))
        for key, stored in recent.items():
            if type(count := stored.uses(texts, "queryCount")) is int and count > 0:
                runs[ids[key.urn]] += count
    return runs
