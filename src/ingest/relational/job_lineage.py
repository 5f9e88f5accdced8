"""From what a routine does to its `dataJobInputOutput`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ingest.lineage.results import ColumnEdge, Write, upstream_lineage
from ingest.lineage.routines.summary import RoutineLineage
from ingest.model import Json
from ingest.model.joins import add_joins, followed
from ingest.model.uses import ANY_COLUMN, NONE, UNKNOWN, as_properties


def input_output(traced: Sequence[RoutineLineage], renamed: Mapping[str, str]) -> Json:
    """Build the aspect from each way in which a routine runs. `renamed` replaces some URNs."""
    writes = [_renamed(write, renamed) for each in traced for write in each.writes]
    edges = [e for write in writes for e in upstream_lineage(write).get("fineGrainedLineages", ())]
    flowing = {origin for write in writes for edge in write.columns for origin in edge.upstreams}
    uses: dict[str, dict[str, list[str]]] = {}
    for each in traced:
        upstreams = (urn for write in each.writes for urn in write.upstreams)
        found: list[tuple[str, str, tuple[str, ...]]] = [
            (urn, ANY_COLUMN, (NONE,)) for urn in (*each.reads, *upstreams)
        ]
        found += ((urn, name, ("mention",)) for urn, names in each.reads.items() for name in names)
        found += ((urn, ANY_COLUMN, (UNKNOWN,)) for urn in each.uncertain)
        for written, column, how in (*found, *each.dependencies):
            table = renamed.get(written, written)
            of_table = uses.setdefault(table, defaultdict(list))
            if how != (NONE,) and (how != ("mention",) or (table, column) not in flowing):
                of_table[column] += how
    for table in uses.keys() - {table for table, _ in flowing}:
        uses[table] = uses[table] or {ANY_COLUMN: [NONE]}
    body: Json = {
        "inputDatasets": sorted(uses),
        "outputDatasets": sorted({write.table for write in writes}),
        "inputDatasetEdges": [
            {"destinationUrn": table, "properties": as_properties(uses[table])}
            for table in sorted(uses)
            if uses[table]
        ],
    }
    if joins := followed(
        (join for each in traced for join in each.joins), lambda t, key: (renamed.get(t, t), key)
    ):
        add_joins(body["inputDatasetEdges"], "destinationUrn", joins)
    distinct = [*{str(edge): edge for edge in edges}.values()]
    return body | ({"fineGrainedLineages": distinct} if distinct else {})


def _renamed(write: Write, urns: Mapping[str, str]) -> Write:
    edges = (
        ColumnEdge(column, tuple((urns.get(urn, urn), name) for urn, name in origins), expression)
        for column, origins, expression in write.columns
    )
    return write._replace(table=urns.get(write.table, write.table), columns=tuple(edges))
