"""Many rows at once. SQLAlchemy's own handling of each row would cost more than the SQL."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any, Literal, TypeVar

from sqlalchemy import Column, Connection, Dialect, Table
from sqlalchemy.exc import DBAPIError

_T = TypeVar("_T")
_Rows = Iterable[Sequence[Any]]
_Present = Literal["fail", "keep", "replace"]
_CHUNK = 400


def chunks(items: Iterable[_T], size: int = _CHUNK) -> Iterator[list[_T]]:
    """Yield lists short enough for one `IN (...)` and for flat memory."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def fetch_rows(connection: Connection, query: str, *parameters: object) -> list[Any]:
    """Return a query's rows as plain tuples. Each parameter is a `?` in the query."""
    try:
        return list(execute(connection, query, *parameters).fetchall())
    except connection.dialect.loaded_dbapi.Error as error:
        raise DBAPIError(query, None, error) from error


def execute(connection: Connection, query: str, *parameters: object) -> Any:
    """Run a statement on the driver itself, and return its cursor."""
    driver: Any = connection.connection.driver_connection
    try:
        if _is_sqlite(connection):
            return driver.execute(query, parameters)
        return driver.execute(query.replace("?", "%b"), parameters, binary=True)
    except connection.dialect.loaded_dbapi.Error as error:
        raise DBAPIError(query, None, error) from error


def highest(connection: Connection, column: Column[Any]) -> int:
    """Return the greatest number in an indexed column, or 0 if it has none."""
    # The condition lets the database use an index that has only such rows.
    query = f"SELECT max({column.name}) FROM {column.table.name} WHERE {column.name} IS NOT NULL"
    return fetch_rows(connection, query)[0][0] or 0


def fetch_among(
    connection: Connection, query: str, keys: Iterable[str] | Iterable[int], *parameters: object
) -> list[Any]:
    """Return the rows of a query that ends with the column which is to be among `keys`."""
    rows = []
    for chunk in chunks(keys):
        if _is_sqlite(connection):
            among = f"{query} IN ({','.join('?' * len(chunk))})"
            rows += fetch_rows(connection, among, *parameters, *chunk)
        else:
            kind = "text" if isinstance(chunk[0], str) else "integer"
            rows += fetch_rows(connection, f"{query} = ANY(?::{kind}[])", *parameters, chunk)
    return rows


def fetch_for(connection: Connection, query: str, given: _Rows, *parameters: object) -> list[Any]:
    """Run a query that reads `given` as a table of that name, with `column1` and so on.

    It may end in `CROSS JOIN LATERAL table alias WHERE ...`, to search that table once for each
    row. SQLite does so for any cross join. PostgreSQL would rather join first and filter later.
    """
    head, lateral, search = query.partition("LATERAL ")
    if lateral and not _is_sqlite(connection):
        search = f"LATERAL (SELECT * FROM {search} OFFSET 0) {search.split()[1]}"
    rows = []
    for chunk in chunks(given):
        values = ",".join([f"({','.join('?' * len(chunk[0]))})"] * len(chunk))
        whole = f"WITH RECURSIVE given AS (VALUES {values}) {head}{search}"
        rows += fetch_rows(connection, whole, *chain.from_iterable(chunk), *parameters)
    return rows


def insert_rows(
    connection: Connection, table: Table, rows: _Rows, present: _Present = "fail"
) -> None:
    """Insert rows that have all of the table's columns. `present` is for keys that are taken."""
    _execute_many(connection, _insert(connection.dialect, table, present), rows)


def delete_rows(connection: Connection, table: Table, keys: _Rows) -> None:
    """Delete rows by their whole primary keys."""
    _execute_many(connection, _delete(connection.dialect, table), keys)


def update_rows(connection: Connection, table: Table, column: str, rows: _Rows) -> None:
    """Set one column. Each row is its new value, then a whole primary key."""
    _execute_many(connection, _update(connection.dialect, table, column), rows)


@lru_cache
def _insert(dialect: Dialect, table: Table, present: _Present) -> str:
    names = table.c.keys()
    key = table.primary_key.columns.keys()
    others = ", ".join(f'"{name}" = excluded."{name}"' for name in names if name not in key)
    conflict = {
        "fail": "",
        "keep": "ON CONFLICT DO NOTHING",
        "replace": f"ON CONFLICT ({_quoted(key)}) DO UPDATE SET {others}",
    }[present]
    if dialect.name == "sqlite":
        source = f"VALUES ({', '.join('?' * len(names))})"
    else:
        source = f"SELECT * FROM {_arrays(dialect, table, names)}"
    return f'INSERT INTO "{table.name}" ({_quoted(names)}) {source} {conflict}'


@lru_cache
def _delete(dialect: Dialect, table: Table) -> str:
    key = table.primary_key.columns.keys()
    if dialect.name == "sqlite":
        matching = "WHERE " + " AND ".join(f'"{name}" = ?' for name in key)
    else:
        matching = f"USING {_arrays(dialect, table, key)} WHERE {_joined(table, key)}"
    return f'DELETE FROM "{table.name}" {matching}'


@lru_cache
def _update(dialect: Dialect, table: Table, column: str) -> str:
    key = table.primary_key.columns.keys()
    if dialect.name == "sqlite":
        rest = "? WHERE " + " AND ".join(f'"{name}" = ?' for name in key)
    else:
        given = _arrays(dialect, table, [column, *key])
        rest = f'given."{column}" FROM {given} WHERE {_joined(table, key)}'
    return f'UPDATE "{table.name}" SET "{column}" = {rest}'


def _is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _arrays(dialect: Dialect, table: Table, names: Sequence[str]) -> str:
    types = (table.c[name].type.compile(dialect).split()[0] for name in names)
    return f"unnest({', '.join(f'%b::{kind}[]' for kind in types)}) AS given({_quoted(names)})"


def _joined(table: Table, key: Iterable[str]) -> str:
    return " AND ".join(f'"{table.name}"."{name}" = given."{name}"' for name in key)


def _execute_many(connection: Connection, statement: str, rows: _Rows) -> None:
    for chunk in chunks(rows):
        if _is_sqlite(connection):
            connection.exec_driver_sql(statement, [*map(tuple, chunk)])
        else:
            # An array of nothing but NULL has no type to be sent as; unnest pads a missing one.
            columns = (
                c if any(v is not None for v in c) else None for c in zip(*chunk, strict=True)
            )
            connection.exec_driver_sql(statement, tuple(c and list(c) for c in columns))
