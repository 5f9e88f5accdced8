"""Running a profile's queries through SQLAlchemy, each within a time-out."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from ingest.relational import ReadError
from ingest.sources.sql.connection import cause, reconnecting

_STEPS_BETWEEN_LOOKS = 10_000


def ask(connection: Connection, seconds: int, sql: str) -> Sequence[Sequence[Any]]:
    """Return a query's rows, or raise `ReadError` if it fails or takes too long."""
    deadline = time.monotonic() + seconds
    try:
        with _limited(connection, seconds, deadline):
            return connection.exec_driver_sql(sql, execution_options={"no_parameters": True}).all()
    except DBAPIError as error:
        if error.connection_invalidated:
            raise
        if time.monotonic() >= deadline:
            raise ReadError("it takes longer than `query_timeout_seconds`", final=True) from None
        raise ReadError(cause(error)) from None


@contextmanager
def _limited(connection: Connection, seconds: int, deadline: float) -> Iterator[None]:
    dialect = connection.dialect
    driver: Any = connection.connection.driver_connection
    setting, value = {
        "postgresql": ("statement_timeout", seconds * 1000),
        "mysql": ("max_execution_time", seconds * 1000),
        "mariadb": ("max_statement_time", seconds),
    }.get("mariadb" if getattr(dialect, "is_mariadb", False) else dialect.name, ("", 0))
    if setting:
        limit = f"SET SESSION {setting} = {value}"
        reconnecting(connection, lambda: connection.exec_driver_sql(limit))
    elif dialect.name == "sqlite":
        driver.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_LOOKS)
    try:
        yield
    finally:
        if not connection.invalidated:
            connection.rollback()
            if setting:
                connection.exec_driver_sql(f"SET SESSION {setting} = DEFAULT")
            elif dialect.name == "sqlite":
                driver.set_progress_handler(None, 0)
