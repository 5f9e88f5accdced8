"""Follows lineage from an entity or a column, and prepares it for drawing."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import DOWNSTREAM, UPSTREAM
from ingest.catalog.index.graph import edges_at
from ingest.catalog.read.cards import Card, bodies_of, card_of
from ingest.catalog.read.incidents import troubled
from ingest.catalog.read.names import find, no_column, resolve
from ingest.catalog.store.model_store import types_of
from ingest.model.field_paths import simple_path
from ingest.model.links import COLUMN_EDGES, Column, column_edges, column_of
from ingest.model.registry import Direction, values_at
from ingest.model.urn import field_urn

DEFAULT_LIMIT = 1000
BOTH_WAYS: tuple[Direction, ...] = ("upstream", "downstream")
_NODES = 1000


class Node(Card, kw_only=True):
    id: str
    """The URN, or the column's."""
    column: str | None = None
    depth: int = 0
    """Hops from the start: negative upstream."""


class Flow(msgspec.Struct, frozen=True):
    upstream: str
    downstream: str
    via: str | None = None
    """The job that says so of two columns."""
    transform: str | None = None


class Graph(msgspec.Struct):
    start: str
    nodes: list[Node]
    edges: list[Flow]
    truncated: bool = False
    """It stopped at the limit on nodes."""


class Step(NamedTuple):
    here: Column
    there: Column
    via: str | None = None
    transform: str | None = None


def lineage(
    connection: Connection,
    name: str,
    column: str | None = None,
    directions: Iterable[Direction] = BOTH_WAYS,
    depth: int | None = None,
    limit: int = DEFAULT_LIMIT,
) -> Graph:
    """Return the lineage of an entity or a column, nearest first. `name` may be a column's URN."""
    urn, in_urn = column_of(resolve(connection, name))
    walker, origin = start_at(connection, urn, column or in_urn)
    depths, flows, truncated = {origin: 0}, dict[Flow, None](), False
    for direction in directions:
        reached, steps, cut = walker.walk(origin, direction, depth, limit)
        sign = -1 if direction == "upstream" else 1
        depths |= {place: sign * hops for place, hops in reached.items() if place not in depths}
        for here, there, *how in steps:
            ends = (there, here) if direction == "upstream" else (here, there)
            flows[Flow(id_of(ends[0]), id_of(ends[1]), *how)] = None
        truncated |= cut
    nodes = [walker.node(place, hops) for place, hops in depths.items()]
    return Graph(id_of(origin), nodes, [*flows], truncated)


def start_at(connection: Connection, name: str, column: str = "") -> tuple["Walker", Column]:
    """Return a walker for an entity, and the entity or its column as the place to start from."""
    row = find(connection, name, referred=True)
    walker = Walker(connection, row)
    return walker, Column(row.urn, walker.column_named(row, column) if column else "")


def traced_columns(connection: Connection, urn: str) -> list[str]:
    """Return the entity's columns as lineage knows them, for one that has no schema."""
    return sorted(start_at(connection, urn)[0].traced_columns(urn) - {""})


def neighbours(
    connection: Connection, urns: Collection[str], direction: Direction
) -> dict[str, set[str]]:
    """Return what lies one hop from each of these entities."""
    walker, found = Walker(connection), {urn: set[str]() for urn in urns}
    walker.learn(urns)
    for step in walker.steps([Column(urn, "") for urn in urns], direction):
        found[step.here.urn].add(step.there.urn)
    return found


def id_of(place: Column) -> str:
    """Return the URN of a column, or of its entity if it has no name."""
    return field_urn(*place) if place.name else place.urn


