"""Traces each dataset's columns, and links it to its parents and its warehouse table."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from ingest import Context, KnownDataset, WorkUnit
from ingest.lineage import (
    ColumnEdge,
    Dependency,
    Lineage,
    Query,
    SqlTracer,
    TableSchema,
    Write,
    dialect_of,
    upstream_lineage,
)
from ingest.sources.dbt.artifacts import Node
from ingest.sources.dbt.columns import (
    added_by_dbt,
    lost_columns,
    speller,
    take_selected_columns,
    take_stated_columns,
    unconfirmed_columns,
)
from ingest.sources.dbt.config import DbtConfig
from ingest.sources.dbt.earlier import has_word
from ingest.sources.dbt.project import Dataset, Project, reads_a_file

_UNCOMPILED = (
    "The manifest has no compiled SQL for some models, so the unchanged ones keep the column "
    "lineage of earlier runs. Ingest the manifest of `dbt compile` or `dbt docs generate`, run "
    "with no --select"
)


class ProjectTracer:
    """Traces the compiled SQL of every model, parents first, and learns their columns."""

    def __init__(self, project: Project, config: DbtConfig, ctx: Context) -> None:
        self._project = project
        self._config = config
        self._ctx = ctx
        # Elsewhere the warehouse ignores case, or the schema is in lower case.
        self._is_exact = dialect_of(config.target_platform) == "postgres"
        self._by_reference = {dataset.reference: dataset for dataset in project.datasets}
        self._by_name: dict[str, dict[str, Dataset]] = defaultdict(dict)
        namer = project.warehouse
        for dataset in project.datasets:
            take_stated_columns(dataset)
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
            remotes=config.connection_to_platform_map,
        )

    def trace(self) -> None:
        datasets = self._project.datasets
        for dataset in self._sql.prefetch(datasets, self._query):
            self._follow(dataset)
        used: dict[Dataset, dict[str, None]] = defaultdict(dict)
        for dataset in reversed(datasets):
            # A semantic model's fields are all stated, so earlier ones must not linger.
            if not dataset.complete and dataset.node.resource_type != "semantic_model":
                self._infer_columns(dataset, [*used[dataset]])
            for urn, column in _used_columns(dataset):
                if parent := self._by_reference.get(urn):
                    used[parent][column] = None

    def _infer_columns(self, dataset: Dataset, used: list[str]) -> None:
        """Add what a `*` over an unknown table must hold: what children use, and what it had."""
        had, before = dataset.earlier.columns, [*dataset.columns]
        dataset.add_columns(dataset.not_dropped(used), respell=True)
        if dataset.is_traced:
            doubtful = unconfirmed_columns(dataset)
            dataset.add_columns(name for name in dataset.not_dropped(had) if name not in doubtful)
        if dataset.columns != before:
            self._follow(dataset)
        supported = len(dataset.columns)
        dataset.add_columns(dataset.not_dropped(had))
        dataset.unused = {*dataset.columns[supported:]}

    def _follow(self, dataset: Dataset) -> None:
        if not (query := self._query(dataset)):
            return
        found = dataset.lineage = self._sql.trace(query)
        if found.problem or not found.writes:
            return
        parents = [p for p in self._project.parents(dataset.node) if p is not dataset]
        lost = cache(lambda: {name for parent in parents for name in lost_columns(parent)})
        is_plan = self._ctx.run.is_plan
        # A `*` is trusted to hold the stated columns, but not one that came from elsewhere.
        if not found.all_columns and (is_plan or not dataset.node.keeps_old_columns):
            had, is_changed = dataset.earlier.columns, dataset.earlier.has_other_sql
            computed = [name for name in had if is_changed and dataset.earlier.computed(name)]
            if dataset.drop([*computed, *lost()]):
                found = dataset.lineage = self._sql.trace(self._query(dataset) or query)
        take_selected_columns(dataset, found, exact=self._is_exact, is_plan=is_plan, lost=lost)
        self._take_edges(found, dataset)
        target = query.target
        is_as_stated = (target.columns, target.complete) == (dataset.columns, dataset.complete)
        self._sql.set_schema(target if is_as_stated else _table(dataset))
        # Every model's lineage is held until the end, so what the dataset has taken over goes.
        found.reads, found.dependencies, found.columns = {}, [], []
        found.writes = [found.writes[0]._replace(columns=())]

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
        added = added_by_dbt(node)
        selected = [name for name in dataset.columns if name.lower() not in added]
        table = TableSchema(dataset.reference, selected, dataset.complete)
        database = dataset.path[0] if len(dataset.path) == 3 else None
        return Query(sql, table, database, ctes=ctes)

    def _take_edges(self, found: Lineage, dataset: Dataset) -> None:
        """Keep the edges but those of bare names, which depend on dbt's own connection."""
        unsure = {self._project.warehouse.urn(name.split(".")) for name in found.incomplete_names}
        write, spelling = found.writes[0], speller(dataset.columns)
        dataset.reads = [urn for urn in write.upstreams if urn not in unsure]
        dataset.edges = [
            ColumnEdge(spelling(column), sure, expression)
            for column, upstreams, expression in write.columns
            if (sure := tuple(u for u in upstreams if u[0] not in unsure))
        ]

    def _find(self, urn: str) -> TableSchema | KnownDataset | None:
        alike = self._by_name.get(urn.lower(), {})
        datasets = {alike[urn]} if urn in alike else set(alike.values())
        return _table(datasets.pop()) if len(datasets) == 1 else self._project.known(urn)

    def _in_place_of_file(self, dataset: Dataset) -> tuple[str, str]:
        """Return a table's name to put in the SQL, and the URN that tracing makes of it."""
        path = "dbt", "external", f"file_{self._project.datasets.index(dataset)}"
        return ".".join(path), self._project.warehouse.urn(path)


