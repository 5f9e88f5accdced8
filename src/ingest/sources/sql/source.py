"""The walk that every SQL source shares: databases, schemas, tables."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from sqlalchemy import URL
from sqlalchemy.exc import DBAPIError

from ingest import AllowDeny, Context, IngestError, Namer, Record, Source, WorkUnit
from ingest.io import address
from ingest.lineage.dialects import dialect_of
from ingest.lineage.views import Views
from ingest.relational.domains import add_domains
from ingest.relational.missing import MissingTable, settle_missing
from ingest.relational.profiling.profiler import Column, Profiler
from ingest.sources.sql.config import SqlConfig
from ingest.sources.sql.connection import cause, connect, reconnecting, with_driver
from ingest.sources.sql.profiling import ask
from ingest.sources.sql.readers import reader_for
from ingest.sources.sql.readers.base import Kind, Reader, Table
from ingest.sources.sql.units import container_unit, table_unit

_TABLES_IN_A_QUERY = 1000


class SqlSource(Source):
    config: SqlConfig

    def __init__(
        self, config: SqlConfig, platform: str, url: URL, schema_pattern: AllowDeny | None = None
    ) -> None:
        super().__init__(config)
        self.schema_pattern = schema_pattern or AllowDeny()
        self.url = with_driver(url)
        self._names: dict[str, str] = {}
        self.namer = Namer(
            platform, config.env, config.platform_instance, config.convert_urns_to_lowercase
        )

    def identify_system(self) -> str | Path:
        if self.url.get_backend_name() == "sqlite":
            return Path(self.url.database or "")
        return address(self.url.render_as_string())

    def check(self, ctx: Context) -> None:
        with self.reading(self.url) as reader:
            reader.schemas()

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        with closing(Views(self.namer)) as self._views:
            yield from self.walk(ctx)
            missing = settle_missing(ctx, self.namer, self._views.was_seen, self.denies_table)
            for table in self.hidden_among(missing):
                is_taken = any(self.config.takes(table.name, view=view) for view in (False, True))
                table.keep(ctx, is_wanted=is_taken and self.allows_schema(table.path[0]))
            yield from self._views.lineage(
                self.url.get_backend_name(),
                self.url.database,
                ctx,
                columns=self.config.include_view_column_lineage,
            )

    @abstractmethod
    def walk(self, ctx: Context) -> Iterator[WorkUnit]:
        """The containers, tables and views."""

    @contextmanager
    def reading(self, url: URL) -> Iterator[Reader]:
        try:
            with connect(url, self.config) as connection:
                yield reader_for(connection)
        except DBAPIError as error:
            cure = (
                "Try again later, or raise `options.connect_args.timeout`, in seconds."
                if _is_locked(error)
                else "Check that it is a database of this kind, and that any server is up."
            )
            place = url.database or url.host
            raise IngestError(f"Cannot read {place}: {cause(error)}. {cure}") from error

    def allows_schema(self, schema: str) -> bool:
        return self.schema_pattern.allows(schema)

    def denies_schema(self, schema: str) -> bool:
        return self.schema_pattern.denies(schema)

    def denies_table(self, name: str) -> bool:
        """By its full name alone, for a table that this run has not seen."""
        return self.denies_schema(name.partition(".")[0]) or self.config.denies_any_kind(name)

    def hidden_among(self, missing: Sequence[MissingTable]) -> Sequence[MissingTable]:
        """Those that the server did not list because the login may not see them."""
        return []

    def read_database(
        self, reader: Reader, database: str, prefix: Sequence[str], ctx: Context
    ) -> Iterator[WorkUnit]:
        """A database with schemas in it. `prefix` goes before the schema in each table's name."""
        schemas = reader.schemas()
        yield container_unit(self.namer, database)
        for schema, comment in sorted(schemas.items()):
            unit = container_unit(self.namer, database, schema, comment)
            yield from self.read_schema(reader, [*prefix, schema], unit, ctx)

    def read_schema(
        self, reader: Reader, path: Sequence[str], container: WorkUnit, ctx: Context
    ) -> Iterator[WorkUnit]:
        if not self.allows_schema(path[-1]):
            ctx.filtered(container.urn, denied=self.denies_schema(path[-1]))
            return
        try:
            relations = reconnecting(reader.connection, partial(reader.relations, path[-1]))
        except DBAPIError as error:
            _recover(reader, error)
            ctx.unreadable(container.urn, "A schema cannot be read", f"{path[-1]}: {cause(error)}")
            return
        yield container
        chosen = (item for item in sorted(relations.items()) if self._wants(path, *item, ctx))
        while batch := dict(islice(chosen, _TABLES_IN_A_QUERY)):
            for name, table in self._describe(reader, path, batch, ctx):
                unit = self._unit([*path, name], batch[name], table, container.urn, ctx)
                if self.config.profiling.enabled and batch[name] != "view":
                    unit.series += filter(None, [self._profile(reader, [*path, name], table, ctx)])
                yield unit

    def _profile(
        self, reader: Reader, path: Sequence[str], table: Table, ctx: Context
    ) -> Record | None:
        asking = partial(ask, reader.connection, self.config.profiling.query_timeout_seconds)
        profiler = Profiler(self.config, dialect_of(self.url.get_backend_name()), asking, ctx)
        columns = [Column(column.name, column.type, column.name) for column in table.columns]
        return profiler.profile(self.namer.name(path), path[-2:], columns)

    def _wants(self, path: Sequence[str], name: str, kind: Kind, ctx: Context) -> bool:
        config, full_name = self.config, self.namer.name([*path, name])
        urn = self.namer.urn([*path, name])
        wanted = config.takes(full_name, view=kind != "table")
        self._views.add_name(urn)
        if not wanted:
            ctx.filtered(urn, denied=config.denies(full_name, view=kind != "table"))
        elif (first := self._names.setdefault(urn, full_name)) != full_name:
            message = "Two tables get one URN, so the second is skipped; deny or rename one"
            ctx.unreadable(urn, message, f"{first} and {full_name}")
            return False
        return wanted

    def _describe(
        self, reader: Reader, path: Sequence[str], batch: Mapping[str, Kind], ctx: Context
    ) -> Iterator[tuple[str, Table]]:
        """If the batch fails it is halved, until the table at fault stands alone."""
        reason = "it has vanished, is broken, or the login may not see its columns"
        try:
            tables = reconnecting(reader.connection, partial(reader.describe, path[-1], batch))
        except Exception as error:
            _recover(reader, error)
            tables, reason = {}, cause(error)
            if len(batch) > 1:
                items, middle = [*batch.items()], len(batch) // 2
                for half in (items[:middle], items[middle:]):
                    yield from self._describe(reader, path, dict(half), ctx)
                return
        for name in batch:
            if name in tables:
                yield name, tables[name]
            else:
                ctx.unreadable(
                    self.namer.urn([*path, name]), "A table or view cannot be read", reason
                )

    def _unit(
        self, path: Sequence[str], kind: Kind, table: Table, parent: str, ctx: Context
    ) -> WorkUnit:
        unit, name = table_unit(self.namer, path, kind, table, parent), self.namer.name(path)
        add_domains(unit, name, self.config.domain)
        if kind != "table" and not table.view_sql:
            ctx.warn("A view's SQL cannot be read; on MySQL, grant SHOW VIEW", name)
            ctx.keep(unit.urn, aspect="viewProperties")
            ctx.keep(unit.urn, aspect="upstreamLineage")
        elif table.view_sql and self.config.include_view_lineage:
            self._views.add_view(unit.urn, path, table.view_sql)
        self._views.add_columns(unit.urn, [column.name for column in table.columns])
        for column in table.columns:
            # SQLite gives a computed column no type at all, and that is no gap.
            if column.type == "null" and (
                column.native_type or self.url.get_backend_name() != "sqlite"
            ):
                ctx.warn("A column's type has no canonical form", f"{name}.{column.name}")
        return unit


def _is_locked(error: DBAPIError) -> bool:
    """A writer's lock on SQLite covers the whole file."""
    return getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def _recover(reader: Reader, error: Exception) -> None:
    """Make the connection usable again. One lost or locked would fail every table, slowly."""
    if isinstance(error, DBAPIError) and (error.connection_invalidated or _is_locked(error)):
        raise error
    reader.connection.rollback()
