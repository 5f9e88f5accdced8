"""`ingest lineage`: prints lineage as a tree, a Mermaid flowchart or JSON."""

from collections import defaultdict
from collections.abc import Iterator

import click
from msgspec.structs import replace

from ingest.catalog import DEFAULT_LIMIT, Flow, Graph, uses_text
from ingest.cli import options
from ingest.cli.breakages import print_usage_and_owners
from ingest.cli.changes import name_of
from ingest.cli.entities import also_in, card_parts, kind_of
from ingest.cli.opening import open_catalog, say_if_renamed
from ingest.cli.output import one_line, print_json, say, say_parts
from ingest.model.registry import Direction
from ingest.model.uses import UNKNOWN, in_order


@click.command("lineage")
@options.entity_argument
@click.option("--column", help="Follow this column.")
@click.option("--upstream", is_flag=True, help="Only what feeds it.")
@click.option("--downstream", is_flag=True, help="Only what it feeds.")
@click.option("--depth", type=click.IntRange(1), metavar="N", help="At most so many hops.")
@options.limit_option(DEFAULT_LIMIT, "At most this many in each direction.")
@click.option("--mermaid", is_flag=True, help="Print a Mermaid flowchart.")
@options.reads_catalog
def lineage_command(
    name: str,
    column: str | None,
    upstream: bool,
    downstream: bool,
    depth: int | None,
    limit: int,
    mermaid: bool,
    as_json: bool,
) -> None:
    """Follow lineage through datasets, jobs, charts and dashboards."""
    if mermaid and as_json:
        raise click.UsageError("Choose --mermaid or --json.")
    wanted: dict[Direction, bool] = {"upstream": upstream, "downstream": downstream}
    directions = [way for way in wanted if wanted[way]] or [*wanted]
    with open_catalog() as catalog:
        say_if_renamed(catalog, name, column)
        graph = catalog.lineage(name, column, directions, depth, limit)
    if as_json:
        print_json(graph)
    elif mermaid:
        say("\n".join(_mermaid(graph)))
    else:
        start = graph.nodes[0]
        say_parts(*card_parts(start, start.column), (also_in(start.siblings), "cyan"))
        for direction in directions:
            _print_tree(graph, direction, depth)
        owners = sorted({owner for node in graph.nodes for owner in node.owners})
        if graph.usage is not None and (graph.usage or owners):
            say("")
            print_usage_and_owners(graph.usage, owners, full=True)
    if graph.truncated:
        say(f"It stops after {limit:,}; --limit raises that.", err=True)


def _print_tree(graph: Graph, direction: Direction, depth: int | None) -> None:
    """Print one direction. Each node opens once, where it is nearest to the start."""
    nodes, onward = {node.id: node for node in graph.nodes}, defaultdict[str, dict[str, Flow]](dict)
    for flow in graph.edges:
        ends = (flow.upstream, flow.downstream)
        here, there = reversed(ends) if direction == "upstream" else ends
        earlier = onward[here].get(there, flow)
        onward[here][there] = replace(earlier, uses=(*in_order(earlier.uses + flow.uses),))
    parents, queue = {graph.start: ""}, [(graph.start, 0)]
    for here, hops in queue:
        if hops == depth:
            onward.pop(here, None)
        for there in (there for there in onward[here] if there not in parents):
            parents[there] = here
            queue.append((there, hops + 1))

    def branches(here: str, indent: str) -> list[tuple[str, str, str, bool]]:
        last = [*onward[here]][-1:]
        return [(here, there, indent, there in last) for there in reversed(onward[here])]

    nothing = ": only queries" if direction == "downstream" and graph.usage else ": none known"
    say(f"\n{direction.capitalize()}{'' if onward[graph.start] else nothing}", bold=True)
    stack = branches(graph.start, "")
    while stack:
        here, there, indent, is_last = stack.pop()
        flow, opens = onward[here][there], parents[there] == here
        notes = [
            flow.via and f"by {name_of(flow.via)}",
            uses_text(flow.uses),
            not nodes[there].certain and "perhaps",
            flow.transform and one_line(flow.transform, 50),
            "cycle" if there == graph.start else not opens and onward[there] and "see elsewhere",
        ]
        say_parts(
            (indent + ("└─ " if is_last else "├─ "), "dim"),
            *card_parts(nodes[there], nodes[there].column),
            ("".join(f"  [{note}]" for note in notes if note), "dim"),
        )
        stack += branches(there, indent + ("   " if is_last else "│  ")) if opens else ()


def _mermaid(graph: Graph) -> Iterator[str]:
    numbers = {node.id: number for number, node in enumerate(graph.nodes)}
    yield "flowchart LR"
    for node in graph.nodes:
        name = f"{node.name}.{node.column}" if node.column else node.name
        yield f'  n{numbers[node.id]}["{_escaped(name)}<br>{_escaped(kind_of(node))}"]'
    for flow in dict.fromkeys(replace(flow, transform=None) for flow in graph.edges):
        note = name_of(flow.via) if flow.via else uses_text(flow.uses)
        label = f'|"{_escaped(note)}"|' if note else ""
        arrow = "-.->" if UNKNOWN in flow.uses else "-->"
        yield f"  n{numbers[flow.upstream]} {arrow}{label} n{numbers[flow.downstream]}"
    yield "  style n0 stroke-width:3px"


def _escaped(text: str) -> str:
    return "".join(c if c.isalnum() or c in " ._-" else f"#{ord(c)};" for c in text)
