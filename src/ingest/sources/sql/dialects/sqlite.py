"""SQLite's pragmas, which keep each type as it was declared."""

import re
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any, TypeVar

from msgspec import Struct

from ingest import ColumnType
from ingest.relational import Column, ForeignKey, Kind, Table
from ingest.sources.sql.dialects.inspector import InspectorCatalog

_T = TypeVar("_T")
# Any text is a type to SQLite. The first of these that it contains decides.
_TYPES: dict[str, ColumnType] = {
    "BOOL": "boolean",
    "JSON": "record",
    "TIME|INTERVAL": "time",
    "DATE": "date",
    "CHAR|CLOB|TEXT|STRING|UUID": "string",
    "BLOB|BINARY|BYTE|POINT": "bytes",
    "INT|REAL|FLOA|DOUB|NUM|DEC|MONEY": "number",
}
_NAME = r"""("(?:[^"]|"")+"|`[^`]+`|\[[^\]]+\]|\w+)"""
_NAMED_KEY = re.compile(rf"CONSTRAINT\s+{_NAME}\s+FOREIGN\s+KEY\s*\(([^)]*)\)", re.IGNORECASE)
_HIDDEN = 1
_NO_TABLE = re.compile(r"no such table: (?:main\.)?(.+)", re.DOTALL)
# The authorizer is not told of the columns that such a join compares.
_JOIN_BY_NAME = re.compile(r"\b(?:using|natural)\b", re.IGNORECASE)


class _ColumnRow(Struct):
    name: str
    type: str
    required: int
    place_in_key: int
    hidden: int


class _KeyRow(Struct):
    """Holds one column of a foreign key."""

    id: int
    place: int
    table: str
    column: str
    referred: str | None


