"""Runs queries over the flat tables, building of those only what each query reads."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ingest.api.errors import ConfigError
from ingest.catalog.sql.flat import BUILDERS
from ingest.catalog.sql.flat.estate import Estate
from ingest.catalog.sql.rows import Rows
from ingest.catalog.sql.sandbox.parent import Limits, Sandbox
from ingest.catalog.sql.tables import TABLES
from ingest.catalog.store.database import Database

LIMITS = Limits()
REPORT_LIMITS = Limits(seconds=300)
"""A user cannot narrow a report's work, so a large catalog or a busy machine gets longer."""
MAX_QUERY_LENGTH = 100_000
_Parameters = Mapping[str, Any] | None


class Session:
    """Answers queries about one state of the catalog. What one has built serves the next."""

    def __init__(self, estate: Estate, sandbox: Sandbox) -> None:
        self._estate, self._sandbox = estate, sandbox
        self._built: dict[str, set[str]] = {}

    def query(self, query: str, limit: int, parameters: _Parameters = None) -> Rows:
        """Return a query's first rows. It names a parameter as `$name`."""
        given = self._prepare(query, parameters)
        return Rows(**self._sandbox.call("query", query, given, limit, LIMITS.size))

    def build(self, table: str, columns: list[str]) -> None:
        """Have a table hold at least these columns."""
        # Even to count rows takes one.
        wanted = {*columns, TABLES[table].names[0]}
        if not wanted <= (built := self._built.get(table, set())):
            wanted |= built
            self._sandbox.load(table, sorted(wanted), BUILDERS[table](self._estate, wanted))
            self._built[table] = wanted

    def _prepare(self, query: str, parameters: _Parameters) -> dict[str, Any]:
        if len(query) > MAX_QUERY_LENGTH:
            raise ConfigError(f"A query has at most {MAX_QUERY_LENGTH:,} characters.")
        if "\0" in query or query.encode(errors="ignore").decode() != query:
            raise ConfigError("The query holds a character that is not text.")
        given = {**(parameters or {})}
        for table, columns in self._sandbox.call("needs", query, given).items():
            self.build(table, columns)
        return given


@contextmanager
def sql_session(database: Database) -> Iterator[Session]:
    """Give a session for several queries."""
    with Sandbox(LIMITS) as sandbox, database.reading() as connection:
        yield Session(Estate(database, connection), sandbox)


def run_query(database: Database, query: str, limit: int, parameters: _Parameters = None) -> Rows:
    """Return the first rows of a read-only query over the flat tables."""
    if limit < 0:
        raise ConfigError("`limit` cannot be negative.")
    with sql_session(database) as session:
        return session.query(query, limit, parameters)