def _used_columns(dataset: Dataset) -> Iterator[tuple[str, str]]:
    """Yield each column that a model's SQL uses in any way, after its table's URN."""
    for edge in dataset.edges:
        yield from edge.upstreams
    for write in dataset.lineage.writes[:1] if dataset.lineage else ():
        yield from ((table, name) for table, name, _ in write.dependencies if name != "*")


def _table(dataset: Dataset) -> TableSchema:
    return TableSchema(dataset.reference, tuple(dataset.columns), dataset.complete)


def _named_by_semantic_model(node: Node, parent: Dataset) -> Iterator[Dependency]:
    """Yield the columns of its model that a semantic model's expressions name."""
    members = (*node.entities, *node.dimensions, *node.measures)
    sql = "\n".join(member.name if member.expr is None else str(member.expr) for member in members)
    for name in parent.columns:
        if has_word(sql, name):
            yield Dependency(parent.reference, name, ("mention",))


def _transformation(dataset: Dataset, upstreams: list[str], parents: list[Dataset]) -> Write:
    """Return what a node makes of its upstreams. Untraced code may use any of their columns."""
    write = Write(dataset.urn, "CREATE", tuple(upstreams), tuple(dataset.edges))
    if dataset.lineage and dataset.lineage.writes:
        traced = dataset.lineage.writes[0]
        joins = tuple(join for join in traced.joins if {*join[:2]} <= {*upstreams})
        return write._replace(
            dependencies=traced.dependencies, uncertain=traced.uncertain, joins=joins
        )
    if dataset.node.resource_type == "semantic_model":
        named = (use for p in parents for use in _named_by_semantic_model(dataset.node, p))
        unknown = (parent.reference for parent in parents if not parent.complete)
        return write._replace(dependencies=tuple(named), uncertain=tuple(unknown))
    return write._replace(uncertain=write.upstreams) if dataset.node.has_code else write


