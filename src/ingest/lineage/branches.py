"""Makes the edges of a column whose upstreams reach it through different expressions."""

from collections import defaultdict
from collections.abc import Sequence

from ingest.lineage.results import ColumnEdge
from ingest.model.operations import only_tests, shows_values, with_inner_test

_TESTED, _SHOWN, _COPIED = range(3)


def edges_of(whole: ColumnEdge, branches: Sequence[ColumnEdge]) -> list[ColumnEdge]:
    """Return `whole`, or an edge for each expression if its one would misrepresent an upstream.

    Each branch has some of its upstreams, with the expression that those pass through. Of several
    branches with the same upstream, the one that shows the most of it counts.
    """
    if all(branch.expression == whole.expression for branch in branches):
        return [whole]
    best: dict[tuple[str, str], tuple[int, str | None]] = {}
    for branch in branches:
        for upstream, fate in _fates(branch).items():
            if upstream not in best or fate > best[upstream][0]:
                best[upstream] = fate, branch.expression
    stated = _fates(whole)
    if all(stated[upstream] == fate for upstream, (fate, _) in best.items()):
        return [whole]
    upstreams = defaultdict(list)
    for upstream in whole.upstreams:
        upstreams[best[upstream][1] if upstream in best else whole.expression].append(upstream)
    in_order = sorted(upstreams, key=lambda expression: expression or "")
    return [ColumnEdge(whole.column, (*upstreams[each],), each) for each in in_order]


def edges_through(
    column: str, expression: str | None, inputs: Sequence[ColumnEdge]
) -> list[ColumnEdge]:
    """Return the edges of a column that is made of intermediate ones, whose edges are `inputs`.

    `expression` is None if it copies them.
    """
    upstreams = defaultdict[str | None, set[tuple[str, str]]](set)
    for _, own, inner in inputs:
        test = inner if expression and inner and only_tests(inner) else None
        upstreams[with_inner_test(expression or inner, test)].update(own)
    branches = [ColumnEdge(column, (*own,), how) for how, own in upstreams.items() if own]
    return joined(branches, expression) if branches else []


def joined(edges: Sequence[ColumnEdge], expression: str | None = None) -> list[ColumnEdge]:
    """Return one column's edges as one if that can be, with `expression` or else the first."""
    expression = expression or next((edge.expression for edge in edges if edge.expression), None)
    upstreams = sorted({upstream for edge in edges for upstream in edge.upstreams})
    return edges_of(ColumnEdge(edges[0].column, (*upstreams,), expression), edges)


def _fates(edge: ColumnEdge) -> dict[tuple[str, str], int]:
    """Return whether an edge copies, shows or only tests each of its upstreams."""
    if not edge.expression:
        return dict.fromkeys(edge.upstreams, _COPIED)
    names = [*{name for _, name in edge.upstreams}]
    shown = {name for name in names if shows_values(edge.expression, name, names)}
    return {each: _SHOWN if each[1] in shown else _TESTED for each in edge.upstreams}
