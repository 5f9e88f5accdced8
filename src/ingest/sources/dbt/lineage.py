"""The edges: from a warehouse table to its source, between nodes, and from a node to its table."""

from collections.abc import Iterator, Mapping

from ingest import Context, Json, WorkUnit
from ingest.lineage import ColumnEdge, Write, upstream_lineage
from ingest.sources.dbt.config import DbtConfig
from ingest.sources.dbt.project import Dataset, Project
from ingest.sources.dbt.tracing import Traced, speller

_UNCOMPILED = (
    "The manifest has no compiled SQL for some models, so they keep the column lineage of earlier "
    "runs. Ingest the manifest of `dbt compile` or `dbt docs generate`, run with no --select"
)


class Linker:
    def __init__(
        self, project: Project, traced: Mapping[Dataset, Traced], config: DbtConfig, ctx: Context
    ) -> None:
        self._project = project
        self._traced = traced
        self._config = config
        self._ctx = ctx
        self._in_doubt = self._with_columns_in_doubt()

    def units(self, dataset: Dataset) -> Iterator[WorkUnit]:
        unit = WorkUnit(dataset.urn)
        if body := self._from_parents(dataset):
            unit.aspects["upstreamLineage"] = body
        if dataset.twin:
            twin, primary = (
                WorkUnit(dataset.twin, annotates=True),
                self._config.dbt_is_primary_sibling,
            )
            unit.aspects["siblings"] = {"siblings": [twin.urn], "primary": primary}
            twin.aspects["siblings"] = {"siblings": [unit.urn], "primary": not primary}
            copy, original = (
                (unit, twin) if dataset.node.resource_type == "source" else (twin, unit)
            )
            edges = [*self._copied_columns(dataset, original.urn)]
            copy.aspects["upstreamLineage"] = self._body(copy.urn, [original.urn], edges, "COPY")
            if dataset in self._in_doubt:
                self._keep_columns(copy.urn)
            yield twin
        yield unit

    def _from_parents(self, dataset: Dataset) -> Json | None:
        traced = self._traced[dataset]
        stated = [p.reference for p in self._project.parents(dataset.node) if p is not dataset]
        if self._config.prefer_sql_parser_lineage and _is_traced(traced):
            stated = []
        if dataset.node.has_code:
            self._report(dataset, traced)
        upstreams = [*dict.fromkeys([*stated, *traced.reads])]
        return (
            self._body(dataset.urn, upstreams, traced.edges, "TRANSFORMED") if upstreams else None
        )

    def _report(self, dataset: Dataset, traced: Traced) -> None:
        node, found, warn = dataset.node, traced.lineage, self._ctx.warn
        if found and found.incomplete_names:
            detail = f"{node.unique_id}: {', '.join(found.incomplete_names)}"
            warn("A model names a table without its schema, so that edge is left out", detail)
        if not self._config.include_column_lineage:
            return
        if node.language == "python":
            warn("The columns of a Python model cannot be traced", node.unique_id)
        elif found is None:
            warn(_UNCOMPILED, node.unique_id)
            self._keep_columns(dataset.urn)
        elif found.problem:
            warn("A model's SQL cannot be traced", f"{node.unique_id}: {found.problem}")
            self._keep_columns(dataset.urn)
        elif found.untraced:
            remedy = "" if self._config.catalog_path else "; `catalog_path` would give the schemas"
            detail = f"{node.unique_id}: {', '.join(found.untraced)}"
            warn(f"Some columns of a model cannot be traced for certain{remedy}", detail)
            if dataset in self._in_doubt:
                self._keep_columns(dataset.urn)

    def _with_columns_in_doubt(self) -> set[Dataset]:
        """Those whose columns may be known from SQL that this run could not trace."""
        found: set[Dataset] = set()
        for dataset, traced in self._traced.items():
            node = dataset.node
            if node.has_code and node.language != "python" and not _is_traced(traced):
                around = [dataset, *self._project.parents(node)]
                found.update(d for d in around if not self._traced[d].complete)
        return found

    def _keep_columns(self, urn: str) -> None:
        if self._config.include_column_lineage:
            self._ctx.keep(urn, aspect="upstreamLineage", field="fineGrainedLineages")

    def _copied_columns(self, dataset: Dataset, original: str) -> Iterator[ColumnEdge]:
        """The table may spell a column otherwise, or not have it yet."""
        spelling = speller(dataset.known_columns)
        built = {c.name for c in dataset.built.columns.values()} if dataset.built else None
        for name in self._traced[dataset].columns:
            if not built or name in built:
                there = spelling(name)
                own, other = (there, name) if original == dataset.urn else (name, there)
                yield ColumnEdge(own, ((original, other),))

    def _body(self, urn: str, upstreams: list[str], edges: list[ColumnEdge], kind: str) -> Json:
        if not self._config.include_column_lineage:
            edges = []
        elif self._config.lowercases_columns:
            edges = [
                ColumnEdge(name.lower(), tuple((u, c.lower()) for u, c in origins), expression)
                for name, origins, expression in edges
            ]
        return upstream_lineage(Write(urn, "CREATE", tuple(upstreams), tuple(edges)), kind=kind)


def _is_traced(traced: Traced) -> bool:
    return traced.lineage is not None and not traced.lineage.problem