class SQLiteCatalog(InspectorCatalog):
    """Asks the pragmas about a batch of tables at a time."""

    def schemas(self) -> dict[str, str | None]:
        # This fails for a file that is no database.
        self._ask("PRAGMA schema_version")
        return {"main": None}

    def relations(self, schema: str) -> dict[str, Kind]:
        query = "SELECT name, type, rowid, rootpage FROM sqlite_master"
        rows, shadows = self._ask(f"{query} WHERE type IN ('table', 'view')"), set()
        # A virtual table's storage. The pragma is slow among many views, and needs SQLite 3.37.
        if any(row.type == "table" and not row.rootpage for row in rows):
            listed = self.connection.exec_driver_sql("PRAGMA table_list")
            shadows = (
                {r.name for r in listed if r.type == "shadow"} if listed.returns_rows else set()
            )
        found = [r for r in rows if not r.name.startswith("sqlite_") and r.name not in shadows]
        self._places = {row.name: row.rowid for row in found}
        self._spellings: dict[str, str] = {name.lower(): name for name in self._places}
        return {row.name: row.type for row in found}

    def describe(self, schema: str, relations: Mapping[str, Kind]) -> dict[str, Table]:
        columns, references = self._columns(relations), self._references(relations)
        targets = {self._spelt(row.table) for rows in references.values() for row in rows}
        columns |= self._columns(targets - columns.keys())
        definitions, tables = self._definitions(relations), {}
        for name, kind in relations.items():
            rows, sql = columns[name], definitions.get(name, "")
            key = _primary_key(rows)
            # A lone INTEGER key is the row id, which is never null.
            row_id = [r.name for r in rows if key == [r.name] and r.type.upper() == "INTEGER"]
            tables[name] = Table(
                name,
                kind,
                definition=sql if kind == "view" else None,
                columns=[
                    Column(r.name, r.type, _type(r.type), not r.required and r.name not in row_id)
                    for r in rows
                    if r.hidden != _HIDDEN
                ],
                primary_key=key,
                foreign_keys=[*self._foreign_keys(schema, sql, references[name], columns)],
            )
        return {name: table for name, table in tables.items() if table.columns}

    def reads_of(self, view: str) -> dict[tuple[str, ...], list[str]]:
        """Return the tables and columns that SQLite's authorizer is asked about for a view.

        The view is compiled in an empty database, on stand-ins for what it names. In its own, the
        authorizer would also name all that lies behind the views that it reads.
        """
        sql, reads = self._definitions([view]).get(view, ""), dict[str, list[str]]()

        def note(action: int, table: str | None, column: str | None, *_: object) -> int:
            if action == sqlite3.SQLITE_READ and table in reads and column:
                reads[table].append(column)
            return sqlite3.SQLITE_OK

        with closing(sqlite3.connect(":memory:")) as empty:
            empty.execute(sql)
            empty.set_authorizer(note)
            while written := _first_missing_table(empty, view):
                table = self._spelt(written)
                columns = ", ".join(_quoted(row.name) for row in self._columns([table])[table])
                empty.execute(f"CREATE TABLE {_quoted(table)} ({columns})")
                reads[table] = ["*"] if _JOIN_BY_NAME.search(sql) else []
        return {(table,): columns for table, columns in reads.items()}

    def _ask(self, query: str, *parameters: object) -> Any:
        return self.connection.exec_driver_sql(query, parameters).all()

    def _spelt(self, table: str) -> str:
        """Return a table's own name, which SQL may write in any case."""
        return self._spellings.get(table.lower(), table)

    def _definitions(self, names: Collection[str]) -> dict[str, str]:
        """Return the CREATE statements of these tables and views."""
        query = "SELECT name, coalesce(sql, '') FROM sqlite_master WHERE type IN ('table', 'view')"
        # The names have no index, and a row moves when its table is made anew.
        places = [self._places[name] for name in names]
        found = dict(self._ask(f"{query} AND rowid IN ({_marks(places)})", *places))
        if moved := [name for name in names if name not in found]:
            found.update(self._ask(f"{query} AND name IN ({_marks(moved)})", *moved))
        return found

    def _columns(self, tables: Collection[str]) -> dict[str, list[_ColumnRow]]:
        fields = 'p.name, p.type, p."notnull", p.pk, p.hidden'
        return self._pragma("table_xinfo", fields, _ColumnRow, tables)

    def _references(self, tables: Collection[str]) -> dict[str, list[_KeyRow]]:
        fields = 'p.id, p.seq, p."table", p."from", p."to"'
        return self._pragma("foreign_key_list", fields, _KeyRow, tables)

    def _pragma(
        self, name: str, fields: str, row_type: Callable[..., _T], tables: Collection[str]
    ) -> dict[str, list[_T]]:
        """Return a pragma's rows for each of these tables, from one query."""
        listed = f"(VALUES {_marks(tables)}) t"
        query = f"SELECT t.column1, {fields} FROM {listed}, pragma_{name}(t.column1) p"
        found: dict[str, list[_T]] = {table: [] for table in tables}
        for table, *values in self._ask(query, *tables) if tables else ():
            found[table].append(row_type(*values))
        return found

    def _foreign_keys(
        self, schema: str, sql: str, rows: list[_KeyRow], columns: Mapping[str, list[_ColumnRow]]
    ) -> Iterator[ForeignKey]:
        names = {
            tuple(_unquoted(column).lower() for column in listed.split(",")): _unquoted(name)
            for name, listed in (_NAMED_KEY.findall(sql) if rows else ())
        }
        for _, group in groupby(sorted(rows, key=attrgetter("id", "place")), attrgetter("id")):
            pairs = [*group]
            target = self._spelt(pairs[0].table)
            spellings = {row.name.lower(): row.name for row in columns[target]}
            # A key may leave out the columns that it refers to.
            referred = [spellings.get(p.referred.lower(), p.referred) for p in pairs if p.referred]
            own = [pair.column for pair in pairs]
            name = names.get(tuple(column.lower() for column in own))
            yield ForeignKey(name, own, (schema, target), referred or _primary_key(columns[target]))


def _first_missing_table(database: sqlite3.Connection, view: str) -> str | None:
    """Compile a query on a view, and return the name of a table that it lacks."""
    try:
        database.execute(f"EXPLAIN SELECT * FROM {_quoted(view)}").close()
    except sqlite3.OperationalError as error:
        if missing := _NO_TABLE.fullmatch(str(error)):
            return missing[1]
        raise
    return None


def _marks(parameters: Collection[object]) -> str:
    return ", ".join(["(?)"] * len(parameters))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _primary_key(columns: list[_ColumnRow]) -> list[str]:
    in_key = sorted((row.place_in_key, row.name) for row in columns if row.place_in_key)
    return [name for _, name in in_key]


def _unquoted(name: str) -> str:
    return name.strip().strip('"`[]')


@lru_cache(maxsize=256)
def _type(declared: str) -> ColumnType:
    return next((t for regex, t in _TYPES.items() if re.search(regex, declared.upper())), "null")
