"""The one walk through a reader's databases, schemas and tables."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from itertools import islice
from operator import attrgetter

from msgspec.structs import asdict, replace

from ingest.api.context import Context
from ingest.api.errors import IngestError
from ingest.api.plugins import Source
from ingest.api.work_unit import WorkUnit
from ingest.lineage.dialects import dialect_of
from ingest.lineage.log.executions import Execution
from ingest.lineage.tracer import Options
from ingest.lineage.views import View, Views
from ingest.model.field_paths import simple_path
from ingest.model.record import Record
from ingest.model.urn import unescape
from ingest.relational.aliases import AliasNamer, may_share_names
from ingest.relational.column_types import column_type
from ingest.relational.config import WarehouseConfig
from ingest.relational.jobs import Jobs
from ingest.relational.missing import is_denied, is_wanted, settle_missing
from ingest.relational.profiling.privacy import drop_values
from ingest.relational.profiling.profiler import Measured, Profiler, as_read_error, quoted_table
from ingest.relational.profiling.sampling import Sampler
from ingest.relational.reader import Reader
from ingest.relational.statistics import Statistics
from ingest.relational.tables import Kind, Path, ReadError, Table
from ingest.relational.units import full_name

_VANISHED = "it has vanished, is broken, or the login may not see its columns"
_COLLISION = "Two tables get one URN, so the second is skipped; deny or rename one"


class RelationalSource(Source):
    """Lists a server's tables and views through a `Reader`.

    It applies the recipe's filters, and gives containers, nested columns, keys, view lineage,
    profiles and query history. What is unreadable or hidden is reported and kept.
    """

    @abstractmethod
    def connect(self, ctx: Context) -> AbstractContextManager[Reader]:
        """Return a context that connects, gives the reader, and closes the connection."""

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        with self.connect(ctx) as reader:
            reader.namer = namer = AliasNamer.like(reader.namer)
            with closing(Views(namer, ctx)) as views:
                yield from _Walk(reader, namer, views).units()

    def check(self, ctx: Context) -> None:
        with self.connect(ctx) as reader:
            _databases(reader)


def _databases(reader: Reader) -> list[str]:
    try:
        return [*reader.databases()]
    except ReadError as error:
        raise IngestError(f"Cannot list the databases: {error}") from None


def _drop_sensitive_values(unit: WorkUnit, table: Table) -> None:
    sensitive = {each.name.lower() for each in table.columns if each.sensitive}
    for record in unit.series if sensitive else ():
        for field in record.body.get("fieldProfiles", ()):
            path = simple_path(field["fieldPath"]).lower()
            if path in sensitive or path.partition(".")[0] in sensitive:
                drop_values(field)


def _copy(table: Table) -> Table:
    """Copy a table for a reader to fill in, so that a failed attempt leaves nothing behind."""
    lists = {name: [*value] for name, value in asdict(table).items() if isinstance(value, list)}
    return replace(table, **lists)


class _Walk:
    """Turns what one reader says into work units, and reports the gaps."""

    def __init__(self, reader: Reader, namer: AliasNamer, views: Views) -> None:
        self._reader, self._views = reader, views
        self._config, self._ctx, self._namer = reader.config, reader.ctx, namer
        self._claims: dict[str, tuple[Path, str]] = {}
        """By URN, the container and the full name of the table that has it."""
        self._jobs, self._statistics = Jobs(reader), Statistics(reader)

    def units(self) -> Iterator[WorkUnit]:
        reader, views = self._reader, self._views
        databases = _databases(reader)
        if reader.name_parts == 2:
            self._tell_apart((), databases)
        for database in databases:
            self._profiler = Profiler(self._config, self._dialect, reader.query, self._ctx)
            self._sampler = Sampler(self._config, self._profiler, self._ctx)
            yield from self._container((database,))
        settle_missing(reader, views.was_seen, self._namer.partition_urns())
        self._jobs.settle_missing()
        columns = self._config.include_view_column_lineage
        remotes = self._config.connection_to_platform_map
        options = Options(self._namer, self._dialect or "", reader.name_parts, remotes=remotes)
        yield from views.lineage(options, self._reads_of, columns=columns)
        yield from self._jobs.lineage(options, views)
        yield from self._history()
        yield from reader.log_units(views.known, views.was_taken)
        self._statistics.finish()

    @property
    def _dialect(self) -> str | None:
        return dialect_of(self._reader.dialect or self._namer.platform)

    def _container(self, path: Path) -> Iterator[WorkUnit]:
        reader = self._reader
        unit = reader.container_unit(path)
        if not reader.allows_container(path):
            self._ctx.filtered(unit.urn, denied=reader.denies_container(path))
            return
        noun = unit.aspects["subTypes"]["typeNames"][0].lower()
        try:
            if len(path) > 1:
                yield from self._contents(path, unit.urn, noun, None)
            else:
                with reader.using(path[0]):
                    listed = reader.schemas(path[0])
                    schemas = None if listed is None else sorted(listed)
                    self._tell_apart(path, schemas or ())
                    self._fold_partitions(path[0])
                    yield from self._contents(path, unit.urn, noun, schemas)
        except ReadError as error:
            self._ctx.unreadable(unit.urn, f"A {noun} cannot be read", f"{'.'.join(path)}: {error}")

    def _tell_apart(self, parent: Path, containers: Iterable[str]) -> None:
        """Settle the names of tables that dots make ambiguous, before anything refers to them."""
        reader, paths = self._reader, list[Path]()
        for path in ((*parent, name) for name in may_share_names(containers)):
            if not reader.allows_container(path):
                continue
            # A failure is reported when the container has its turn.
            with suppress(ReadError), nullcontext() if parent else reader.using(path[0]):
                if parent or reader.schemas(path[0]) is None:
                    paths += (self._parts((*path, table.name)) for table in reader.tables(path))
        self._namer.tell_apart(paths, self._ctx)

    def _fold_partitions(self, database: str) -> None:
        """Fold each partition into its table, unless `allow` picks it and not the table."""
        reader = self._reader
        for paths in reader.partitions(database).items():
            partition, table = map(self._parts, paths)
            own, whole = self._namer.name(partition), self._namer.name(table)
            if not is_wanted(reader, own) or is_wanted(reader, whole) or is_denied(reader, whole):
                self._namer.add_partition(partition, table)

    def _contents(
        self, path: Path, urn: str, noun: str, schemas: list[str] | None
    ) -> Iterator[WorkUnit]:
        reader = self._reader
        tables = sorted(reader.tables(path), key=attrgetter("name")) if schemas is None else []
        try:
            comment = reader.comment(path)
        except ReadError as error:
            comment = None
            self._ctx.warn(f"A {noun}'s comment cannot be read", f"{'.'.join(path)}: {error}")
            self._ctx.keep(urn, aspect="containerProperties", field="description")
        if reader.emits_container(path):
            unit = reader.container_unit(path, comment)
            unit.system_id = reader.container_id(path) or unit.system_id
            yield unit
        for schema in schemas or ():
            yield from self._container((*path, schema))
        # The reader may fill these in where they are, so none is held once it has had its turn.
        tables.reverse()
        remaining = (tables.pop() for _ in range(len(tables)))
        chosen = (table for table in remaining if self._admits(path, table))
        while batch := {table.name: table for table in islice(chosen, reader.batch_size)}:
            undecided = {name for name, table in batch.items() if table.kind is None}
            for table in self._described(path, batch):
                if table.name not in undecided or self._admits(path, table):
                    yield from self._table(path, table, urn)
        if schemas is None:
            yield from self._jobs.units(path, urn)

    def _parts(self, path: Path) -> Path:
        """Return the parts of a table's path that make its full name."""
        return path[-self._reader.name_parts :]

    def _name(self, path: Path, table: Table) -> str:
        return full_name(self._namer, self._parts((*path, table.name)), table)

    def _admits(self, path: Path, table: Table) -> bool:
        """Return whether to go on with a table, and report it if not."""
        config, name, parts = (
            self._config,
            self._name(path, table),
            self._parts((*path, table.name)),
        )
        if self._namer.is_partition(parts):
            return False
        names = [name, ".".join(table.sql_path)] if table.shards and table.sql_path else [name]
        if '"' in name:
            names.append(".".join(parts))
        kinds: tuple[Kind, ...] = (table.kind,) if table.kind else ("table", "view")
        urn = self._namer.urn_of(name)
        if not any(config.allows_table(kind, *names) for kind in kinds):
            denials = {config.denies_table(kind, *names) for kind in kinds}
            if len(denials) > 1:
                # Only its kind tells whether it is denied or just left out.
                return True
            self._views.add_name(urn)
            self._ctx.filtered(urn, denied=True in denials)
            return False
        if table.kind and (first := self._claims.setdefault(urn, (path, name))) != (path, name):
            self._ctx.unreadable(urn, _COLLISION, f"{first[1]} and {name}")
            return False
        return True

    def _described(self, path: Path, batch: dict[str, Table]) -> Iterator[Table]:
        """Yield the tables in full. A batch that fails is halved, until one table is at fault."""
        reason, is_single = _VANISHED, len(batch) == 1
        try:
            for table in self._reader.describe(path, [*map(_copy, batch.values())]):
                if batch.pop(table.name, None) is None:
                    continue
                if table.error:
                    self._unreadable(path, table, table.error)
                else:
                    yield table
        except ReadError as error:
            reason = str(error)
            if not (is_single or error.final):
                items, middle = [*batch.items()], len(batch) // 2
                for half in filter(None, (items[:middle], items[middle:])):
                    yield from self._described(path, dict(half))
                return
        for table in batch.values():
            self._unreadable(path, table, reason)

    def _unreadable(self, path: Path, table: Table, reason: object) -> None:
        urn = self._namer.urn_of(self._name(path, table))
        self._views.add_name(urn, unread=True)
        self._ctx.unreadable(urn, "A table or view cannot be read", reason)

    def _table(self, path: Path, table: Table, parent: str) -> Iterator[WorkUnit]:
        reader, name, own = self._reader, self._name(path, table), (*path, table.name)
        if partitions := self._namer.partitions_of(self._parts(own)):
            table.properties = {**(table.properties or {}), "partitions": ", ".join(partitions)}
        try:
            unit = reader.table_unit(own, table, parent)
        except ReadError as error:
            self._unreadable(path, table, error)
            return
        unit.add_domains(*(key for key, names in self._config.domain.items() if names.allows(name)))
        schema = unit.aspects.get("schemaMetadata")
        fields = [field["fieldPath"] for field in schema["fields"]] if schema else []
        if schema and not fields and (earlier := self._lost_columns(unit.urn, name)):
            del unit.aspects["schemaMetadata"]
            schema, fields = None, earlier
        self._views.add_table(unit.urn, fields, plain=not table.shards)
        self._queue_lineage(unit.urn, own, name, table)
        measured = self._measure(unit, own, name, table, fields) if schema else None
        unit.series += self._statistics.series(unit.urn, table, measured)
        try:
            unit.series += reader.profiles(table, measured)
        except Exception as error:
            message = "A table's statistics cannot be read"
            self._ctx.unreadable(unit.urn, message, as_read_error(error), aspect="datasetProfile")
        if unit.series and not self._config.profiling.include_sensitive_field_values:
            _drop_sensitive_values(unit, table)
        yield unit

    def _lost_columns(self, urn: str, name: str) -> list[str] | None:
        """Keep and return the earlier columns of a table that has come without any."""
        known = None if self._reader.allows_no_columns else self._ctx.find_dataset(urn)
        if not known or not known.columns:
            return None
        self._ctx.warn("A table's columns cannot be seen, so its earlier ones are kept", name)
        self._ctx.keep(urn, aspect="schemaMetadata")
        return known.columns

    def _queue_lineage(self, urn: str, path: Path, name: str, table: Table) -> None:
        ctx, definition = self._ctx, table.definition or None
        sql = (definition if table.traced_sql is None else table.traced_sql) or ""
        view = View(urn, path, sql, definition, schema=table.default_schema, reads=table.reads)
        view = view._replace(may_be_cut=table.may_have_cut_sql)
        if table.is_view and not definition:
            ctx.warn("A view's SQL cannot be read; the login may lack a right, as SHOW VIEW", name)
            ctx.keep(urn, aspect="viewProperties")
            if self._config.include_view_lineage:
                self._views.add_view(view._replace(sql=""))
        elif table.copy_of:
            original = quoted_table(table.copy_of).sql(self._dialect)
            self._views.add_view(View(urn, path, f"SELECT * FROM {original}", kind="COPY"))
        elif table.is_view and self._config.include_view_lineage:
            if not sql and table.untraced_reason:
                ctx.warn("A view's lineage cannot be traced", f"{name}: {table.untraced_reason}")
            elif not sql:
                ctx.warn("A view is in a legacy dialect, so it is not traced", name)
            self._views.add_view(view)

    def _reads_of(self, path: Path) -> dict[Path, list[str]] | None:
        try:
            return self._reader.reads_of(path)
        except ReadError as error:
            name = self._namer.name(self._parts(path))
            self._ctx.warn("The database cannot say what a view reads", f"{name}: {error}")
            return None

    def _measure(
        self, unit: WorkUnit, path: Path, name: str, table: Table, fields: list[str]
    ) -> Record | None:
        """Return a table's profile, and classify its columns."""
        options = self._config.profiling
        if not (options.enabled or self._config.classification.enabled):
            return None
        may_query = table.may_be_profiled and table.kind != "view"
        may_query &= table.kind != "external" or options.profile_external_tables
        paths = {simple_path(field): field for field in reversed(fields)}
        columns = [
            Measured(
                c.name,
                c.type or column_type(c.native_type),
                paths.get(c.name, c.name),
                c.native_type,
                c.may_be_profiled,
                c.sensitive,
            )
            for c in table.columns
        ]
        in_sql, profile = table.sql_path or self._parts(path), None
        if options.enabled and may_query:
            profile = self._profiler.profile(name, in_sql, columns, table.row_count)
        self._sampler.inspect(unit, name, in_sql, columns if may_query else [], profile)
        return profile

    def _history(self) -> Iterator[WorkUnit]:
        config, reader, views = self._config, self._reader, self._views
        if not (isinstance(config, WarehouseConfig) and config.include_query_history):
            return
        # Most runs read no history, and it is slow to load.
        from ingest.lineage.log.query_log import QueryLog

        start, end = self._namer.ends()

        def wants(urn: str) -> bool:
            taken = views.was_taken(urn)
            return is_wanted(reader, name_in(urn)) if taken is None else taken

        def denies(urn: str) -> bool:
            if views.was_taken(urn):
                return False
            return self._ctx.mark_of(urn) == "denied" or is_denied(reader, name_in(urn))

        def name_in(urn: str) -> str:
            return unescape(urn.removeprefix(start).removesuffix(end))

        log = QueryLog(
            self._ctx,
            self._namer,
            config,
            find=views.known,
            dialect=self._dialect,
            name_parts=reader.name_parts,
            wants=wants,
            denies=denies,
            # A view's definition outranks the statement that once made it.
            omit=[*reader.history_omits, *["view_lineage"] * config.include_view_lineage],
        )
        yield from log.read(self._executions())

    def _executions(self) -> Iterator[Execution]:
        try:
            yield from self._reader.history()
        except ReadError as error:
            self._ctx.fail("The query history cannot be read", error, listing_is_whole=True)
