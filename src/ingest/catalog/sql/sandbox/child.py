"""The process that holds DuckDB. Each line of its input is a call, and of its output a reply."""

import faulthandler
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any

import duckdb
import msgspec

from ingest.catalog.sql.sandbox.needs import ONLY_SELECT, RefusedError, needs_of
from ingest.catalog.sql.sandbox.values import distinct_names, plain
from ingest.catalog.sql.tables import DAY, TABLES, TEXT, TEXTS, TIME, FlatColumn

_SETTINGS: dict[str, Any] = {
    # With more, the order of rows would differ from one time to the next.
    "threads": 1,
    "temp_directory": "",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "secret_directory": "none",
    "python_enable_replacements": False,
}
_OF_DATASET = ("dataset", "dataset_name")
_BESIDE_DUCKDB = 2**30
_ROWS_AT_A_TIME, _ERROR_LINES, _ERROR_LENGTH = 100, 4, 1000
_FORMULA = r"^[ \n]*[-=+@\t\r]"


class Child:
    """Holds the tables, and answers the calls of `Sandbox`."""

    def __init__(self, memory: int, seconds: float, folder: str | None) -> None:
        self._memory, self._seconds, self._folder = memory, seconds, folder
        self._duckdb = duckdb.connect(config=_SETTINGS | {"memory_limit": f"{memory}B"})
        self._run = self._duckdb.execute
        self._insert = ""
        self._run("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
        self._run("SET enable_progress_bar = false; CREATE SCHEMA internal")
        if folder:
            self._run("SET allowed_directories = ?", [[folder]])
        self._run("SET enable_external_access = false; SET lock_configuration = true")
        for name in TABLES:
            self.begin(name, TABLES[name].names[:1])

    def begin(self, table: str, wanted: list[str]) -> None:
        """Empty a table. The records that follow have these columns, and the rest are null.

        A record of `columns` has a list for each column, and is stored so, in a third of the room.
        """
        is_nested, columns = table == "columns", TABLES[table].columns
        sent, shown = {}, []
        for column in columns:
            name, is_list = f'"{column.name}"', is_nested and column.name not in _OF_DATASET
            if column.name in wanted or (is_nested and column.name == "name"):
                kind = "BIGINT" if column.type in (DAY, TIME) else column.type
                sent[column.name] = f"{kind}[]" if is_list else kind
                value = f"unnest({name})" if is_list else _converted(column, name)
                shown.append(f"{value} AS {name}")
            else:
                shown.append(f"NULL::{column.type} AS {name}")
        stored, shape = f"internal._{[*TABLES].index(table)}", json.dumps([sent])
        typed = ", ".join(f'"{name}" {kind}' for name, kind in sent.items())
        self._run(f"CREATE OR REPLACE TABLE {stored} ({typed})")
        self._run(f'CREATE OR REPLACE VIEW "{table}" AS SELECT {", ".join(shown)} FROM {stored}')
        self._insert = (
            f"INSERT INTO {stored} SELECT unnest(from_json(?, '{shape}'), max_depth := 2)"
        )

    def add(self) -> None:
        """Add the records on the next line to the table that was begun last."""
        self._run(self._insert, [sys.stdin.buffer.readline().decode()])

    def needs(self, query: str, parameters: dict[str, Any]) -> dict[str, list[str]]:
        """Check a query, and return the columns that it needs of each table."""
        with self._limited():
            statements = self._duckdb.extract_statements(query)
            if len(statements) != 1:
                raise RefusedError(f"Give one query, not {len(statements)}.")
            (text,) = self._run("SELECT json_serialize_sql(?)", [query]).fetchall()[0]
            if (tree := json.loads(text))["error"]:
                pivot = " A PIVOT has to list its values with IN." * ("pivot" in query.lower())
                raise RefusedError(ONLY_SELECT + pivot)
            needs = needs_of(tree)
            # A wrong name is told now, and not after the tables are built.
            self._run(f"EXPLAIN {query}", parameters)
            return needs

    def query(self, query: str, parameters: dict[str, Any], limit: int, size: int) -> Any:
        """Return a query's first rows, up to a number and a size in bytes."""
        with self._limited():
            self._run("BEGIN TRANSACTION READ ONLY")
            try:
                result = self._run(query, parameters)
                names = distinct_names(column[0] for column in result.description)
                rows, room = list[msgspec.Raw](), size
                while some := result.fetchmany(_ROWS_AT_A_TIME):
                    for row in some:
                        if len(rows) == limit:
                            return {"columns": names, "rows": rows, "truncated": True}
                        rows.append(msgspec.Raw(msgspec.json.encode([*map(plain, row)])))
                        if (room := room - len(rows[-1])) < 0:
                            note = f"The result is cut at its limit of {size / 1e6:g} MB."
                            cut = {"truncated": True, "notes": [note]}
                            return {"columns": names, "rows": rows[:-1]} | cut
                return {"columns": names, "rows": rows}
            finally:
                self._run("ROLLBACK")

    def save(self, table: str, format: str) -> int:
        """Write a table into the folder, and return the number of its rows."""
        cells = ", ".join(map(_csv_cell, TABLES[table].columns)) if format == "csv" else "*"
        path = f"{self._folder}/{table}.{format}".replace("'", "''")
        copy = f"""COPY (SELECT {cells} FROM "{table}") TO '{path}' (FORMAT {format})"""
        return int(self._run(copy).fetchall()[0][0])

    def explain(self, error: Exception) -> str:
        """Return what to tell the user of an error."""
        if isinstance(error, duckdb.OutOfMemoryException | MemoryError):
            return f"The query needs more than its {self._memory / 1e9:g} GB of memory."
        lines = [*takewhile(str.strip, str(error).splitlines())][:_ERROR_LINES]
        return "\n".join(lines)[:_ERROR_LENGTH]

    @contextmanager
    def _limited(self) -> Iterator[None]:
        """End the process when the time is up, whatever DuckDB is doing, and if the parent dies."""
        faulthandler.dump_traceback_later(self._seconds, exit=True)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()


def _converted(column: FlatColumn, value: str) -> str:
    """Return the expression for a column as it is shown. Times are sent in milliseconds."""
    if column.type in (DAY, TIME):
        return f"make_timestamp({value} * 1000)::{column.type}"
    return value


def _csv_cell(column: FlatColumn) -> str:
    name = f'"{column.name}"'
    forms = {
        TEXT: f"CASE WHEN regexp_matches({name}, '{_FORMULA}') THEN '''' || {name} ELSE {name} END",
        TEXTS: f"to_json({name})",
        TIME: f"strftime({name}, '%Y-%m-%dT%H:%M:%S.%gZ')",
    }
    return f"{forms.get(column.type, name)} AS {name}"


def _limit_process(memory: int) -> None:
    """Cap the memory that DuckDB's own limit does not count."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # macOS refuses it, and so does a lower limit that is set already.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (memory + _BESIDE_DUCKDB,) * 2)


def main() -> None:
    """Answer calls until the input ends. One that returns nothing has no reply."""
    # A syntax tree is several levels deep for each of a query's.
    sys.setrecursionlimit(10_000)
    calls, out = map(json.loads, sys.stdin.buffer), sys.stdout.buffer
    memory, seconds, folder = next(calls)
    _limit_process(memory)
    child = Child(memory, seconds, folder)
    for method, *arguments in calls:
        try:
            if (result := getattr(child, method)(*arguments)) is None:
                continue
            reply = msgspec.json.encode({"result": result})
        except Exception as error:
            reply = json.dumps({"error": child.explain(error)}).encode()
        out.writelines([reply, b"\n"])
        out.flush()
        if reply.startswith(b'{"error"') and method in ("begin", "add"):
            return


if __name__ == "__main__":
    main()
