"""Traces each dataset's columns, and links it to its parents and its warehouse table."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from ingest import Context, KnownDataset, WorkUnit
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


class ProjectTracer:
    """Traces the compiled SQL of every model, parents first, and learns their columns."""

    def __init__(self, project: Project, config: DbtConfig, ctx: Context) -> None:
        self._project = project
        self._config = config
        self._by_reference = {dataset.reference: dataset for dataset in project.datasets}
        self._by_name: dict[str, dict[str, Dataset]] = defaultdict(dict)
        namer = project.warehouse
        for dataset in project.datasets:
            _take_stated_columns(dataset)
            if reads_a_file(dataset.node):
                self._by_name[self._in_place_of_file(dataset)[1].lower()][""] = dataset
            elif dataset.path and not dataset.node.is_ephemeral:
                spelt = namer.urn_among(dataset.path, project.known)
                for urn in filter(None, (spelt, dataset.twin)):
                    self._by_name[urn.lower()].setdefault(urn, dataset)
        self._sql = SqlTracer(
            ctx,
            namer,
            # What it gives changes as columns are learnt, so the first answer has to stand.
            find=cache(self._find),
            dialect=dialect_of(project.manifest.adapter),
            name_parts=None if config.include_database_name else 2,
        )

    def trace(self) -> None:
        datasets = self._project.datasets
        for dataset in self._sql.prefetch(datasets, self._query):
            self._follow(dataset)
        # What children select shows what a `*` over an unknown table must have held.
        used: dict[Dataset, dict[str, None]] = defaultdict(dict)
        for dataset in reversed(datasets):
            if not dataset.complete and dataset.add_columns(used[dataset], respell=True):
                self._follow(dataset)
            for urn, column in (upstream for edge in dataset.edges for upstream in edge.upstreams):
                if parent := self._by_reference.get(urn):
                    used[parent][column] = None

    def _follow(self, dataset: Dataset) -> None:
        if not (query := self._query(dataset)):
            return
        found = dataset.lineage = self._sql.trace(query)
        if found.problem or not found.writes:
            return
        # A snapshot adds columns of its own, and an incremental model keeps its old ones.
        has_more = dataset.node.config.materialized in ("snapshot", "incremental")
        if dataset.built or has_more or (dataset.complete and not found.all_columns):
            dataset.add_columns(found.columns, respell=not dataset.complete)
        else:
            tops = tuple(f"{name.lower()}." for name in found.columns)
            fields = [name for name in dataset.columns if name.lower().startswith(tops)]
            dataset.columns = [*dict.fromkeys([*found.columns, *fields])]
            dataset.complete = found.all_columns
        self._take_edges(found, dataset)
        self._sql.set_schema(_table(dataset))

    def _query(self, dataset: Dataset) -> Query | None:
        node = dataset.node
        if not (node.has_code and node.compiled_code.strip()) or node.language == "python":
            return None
        sql, parents = node.compiled_code, self._project.parents(node)
        for parent in parents:
            if reads_a_file(parent.node):
                sql = sql.replace(parent.node.relation_name, self._in_place_of_file(parent)[0])
        # dbt names an ephemeral model's CTE after its alias; before 1.8, after its name.
        ephemerals = [parent for parent in parents if parent.node.is_ephemeral]
        named = {p.node.name: p for p in ephemerals} | {p.path[-1]: p for p in ephemerals}
        ctes = {f"__dbt__cte__{name.lower()}": _table(p) for name, p in named.items()}
        selected = [name for name in dataset.columns if name.lower() not in _added_by_dbt(node)]
        table = TableSchema(dataset.reference, selected, dataset.complete)
        database = dataset.path[0] if len(dataset.path) == 3 else None
        return Query(sql, table, database, ctes=ctes)

    def _take_edges(self, found: Lineage, dataset: Dataset) -> None:
        """Keep the edges but those of bare names, which depend on dbt's own connection."""
        unsure = {self._project.warehouse.urn(name.split(".")) for name in found.incomplete_names}
        write, spelling = found.writes[0], speller(dataset.columns)
        dataset.reads = [urn for urn in write.upstreams if urn not in unsure]
        dataset.edges = [
            edge._replace(column=spelling(edge.column), upstreams=sure)
            for edge in write.columns
            if (sure := tuple(u for u in edge.upstreams if u[0] not in unsure))
        ]

    def _find(self, urn: str) -> TableSchema | KnownDataset | None:
        alike = self._by_name.get(urn.lower(), {})
        datasets = {alike[urn]} if urn in alike else set(alike.values())
        return _table(datasets.pop()) if len(datasets) == 1 else self._project.known(urn)

    def _in_place_of_file(self, dataset: Dataset) -> tuple[str, str]:
        """Return a table's name to put in the SQL, and the URN that tracing makes of it."""
        path = "dbt", "external", f"file_{self._project.datasets.index(dataset)}"
        return ".".join(path), self._project.warehouse.urn(path)


