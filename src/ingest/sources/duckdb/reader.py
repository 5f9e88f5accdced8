"""A DuckDB file's schemas, tables and views, for the walk."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Timer
from typing import Any

import duckdb

from ingest import ColumnType, Context, IngestError
from ingest.lineage import Execution
from ingest.relational import Column, ForeignKey, PartialNames, Reader, ReadError, Table
from ingest.sources.duckdb.config import DuckDBConfig
from ingest.sources.duckdb.names import spelt_out
from ingest.sources.duckdb.query_log import LogFile

# A view may name any file or URL, and binding it would fetch that.
_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False, "enable_external_access": False}
_OWN_SCHEMAS = ("information_schema", "pg_catalog")
_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("BIGNUM", "VARINT"), "number"),
    **dict.fromkeys(("BIT", "GEOMETRY"), "bytes"),
}
_IN_SCHEMA = "WHERE database_name = $1 AND schema_name = $2"
_SCHEMAS = "SELECT schema_name, comment FROM duckdb_schemas() WHERE database_name = $1"
_TABLES = f"""
    SELECT table_name, 'table', comment, NULL FROM duckdb_tables() {_IN_SCHEMA} UNION ALL
    SELECT view_name, 'view', comment, sql FROM duckdb_views() {_IN_SCHEMA} AND NOT internal
"""
_NAMES = f"SELECT DISTINCT table_name FROM duckdb_columns() {_IN_SCHEMA}"
_COLUMNS = f"""
    SELECT table_name, column_name, data_type, is_nullable, comment FROM duckdb_columns()
    {_IN_SCHEMA} AND column_name IS NOT NULL ORDER BY column_index
"""
_KEYS = f"""
    SELECT table_name, constraint_name, constraint_column_names, referenced_table,
        referenced_column_names
    FROM duckdb_constraints() {_IN_SCHEMA} AND constraint_type LIKE '% KEY'
"""


def open_file(path: Path) -> duckdb.DuckDBPyConnection:
    """Open a database read-only, or say why that cannot be done."""
    if not path.is_file():
        raise IngestError(f"There is no file {path}. Check `path`.")
    try:
        # DuckDB would take a relative name such as `md:shop` for the address of a service.
        return duckdb.connect(path.absolute(), read_only=True, config=_SETTINGS)
    except duckdb.Error as error:
        if "set lock" in str(error) or "different configuration" in str(error):
            raise IngestError(
                f"Another program has {path} open for writing, and DuckDB then lets nobody read "
                "it. Close that program, or set `path` to a copy with the same file name."
            ) from None
        if _is_other_kind(path):
            raise IngestError(f"{path} is not a DuckDB database. Check `path`.") from None
        raise IngestError(f"Cannot open {path}: {_first_line(error)}") from None


def _is_other_kind(path: Path) -> bool:
    """Return whether a file lacks the mark of a DuckDB database."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(12)[8:] != b"DUCK"
    return False


