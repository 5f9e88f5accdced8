from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

import ingest
from ingest import Context, IngestError, Namer, Source, WorkUnit, needing_extra, simple_path
from ingest.io import address
from ingest.lineage.views import Views
from ingest.relational.column_types import column_type
from ingest.relational.domains import add_domains
from ingest.relational.missing import settle_missing
from ingest.relational.profiling.profiler import Column, Profiler
from ingest.sources.hive.config import HiveConfig
from ingest.sources.hive.database import Database
from ingest.sources.hive.describe import Description
from ingest.sources.hive.statements import StatementError
from ingest.sources.hive.units import add_owner, statistics, table_unit

if TYPE_CHECKING:
    from ingest.sources.hive.server import Server

_TABLES_AT_A_TIME = 200
_OWN_DATABASES = ("information_schema", "sys")


class HiveSource(Source):
    """Tables and views of Apache Hive, Spark's Thrift server, Databricks or HDInsight."""

    config: HiveConfig

    def identify_system(self) -> str:
        return address(f"hive://{self.config.host_port}/{self.config.database or ''}")

    def check(self, ctx: Context) -> None:
        with self._connected() as server:
            self._databases(server)

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        config = self.config
        self._namer = Namer(
            "hive", config.env, config.platform_instance, config.convert_urns_to_lowercase
        )
        with self._connected() as server, closing(Views(self._namer)) as self._views:
            ask = partial(server.rows, timeout=config.profiling.query_timeout_seconds)
            self._profiler = Profiler(config, "hive", ask, ctx)
            self._pool = ThreadPoolExecutor(config.max_workers)
            try:
                for name in self._databases(server):
                    yield from self._database(server, name, ctx)
            finally:
                self._pool.shutdown(cancel_futures=True)
            settle_missing(ctx, self._namer, self._views.was_seen, self._denies_table)
            dialect = "spark" if self._is_spark else "hive"
            yield from self._views.lineage(
                dialect, None, ctx, columns=config.include_view_column_lineage
            )

    @contextmanager
    def _connected(self) -> Iterator["Server"]:
        with needing_extra("hive"):
            from ingest.sources.hive.server import Server
        self._is_spark = False
        with closing(Server(self.config)) as server:
            yield server

    def _databases(self, server: "Server") -> list[str]:
        try:
            names = sorted(row[0].strip("`") for row in server.rows("SHOW DATABASES"))
        except StatementError as error:
            raise IngestError(f"Cannot list the databases: {error}") from None
        if self._only and self._only not in names:
            raise IngestError(
                f"The login sees no database `{self.config.database}`. Check `database`."
            )
        return [name for name in names if name == self._only or name not in _OWN_DATABASES]

    @property
    def _only(self) -> str:
        return (self.config.database or "").lower()

    def _denies_database(self, name: str) -> bool:
        return name != self._only and self.config.database_pattern.denies(name)

    def _denies_table(self, name: str) -> bool:
        return self._denies_database(name.partition(".")[0]) or self.config.denies_any_kind(name)

    def _database(self, server: "Server", name: str, ctx: Context) -> Iterator[WorkUnit]:
        config = self.config
        container = partial(
            ingest.container,
            "hive",
            {"database": name},
            env=config.env,
            platform_instance=config.platform_instance,
        )
        urn = container().urn
        if not (name == self._only if self._only else config.database_pattern.allows(name)):
            ctx.filtered(urn, denied=self._denies_database(name))
            return
        try:
            database = Database(server, name)
        except StatementError as error:
            ctx.unreadable(urn, "A database cannot be read", f"{name}: {error}")
            return
        self._is_spark |= database.is_spark
        try:
            comment = database.comment()
        except StatementError as error:
            comment = None
            ctx.warn("A database's comment cannot be read", f"{name}: {error}")
            ctx.keep(urn, aspect="containerProperties", field="description")
        yield container(description=comment)
        tables = [table for table in database.tables if self._needs_kind(f"{name}.{table}", ctx)]
        for start in range(0, len(tables), _TABLES_AT_A_TIME):
            batch = tables[start : start + _TABLES_AT_A_TIME]
            for table, pending in [(t, self._pool.submit(database.describe, t)) for t in batch]:
                try:
                    found = pending.result()
                except StatementError as error:
                    ctx.unreadable(
                        self._namer.urn([name, table]), "A table or view cannot be read", error
                    )
                    continue
                if self._takes(f"{name}.{table}", ctx, view=found.is_view):
                    yield self._table((name, table), found, urn, ctx)

    def _needs_kind(self, name: str, ctx: Context) -> bool:
        """Only its description tells a table from a view. If that cannot matter, it is left out."""
        config = self.config
        is_denied_alike = config.denies(name, view=True) == config.denies(name, view=False)
        if config.takes(name, view=True) or not is_denied_alike:
            return True
        return self._takes(name, ctx, view=False)

    def _takes(self, name: str, ctx: Context, *, view: bool) -> bool:
        taken, urn = self.config.takes(name, view=view), self._namer.urn_of(name)
        self._views.add_name(urn)
        if not taken:
            ctx.filtered(urn, denied=self.config.denies(name, view=view))
        return taken

    def _table(
        self, path: tuple[str, str], table: Description, parent: str, ctx: Context
    ) -> WorkUnit:
        config, name = self.config, ".".join(path)
        unit = table_unit(self._namer, name, table, parent, ctx)
        add_domains(unit, name, config.domain)
        if config.include_ownership:
            add_owner(unit, table)
        paths = [field["fieldPath"] for field in unit.aspects["schemaMetadata"]["fields"]]
        self._views.add_columns(unit.urn, paths)
        if table.has_cut_types:
            ctx.warn("The whole types of a table's structs cannot be read", name)
            ctx.keep(unit.urn, aspect="schemaMetadata")
        if table.is_view and not table.sql:
            ctx.warn("A view's SQL cannot be read", name)
            ctx.keep(unit.urn, aspect="viewProperties")
            ctx.keep(unit.urn, aspect="upstreamLineage")
        elif table.is_view and config.include_view_lineage:
            # Spark keeps a view's text as it was typed, with the database that was current then.
            current = table.details.get("View Catalog and Namespace", "").rpartition(".")[2]
            self._views.add_view(unit.urn, path, table.bound_sql, schema=current.strip("`") or None)
        recorded, measured = statistics(table), None
        if not table.is_view and (
            config.profiling.profile_external_tables or "EXTERNAL" not in table.kind
        ):
            full = {simple_path(each): each for each in reversed(paths)}
            columns = [
                Column(c.name, column_type(c.type), full.get(c.name, c.name)) for c in table.columns
            ]
            measured = self._profiler.profile(name, path, columns)
        if measured and recorded:
            measured.body = recorded.body | measured.body
        unit.series += filter(None, [measured or recorded])
        return unit
