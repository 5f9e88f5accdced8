"""Lineage that a log's entry states outright."""

from ingest.lineage.lineage import ColumnEdge, Lineage, Write
from ingest.lineage.log.executions import Execution
from ingest.lineage.tables import Defaults, Tables
from ingest.model.urn import PREFIX


def as_stated(parsed: Lineage, execution: Execution, tables: Tables, defaults: Defaults) -> Lineage:
    """The stated tables, with whatever the SQL shows of their columns."""
    lineage = Lineage()

    def urns(names: tuple[str, ...]) -> list[str]:
        found = {name for name in names if name.startswith(PREFIX)}
        for name in set(names) - found:
            path = tuple(part.strip('"`[]') for part in name.split("."))
            table, complete = tables.locate(path, defaults)
            if table.content is None:
                found.add(table.urn)
                lineage.incomplete_names += [] if complete else [name]
        return sorted(found)

    upstreams = urns(execution.upstreams)
    lineage.reads = {urn: parsed.reads.get(urn, []) for urn in upstreams}
    shown = {write.table: write for write in parsed.writes}
    for table in urns(execution.downstreams):
        write = shown.get(table) or Write(table, "UNKNOWN")
        edges = [
            ColumnEdge(column, agreed, expression)
            for column, origins, expression in write.columns
            if (agreed := tuple(origin for origin in origins if origin[0] in upstreams))
        ]
        others = tuple(urn for urn in upstreams if urn != table)
        lineage.writes.append(write._replace(upstreams=others, columns=tuple(edges)))
    return lineage
