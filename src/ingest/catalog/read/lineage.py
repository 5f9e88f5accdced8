"""Returns the lineage of an entity or a column as a graph."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import msgspec
from sqlalchemy import Connection

from ingest.catalog.read.cards import Card, bodies_of, card_of
from ingest.catalog.read.names import resolve
from ingest.catalog.read.recent_use import RecentUse, recent_use
from ingest.catalog.read.walker import BOTH_WAYS, Step, Walk, Walker, start_at
from ingest.catalog.store.model_store import types_of
from ingest.model.links import Column, column_of
from ingest.model.registry import Direction, values_at
from ingest.model.urn import field_urn
from ingest.model.uses import UNKNOWN, in_order

DEFAULT_LIMIT = 1000


class Node(Card, kw_only=True):
    """Describes an entity or a column that lineage has reached."""

    id: str
    """The URN, or the column's."""
    column: str | None = None
    depth: int = 0
    """The least hops from the start: negative upstream."""
    uses: list[str] = []
    """How it uses the columns before it: `value`, `filter`, `join` and so on, or `unknown`."""
    certain: bool = True
    """If not, every way to it passes a reader whose columns are not all known."""
    via: list[str] = []
    """The jobs that write this column from those before it."""
    owners: list[str] = []
    """Its asset's and those jobs'. Given with `Graph.usage`."""
    siblings: list[str] = []
    """The other members of its asset, such as a table's dbt model."""


class Flow(msgspec.Struct, frozen=True):
    """Describes an edge between two nodes."""

    upstream: str
    downstream: str
    via: str | None = None
    """The job that says so of two columns."""
    transform: str | None = None
    uses: tuple[str, ...] = ()
    """How the upstream is used, if it is a column."""


class Graph(msgspec.Struct):
    """Holds lineage. The first node is the start."""

    start: str
    nodes: list[Node]
    edges: list[Flow]
    truncated: bool = False
    """It stopped at the limit on nodes."""
    usage: RecentUse | None = None
    """The queries on the start, and on what certainly depends on it. Given downstream, but not
    for a whole entity that has readers and is followed both ways."""


def lineage(
    connection: Connection,
    name: str,
    column: str | None = None,
    directions: Collection[Direction] = BOTH_WAYS,
    depth: int | None = None,
    limit: int = DEFAULT_LIMIT,
) -> Graph:
    """Return the lineage of an entity or a column, nearest first. `name` may be a column's URN."""
    urn, in_urn = column_of(resolve(connection, name))
    walker, origin = start_at(connection, urn, column or in_urn)
    graph = graph_from(connection, walker, origin, directions, depth, limit)
    # Without its queries, a table that feeds nothing would look unused.
    is_last = all(flow.upstream != graph.start for flow in graph.edges)
    if "downstream" in directions and (origin.name or is_last or "upstream" not in directions):
        add_impact(connection, walker, graph)
    return graph


def graph_from(
    connection: Connection,
    walker: Walker,
    origin: Column,
    directions: Iterable[Direction],
    depth: int | None,
    limit: int,
) -> Graph:
    """Return the nodes and edges that a walk in each direction finds."""
    origin = walker.place(origin)
    graph, nodes, flows = Graph(id_of(origin), [], []), dict[str, Node](), dict[Flow, None]()
    for direction in directions:
        walk = walker.walk(origin, direction, depth, limit)
        for node in _nodes(connection, walker, walk, direction):
            # What lies both ways is shown as hit, since that is what people must not miss.
            if node.id not in nodes or (origin.name and direction == "downstream"):
                nodes[node.id] = node
        for here, there, via, transform, uses in walk.steps:
            ends = (there, here) if direction == "upstream" else (here, there)
            flows[Flow(id_of(ends[0]), id_of(ends[1]), via, transform, uses)] = None
        graph.truncated |= walk.is_cut
    graph.nodes, graph.edges = [*nodes.values()], [*flows]
    return graph


def _nodes(
    connection: Connection, walker: Walker, walk: Walk, direction: Direction
) -> Iterator[Node]:
    types, is_downstream = types_of(connection), direction == "downstream"
    certain = _certainly_reached(walk)
    arriving: dict[Column, list[Step]] = defaultdict(list)
    for step in walk.steps if is_downstream else ():
        arriving[step.there].append(step)
    for place, hops in walk.reached.items():
        steps = arriving[place] if hops else []
        uses = {use for step in steps for use in step.uses}
        yield card_of(walker.rows[place.urn], types).extended(
            Node,
            id=id_of(place),
            column=place.name or None,
            depth=hops if is_downstream else -hops,
            uses=in_order(uses - {UNKNOWN} if place in certain else uses),
            certain=place in certain,
            via=sorted({step.via for step in steps if step.via}),
            siblings=walker.members(place.urn)[1:],
        )


def _certainly_reached(walk: Walk) -> set[Column]:
    onward: dict[Column, list[Column]] = defaultdict(list)
    for step in walk.steps:
        if step.is_certain:
            onward[step.here].append(step.there)
    pending = [next(iter(walk.reached))]
    certain = {*pending}
    while pending:
        fresh = {*onward[pending.pop()]} - certain
        certain |= fresh
        pending += fresh
    return certain


def add_impact(connection: Connection, walker: Walker, graph: Graph) -> None:
    """Add the owners and the recent use of the graph's start, and of what lies downstream."""
    hit = [graph.nodes[0], *(node for node in graph.nodes if node.depth > 0 and not node.deleted)]
    _add_owners(connection, walker, hit)
    certain = [node for node in hit if node.certain]
    places = (Column(urn, n.column or "") for n in certain for urn in (n.urn, *n.siblings))
    graph.usage = recent_use(connection, places, walker.rows)


def _add_owners(connection: Connection, walker: Walker, nodes: Sequence[Node]) -> None:
    holders = [[node.urn, *node.siblings, *node.via] for node in nodes]
    rows = {walker.rows[urn] for urns in holders for urn in urns}
    owned = bodies_of(connection, rows, ["ownership"])
    for node, urns in zip(nodes, holders, strict=True):
        each = (values_at(owned[urn], "ownership.owners.owner") for urn in urns)
        node.owners = sorted(set[str]().union(*each))


def traced_columns(connection: Connection, urn: str) -> list[str]:
    """Return the entity's columns as lineage knows them, for one that has no schema."""
    return sorted(start_at(connection, urn)[0].traced_columns(urn))


def neighbours(
    connection: Connection, urns: Collection[str], direction: Direction
) -> dict[str, set[str]]:
    """Return what lies one hop from each of these entities."""
    walker, found = Walker(connection), defaultdict(set)
    walker.learn(urns)
    places = {urn: walker.place(Column(urn, "")) for urn in urns}
    for step in walker.steps([*places.values()], direction):
        found[step.here].add(step.there.urn)
    return {urn: found[place] for urn, place in places.items()}


def id_of(place: Column) -> str:
    """Return the URN of a column, or of its entity if it has no name."""
    return field_urn(*place) if place.name else place.urn
