"""Trino's catalogs, schemas, tables and recent queries, for the walk."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ingest import ColumnType, Context, IngestError
from ingest.lineage import Execution
from ingest.relational import Column, Reader, ReadError, Table
from ingest.sources.trino import queries
from ingest.sources.trino.config import TrinoConfig
from ingest.sources.trino.connectors import Connector
from ingest.sources.trino.view_names import ViewNames

if TYPE_CHECKING:
    from ingest.sources.trino.server import Server

_OWN_CONNECTORS = ("system", "jmx")
# Each table takes three stages, and a query may have 150 by default.
_SNAPSHOTS_IN_A_QUERY = 15
_TYPES: dict[str, ColumnType] = {
    "ipaddress": "string",
    **dict.fromkeys(("HyperLogLog", "P4HyperLogLog", "SetDigest", "tdigest", "Geometry"), "bytes"),
}
_TYPE_NAMES = """
    boolean tinyint smallint integer bigint real double decimal varchar char varbinary json date
    time timestamp interval array map row uuid ipaddress
"""
# Older servers do not quote the name of a row's field, even if it has a space or a colon in it.
_BARE_FIELD = re.compile(
    r'(?:(?<=row\()|(?<=, ))([^,()"]+?)'
    rf"(?= (?:{'|'.join(_TYPE_NAMES.split())})(?:[(,)]| with| day| year))"
)
_NO_DATABASE = (
    "A catalog's tables get no edge from the system behind it; "
    "set its `connector_database` in `catalog_to_connector_details`"
)
_NO_DEFAULTS = "The query history is left out, since the schema in which each ran cannot be read"


class TrinoReader(Reader):
    """Reads catalogs as databases. A batch of tables takes three queries or a few more."""

    config: TrinoConfig

    def __init__(self, config: TrinoConfig, ctx: Context, server: "Server") -> None:
        super().__init__("trino", config, ctx)
        self._server, self.only_database = server, (config.database or "").lower()
        self._connectors: dict[str, str] = {}
        """By catalog."""
        self._view_names = ViewNames(server)

    def databases(self) -> list[str]:
        found = dict(self._server.rows(queries.CATALOGS))
        if self.only_database and self.only_database not in found:
            raise IngestError(
                f"The login sees no catalog `{self.config.database}`. Check `database`, "
                f"and that `{self.config.username}` may use it."
            )
        self._connectors = {
            name: connector
            for name, connector in sorted(found.items())
            if name == self.only_database or connector not in _OWN_CONNECTORS
        }
        return [*self._connectors]

    def schemas(self, database: str) -> list[str]:
        config, rows = self.config, self._server.rows
        if config.include_query_history:
            # The coordinator forgets its oldest queries to make room for ours.
            with suppress(ReadError):
                _ = self._history
        names = [name for (name,) in rows(queries.schemas(database))]
        self._materialized = rows(queries.materialized_views(database))
        details = {name.lower(): each for name, each in config.catalog_to_connector_details.items()}
        connector = self._connector = Connector(self._connectors[database], details.get(database))
        if config.ingest_lineage_to_connectors and connector.platform and connector.lacks_database:
            self.ctx.warn(_NO_DATABASE, database)
        return [name for name in names if name != "information_schema"]

    def allows_container(self, path: tuple[str, ...]) -> bool:
        """The history also names Trino's own tables."""
        is_own = path[0] not in self._connectors or path[1:] == ("information_schema",)
        return not is_own and super().allows_container(path)

    def tables(self, path: tuple[str, ...]) -> list[Table]:
        tables = {
            name: Table(name, "view" if type == "VIEW" else "table")
            for name, type in self._server.rows(queries.tables(*path))
        }
        for schema, name, sql, comment, storage_schema, storage in self._materialized:
            if schema == path[1]:
                tables[name] = Table(name, "materialized view", description=comment, definition=sql)
            if storage_schema == path[1]:
                tables.pop(storage, None)
        return [*tables.values()]

    def describe(self, path: tuple[str, ...], tables: Sequence[Table]) -> list[Table]:
        (catalog, schema), rows = path, self._server.rows
        named = {table.name: table for table in tables}
        for name, *column in rows(queries.columns(catalog, schema, named)):
            named[name].columns.append(_column(*column))
        for name, comment in rows(queries.comments(catalog, schema, named)):
            named[name].description = comment or named[name].description
        if views := [table.name for table in tables if table.kind == "view"]:
            for name, sql in rows(queries.definitions(catalog, schema, views)):
                named[name].definition = sql
        # Trino passes over a table that its connector cannot open.
        described = [table for table in tables if table.columns]
        if self.config.include_view_lineage:
            self._view_names.complete(path, (table for table in described if table.is_view))
        stored = [table for table in described if not table.is_view]
        for table in stored if self.config.ingest_lineage_to_connectors else ():
            if urn := self._connector.urn(schema, table.name):
                columns = table.columns if self.config.include_column_lineage else []
                table.fed_by = {urn: [column.name for column in columns]}
        if self.config.include_table_statistics and self._connectors[catalog] == "iceberg":
            for start in range(0, len(stored), _SNAPSHOTS_IN_A_QUERY):
                self._add_statistics(catalog, schema, stored[start : start + _SNAPSHOTS_IN_A_QUERY])
        return described

    def is_hidden(self, path: tuple[str, ...]) -> bool:
        try:
            self._server.rows(queries.probe(path))
        except ReadError as error:
            return not re.search("does not exist|not found", str(error))
        return True

    def query(self, sql: str) -> list[Any]:
        return self._server.rows(sql, self.config.profiling.query_timeout_seconds)

    def history(self) -> list[Execution]:
        return self._history

    @cached_property
    def _history(self) -> list[Execution]:
        return [*self._recent_queries()]

    def _recent_queries(self) -> Iterator[Execution]:
        rows = self._server.rows(queries.HISTORY)
        try:
            defaults = self._server.query_defaults()
        except ReadError as error:
            self.ctx.warn(_NO_DEFAULTS, error)
            return
        for id, sql, user, source, time in rows:
            if source != self._server.source and id in defaults:
                catalog, schema = defaults[id]
                # The server keeps no session, so a USE must not outlast its own query.
                yield Execution(sql, f"query {id}", time, user, id, id, catalog, schema)

    def _add_statistics(self, catalog: str, schema: str, tables: list[Table]) -> None:
        named = {table.name: table for table in tables}
        try:
            rows = self._server.rows(queries.snapshots(catalog, schema, named))
        except ReadError as error:
            if len(tables) == 1 or error.final:
                detail = f"{catalog}.{schema}.{', '.join(named)}: {error}"
                self.ctx.warn("A table's statistics cannot be read", detail)
            else:
                for table in tables:
                    self._add_statistics(catalog, schema, [table])
            return
        for name, time, summary in rows:
            totals = {
                key: int(value) for key, value in (summary or {}).items() if value.isdecimal()
            }
            table = named[name]
            table.last_changed, table.stored_bytes = time, totals.get("total-files-size")
            # The total still counts the rows that delete files take away.
            if not totals.get("total-delete-files"):
                table.stored_rows = totals.get("total-records")


def _column(name: str, type: str, nullable: str, comment: str | None, extra: str | None) -> Column:
    if "row(" in type:
        type = _BARE_FIELD.sub(lambda f: f[1] if f[1].isidentifier() else f'"{f[1]}"', type)
    is_partition = extra == "partition key"
    return Column(
        name, type, _TYPES.get(type), nullable == "YES", comment, partition_key=is_partition
    )