class Linker:
    """Builds a dataset's lineage and siblings, and reports what could not be traced."""

    def __init__(self, project: Project, config: DbtConfig, ctx: Context) -> None:
        self._project = project
        self._config = config
        self._ctx = ctx
        untraced = (d for d in project.datasets if d.node.has_code and not d.is_traced)
        self._read_blindly = {parent for d in untraced for parent in project.parents(d.node)}

    def units(self, dataset: Dataset) -> Iterator[WorkUnit]:
        unit = WorkUnit(dataset.urn)
        if dataset.node.has_code:
            self._report(dataset)
        if upstreams := self._upstreams(dataset):
            parents = self._project.parents(dataset.node)
            self._link(unit, _transformation(dataset, upstreams, parents))
        if dataset.twin:
            twin = WorkUnit(dataset.twin, annotates=True)
            primary = self._config.dbt_is_primary_sibling
            unit.aspects["siblings"] = {"siblings": [twin.urn], "primary": primary}
            twin.aspects["siblings"] = {"siblings": [unit.urn], "primary": not primary}
            is_source = dataset.node.resource_type == "source"
            copy, original = (unit, twin) if is_source else (twin, unit)
            self._link(copy, self._copy(dataset, copy.urn, original.urn))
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
        if node.language != "python" and not dataset.is_traced:
            self._keep_earlier(dataset)
        if not self._config.include_column_lineage:
            return
        if node.language == "python":
            warn("The columns of a Python model cannot be traced", node.unique_id)
        elif found is None:
            warn(_UNCOMPILED, node.unique_id)
        elif found.problem:
            warn("A model's SQL cannot be traced", f"{node.unique_id}: {found.problem}")
        elif found.untraced:
            remedy = "" if self._config.catalog_path else "; `catalog_path` would give the schemas"
            detail = f"{node.unique_id}: {', '.join(found.untraced)}"
            warn(f"Some columns of a model cannot be traced for certain{remedy}", detail)

    def _keep_earlier(self, dataset: Dataset) -> None:
        """Keep what earlier runs made of a model's SQL, unless that has changed."""
        if self._project.was_edited(dataset) or dataset.earlier.has_other_sql:
            return
        if self._config.include_column_lineage:
            self._ctx.keep(dataset.urn, aspect="upstreamLineage", field="fineGrainedLineages")
        if self._config.include_compiled_code and not dataset.node.compiled_code:
            self._ctx.keep(dataset.urn, aspect="viewProperties", field="formattedViewLogic")

    def _copy(self, dataset: Dataset, copy: str, original: str) -> Write:
        """Return the edges between a node and its table, which may spell a column otherwise."""
        names = dataset.columns
        if dataset.built and dataset.built.columns and dataset.node.keeps_old_columns:
            built = {column.name for column in dataset.built.columns.values()}
            names = [name for name in names if name in built]
        elif not (dataset.node.has_code or dataset in self._read_blindly):
            names = [name for name in names if name not in dataset.unused]
        spelling, edges = speller(dataset.known_columns), []
        for name in names:
            there = spelling(name)
            own, other = (there, name) if original == dataset.urn else (name, there)
            edges.append(ColumnEdge(own, ((original, other),)))
        uncertain = () if dataset.complete else (original,)
        return Write(copy, "CREATE", (original,), tuple(edges), kind="COPY", uncertain=uncertain)

    def _link(self, unit: WorkUnit, write: Write) -> None:
        if not self._config.include_column_lineage:
            write = write._replace(columns=(), dependencies=(), uncertain=(), joins=())
        elif self._config.lowercases_columns:
            edges = (
                ColumnEdge(name.lower(), tuple((u, c.lower()) for u, c in origins), expression)
                for name, origins, expression in write.columns
            )
            uses = (use._replace(column=use.column.lower()) for use in write.dependencies)
            joins = filter(None, (j.followed(lambda u, c: (u, c.lower())) for j in write.joins))
            write = write._replace(
                columns=tuple(edges), dependencies=tuple(uses), joins=tuple(joins)
            )
        unit.aspects["upstreamLineage"] = upstream_lineage(write)