class Walker:
    """Follows lineage edges, and remembers what it has loaded.

    An edge counts while the entity that states it is not deleted.
    """

    def __init__(self, connection: Connection, start: Current | None = None) -> None:
        self._connection, self._types = connection, types_of(connection)
        self._start = start.id if start else None
        self.rows = {start.urn: start} if start else {}
        self._by_id = {start.id: start} if start else {}
        self._column_edges: dict[str, list[Step]] = {}
        self._untraced: dict[str, list[Column]] = {}
        self._adjacent: dict[Direction, dict[int, set[tuple[int, int]]]] = defaultdict(dict)
        self._with_columns = [
            name
            for name, aspect in self._types.aspects.items()
            if COLUMN_EDGES in aspect.lists
            or any(r.lineage and "schemaField" in r.targets for r in aspect.relationships.values())
        ]

    def node(self, place: Column, depth: int) -> Node:
        """Return a place that has been reached as a node of a graph."""
        card = card_of(self.rows[place.urn], self._types)
        return card.extended(Node, id=id_of(place), column=place.name or None, depth=depth)

    def walk(
        self, origin: Column, direction: Direction, depth: int | None, limit: int
    ) -> tuple[dict[Column, int], list[Step], bool]:
        """Return what it reaches with the hops to each, the steps between them, and whether it was
        cut.
        """
        self.learn([origin.urn])
        reached, taken, frontier, hops, cut = {origin: 0}, [], [origin], 0, False
        while frontier and hops != depth and not cut:
            steps = sorted({*self.steps(frontier, direction)}, key=str)
            hops, frontier = hops + 1, []
            for step in steps:
                if step.there not in reached and len(reached) <= limit:
                    reached[step.there] = hops
                    frontier.append(step.there)
                if step.there in reached:
                    taken.append(step)
                else:
                    cut = True
        return reached, taken, cut

    def steps(self, places: Collection[Column], direction: Direction) -> Iterator[Step]:
        """Yield the steps of one hop from these entities and columns."""
        whole = [self.rows[place.urn].id for place in places if not place.name]
        for here, there, _ in self._neighbours(whole, direction):
            yield Step(Column(here.urn, ""), Column(there.urn, ""))
        if columns := [place for place in places if place.name]:
            yield from self._column_steps(columns, direction)

    def traced_columns(self, urn: str) -> set[str]:
        """Return the names of the entity's columns that lineage starts or ends at."""
        self.learn([urn])
        steps = (step for way in BOTH_WAYS for step in self._stated([urn], way))
        return {step.here.name for step in steps if step.here.urn == urn}

    def untraced_readers(self, urns: Collection[str]) -> dict[str, list[Column]]:
        """Return what reads each entity without saying which columns."""
        new = {*urns} - self._untraced.keys()
        self.learn(new)
        traced = {
            (step.here.urn, end)
            for step in self._stated(new, "downstream")
            for end in (step.there.urn, step.via)
        }
        self._untraced |= {urn: [] for urn in new}
        for here, there, *_ in sorted({*self.steps([Column(u, "") for u in new], "downstream")}):
            if (here.urn, there.urn) not in traced:
                self._untraced[here.urn].append(there)
        return {urn: self._untraced[urn] for urn in urns}

    def column_named(self, row: Current, typed: str) -> str:
        """Return the column that was typed, as the schema or the lineage spells it."""
        listed = bodies_of(self._connection, [row], ["schemaMetadata"])[row.urn]
        names = {simple_path(path) for path in values_at(listed, "schemaMetadata.fields.fieldPath")}
        wanted = simple_path(typed)
        if wanted not in names:
            names |= self.traced_columns(row.urn)
        alike = [wanted] if wanted in names else [n for n in names if n.lower() == wanted.lower()]
        if len(alike) != 1:
            raise no_column(row, typed, sorted(names))
        return alike[0]

    def learn(self, urns: Iterable[str]) -> None:
        """Load the rows of these entities."""
        unknown = {*urns} - self.rows.keys()
        found = by_urn(self._connection, unknown)
        self._remember(found.values())
        self.rows |= {urn: Current(0, urn) for urn in unknown - found.keys()}

    def _remember(self, rows: Iterable[Current]) -> None:
        for row in rows:
            self.rows[row.urn] = self._by_id[row.id] = row

    def _neighbours(
        self, ids: Collection[int], direction: Direction
    ) -> Iterator[tuple[Current, Current, Current]]:
        """Yield one of `ids`, its neighbour, and whichever of the two states the edge."""
        known = self._adjacent[direction]
        if new := {*ids} - known.keys():
            way = UPSTREAM if direction == "upstream" else DOWNSTREAM
            known |= {id: set() for id in new}
            for edge in edges_at(self._connection, "source", new, way):
                known[edge.source].add((edge.target, edge.source))
            for edge in edges_at(self._connection, "target", new, -way):
                known[edge.target].add((edge.source, edge.source))
            met = {there for id in new for there, _ in known[id]}
            self._remember(by_id(self._connection, met - self._by_id.keys()).values())
        for here in {*ids}:
            for there, stating in known[here]:
                if here != there and (stating == self._start or not self._by_id[stating].removed):
                    yield self._by_id[here], self._by_id[there], self._by_id[stating]

    def _stated(self, urns: Collection[str], direction: Direction) -> Iterator[Step]:
        """Yield the column edges of these entities, and of the neighbours that say something of
        them.
        """
        own = [self.rows[urn] for urn in urns]
        stating = {row.urn: row for row in own if row.id == self._start or not row.removed}
        for _, _, row in self._neighbours([row.id for row in own], direction):
            stating[row.urn] = row
        unread = (row for urn, row in stating.items() if urn not in self._column_edges)
        for urn, aspects in bodies_of(self._connection, unread, self._with_columns).items():
            steps = self._column_edges[urn] = []
            for name, body in aspects.items():
                for upstream, downstream, edge in column_edges(self._types.aspect(name), body):
                    via = urn if downstream and downstream.urn != urn else None
                    how = edge.get("transformOperation")
                    steps.append(Step(upstream, downstream or Column(urn, ""), via, how))
        for urn in stating:
            for step in self._column_edges[urn]:
                yield step if direction == "downstream" else Step(step[1], step[0], *step[2:])

    def _column_steps(self, places: Collection[Column], direction: Direction) -> list[Step]:
        wanted: dict[str, list[Column]] = {}
        for place in places:
            wanted.setdefault(place.urn, []).append(place)
        steps = [
            step._replace(here=place)
            for step in self._stated(wanted, direction)
            for place in wanted.get(step.here.urn, ())
            if _overlap(place.name, step.here.name) and step.there != place
        ]
        self.learn(step.there.urn for step in steps)
        return steps


