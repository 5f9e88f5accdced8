"""Traces each dataset's columns, and links it to its parents and its warehouse table."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from ingest import Context, Json, KnownDataset, WorkUnit
from ingest.lineage import (
    ColumnEdge,
    Lineage,
    Query,
    SqlTracer,
    TableSchema,
    Write,
    dialect_of,
    upstream_lineage,
)
from ingest.sources.dbt.artifacts import DeclaredColumn, Node
from ingest.sources.dbt.config import DbtConfig
from ingest.sources.dbt.project import Dataset, Project, reads_a_file

_SNAPSHOT_COLUMNS = (
    "dbt_scd_id",
    "dbt_updated_at",
    "dbt_valid_from",
    "dbt_valid_to",
    "dbt_is_deleted",
)
_UNCOMPILED = (
    "The manifest has no compiled SQL for some models, so they keep the column lineage of earlier "
    "runs. Ingest the manifest of `dbt compile` or `dbt docs generate`, run with no --select"
)


def declared_name(column: DeclaredColumn) -> str:
    return column.name.strip().strip('"`')


def speller(columns: Sequence[str]) -> Callable[[str], str]:
    """Return a function from a name in any case to the column's own spelling, if it has one."""
    spelt = {name.lower(): name for name in columns} | {name: name for name in columns}
    return lambda name: spelt.get(name) or spelt.get(name.lower(), name)


@dataclass
class TracedDataset:
    columns: list[str] = field(default_factory=list)
    complete: bool = False
    """`columns` are all that it has."""
    lineage: Lineage | None = None
    """None if there is no compiled SQL."""
    reads: list[str] = field(default_factory=list)
    edges: list[ColumnEdge] = field(default_factory=list)

    def add(self, names: Iterable[str], *, respell: bool = False) -> bool:
        """Add columns, and return whether any changed. SQL may `respell` YAML's lax names."""
        before = [*self.columns]
        places = {name.lower(): place for place, name in enumerate(self.columns)}
        for name in names:
            place = places.setdefault(name.lower(), len(self.columns))
            if place == len(self.columns):
                self.columns.append(name)
            elif respell:
                self.columns[place] = name
        return self.columns != before


