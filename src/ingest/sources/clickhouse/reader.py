"""ClickHouse's databases, tables and query log, for the walk."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ingest import Context, IngestError
from ingest.lineage import Execution
from ingest.relational import Reader, ReadError, Table
from ingest.sources.clickhouse.config import ClickHouseConfig
from ingest.sources.clickhouse.history import OWN_DATABASES, executions
from ingest.sources.clickhouse.tables import (
    ClickHouseTable,
    TableRow,
    column_of,
    id_of,
    match_by_name,
    sort_key,
    table_of,
    target_of,
)

if TYPE_CHECKING:
    from ingest.sources.clickhouse.server import Server

_DATABASES = "SELECT name, comment, engine, uuid FROM system.databases ORDER BY name"
_TABLES = f"""
    SELECT {", ".join(TableRow._fields)} FROM system.tables
    WHERE database = {{database:String}} AND NOT is_temporary AND NOT startsWith(name, '.inner')
"""
_COLUMNS = """
    SELECT table, name, type, comment, is_in_partition_key, is_in_primary_key, default_kind
    FROM system.columns
    WHERE database = {database:String} AND table IN {tables:Array(String)} ORDER BY position
"""
_LAST_CHANGES = """
    SELECT table, toInt64(toUnixTimestamp(max(modification_time))) * 1000 FROM system.parts
    WHERE database = {database:String} AND active GROUP BY table
"""
_MATERIALIZED_VIEWS = """
    WITH views AS (
        SELECT database, name AS table, create_table_query AS definition FROM system.tables
        WHERE database IN {databases:Array(String)} AND engine = 'MaterializedView'
    )
    SELECT database, table, definition, groupArray(name)
    FROM (
        SELECT database, table, name FROM system.columns
        WHERE database IN {databases:Array(String)}
            AND table IN (SELECT table FROM views)
    ) AS columns JOIN views USING (database, table)
    GROUP BY database, table, definition
"""
_EXISTS = "EXISTS TABLE {database:Identifier}.{table:Identifier}"
# Listing the tables of any other kind of database would ask the system behind it.
_LOCAL_ENGINES = ("Atomic", "Ordinary", "Replicated", "Shared", "Memory", "Overlay")


class ClickHouseReader(Reader):
    """Reads a database with three queries of the system tables."""

    config: ClickHouseConfig
    # The names go into the URL.
    batch_size = 200
    # Dropping a partition leaves the times of the other parts as they were.
    dates_every_change = False

    def __init__(self, config: ClickHouseConfig, ctx: Context, server: "Server") -> None:
        super().__init__("clickhouse", config, ctx)
        self._server, self.only_database = server, config.database
        self._changes: dict[str, int] = {}
        self.history_omits = [
            *([] if config.include_query_log_lineage else ["lineage", "queries", "query_usage"]),
            *([] if config.include_usage_statistics else ["usage", "query_usage"]),
        ]

    def databases(self) -> list[str]:
        rows = self._server.rows(_DATABASES)
        self._comments: dict[str, str] = {name: comment for name, comment, *_ in rows}
        self._ids = {name: id_of(uuid) for name, *_, uuid in rows}
        self._local = [name for name, _, engine, _ in rows if engine in _LOCAL_ENGINES]
        if self.only_database and self.only_database not in self._comments:
            raise IngestError(
                f"The login sees no database `{self.only_database}`. Check `database`, "
                f"and that `{self.config.username}` has SHOW on it."
            )
        return [name for name in self._comments if not self._is_servers_own(name)]

    def allows_container(self, path: tuple[str, ...]) -> bool:
        """The history also names ClickHouse's own tables."""
        return not self._is_servers_own(path[0]) and super().allows_container(path)

    def comment(self, path: tuple[str, ...]) -> str | None:
        return self._comments[path[0]] or None

    def container_id(self, path: tuple[str, ...]) -> str | None:
        return self._ids[path[0]]

    def tables(self, path: tuple[str, ...]) -> list[Table]:
        statistics = self.config.include_table_statistics
        rows = self._server.rows(_TABLES, database=path[0])
        self._changes = self._last_changes(path[0]) if statistics and rows else {}
        return [table_of(TableRow(*row), statistics=statistics) for row in rows]

    def describe(self, path: tuple[str, ...], tables: Sequence[Table]) -> list[Table]:
        named = {table.name: table for table in tables}
        rows = self._server.rows(_COLUMNS, database=path[0], tables=[*named])
        for table, name, type, comment, in_partition_key, in_primary_key, default in rows:
            column = column_of(name, type, comment, in_partition_key)
            column.may_be_profiled = default != "EPHEMERAL"
            named[table].columns.append(column)
            named[table].primary_key += [name] if in_primary_key else []
        for table in tables:
            assert isinstance(table, ClickHouseTable)
            table.last_changed = self._changes.get(table.name)
            sort_key(table)
            if table.is_view:
                match_by_name(table)
            elif self.config.include_table_lineage:
                table.fed_by = self._feeds(path[0], table)
        # A view with parameters has no columns until it is called.
        return [table for table in tables if table.columns or table.is_view]

    def is_hidden(self, path: tuple[str, ...]) -> bool:
        """The server refuses the question about a table that the login may not see."""
        [(exists,)] = self._server.rows(_EXISTS, database=path[0], table=path[1])
        return bool(exists)

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        return self._server.limited_rows(sql, self.config.profiling.query_timeout_seconds)

    def history(self) -> Iterator[Execution]:
        return executions(self._server, self.config, self.ctx)

    def _is_servers_own(self, database: str) -> bool:
        return database in OWN_DATABASES and database != self.only_database

    def _last_changes(self, database: str) -> dict[str, int]:
        try:
            return dict(self._server.rows(_LAST_CHANGES, database=database))
        except ReadError as error:
            self.ctx.warn(
                "The last changes of a database's tables cannot be read", f"{database}: {error}"
            )
            return {}

    def _feeds(self, database: str, table: ClickHouseTable) -> dict[str, list[str]]:
        feeds = dict(self._writers.get((database, table.name), {}))
        if table.shard:
            feeds[self.namer.urn(table.shard)] = [column.name for column in table.columns]
        return feeds

    @cached_property
    def _writers(self) -> dict[tuple[str, str], dict[str, list[str]]]:
        """By a table's path, the materialized views that fill it: their URNs and columns."""
        writers: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(dict)
        rows = self._server.rows(_MATERIALIZED_VIEWS, databases=self._local)
        for database, name, definition, columns in rows:
            if target := target_of(definition):
                writers[target][self.namer.urn((database, name))] = columns
        return writers
