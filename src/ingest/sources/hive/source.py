"""The `hive` source and its reader."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING

from ingest import Context, IngestError, Record, WorkUnit, needing_extra
from ingest.io import address
from ingest.relational import Reader, ReadError, RelationalSource, Table, lake_urn, storage_urn
from ingest.sources.hive.config import HiveConfig
from ingest.sources.hive.describe import (
    HiveTable,
    owner,
    properties,
    quoted,
    read_description,
    statistics,
)
from ingest.sources.hive.text import AS_JSON, Row, ViewText, unescaped, view_text

if TYPE_CHECKING:
    from ingest.sources.hive.server import Server

_OWN_DATABASES = ("information_schema", "sys")
_ONLY_SPARKS_OWN = re.compile(
    r"\[(?:(?:transient_lastDdlTime|view\.[\w.]+)=[^=]*?(?:, |(?=\]$)))*\]"
)
_BULK_FROM = 20
_MAY_BE_CUT = "Hive may have cut a view's SQL at a tab; let the login set `hive.ddl.output.format`"


class _Database:
    """Lists a database's tables. `describe` may be called from several threads."""

    def __init__(self, server: "Server", name: str) -> None:
        self._server, self.name = server, name
        rows = server.rows(f"SHOW TABLES IN {quoted(name)}")
        # Spark gives (database, table, temporary), and Hive the table alone.
        self.is_spark = any(len(row) > 1 for row in rows)
        self.tables = [row[1] if self.is_spark else row[0] for row in rows if not any(row[2:3])]
        self._types: dict[str, dict[str, str]] | None = None
        self._lookups = 0
        self._lock = threading.Lock()

    def comment(self) -> str | None:
        rows = self._server.rows(f"DESCRIBE DATABASE {quoted(self.name)}")
        # Hive gives one wide row, and Spark a row for each fact.
        if rows and len(rows[0]) > 2:
            return unescaped(rows[0][1] or "")
        return next((row[1] for row in rows if row[0] == "Comment"), None)

    def describe(self, table: str) -> HiveTable:
        name = quoted(self.name, table)
        found = read_description(
            table, self._server.rows(f"DESCRIBE FORMATTED {name}"), padded=not self.is_spark
        )
        if not self.is_spark:
            if found.is_view:
                found.take_sql(self._view_text(name, found.definition or ""))
            return found
        # Spark's DESCRIBE cuts long structs, and drops the quotes and comments of their fields.
        if structs := [column for column in found.columns if "struct<" in column.native_type]:
            try:
                types = self._full_types(table)
            except ReadError:
                types, found.has_cut_types = {}, True
            for column in structs:
                column.native_type = types.get(column.name, column.native_type)
        if not _ONLY_SPARKS_OWN.fullmatch(found.details.get("Table Properties", "[]")):
            found.parameters = dict(self._server.rows(f"SHOW TBLPROPERTIES {name}"))
        return found

    def _view_text(self, name: str, formatted: str) -> ViewText | None:
        """Ask for a view's SQL as JSON, or as text if the login may not change that setting."""
        for settings in (AS_JSON, None):
            with suppress(ReadError):
                rows = self._server.rows(f"DESCRIBE EXTENDED {name}", settings=settings)
                if text := view_text(rows, formatted):
                    return text
        return None

    def _full_types(self, table: str) -> dict[str, str]:
        """Table by table at first, since a recipe may take few; then all the rest in one call."""
        with self._lock:
            self._lookups += 1
            if self._types is None and self._lookups > _BULK_FROM:
                self._types = {}
                # Each table can still be asked for by itself.
                with suppress(ReadError):
                    self._types = self._struct_types(None)
        return (self._types or {}).get(table) or self._struct_types(table).get(table, {})

    def _struct_types(self, table: str | None) -> dict[str, dict[str, str]]:
        types: dict[str, dict[str, str]] = defaultdict(dict)
        for name, column, type in self._server.columns(self.name, table):
            if "STRUCT<" in type:
                types[name][column] = type
        return types