class ProjectTracer:
    """Traces the compiled SQL of every model, parents first, and learns their columns."""

    def __init__(self, project: Project, config: DbtConfig, ctx: Context) -> None:
        self._project = project
        self._config = config
        self._traced = {dataset: _stated_columns(dataset) for dataset in project.datasets}
        self._by_reference = {dataset.reference: dataset for dataset in project.datasets}
        self._by_name: dict[str, dict[str, Dataset]] = defaultdict(dict)
        namer = project.warehouse
        for dataset in project.datasets:
            if reads_a_file(dataset.node):
                self._by_name[self._in_place_of_file(dataset)[1].lower()][""] = dataset
            elif dataset.path and not dataset.node.is_ephemeral:
                for urn in filter(
                    None, (namer.urn_among(dataset.path, project.known), dataset.twin)
                ):
                    self._by_name[urn.lower()].setdefault(urn, dataset)
        self._sql = SqlTracer(
            ctx,
            namer,
            # What it gives changes as columns are learnt, so the first answer has to stand.
            find=cache(self._find),
            dialect=dialect_of(project.manifest.adapter),
            name_parts=None if config.include_database_name else 2,
        )

    def trace(self) -> dict[Dataset, TracedDataset]:
        datasets = self._project.datasets
        for dataset in self._sql.prefetch(datasets, self._query):
            self._follow(dataset)
        # What children select shows what a `*` over an unknown table must have held.
        used: dict[Dataset, dict[str, None]] = defaultdict(dict)
        for dataset in reversed(datasets):
            traced = self._traced[dataset]
            if not traced.complete and traced.add(used[dataset], respell=True):
                self._follow(dataset)
            for urn, column in (upstream for edge in traced.edges for upstream in edge.upstreams):
                if parent := self._by_reference.get(urn):
                    used[parent][column] = None
        return self._traced

    def _follow(self, dataset: Dataset) -> None:
        node, traced = dataset.node, self._traced[dataset]
        if not (query := self._query(dataset)):
            return
        found = traced.lineage = self._sql.trace(query)
        if found.problem or not found.writes:
            return
        # A snapshot adds columns of its own, and an incremental model keeps its old ones.
        has_more = node.config.materialized in ("snapshot", "incremental")
        if dataset.built or has_more or (traced.complete and not found.all_columns):
            traced.add(found.columns, respell=not traced.complete)
        else:
            tops = tuple(f"{name.lower()}." for name in found.columns)
            fields = [name for name in traced.columns if name.lower().startswith(tops)]
            traced.columns = [*dict.fromkeys([*found.columns, *fields])]
            traced.complete = found.all_columns
        self._take_edges(found, traced)
        self._sql.set_schema(self._table(dataset))

    def _query(self, dataset: Dataset) -> Query | None:
        node, traced = dataset.node, self._traced[dataset]
        if not (node.has_code and node.compiled_code.strip()) or node.language == "python":
            return None
        sql, parents = node.compiled_code, self._project.parents(node)
        for parent in parents:
            if reads_a_file(parent.node):
                sql = sql.replace(parent.node.relation_name, self._in_place_of_file(parent)[0])
        # dbt names an ephemeral model's CTE after its alias; before 1.8, after its name.
        ephemerals = [parent for parent in parents if parent.node.is_ephemeral]
        named = {p.node.name: p for p in ephemerals} | {p.path[-1]: p for p in ephemerals}
        ctes = {f"__dbt__cte__{name.lower()}": self._table(p) for name, p in named.items()}
        selected = [name for name in traced.columns if name.lower() not in _added_by_dbt(node)]
        table = TableSchema(dataset.reference, selected, traced.complete)
        database = dataset.path[0] if len(dataset.path) == 3 else None
        return Query(sql, table, database, ctes=ctes)

    def _take_edges(self, found: Lineage, traced: TracedDataset) -> None:
        """Keep the edges but those of bare names, which depend on dbt's own connection."""
        unsure = {self._project.warehouse.urn(name.split(".")) for name in found.incomplete_names}
        write, spelling = found.writes[0], speller(traced.columns)
        traced.reads = [urn for urn in write.upstreams if urn not in unsure]
        traced.edges = [
            edge._replace(column=spelling(edge.column), upstreams=sure)
            for edge in write.columns
            if (sure := tuple(u for u in edge.upstreams if u[0] not in unsure))
        ]

    def _table(self, dataset: Dataset) -> TableSchema:
        traced = self._traced[dataset]
        return TableSchema(dataset.reference, tuple(traced.columns), traced.complete)

    def _find(self, urn: str) -> TableSchema | KnownDataset | None:
        alike = self._by_name.get(urn.lower(), {})
        datasets = {alike[urn]} if urn in alike else set(alike.values())
        return self._table(datasets.pop()) if len(datasets) == 1 else self._project.known(urn)

    def _in_place_of_file(self, dataset: Dataset) -> tuple[str, str]:
        """Return a table's name to put in the SQL, and the URN that tracing makes of it."""
        path = "dbt", "external", f"file_{self._project.datasets.index(dataset)}"
        return ".".join(path), self._project.warehouse.urn(path)


def _added_by_dbt(node: Node) -> list[str]:
    renamed = node.config.snapshot_meta_column_names
    is_snapshot = node.resource_type == "snapshot"
    return [str(renamed.get(name, name)).lower() for name in _SNAPSHOT_COLUMNS if is_snapshot]


def _stated_columns(dataset: Dataset) -> TracedDataset:
    """Return the columns in dbt's catalog, else in ours, else those that the manifest describes."""
    if dataset.built and dataset.built.columns:
        built = sorted(dataset.built.columns.values(), key=lambda column: column.index)
        return TracedDataset([column.name for column in built], complete=True)
    if known := dataset.known_columns:
        return TracedDataset(known, complete=True)
    traced = TracedDataset()
    traced.add(declared_name(c) for node in dataset.nodes for c in node.columns.values())
    return traced


class Linker:
    """Builds a dataset's lineage and siblings, and reports what could not be traced."""

    def __init__(
        self,
        project: Project,
        traced: Mapping[Dataset, TracedDataset],
        config: DbtConfig,
        ctx: Context,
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

    def _report(self, dataset: Dataset, traced: TracedDataset) -> None:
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
        """Return the datasets whose columns may be known from SQL that this run cannot trace."""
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
        """Yield the edges between a node and its table, which may spell a column otherwise."""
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


def _is_traced(traced: TracedDataset) -> bool:
    return traced.lineage is not None and not traced.lineage.problem
