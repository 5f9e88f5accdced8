"""The `lineage` tool."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta

from ingest.catalog import Catalog, Graph, Node, by_importance
from ingest.mcp.answers import Answer, Page, present
from ingest.mcp.tool import Arguments, Limit, Name, Offset, Text
from ingest.mcp.tools.assets import use
from ingest.mcp.tools.naming import entity, find_column, short_names
from ingest.model import Json
from ingest.model.registry import Direction
from ingest.model.uses import UNKNOWN

MAX_NODES = 10_000

_DIRECTIONS: tuple[Direction, ...] = ("downstream", "upstream")


class Lineage(Arguments):
    name: Name
    column: Annotated[Text, Meta(description="Follow only this column.")] = ""
    direction: Annotated[
        Literal["upstream", "downstream", "both"], Meta(extra_json_schema={"type": "string"})
    ] = "both"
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
        items += _assets(graph, direction)
        if asked.depth and any(abs(node.depth) >= asked.depth for node in reached):
            notes.append(f"There may be more {direction}, beyond `depth`. depth=0 follows all.")
        if graph.truncated:
            notes.append(
                f"It stopped after the nearest {MAX_NODES} nodes {direction}. "
                "Follow one of the farthest, or use `sql` on the lineage tables."
            )
    return Answer(facts, Page.of("assets", items, asked.offset, asked.limit), notes)


def _assets(graph: Graph, direction: Direction) -> Iterator[Json]:
    """Yield each entity that was reached, with those of its columns that were."""
    is_downstream = direction == "downstream"
    names = {n.id: f"{n.name}.{n.column}" if n.column else n.name for n in graph.nodes}
    nearer: dict[str, dict[str, None]] = defaultdict(dict)
    for flow in graph.edges:
        ends = flow.upstream, flow.downstream
        near, far = ends if is_downstream else reversed(ends)
        nearer[far][names[near]] = None

    def link(node: Node) -> Json:
        neighbours = [*nearer[node.id]] if abs(node.depth) > 1 else []
        return present(
            name=node.column,
            **{"from" if is_downstream else "feeds": neighbours},
            uses=[use for use in node.uses if use != UNKNOWN],
            uncertain=not node.certain,
            written_by=node.via,
        )

    reached = [node for node in graph.nodes[1:] if not node.deleted]
    by_entity: dict[str, list[Node]] = defaultdict(list)
    for node in by_importance(reached) if is_downstream else reached:
        by_entity[node.urn].append(node)
    for nodes in by_entity.values():
        whole = next((link(node) for node in nodes if not node.column), {})
        yield (
            entity(nodes[0])
            | whole
            | present(
                hops=min((node.depth for node in nodes), key=abs),
                columns=[link(node) for node in nodes if node.column],
                owners=short_names(dict.fromkeys(owner for node in nodes for owner in node.owners)),
            )
        )
