"""The engine's results, and their form as aspects."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ingest.lineage.effects import Operation
from ingest.model import Json
from ingest.model.urn import field_urn

ASSUMED_CONFIDENCE = 0.2


class ColumnEdge(NamedTuple):
    column: str
    upstreams: tuple[tuple[str, str], ...]
    """Each as (dataset URN, column)."""
    expression: str | None = None
    """None for a plain copy."""


class Write(NamedTuple):
    table: str
    operation: Operation
    upstreams: tuple[str, ...] = ()
    columns: tuple[ColumnEdge, ...] = ()
    supersedes: bool = False
    """What fed the table before no longer does."""
    kind: str = "TRANSFORMED"
    assumed: bool = False
    """The target's column names are taken from the SELECT."""
    insight: int = 0
    """How much was known of the tables that it names."""


@dataclass(eq=False)
class Lineage:
    """What one statement does to lasting tables."""

    writes: list[Write] = field(default_factory=list)
    reads: dict[str, list[str]] = field(default_factory=dict)
    """The tables that it reads, each with the columns that it is certain to use."""
    untraced: list[str] = field(default_factory=list)
    """Written columns with an origin that could not be told."""
    incomplete_names: list[str] = field(default_factory=list)
    problem: str | None = None
    """Why nothing could be told."""
    columns: list[str] = field(default_factory=list)
    """Of a view or model: the columns that its query names, and known ones that a `*` may hold."""
    all_columns: bool = False
    """It has no others."""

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
    cited = {"query": query} if query else {}
    kind = kind or write.kind
    body: Json = {"upstreams": [{"dataset": urn, "type": kind, **cited} for urn in write.upstreams]}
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
