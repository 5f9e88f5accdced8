"""A catalog in PostgreSQL, in the first schema of the connection's search path."""

import threading
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from ingest.api.errors import ConfigError, IngestError
from ingest.catalog.store.database import (
    CatalogBusyError,
    CatalogError,
    Database,
    WriterLock,
    pooled_engine,
)
from ingest.catalog.store.location import PostgresLocation
from ingest.catalog.store.tables import metadata
from ingest.io.locks import busy

# Every query is written for an index. Inside a first, large run the planner still believes that
# the tables are empty, and would scan them for each batch.
# A connection idles while a source is read or entities are merged, which is no sign of neglect.
_SESSION = """
    SET enable_seqscan = off; SET jit = off; SET client_min_messages = error;
    SELECT set_config(name, '0', false) FROM pg_settings
    WHERE name IN ('idle_session_timeout', 'idle_in_transaction_session_timeout')
"""
_HEARTBEAT_SECONDS = 5
_DEFAULTS = {
    "connect_timeout": 10,
    "application_name": "ingest",
    "client_encoding": "UTF8",
}
_KEY = "hashtextextended(coalesce(current_schema(), '') || '/' || %s, 0)"
_IS_HELD = f"""
    SELECT count(*) FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 1
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND (classid::bigint << 32 | objid::bigint) = {_KEY}
"""
_OWN_TABLES = "FROM pg_tables WHERE schemaname = current_schema()"
_CURES = {
    "55P03": "Another process has kept it locked; try again when that has ended.",
    "42501": "The role needs to own the catalog's tables, and CREATE on its schema at first.",
    "3F000": "Create the schema that the search path names.",
    "53100": "Free some space and run again; the catalog is as it was.",
}


class PostgresDatabase(Database):
    """Keeps a catalog in PostgreSQL."""

    # On a standby, a snapshot's text leaves out the transactions under way, so it proves nothing.
    _state_query = """
        SELECT txid_current_snapshot()::text, CASE WHEN pg_is_in_recovery() THEN random() END
    """

    def __init__(self, location: PostgresLocation) -> None:
        self.location = self._location = location
        self._engine = pooled_engine(
            "postgresql+psycopg://", self._connect, pool_pre_ping=True, use_native_hstore=False
        )

    def lock(self, writer: str) -> WriterLock:
        return _AdvisoryLock(self, writer)

    def vacuum(self) -> None:
        with self._connection() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql(f"VACUUM ANALYZE {', '.join(metadata.tables)}")

    def settle(self) -> None:
        self.vacuum()

    def size(self) -> int:
        query = f"SELECT sum(pg_total_relation_size(quote_ident(tablename))) {_OWN_TABLES}"
        with self._connection() as connection:
            return int(connection.exec_driver_sql(query).scalar_one())

    def _connect(self) -> psycopg.Connection[Any]:
        options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(self._location.url)
        options.update(self._location.secrets)
        connection = psycopg.connect(**options)
        connection.execute(_SESSION)
        connection.commit()
        return connection

    def _set_up(self, connection: Connection) -> None:
        if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
            raise IngestError(
                f"{self.location} has the encoding {encoding}, which cannot hold every name. "
                "Create the database with ENCODING 'UTF8'."
            )
        connection.rollback()

    def _begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def _begin_writing(self, connection: Connection, patience: float) -> None:
        # A snapshot would date from before the wait.
        connection.exec_driver_sql(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL lock_timeout = {max(1, int(patience * 1000))}"
        )
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_KEY})", ("",))

    def _table_names(self, connection: Connection) -> set[str]:
        return set(connection.exec_driver_sql(f"SELECT tablename {_OWN_TABLES}").scalars())

    def _explain(self, error: DBAPIError) -> IngestError:
        code = getattr(error.orig, "sqlstate", None)
        reason = str(error.orig).strip().splitlines()[0].rstrip(".")
        if isinstance(error.orig, psycopg.DataError | psycopg.errors.ProgramLimitExceeded):
            return ConfigError(f"The catalog cannot hold that: {reason}.")
        cure = _CURES.get(code or "", "" if code else "Check the URL, the password and the server.")
        failure = CatalogBusyError if code == "55P03" else CatalogError
        return failure(f"Cannot use the catalog {self.location}: {reason}. {cure}".strip())


class _AdvisoryLock:
    """Locks a writer on a connection of its own, so that the lock ends with the process.

    A heartbeat keeps poolers and firewalls from closing that connection as idle, and takes the lock
    again after a restart of the server. Publishing does not rely on it: see `runs.confirm_lock`.
    """

    def __init__(self, database: PostgresDatabase, writer: str) -> None:
        self._database, self._writer = database, writer
        self._released = threading.Event()
        self._heartbeat = threading.Thread(target=self._keep_alive, daemon=True)

    def __enter__(self) -> None:
        try:
            self._holder = self._database._engine.connect()
            if not self._try_to_take():
                self._holder.close()
                raise busy(self._writer)
        except DBAPIError as error:
            raise self._database._explain(error) from error
        self._heartbeat.start()

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._heartbeat.join(_HEARTBEAT_SECONDS)
        if self._heartbeat.is_alive():
            # The server does not answer, and the connection ends with the process.
            return
        # Closing alone would return before the server has let go.
        try:
            if not self._holder.invalidated:
                self._holder.exec_driver_sql("SELECT pg_advisory_unlock_all()")
        except DBAPIError:
            self._holder.invalidate()
        self._holder.close()

    def is_held(self) -> bool:
        with self._database._connection() as connection:
            return bool(connection.exec_driver_sql(_IS_HELD, (self._writer,)).scalar())

    def _try_to_take(self) -> bool:
        """Return whether it has the lock. A session may take its own any number of times."""
        query = f"SELECT pg_try_advisory_lock({_KEY})"
        try:
            return bool(self._holder.exec_driver_sql(query, (self._writer,)).scalar())
        finally:
            self._holder.rollback()

    def _keep_alive(self) -> None:
        while not self._released.wait(_HEARTBEAT_SECONDS):
            with suppress(DBAPIError):
                self._try_to_take()