class DuckDBReader(Reader):
    """Reads a schema's tables, columns and keys with one query each."""

    config: DuckDBConfig
    batch_size = 100

    def __init__(self, config: DuckDBConfig, ctx: Context, db: duckdb.DuckDBPyConnection) -> None:
        super().__init__("duckdb", config, ctx)
        self._db = db
        self._comments: dict[str, str | None] = {}

    def databases(self) -> list[str]:
        [(self._database,)] = self._rows("SELECT current_database()")
        return [self._database]

    def schemas(self, database: str) -> Iterable[str]:
        self._comments = dict(self._rows(_SCHEMAS, database))
        return self._comments

    def comment(self, path: tuple[str, ...]) -> str | None:
        return self._comments[path[1]] if path[1:] else None

    def allows_container(self, path: tuple[str, ...]) -> bool:
        """The log also names DuckDB's own tables, and those of attached files."""
        is_ours = path[0] == self._database and not (path[1:] and path[1] in _OWN_SCHEMAS)
        return is_ours and super().allows_container(path)

    def tables(self, path: tuple[str, ...]) -> Iterable[Table]:
        tables = {
            name: Table(name, kind, description=comment, definition=sql)
            for name, kind, comment, sql in self._rows(_TABLES, *path)
        }
        for table, name, type, nullable, comment in self._rows(_COLUMNS, *path):
            if table in tables:
                tables[table].columns.append(_column(name, type, nullable, comment))
        folded = {name.lower(): table for name, table in tables.items()}
        for table, name, columns, target, referred in self._rows(_KEYS, *path):
            own = _as_spelt(columns, tables[table])
            if target:
                # A key keeps the names in the case in which they were typed.
                other = tables.get(target) or folded.get(target.lower()) or Table(target)
                key = ForeignKey(name, own, (other.name,), _as_spelt(referred, other))
                tables[table].foreign_keys.append(key)
            else:
                tables[table].primary_key = own
        if path[1] != "main":
            self._look_in_main(tables.values())
        return tables.values()

    def describe(self, path: tuple[str, ...], tables: Sequence[Table]) -> Sequence[Table]:
        for view in (table for table in tables if table.is_view):
            self._renew_columns(path, view)
        counted = [table for table in tables if not table.is_view]
        if counted and self.config.include_table_statistics:
            # DuckDB's own estimate still has the deleted rows, and a count costs little.
            counts = (f"(SELECT count(*) FROM {_quoted(*path, table.name)})" for table in counted)
            for table, rows in zip(
                counted, *self._rows(f"SELECT {', '.join(counts)}"), strict=True
            ):
                table.row_count = table.stored_rows = rows
        return tables

    def query(self, sql: str) -> list[Any]:
        timer = Timer(self.config.profiling.query_timeout_seconds, self._db.interrupt)
        timer.start()
        try:
            return self._rows(sql)
        finally:
            timer.cancel()

    def history(self) -> Iterable[Execution]:
        if not (path := self.config.query_log):
            return ()
        log = LogFile(path, self._database, lru_cache(10_000)(self._is_valid_query), self.ctx)
        return spelt_out(log.executions(), self._database, {*self._comments})

    def _is_valid_query(self, sql: str) -> bool:
        """Return whether SQL is one query whose tables and columns exist. It is not run."""
        with suppress(duckdb.Error):
            if [each.type.name for each in self._db.extract_statements(sql)] == ["SELECT"]:
                self._db.execute(f"PREPARE logged AS {sql}")
                return True
        return False

    def _look_in_main(self, tables: Collection[Table]) -> None:
        """Complete the bare names in a schema's views which, not being there, are in `main`."""
        own = {table.name.lower() for table in tables}
        views = [table for table in tables if table.is_view]
        places: dict[tuple[str, ...], tuple[str, ...]] = {
            (name,): ("main",) for name in (self._names_in_main - own if views else ())
        }
        for view in views if places else ():
            view.traced_sql = PartialNames(view.definition or "", "duckdb").completed(places)

    @cached_property
    def _names_in_main(self) -> set[str]:
        return {name.lower() for (name,) in self._rows(_NAMES, self._database, "main") if name}

    def _renew_columns(self, path: tuple[str, ...], view: Table) -> None:
        """Ask what a view gives now. The catalog has the columns that it had when it was made."""
        comments = {column.name: column.description for column in view.columns}
        # Those have to do for a view that reads a file, or a table that has gone.
        with suppress(ReadError):
            rows = self._rows(f"DESCRIBE {_quoted(*path, view.name)}")
            view.columns = [
                _column(name, type, True, comments.get(name)) for name, type, *_ in rows
            ]

    def _rows(self, sql: str, *parameters: object) -> list[Any]:
        try:
            return self._db.execute(sql, parameters).fetchall()
        except duckdb.InterruptException:
            message = "it took longer than `profiling.query_timeout_seconds`"
            raise ReadError(message, final=True) from None
        except duckdb.Error as error:
            raise ReadError(_first_line(error)) from None


def _column(name: str, type: str, nullable: bool, comment: str | None) -> Column:
    return Column(name, type, _TYPES.get(type), nullable, comment)


def _as_spelt(names: list[str], table: Table) -> list[str]:
    spellings = {column.name.lower(): column.name for column in table.columns}
    return [spellings.get(name.lower(), name) for name in names]


def _quoted(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