def _overlap(one: str, other: str) -> bool:
    """Return whether two columns are the same, in any case, or one is a field of the other."""
    one, other = f"{one.lower()}.", f"{other.lower()}."
    return one.startswith(other) or other.startswith(one)


class Drawing(msgspec.Struct):
    """A graph with the notes that its picture needs."""

    graph: Graph
    uncertain: list[Flow]
    """To and beyond what reads a table without saying which columns."""
    unexplored: dict[Direction, list[str]]
    """By direction, the nodes that have neighbours which the graph lacks."""
    troubled: list[str]


def draw(connection: Connection, name: str, column: str, direction: Direction | None) -> Drawing:
    """Return a column's whole path, or else two hops both ways, or one hop in `direction`."""
    walker, start = start_at(connection, name)
    directions = [direction] if direction else BOTH_WAYS
    depth = None if column else 1 if direction else 2
    found = lineage(connection, start.urn, column, directions, depth, _NODES)
    walker.learn(node.urn for node in found.nodes)
    uncertain = _add_untraced(walker, found) if column else []
    unexplored = {way: _unexplored(walker, found, way, depth) for way in directions if depth}
    with_incidents = troubled(connection)
    flagged = [node.id for node in found.nodes if walker.rows[node.urn].id in with_incidents]
    return Drawing(found, uncertain, unexplored, flagged)


def _unexplored(walker: Walker, found: Graph, direction: Direction, depth: int) -> list[str]:
    rim = -depth if direction == "upstream" else depth
    places = [Column(node.urn, "") for node in found.nodes if node.depth == rim]
    return sorted({step.here.urn for step in walker.steps(places, direction)})


def _add_untraced(walker: Walker, found: Graph) -> list[Flow]:
    """Add the readers that name no columns to a column's graph, and return their edges.

    Dashboards seldom say which columns they read, and a column's path should reach them.
    """
    nodes: dict[str, Node] = {node.id: node for node in found.nodes}
    traced, flows = {node.urn for node in found.nodes}, dict[Flow, None]()
    columns = [node for node in found.nodes if node.depth >= 0 and node.column]
    readers = walker.untraced_readers({node.urn for node in columns})
    for node in columns:
        for reader in (r for r in readers[node.urn] if r.urn not in traced):
            if len(nodes) >= 2 * _NODES:
                found.truncated = True
                break
            flows[Flow(node.id, reader.urn)] = None
            if reader.urn in nodes:
                continue
            reached, steps, is_cut = walker.walk(reader, "downstream", None, _NODES)
            found.truncated |= is_cut
            for place, hops in reached.items():
                if place.urn not in traced:
                    nodes.setdefault(place.urn, walker.node(place, node.depth + 1 + hops))
            kept = (s for s in steps if traced.isdisjoint([s.here.urn, s.there.urn]))
            flows |= dict.fromkeys(Flow(id_of(s.here), id_of(s.there)) for s in kept)
    found.nodes = [*nodes.values()]
    return [*flows]
