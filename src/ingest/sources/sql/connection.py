"""Connecting and querying, with failures put in the recipe's terms."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

from sqlalchemy import URL, Connection, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError

from ingest import ConfigError, IngestError
from ingest.relational import ReadError
from ingest.sources.sql.config import ServerConfig, SqlConfig

_T = TypeVar("_T")
# For each backend: the driver that its extra installs, and that extra.
_OURS = {
    "postgresql": ("psycopg", "postgres"),
    "mysql": ("pymysql", "mysql"),
    "mariadb": ("pymysql", "mysql"),
}
_QUERY_TIMEOUT_SECONDS = 600
_STEPS_BETWEEN_LOOKS = 10_000
_ALL_ROWS = 2**64 - 1
_CURES = {
    r"access denied for user .* to database|permission denied": "Grant the login access to it.",
    r"password|access denied|role .* does not exist": "Check `username` and `password`.",
    r"does not exist|unknown database": "Check `database`.",
    r"time(d )?out": "Check `host_port` and the firewall, or raise `connect_timeout`.",
    r"refused|resolve|not known|unreachable|can't connect": "Check `host_port` and the server.",
}


def parse_url(text: str, key: str) -> URL:
    """Return the URL that the option `key` holds."""
    # SQLAlchemy ends a password at its first `@`, and would take the rest for the host.
    text = re.sub(r"^([^:]+://[^:/@]*:)([^@]*(?:@[^@/]*)*)(?=@)", _escape_at_signs, text.strip())
    try:
        url = make_url(re.sub(r"^postgres(?=[+:])", "postgresql", text))
    except (ArgumentError, ValueError):
        url = None
    if url is None or (url.password and "@" in (url.database or "")):
        raise ConfigError(
            f"`{key}` should look like dialect://user:password@host:port/database. "
            "In the password, write / as %2F, @ as %40 and % as %25."
        )
    return url


def _escape_at_signs(found: re.Match[str]) -> str:
    return found[1] + found[2].replace("@", "%40")


def server_url(config: ServerConfig) -> URL:
    """Return the URL of the server that a recipe names, whole or in parts."""
    if config.sqlalchemy_uri:
        url = parse_url(config.sqlalchemy_uri.get_secret_value(), "sqlalchemy_uri")
        return url.set(database=config.database) if config.database else url
    try:
        address = urlsplit(f"//{(config.host_port or '').strip()}")
        port = address.port
        if address.path.strip("/") or address.username or not address.hostname:
            raise ValueError
    except ValueError:
        raise ConfigError("`host_port` should be HOST or HOST:PORT, and nothing more.") from None
    password = config.password.get_secret_value() if config.password else None
    return URL.create(
        config.scheme, config.username, password, address.hostname, port, config.database
    )


def with_driver(url: URL) -> URL:
    """Return the URL with a driver that is installed: ours, unless it names another."""
    backend, _, named = url.drivername.partition("+")
    driver, extra = _OURS.get(backend, (None, None))
    if driver and (not named or (named == "psycopg2" and not find_spec(named))):
        url = url.set(drivername=f"{backend}+{driver}")
    try:
        dialect = url.get_dialect()
        # A dialect that was written for SQLAlchemy 1 has the method under its earlier name.
        older: Any = None if "import_dbapi" in vars(dialect) else getattr(dialect, "dbapi", None)
        (older if callable(older) else dialect.import_dbapi)()
    except NoSuchModuleError:
        raise ConfigError(
            f"SQLAlchemy has no dialect `{url.drivername}`. Install the package that provides it."
        ) from None
    except ImportError as error:
        ours = url.drivername == f"{backend}+{driver}"
        cure = (
            f"Install the `{extra}` extra: pip install '.[{extra}]' in a clone"
            if ours
            else "Install it"
        )
        missing = driver if ours else error.name or named or backend
        raise ConfigError(f"the driver `{missing}` is missing. {cure}.") from None
    return url


def cause(error: Exception) -> str:
    """Return the server's own words, without the SQL or the driver's wrapping."""
    original = error.orig if isinstance(error, DBAPIError) else error
    arguments: Any = getattr(original, "args", ())
    text = arguments[1] if len(arguments) == 2 and isinstance(arguments[0], int) else original
    first = (str(text).strip() or type(original).__name__).splitlines()[0]
    return first.rpartition("FATAL:")[2].strip().rstrip(".")


@contextmanager
def connect(url: URL, config: SqlConfig) -> Iterator[Connection]:
    """Open a connection. A fault that reaches the end of its block becomes an `IngestError`."""
    options = dict(config.options)
    options["connect_args"] = _arguments(url, config) | (options.get("connect_args") or {})
    try:
        engine = create_engine(_read_only(url), **options)
    except (TypeError, ArgumentError) as error:
        raise ConfigError(f"`options` does not suit this database: {error}") from error
    if engine.dialect.name in ("mysql", "mariadb"):
        event.listen(
            engine, "connect", partial(_prepare_mysql, config, engine.dialect.loaded_dbapi)
        )
    try:
        try:
            connection = engine.connect()
        except DBAPIError as error:
            raise _connection_error(url, cause(error)) from error
        try:
            yield connection
        except DBAPIError as error:
            raise _read_error(url, error) from error
        finally:
            # The server may have closed it while views were traced.
            with suppress(DBAPIError):
                connection.close()
    finally:
        engine.dispose()


def reconnecting(connection: Connection, call: Callable[[], _T]) -> _T:
    """Call again if the connection was lost: servers close one that idles, as ours may."""
    try:
        return call()
    except DBAPIError as error:
        if not error.connection_invalidated:
            raise
        connection.rollback()
        try:
            _ = connection.connection
        except DBAPIError:
            raise error from None
    return call()


def ask(connection: Connection, seconds: int, sql: str) -> Sequence[Sequence[Any]]:
    """Return a query's rows, or raise `ReadError` if it fails or takes too long.

    Raises `IngestError` if the connection is lost and cannot be opened again.
    """
    deadline = time.monotonic() + seconds
    try:
        with _limited(connection, seconds, deadline):
            return connection.exec_driver_sql(sql, execution_options={"no_parameters": True}).all()
    except DBAPIError as error:
        if connection.invalidated:
            connection.rollback()
            try:
                _ = connection.connection
            except DBAPIError:
                raise _read_error(connection.engine.url, error) from error
            raise ReadError(cause(error), final=True) from None
        if time.monotonic() >= deadline:
            raise ReadError("it takes longer than `query_timeout_seconds`", final=True) from None
        raise ReadError(cause(error)) from None


@contextmanager
def _limited(connection: Connection, seconds: int, deadline: float) -> Iterator[None]:
    dialect = connection.dialect
    driver: Any = connection.connection.driver_connection
    # The other settings give times as ISO text, and let a date such as 2026-02-00 be compared.
    by_server: dict[str, dict[str, object]] = {
        "postgresql": {"statement_timeout": seconds * 1000, "DateStyle": "ISO"},
        "mysql": {"max_execution_time": seconds * 1000, "sql_mode": "''"},
        "mariadb": {"max_statement_time": seconds, "sql_mode": "''"},
    }
    server = "mariadb" if getattr(dialect, "is_mariadb", False) else dialect.name
    settings = by_server.get(server, {})
    for name, value in settings.items():
        reconnecting(
            connection, partial(connection.exec_driver_sql, f"SET SESSION {name} = {value}")
        )
    if server == "sqlite":
        driver.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_LOOKS)
    try:
        yield
    finally:
        if not connection.invalidated:
            connection.rollback()
            for name in settings:
                connection.exec_driver_sql(f"SET SESSION {name} = DEFAULT")
            if server == "sqlite":
                driver.set_progress_handler(None, 0)


def is_fatal(connection: Connection, error: Exception) -> bool:
    """Return whether the connection is lost or the file locked, so that each table would fail."""
    return isinstance(error, DBAPIError) and (connection.invalidated or _is_locked(error))


def _is_locked(error: DBAPIError) -> bool:
    return getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def _read_error(url: URL, error: DBAPIError) -> IngestError:
    cure = (
        "Try again later, or raise `options.connect_args.timeout`, in seconds."
        if _is_locked(error)
        else "Check that it is a database of this kind, and that any server is up."
    )
    return IngestError(f"Cannot read {url.database or url.host}: {cause(error)}. {cure}")


def _connection_error(url: URL, said: str) -> IngestError:
    cures = (cure for regex, cure in _CURES.items() if re.search(regex, said, re.IGNORECASE))
    place = url.host or url.database or url.get_backend_name()
    port = f":{url.port}" if url.port else ""
    cure = next(cures, "Check the connection settings.")
    return IngestError(f"Cannot connect to {place}{port}: {said}. {cure}")


def _arguments(url: URL, config: SqlConfig) -> dict[str, Any]:
    """Return arguments for the driver, where the URL does not give them."""
    driver, seconds = url.get_driver_name(), config.connect_timeout
    arguments: dict[str, Any] = {}
    if driver in ("psycopg", "psycopg2", "pymysql", "mysqldb"):
        arguments["connect_timeout"] = seconds
    if driver == "psycopg":
        # A pooler may give the next transaction a session that lacks a prepared statement.
        arguments["prepare_threshold"] = None
        if "client_encoding" not in config.options and "PGCLIENTENCODING" not in os.environ:
            # Or psycopg gives the text of a SQL_ASCII database as bytes.
            arguments["client_encoding"] = "utf8"
    if driver == "pymysql":
        # Its connect_timeout does not cover a server that accepts and then says nothing.
        arguments["read_timeout"] = seconds
        if url.password and url.query.get("charset") != "latin1":
            # It would send Latin-1, whatever the connection's character set is.
            arguments["password"] = url.password.encode()
    return {key: value for key, value in arguments.items() if key not in url.query}


def _prepare_mysql(config: SqlConfig, dbapi: Any, driver: Any, _: object) -> None:
    # PyMySQL has one read time-out for the greeting and for queries, and no setter for it.
    if getattr(driver, "_read_timeout", None) == config.connect_timeout:
        driver._read_timeout = _QUERY_TIMEOUT_SECONDS  # noqa: SLF001, RUF100
    # A server's own limit would cut lists short in silence, and the rest would count as dropped.
    # Some that speak MySQL's protocol have no such variable.
    with closing(driver.cursor()) as cursor, suppress(dbapi.DatabaseError):
        cursor.execute(f"SET SESSION sql_select_limit = {_ALL_ROWS}")


def _read_only(url: URL) -> URL:
    """SQLite would create a misspelt file, and that would read as an empty database."""
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        return url
    if "uri" in url.query:
        return url
    path = Path(str(url.database)).expanduser().absolute()
    if not path.is_file():
        raise IngestError(
            f"There is no database at {path}. A relative path starts from the working directory; "
            "${RECIPE_DIR} is the recipe's folder."
        )
    return url.set(
        database=f"file:{quote(str(path))}", query={**url.query, "mode": "ro", "uri": "true"}
    )
