"""Snowflake's databases, schemas and tables, for the walk."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ingest import Context, KnownDataset, Record, WorkUnit, container, simple_path, unescape
from ingest.lineage import JobExecution, QueryLog, SqlTracer
from ingest.relational import Column, Reader, ReadError, Table, storage_urn
from ingest.sources.snowflake.columns import STRUCT, read_columns, spellings
from ingest.sources.snowflake.config import SnowflakeConfig
from ingest.sources.snowflake.history import History
from ingest.sources.snowflake.jobs import Jobs
from ingest.sources.snowflake.listing import Listing, grouped, show
from ingest.sources.snowflake.missing import MissingTables
from ingest.sources.snowflake.sql import Path, RefusedError, Row, quoted
from ingest.sources.snowflake.stages import Stages
from ingest.sources.snowflake.tables import (
    STREAM_COLUMNS,
    SnowflakeTable,
    foreign_keys,
    make_dynamic,
    primary_key,
    stream,
    tables_and_views,
)
from ingest.sources.snowflake.tags import Tags

if TYPE_CHECKING:
    from ingest.sources.snowflake.session import Session

_OWN_DATABASES = ("SNOWFLAKE", "SNOWFLAKE_SAMPLE_DATA", "UTIL_DB")
_UNDECIDED = "A table was just dropped or is hidden from the role; it is kept until Snowflake tells"
_NO_SOURCE = "A stream's table is gone, hidden or a stage, so its columns and lineage are not read"


class SnowflakeReader(Reader):
    """Lists a database's objects at once, and reads columns for a schema at a time."""

    config: SnowflakeConfig

    def __init__(self, config: SnowflakeConfig, ctx: Context, session: "Session") -> None:
        super().__init__("snowflake", config, ctx)
        self._session, self._listing = session, Listing(session, "")
        self._tags, self._stages = Tags(session, config), Stages(session, ctx)
        self._jobs, self._missing = Jobs(config, ctx, self._stages), MissingTables(session, ctx)
        self._comments: dict[Path, str | None] = {}
        self._fold: Callable[[str], str] = str if config.preserve_column_case else config.folded

    def databases(self) -> list[str]:
        names = [name for name in self._children((), "DATABASES") if not self._is_own(name)]
        if not names:
            self.ctx.warn("The role sees no database; grant it USAGE on those to read")
        return names

    def schemas(self, database: str) -> list[str]:
        try:
            names = self._children((database,), f"SCHEMAS IN DATABASE {quoted(database)}")
        except RefusedError as error:
            raise ReadError(f"{error}; grant the role USAGE on it, or deny it") from None
        self._listing = Listing(self._session, database)
        self._tags.read(database)
        return [name for name in names if name.upper() != "INFORMATION_SCHEMA"]

    def comment(self, path: Path) -> str | None:
        return self._comments.get(path)

    def _children(self, parent: Path, what: str) -> list[str]:
        rows = [*show(self._session, what)]
        self._comments |= {(*parent, row["name"]): row.get("comment") for row in rows}
        return [row["name"] for row in rows]

    def _is_own(self, database: str) -> bool:
        """Return whether it comes with every account, and no `allow` entry names just it."""
        named = (entry.strip("^$").upper() for entry in self.config.database_pattern.allow)
        return database.upper() in _OWN_DATABASES and database.upper() not in named

    def tables(self, path: Path) -> Iterator[Table]:
        config, listing, schema = self.config, self._listing, path[1]
        views = listing.objects("VIEWS", schema) if config.include_views else []
        found = [*tables_and_views(listing.tables(schema), views)]
        if config.include_streams:
            found += map(stream, listing.objects("STREAMS", schema))
        self._jobs.read(listing, schema)
        for table in found:
            is_chosen = table.is_view or table.is_stream or table.table_type in config.table_types
            if is_chosen and not (table.is_dynamic and config.exclude_dynamic_tables):
                yield table
            elif table.table_type != "TEMPORARY TABLE":
                self.ctx.filtered(self.namer.urn((*path, table.name)))

    def describe(self, path: Path, tables: Sequence[Table]) -> Iterable[Table]:
        own = [table for table in tables if isinstance(table, SnowflakeTable)]
        stored = [table for table in own if not table.is_stream]
        columns = read_columns(self._session, path, [t.name for t in stored]) if stored else {}
        for table in stored:
            table.columns = columns.get(table.name, [])
        self._add_keys(path, [table for table in stored if not table.is_view])
        for view in stored:
            if view.is_view and not view.definition:
                view.definition = self._listing.secure_definitions(path[1]).get(view.name)
        self._add_definitions(path, [table for table in stored if table.is_dynamic])
        if self.config.include_table_location_lineage:
            self._add_locations(path, [table for table in stored if table.kind == "external"])
        self._describe_streams(path, [table for table in own if table.is_stream])
        return own

    def _add_keys(self, path: Path, tables: list[SnowflakeTable]) -> None:
        config = self.config
        if tables and config.include_primary_keys:
            rows = grouped(self._keys("PRIMARY", "primaryKeys", path, tables), "table_name")
            for table in tables:
                table.primary_key = primary_key(rows.get(table.name, []))
        if tables and config.include_foreign_keys:
            rows = grouped(self._keys("IMPORTED", "foreignKeys", path, tables), "fk_table_name")
            for table in tables:
                table.foreign_keys = [*foreign_keys(rows.get(table.name, []))]

    def _keys(self, kind: str, field: str, path: Path, tables: list[SnowflakeTable]) -> list[Row]:
        try:
            return self._listing.keys(kind, path[1], [table.name for table in tables])
        except ReadError as error:
            self.ctx.warn("A schema's keys cannot be read", f"{'.'.join(path)}: {error}")
            for table in tables:
                urn = self.namer.urn((*path, table.name))
                self.ctx.keep(urn, aspect="schemaMetadata", field=field)
            return []

    def _add_definitions(self, path: Path, tables: list[SnowflakeTable]) -> None:
        """Complete dynamic tables. They are listed as tables, for `table_pattern` to choose."""
        try:
            rows = self._listing.objects("DYNAMIC TABLES", path[1]) if tables else []
        except ReadError as error:
            for table in tables:
                table.error = f"{'.'.join(path)}.{table.name}: {error}"
            return
        named = {row["name"]: row for row in rows}
        for table in tables:
            make_dynamic(table, named.get(table.name, {}))

    def _add_locations(self, path: Path, tables: list[SnowflakeTable]) -> None:
        """Make the files of external tables their upstreams."""
        try:
            rows, reason = self._listing.objects("EXTERNAL TABLES", path[1]) if tables else [], ""
        except ReadError as error:
            rows, reason = [], f": {error}"
        locations = {row["name"]: row["location"] for row in rows}
        for table in tables:
            own, location = (*path, table.name), locations.get(table.name) or ""
            url = self._stages.url(location, path) if location.startswith("@") else location
            if files := url and storage_urn(url, self.namer.env, self.ctx):
                table.fed_by = {files: []}
            else:
                self.ctx.warn("An external table's files cannot be named", ".".join(own) + reason)
                self.ctx.keep(self.namer.urn(own), aspect="upstreamLineage")

    def _describe_streams(self, path: Path, streams: list[SnowflakeTable]) -> None:
        """Give streams the columns of their tables, which INFORMATION_SCHEMA does not."""
        by_schema: dict[Path, set[str]] = defaultdict(set)
        for source in filter(None, (each.stream_source for each in streams)):
            by_schema[source[:2]].add(source[2])
        known: dict[Path, list[Column]] = {}
        for schema, names in by_schema.items():
            try:
                found = read_columns(self._session, schema, names)
            except RefusedError:
                continue
            known |= {(*schema, name): columns for name, columns in found.items()}
        for each in streams:
            own = (*path, each.name)
            if each.stream_source is None or each.stream_source not in known:
                self.ctx.warn(_NO_SOURCE, ".".join(own))
                self.ctx.keep(self.namer.urn(own), aspect="upstreamLineage")
                continue
            columns = known[each.stream_source]
            each.columns = [*columns, *STREAM_COLUMNS]
            # As a view of its table, it is traced and never profiled.
            selected = [*(quoted(column.name) for column in columns), *["NULL"] * 3]
            each.kind = "view"
            each.definition = f"SELECT {', '.join(selected)} FROM {quoted(*each.stream_source)}"

    def is_hidden(self, path: Path) -> bool:
        fate = self._missing.fate(path, self.namer)
        if fate == "undecided":
            # The walk would fail the run, which a table that was just dropped must not do.
            self.ctx.warn(_UNDECIDED, ".".join(path))
            self.ctx.keep(self.namer.urn(path))
            for urn in (self.container_unit(path[:end]).urn for end in (1, 2)):
                if not self.ctx.container(urn):
                    self.ctx.filtered(urn, aspect="containerProperties")
        return fate == "hidden"

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        return self._session.values(sql, self.config.profiling.query_timeout_seconds)

    def allows_container(self, path: Path) -> bool:
        if len(path) > 1:
            return self.config.schema_pattern.allows(self._schema_name(path))
        return not self._is_own(path[0]) and self.config.database_pattern.allows(path[0])

    def denies_container(self, path: Path) -> bool:
        if len(path) > 1:
            return self.config.schema_pattern.denies(self._schema_name(path))
        return self.config.database_pattern.denies(path[0])

    def _schema_name(self, path: Path) -> str:
        return ".".join(path) if self.config.match_fully_qualified_names else path[1]

    def container_unit(self, path: Path, description: str | None = None) -> WorkUnit:
        unit = container(
            "snowflake",
            dict(zip(("database", "schema"), map(self.config.folded, path), strict=False)),
            env=self.namer.env,
            platform_instance=self.namer.instance,
            name=path[-1],
            description=description,
            subtype="Schema" if len(path) > 1 else "Database",
            parent=self.container_unit(path[:1]).urn if len(path) > 1 else None,
        )
        if self._tags.has_any and self.allows_container(path):
            unit.add_tags(*self._tags.of(path))
        return unit

    def table_unit(self, path: Path, table: Table, parent: str) -> WorkUnit:
        assert isinstance(table, SnowflakeTable)
        fold, spelt = self._fold, spellings(table.columns, self._fold)
        # Profiling needs the names as Snowflake has them, so only a copy is changed.
        shown = replace(
            table,
            columns=[
                replace(column, name=spelt[column.name], tags=self._tags.of((*path, column.name)))
                for column in table.columns
            ],
            primary_key=[spelt.get(name, name) for name in table.primary_key],
            foreign_keys=[
                replace(
                    key,
                    columns=[spelt.get(name, name) for name in key.columns],
                    referred_columns=[*map(fold, key.referred_columns)],
                )
                for key in table.foreign_keys
            ],
        )
        if table.is_stream or not self.config.include_view_definitions:
            shown.definition = None
        unit = super().table_unit(path, shown, parent)
        unit.add_tags(*self._tags.of(path))
        paths: dict[str, str] = {}
        for field in unit.aspects["schemaMetadata"]["fields"]:
            field["nativeDataType"] = field["nativeDataType"].replace(STRUCT, "OBJECT(")
            paths.setdefault(simple_path(field["fieldPath"]), field["fieldPath"])
        table.field_paths = {name: paths.get(new, new) for name, new in spelt.items()}
        return unit

    def profiles(self, table: Table, measured: Record | None) -> list[Record]:
        assert isinstance(table, SnowflakeTable)
        paths = table.field_paths or {}
        for field in measured.body.get("fieldProfiles", ()) if measured else ():
            field["fieldPath"] = paths.get(field["fieldPath"], field["fieldPath"])
        return super().profiles(table, measured)

    def log_units(
        self, find: Callable[[str], KnownDataset | None], was_taken: Callable[[str], bool | None]
    ) -> Iterator[WorkUnit]:
        config = self.config
        self._missing.save()
        yield from self._jobs.units(self.namer, find, lambda p: self.container_unit(p).urn)
        yield from self._tags.units()
        if not config.reads_history:
            return
        history = History(self._session, config, self.ctx, self._stages)
        outputs = {
            "lineage": config.include_table_lineage,
            # A view's definition outranks the statement that once made it.
            "view_lineage": not config.include_view_lineage,
            "usage": config.include_usage_stats,
            "queries": config.include_queries,
            "query_usage": config.include_query_usage_statistics,
        }
        unloaded: set[str] = set()

        def wants(urn: str) -> bool:
            taken = was_taken(urn)
            return urn in unloaded or (self._wants(urn) if taken is None else taken)

        def jobs() -> Iterator[JobExecution]:
            """Yield the history. Files get lineage only if a wanted table is unloaded to them."""
            tracer = SqlTracer(self.ctx, self.namer, find=find)
            for job in history.jobs():
                if job.statement_type == "UNLOAD" and not job.truncated:
                    # The log meets the same fault, and reports it.
                    with suppress(Exception):
                        own = tracer.trace_routine(
                            job.sql, database=job.database, schema=job.schema
                        )
                        unloaded.update(w.table for w in own.writes if any(map(wants, w.upstreams)))
                yield job

        log = QueryLog(
            self.ctx,
            self.namer,
            history.options(),
            find=find,
            temporary_names=config.temporary_tables_pattern,
            lowercase_columns=self._fold("A") == "a",
            wants=wants,
            denies=lambda urn: not was_taken(urn) and self._denies(urn),
            omit=[name for name, is_wanted in outputs.items() if not is_wanted],
        )
        yield from log.read_jobs(jobs(), "Snowflake")

    def _wants(self, urn: str) -> bool:
        """Return whether the recipe would take a table that this run has not listed."""
        name, containers = self._place(urn)
        if self.ctx.mark_of(urn) in ("denied", "filtered") or len(containers) < 2:
            return False
        is_system = containers[1][1].upper() == "INFORMATION_SCHEMA"
        if is_system or not all(map(self.allows_container, containers)):
            return False
        return self.config.allows_table("table", name) or self.config.allows_table("view", name)

    def _denies(self, urn: str) -> bool:
        name, containers = self._place(urn)
        if self.ctx.mark_of(urn) == "denied" or any(map(self.denies_container, containers)):
            return True
        return self.config.denies_table("table", name) and self.config.denies_table("view", name)

    def _place(self, urn: str) -> tuple[str, list[Path]]:
        """Return a table's full name, and the paths of its database and schema."""
        start, end = self.namer.ends()
        name = unescape(urn.removeprefix(start).removesuffix(end))
        path = self.path_of(name) if urn.startswith(start) else ()
        return name, [path[:length] for length in range(1, len(path))]
