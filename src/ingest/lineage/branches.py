"""Makes the edges of a column whose upstreams reach it through different expressions."""

from collections import defaultdict
from collections.abc import Sequence

from ingest.lineage.results import ColumnEdge
from ingest.model.operations import shows_values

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


def _fates(edge: ColumnEdge) -> dict[tuple[str, str], int]:
    """Return whether an edge copies, shows or only tests each of its upstreams."""
    if not edge.expression:
        return dict.fromkeys(edge.upstreams, _COPIED)
    names = [*{name for _, name in edge.upstreams}]
    shown = {name for name in names if shows_values(edge.expression, name, names)}
    return {each: _SHOWN if each[1] in shown else _TESTED for each in edge.upstreams}