class HiveReader(Reader):
    """Describes each table with a statement of its own, on several connections at once."""

    config: HiveConfig
    batch_size = 200

    def __init__(self, config: HiveConfig, ctx: Context, server: "Server") -> None:
        super().__init__("hive", config, ctx)
        self._server, self._pool = server, ThreadPoolExecutor(config.max_workers)
        self.only_database = (config.database or "").lower()

    def close(self) -> None:
        self._server.stop_waiting()
        self._pool.shutdown(cancel_futures=True)

    def databases(self) -> list[str]:
        names = sorted(row[0].strip("`") for row in self._server.rows("SHOW DATABASES"))
        if self.only_database and self.only_database not in names:
            raise IngestError(
                f"The login sees no database `{self.config.database}`. Check `database`."
            )
        return [name for name in names if name == self.only_database or name not in _OWN_DATABASES]

    def tables(self, path: tuple[str, ...]) -> list[Table]:
        self._database = _Database(self._server, path[0])
        if self._database.is_spark:
            self.dialect = "spark"
        # Only its description tells a table from a view.
        return [Table(name, None) for name in self._database.tables]

    def comment(self, path: tuple[str, ...]) -> str | None:
        return self._database.comment()

    def describe(self, path: tuple[str, ...], tables: Sequence[Table]) -> Iterator[Table]:
        return self._pool.map(self._describe, [table.name for table in tables])

    def query(self, sql: str) -> list[Row]:
        return self._server.rows(sql, self.config.profiling.query_timeout_seconds)

    def table_unit(self, path: tuple[str, ...], table: Table, parent: str) -> WorkUnit:
        assert isinstance(table, HiveTable)
        table.description = table.details.get("Comment") or table.parameters.get("comment")
        table.properties = properties(table)
        if table.kind == "external":
            table.subtypes = ["Table"]
            if files := self._files_of(table):
                table.fed_by = {files: []}
        unit = super().table_unit(path, table, parent)
        if self.config.include_ownership and (urn := owner(table)):
            unit.add_owners(urn, type="TECHNICAL_OWNER")
        if table.has_cut_types:
            self.ctx.warn("The whole types of a table's structs cannot be read", ".".join(path))
            self.ctx.keep(unit.urn, aspect="schemaMetadata")
        if table.may_have_cut_sql and table.definition:
            self.ctx.warn(_MAY_BE_CUT, ".".join(path))
        return unit

    def profiles(self, table: Table, measured: Record | None) -> list[Record]:
        assert isinstance(table, HiveTable)
        recorded = statistics(table)
        if measured and recorded:
            measured.body = recorded.body | measured.body
        return super().profiles(table, measured or recorded)

    def _files_of(self, table: HiveTable) -> str | None:
        """Return the URN of the dataset at an external table's location, if it gets an edge."""
        config, location = self.config, table.details.get("Location")
        if not location or config.emit_storage_lineage is False:
            return None
        find = storage_urn if config.emit_storage_lineage else lake_urn
        return find(location, config.env, self.ctx)

    def _describe(self, name: str) -> Table:
        try:
            return self._database.describe(name)
        except ReadError as error:
            return Table(name, error=str(error))


class HiveSource(RelationalSource):
    """Tables and views of Apache Hive, Spark's Thrift server, Databricks or HDInsight."""

    config: HiveConfig

    def __init__(self, config: HiveConfig) -> None:
        super().__init__(config)
        with needing_extra("hive"):
            import_module("ingest.sources.hive.server")

    def identify_system(self) -> str:
        return address(f"hive://{self.config.host_port}/{self.config.database or ''}")

    @contextmanager
    def connect(self, ctx: Context) -> Iterator[Reader]:
        from ingest.sources.hive.server import Server

        with (
            closing(Server(self.config)) as server,
            closing(HiveReader(self.config, ctx, server)) as reader,
        ):
            yield reader
