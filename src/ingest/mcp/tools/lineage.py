"""The `lineage` tool."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta

from ingest.catalog import Catalog, Graph, by_importance
from ingest.mcp.answers import Answer, Page, present
from ingest.mcp.tool import Arguments, Limit, Name, Offset, Text
from ingest.mcp.tools.assets import use
from ingest.mcp.tools.naming import entity, find_column, short_names
from ingest.model import Json
from ingest.model.registry import Direction

MAX_NODES = 10_000

_DIRECTIONS: tuple[Direction, ...] = ("downstream", "upstream")


class Lineage(Arguments):
    name: Name
    column: Annotated[Text, Meta(description="Follow only this column.")] = ""
    direction: Literal["upstream", "downstream", "both"] = "both"
    depth: Annotated[int, Meta(ge=0, le=1000, description="The most hops. 0 for all.")] = 0
    offset: Offset = 0
    limit: Limit = 50


def lineage(catalog: Catalog, asked: Lineage) -> Answer:
    """Follow a table or a column upstream, to where it comes from, or downstream.

    Downstream is the impact: what breaks if it is changed or dropped, dashboards first, with the
    owners to tell. `hops` is negative upstream. `uses` says how a column is used, such as for a
    value, a filter or a join. `uncertain` marks what may or may not depend on the column.
    """
    found = find_column(catalog, asked.name, asked.column)
    facts, items, notes = Json(), list[Json](), []
    for direction in (each for each in _DIRECTIONS if asked.direction in (each, "both")):
        graph = catalog.lineage(
            found.urn, found.column, [direction], asked.depth or None, MAX_NODES
        )
        start, *reached = graph.nodes
        facts |= entity(start) | present(column=start.column)
        assets = {node.urn: node.type for node in reached if not node.deleted}
        owners = Counter(owner for node in graph.nodes for owner in node.owners)
        facts[direction] = present(
            count=len(assets),
            by_type=Counter(assets.values()),
            owners=short_names(owner for owner, _ in owners.most_common()),
            use=use(graph.usage),
        )
        items += _nodes(graph, direction)
        if graph.truncated:
            notes.append(
                f"It stopped after the nearest {MAX_NODES} nodes {direction}. "
                "Follow one of the farthest, or use `sql` on the lineage tables."
            )
    return Answer(facts, Page.of("nodes", items, asked.offset, asked.limit), notes)


def _nodes(graph: Graph, direction: Direction) -> Iterator[Json]:
    """Yield each node but the start, with its neighbours on the way from there."""
    is_downstream = direction == "downstream"
    names = {n.id: f"{n.name}.{n.column}" if n.column else n.name for n in graph.nodes}
    nearer: dict[str, dict[str, None]] = defaultdict(dict)
    for flow in graph.edges:
        ends = flow.upstream, flow.downstream
        near, far = ends if is_downstream else reversed(ends)
        nearer[far][names[near]] = None
    reached = [node for node in graph.nodes[1:] if not node.deleted]
    for node in by_importance(reached) if is_downstream else reached:
        yield entity(node) | present(
            column=node.column,
            hops=node.depth,
            **{"from" if is_downstream else "feeds": abs(node.depth) > 1 and [*nearer[node.id]]},
            uses=node.uses,
            uncertain=not node.certain,
            written_by=node.via,
            owners=short_names(node.owners),
        )
