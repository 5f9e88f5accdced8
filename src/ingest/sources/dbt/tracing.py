"""The columns of each dataset, and where they come from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

from ingest import Context, KnownDataset
from ingest.lineage import ColumnEdge, Lineage, Query, SqlTracer, TableSchema, dialect_of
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


def declared_name(column: DeclaredColumn) -> str:
    return column.name.strip().strip('"`')


def speller(columns: Sequence[str]) -> Callable[[str], str]:
    """From a name in any case to the column's own spelling, if there is such a column."""
    spelt = {name.lower(): name for name in columns} | {name: name for name in columns}
    return lambda name: spelt.get(name) or spelt.get(name.lower(), name)


@dataclass
class Traced:
    columns: list[str] = field(default_factory=list)
    complete: bool = False
    """`columns` are all that it has."""
    lineage: Lineage | None = None
    """None if there is no compiled SQL."""
    reads: list[str] = field(default_factory=list)
    edges: list[ColumnEdge] = field(default_factory=list)

    def add(self, names: Iterable[str], *, respell: bool = False) -> bool:
        """Whether any is new. YAML is lax about case, so names that SQL spells may `respell`."""
        before = [*self.columns]
        places = {name.lower(): place for place, name in enumerate(self.columns)}
        for name in names:
            place = places.setdefault(name.lower(), len(self.columns))
            if place == len(self.columns):
                self.columns.append(name)
            elif respell:
                self.columns[place] = name
        return self.columns != before


class Tracer:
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

    def trace(self) -> dict[Dataset, Traced]:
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

    def _take_edges(self, found: Lineage, traced: Traced) -> None:
        """Which table a bare name means depends on dbt's connection, which we do not see."""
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
        """A table's name for the SQL, and the URN that the engine makes of it."""
        path = "dbt", "external", f"file_{self._project.datasets.index(dataset)}"
        return ".".join(path), self._project.warehouse.urn(path)


def _added_by_dbt(node: Node) -> list[str]:
    renamed = node.config.snapshot_meta_column_names
    is_snapshot = node.resource_type == "snapshot"
    return [str(renamed.get(name, name)).lower() for name in _SNAPSHOT_COLUMNS if is_snapshot]


def _stated_columns(dataset: Dataset) -> Traced:
    """From dbt's catalog; else from ours, and from the manifest, which may describe only some."""
    if dataset.built and dataset.built.columns:
        built = sorted(dataset.built.columns.values(), key=lambda column: column.index)
        return Traced([column.name for column in built], complete=True)
    if known := dataset.known_columns:
        return Traced(known, complete=True)
    traced = Traced()
    traced.add(declared_name(c) for node in dataset.nodes for c in node.columns.values())
    return traced