def _added_by_dbt(node: Node) -> list[str]:
    renamed = node.config.snapshot_meta_column_names
    is_snapshot = node.resource_type == "snapshot"
    return [str(renamed.get(name, name)).lower() for name in _SNAPSHOT_COLUMNS if is_snapshot]


def _table(dataset: Dataset) -> TableSchema:
    return TableSchema(dataset.reference, tuple(dataset.columns), dataset.complete)


def _take_stated_columns(dataset: Dataset) -> None:
    """Take the columns in dbt's catalog, else in ours, else those that the manifest describes."""
    built = dataset.built.columns.values() if dataset.built else ()
    in_order = sorted(built, key=lambda column: column.index)
    dataset.columns = [column.name for column in in_order] or dataset.known_columns
    dataset.complete = bool(dataset.columns)
    if not dataset.complete:
        dataset.add_columns(declared_name(c) for n in dataset.nodes for c in n.columns.values())


class Linker:
    """Builds a dataset's lineage and siblings, and reports what could not be traced."""

    def __init__(self, project: Project, config: DbtConfig, ctx: Context) -> None:
        self._project = project
        self._config = config
        self._ctx = ctx
        self._in_doubt = self._with_columns_in_doubt()

    def units(self, dataset: Dataset) -> Iterator[WorkUnit]:
        unit = WorkUnit(dataset.urn)
        if dataset.node.has_code:
            self._report(dataset)
        if upstreams := self._upstreams(dataset):
            self._link(unit, upstreams, dataset.edges, "TRANSFORMED")
        if dataset.twin:
            twin = WorkUnit(dataset.twin, annotates=True)
            primary = self._config.dbt_is_primary_sibling
            unit.aspects["siblings"] = {"siblings": [twin.urn], "primary": primary}
            twin.aspects["siblings"] = {"siblings": [unit.urn], "primary": not primary}
            is_source = dataset.node.resource_type == "source"
            copy, original = (unit, twin) if is_source else (twin, unit)
            edges = [*self._copied_columns(dataset, original.urn)]
            self._link(copy, [original.urn], edges, "COPY")
            if dataset in self._in_doubt:
                self._keep_columns(copy.urn)
            yield twin
        yield unit

    def _upstreams(self, dataset: Dataset) -> list[str]:
        stated = [p.reference for p in self._project.parents(dataset.node) if p is not dataset]
        if self._config.prefer_sql_parser_lineage and dataset.is_traced:
            stated = []
        return [*dict.fromkeys([*stated, *dataset.reads])]

    def _report(self, dataset: Dataset) -> None:
        node, found, warn = dataset.node, dataset.lineage, self._ctx.warn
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
        for dataset in self._project.datasets:
            node = dataset.node
            if node.has_code and node.language != "python" and not dataset.is_traced:
                around = [dataset, *self._project.parents(node)]
                found.update(d for d in around if not d.complete)
        return found

    def _keep_columns(self, urn: str) -> None:
        if self._config.include_column_lineage:
            self._ctx.keep(urn, aspect="upstreamLineage", field="fineGrainedLineages")

    def _copied_columns(self, dataset: Dataset, original: str) -> Iterator[ColumnEdge]:
        """Yield the edges between a node and its table, which may spell a column otherwise."""
        spelling = speller(dataset.known_columns)
        built = {c.name for c in dataset.built.columns.values()} if dataset.built else None
        for name in dataset.columns:
            if not built or name in built:
                there = spelling(name)
                own, other = (there, name) if original == dataset.urn else (name, there)
                yield ColumnEdge(own, ((original, other),))

    def _link(
        self, unit: WorkUnit, upstreams: list[str], edges: list[ColumnEdge], kind: str
    ) -> None:
        if not self._config.include_column_lineage:
            edges = []
        elif self._config.lowercases_columns:
            edges = [
                ColumnEdge(name.lower(), tuple((u, c.lower()) for u, c in origins), expression)
                for name, origins, expression in edges
            ]
        write = Write(unit.urn, "CREATE", tuple(upstreams), tuple(edges))
        unit.aspects["upstreamLineage"] = upstream_lineage(write, kind=kind)
