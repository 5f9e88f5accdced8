"""Reading the tables of one database."""

import re
import threading
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

from ingest.relational import ReadError
from ingest.sources.hive.describe import HiveTable, quoted, read_description

if TYPE_CHECKING:
    from ingest.sources.hive.server import Server

_ONLY_SPARKS_OWN = re.compile(
    r"\[(?:(?:transient_lastDdlTime|view\.[\w.]+)=[^=]*?(?:, |(?=\]$)))*\]"
)
_BULK_FROM = 20


class Database:
    """Lists a database's tables. `describe` may be called from several threads."""

    def __init__(self, server: "Server", name: str) -> None:
        self._server, self.name = server, name
        rows = server.rows(f"SHOW TABLES IN {quoted(name)}")
        # Spark gives (database, table, temporary), and Hive the table alone.
        self.is_spark = any(len(row) > 1 for row in rows)
        self.tables = sorted(
            row[1] if self.is_spark else row[0] for row in rows if not any(row[2:3])
        )
        self._types: dict[str, dict[str, str]] | None = None
        self._lookups = 0
        self._lock = threading.Lock()

    def comment(self) -> str | None:
        rows = self._server.rows(f"DESCRIBE DATABASE {quoted(self.name)}")
        return next((row[1] for row in rows if row[0] == "Comment" or len(row) > 2), None)

    def describe(self, table: str) -> HiveTable:
        name = quoted(self.name, table)
        found = read_description(
            table, self._server.rows(f"DESCRIBE FORMATTED {name}"), padded=not self.is_spark
        )
        if not self.is_spark:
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
