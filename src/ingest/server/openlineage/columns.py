"""Reads an event's `columnLineage` facets: the columns that flow, and those that only decide."""

from collections import defaultdict
from dataclasses import dataclass, field

from ingest.model.urn import field_urn
from ingest.server.openlineage.checking import GivenDatasets
from ingest.server.openlineage.datasets import Datasets
from ingest.server.openlineage.events import ColumnSources, InputField, Transformation

_USE_OF_SUBTYPE = {
    "FILTER": "filter",
    "JOIN": "join",
    "GROUP_BY": "group",
    "SORT": "order",
    "WINDOW": "window",
    "CONDITIONAL": "condition",
}

Dependencies = dict[str, dict[str, set[str]]]
"""For a table's URN, the uses of each of its columns."""


@dataclass
class ColumnsUsed:
    """Holds what one event says of columns."""

    outputs: set[str] = field(default_factory=set)
    """Those whose column lineage it gives."""
    edges: set[tuple[str, str, str]] = field(default_factory=set)
    """The URNs of an upstream column and of a downstream one, and the operation if it is given."""
    dependencies: Dependencies = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(set))
    )
    is_partial: bool = False
    """The job may use other columns too."""


def columns_used(given: GivenDatasets, names: Datasets) -> ColumnsUsed:
    """Return the column edges and the dependencies that the event's outputs declare."""
    used = ColumnsUsed(is_partial=not given.outputs_are_whole)

    def depend(source: InputField, transformations: list[Transformation]) -> None:
        uses = {_USE_OF_SUBTYPE.get((t.subtype or "").upper(), "mention") for t in transformations}
        column = names.column(source, source.field)
        used.dependencies[names.urn(source)][column] |= uses or {"mention"}

    for output in given.outputs:
        facet = output.facets and output.facets.columnLineage
        if not facet or not (facet.fields or facet.dataset):
            continue
        used.outputs.add(names.urn(output))
        # A producer that classes none of its inputs reports only those whose values flow.
        is_classed = bool(facet.dataset)
        for source in facet.dataset or ():
            depend(source, source.transformations or [])
        for name, sources in facet.fields.items():
            downstream = field_urn(names.urn(output), names.column(output, name))
            for source in sources.inputFields:
                stated = source.transformations or []
                is_classed |= bool(stated)
                if indirect := [t for t in stated if (t.type or "").upper() == "INDIRECT"]:
                    depend(source, indirect)
                if not stated or len(indirect) < len(stated):
                    upstream = field_urn(names.urn(source), names.column(source, source.field))
                    direct = [each for each in stated if each not in indirect]
                    used.edges.add((upstream, downstream, _operation(direct, sources)))
        used.is_partial |= not is_classed
    return used


def _operation(direct: list[Transformation], column: ColumnSources) -> str:
    """Return `IDENTITY` for a copy, another word for a computed value, or nothing if untold."""
    kinds = {"MASKED" if each.masking else (each.subtype or "").upper() for each in direct}
    kinds = kinds - {""} or {(column.transformationType or "").upper()}
    return min(kinds - {"IDENTITY"}, default="IDENTITY")
