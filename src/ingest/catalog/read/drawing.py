"""Lineage as it is drawn: a bounded graph, with what is uncertain, unexplored or in trouble."""

import msgspec
from sqlalchemy import Connection

from ingest.catalog.read.incidents import troubled
from ingest.catalog.read.lineage import (
    BOTH_WAYS,
    Flow,
    Graph,
    Node,
    Walker,
    id_of,
    lineage,
    start_at,
)
from ingest.model.links import Column
from ingest.model.registry import Direction

_NODES = 1000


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
    """Dashboards seldom say which columns they read, and a column's path should reach them."""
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
