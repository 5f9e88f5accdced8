"""Defines the results of tracing, and their form as aspects."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ingest.model import Json
from ingest.model.joins import TableJoin as TableJoin, add_joins
from ingest.model.urn import field_urn
from ingest.model.uses import ANY_COLUMN, UNKNOWN, as_properties

ASSUMED_CONFIDENCE = 0.2
Operation = Literal["CREATE", "INSERT", "UPDATE", "DELETE", "ALTER", "DROP", "UNKNOWN"]


class ColumnEdge(NamedTuple):
    """Says which columns flow into one column of a written table, which may have several edges."""

    column: str
    upstreams: tuple[tuple[str, str], ...]
    """Each as (dataset URN, column)."""
    expression: str | None = None
    """The SQL that computes it, or None for a plain copy."""


class Dependency(NamedTuple):
    """Says how a statement uses a column of the table with the URN `table`, apart from its values.

    A use is `filter`, `join`, `group`, `order`, `window`, or else `mention`. The column `*` with
    the use `none` says that no column of the table is used.
    """

    table: str
    column: str
    uses: tuple[str, ...]


class Write(NamedTuple):
    """Says what a statement writes to one table. `table` and `upstreams` are URNs."""

    table: str
    operation: Operation
    upstreams: tuple[str, ...] = ()
    columns: tuple[ColumnEdge, ...] = ()
    supersedes: bool = False
    """What fed the table before no longer does."""
    kind: str = "TRANSFORMED"
    """The edges' type: `TRANSFORMED`, `VIEW` or `COPY`."""
    assumed: bool = False
    """The target's column names are taken from the SELECT."""
    schema_score: int = 0
    """How much was known of the tables that it names."""
    dependencies: tuple[Dependency, ...] = ()
    """The columns that the table as a whole depends on."""
    uncertain: tuple[str, ...] = ()
    """The upstreams of which it may use more columns than could be told."""
    joins: tuple[TableJoin, ...] = ()
    """How it joins its upstreams, to each other or to the table."""


@dataclass(eq=False)
class Lineage:
    """Says what one statement reads and writes, apart from temporary tables."""

    writes: list[Write] = field(default_factory=list)
    reads: dict[str, list[str]] = field(default_factory=dict)
    """The tables that it reads, each with the columns that it is certain to use."""
    untraced: list[str] = field(default_factory=list)
    """Written columns with an origin that could not be told."""
    incomplete_names: list[str] = field(default_factory=list)
    """The names in the SQL that lack a database or a schema, so that their URNs may be wrong."""
    problem: str | None = None
    """Why nothing could be told."""
    columns: list[str] = field(default_factory=list)
    """Of a view or model: the columns that its query names, and known ones that a `*` may hold."""
    all_columns: bool = False
    """It has no others."""
    dependencies: list[Dependency] = field(default_factory=list)
    """How it uses columns apart from their values, those of the tables that it changes too."""
    uncertain: list[str] = field(default_factory=list)
    """The tables of which it may use more columns than could be told."""
    lacks_schemas: bool = False
    """The columns of one of its tables are unknown, which may be why some are `untraced`."""
    created: list[str] = field(default_factory=list)
    """The tables that it makes, apart from single shards."""
    emptied: list[str] = field(default_factory=list)
    """The tables of which it deletes every row."""
    renames: list[tuple[str, str]] = field(default_factory=list)
    """The tables that it renames, all at once, each with its new URN."""
    joins: tuple[TableJoin, ...] = ()
    """How it joins tables."""

    @property
    def edges(self) -> list[ColumnEdge]:
        """The column edges of all the writes."""
        return [edge for write in self.writes for edge in write.columns]

    @property
    def aspects(self) -> Json:
        """The `upstreamLineage` of a query's target, if it has any, for `unit.aspects |= ...`."""
        has_any = self.writes and self.writes[0].upstreams
        return {"upstreamLineage": upstream_lineage(self.writes[0])} if has_any else {}


def upstream_lineage(write: Write, *, kind: str | None = None, query: str | None = None) -> Json:
    """Build the `upstreamLineage` aspect of the written table.

    `kind` replaces the write's own, such as `VIEW` or `COPY`. `query` is the URN of a query to
    cite.
    """
    cited = {"query": query} if query else {}
    kind = kind or write.kind
    body: Json = {"upstreams": [{"dataset": urn, "type": kind, **cited} for urn in write.upstreams]}
    if write.dependencies or write.uncertain:
        uses: dict[str, dict[str, Sequence[str]]] = defaultdict(dict)
        for table, column, how in write.dependencies:
            uses[table][column] = (*uses[table].get(column, ()), *how)
        for table in write.uncertain:
            uses[table][ANY_COLUMN] = (UNKNOWN,)
        for edge in body["upstreams"]:
            if edge["dataset"] in uses:
                edge["properties"] = as_properties(uses[edge["dataset"]])
    if write.joins:
        add_joins(body["upstreams"], "dataset", write.joins)
    if write.columns:
        body["fineGrainedLineages"] = [
            {
                "upstreamType": "FIELD_SET",
                "upstreams": [field_urn(*upstream) for upstream in edge.upstreams],
                "downstreamType": "FIELD",
                "downstreams": [field_urn(write.table, edge.column)],
                "transformOperation": f"SQL: {edge.expression}" if edge.expression else "COPY",
                "confidenceScore": ASSUMED_CONFIDENCE if write.assumed else 1.0,
                **cited,
            }
            for edge in write.columns
        ]
    return body
