"""The lineage page, the graph that its script draws, and the impact list."""

import csv
import io
from typing import Literal

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.current import Current
from ingest.catalog.index.entries import short_name
from ingest.catalog.read.impact import Casualty, add_owners, downstream_of
from ingest.catalog.read.incidents import troubled
from ingest.catalog.read.lineage import Flow, Graph, Node, Walker, id_of, lineage
from ingest.catalog.read.names import find
from ingest.catalog.read.wording import most_telling
from ingest.model.links import Column
from ingest.model.registry import Direction
from ingest.server.limits import Text
from ingest.server.portal.columns import columns_of
from ingest.server.portal.subject import About, looking_at
from ingest.server.portal.text import csv_cell, kind_of
from ingest.server.routing import Call, Refusal, Reply, Routes

routes = Routes(pages=True)

_NODES, _SOUGHT, _LISTED, _EXPORTED = 1000, 300, 50, 50_000
_BOTH: tuple[Direction, ...] = ("upstream", "downstream")
_HEADINGS = ("name", "column", "type", "platform", "hops", "certain", "owners", "urn")


class Trace(About):
    column: Text = ""
    direction: Literal["upstream", "downstream"] | None = None
    """For one more hop."""


class Drawing(msgspec.Struct):
    graph: Graph
    uncertain: list[Flow]
    """To and beyond what reads a table without saying which columns."""
    unexplored: dict[Direction, list[str]]
    """By direction, the nodes that have neighbours which the graph lacks."""
    troubled: list[str]
    kinds: dict[str, str]
    """Each node's, in words."""


@routes.add("GET /entity/lineage", "reader")
def lineage_page(call: Call, query: Trace) -> Reply:
    with looking_at(call, query) as subject:
        walker, origin = _start(subject.connection, subject.row, query.column)
        hits, is_cut = downstream_of(walker, origin, _SOUGHT)
        listed = most_telling(hits)[:_LISTED]
        add_owners(subject.connection, walker, listed)
        names = [column.path for column in columns_of(subject.aspects)] or sorted(
            {s.here.name for d in _BOTH for s in walker.column_steps_of(subject.urn, d)} - {""}
        )
        return subject.page(
            "lineage",
            "Lineage",
            column=origin.name,
            names=[*dict.fromkeys([*names, *filter(None, [origin.name])])],
            hits=listed,
            hit_count=len(hits),
            is_cut=is_cut,
        )


@routes.add("GET /entity/graph", "reader")
def graph(call: Call, query: Trace) -> Drawing:
    with call.catalog.database.reading() as connection:
        row = find(connection, query.urn, referred=True)
        directions = [query.direction] if query.direction else _BOTH
        depth = None if query.column else 1 if query.direction else 2
        found = lineage(
            connection,
            row,
            column=query.column or None,
            directions=directions,
            depth=depth,
            limit=_NODES,
        )
        walker = Walker(connection, row)
        walker.learn(node.urn for node in found.nodes)
        uncertain = _add_untraced(walker, found) if query.column else []
        unexplored = {way: _unexplored(walker, found, way, depth) for way in directions if depth}
        with_incidents = troubled(connection)
    flagged = [node.id for node in found.nodes if walker.rows[node.urn].id in with_incidents]
    return Drawing(found, uncertain, unexplored, flagged, {n.id: kind_of(n) for n in found.nodes})


@routes.add("GET /entity/impact.csv", "reader")
def impact_list(call: Call, query: Trace) -> Reply:
    with call.catalog.database.reading() as connection:
        row = find(connection, query.urn, referred=True)
        walker, origin = _start(connection, row, query.column)
        hits, is_cut = downstream_of(walker, origin, _EXPORTED)
        if is_cut:
            raise Refusal(413, f"Over {_EXPORTED:,} entities are downstream. Start further down.")
        add_owners(connection, walker, hits)
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerows([_HEADINGS, *([*map(csv_cell, _cells(hit))] for hit in most_telling(hits))])
    headers = [("Content-Disposition", 'attachment; filename="impact.csv"')]
    # Without the mark, Excel reads another encoding.
    return Reply(text.getvalue().encode("utf-8-sig", "replace"), 200, "text/csv", headers)


def _cells(hit: Casualty) -> tuple[object, ...]:
    owners, certain = ", ".join(map(short_name, hit.owners)), "yes" if hit.certain else "no"
    return hit.name, hit.column, hit.type, hit.platform, hit.depth, certain, owners, hit.urn


def _start(connection: Connection, row: Current, column: str) -> tuple[Walker, Column]:
    walker = Walker(connection, row)
    return walker, Column(row.urn, walker.column_named(row, column) if column else "")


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
