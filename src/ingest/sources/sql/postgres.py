"""The `postgres` source."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial

from pydantic import Field

from ingest import AllowDeny, Context, IngestError
from ingest.relational import ReadError, Routine, Table
from ingest.sources.sql.connection import server_url
from ingest.sources.sql.dialects.postgres import PostgresCatalog
from ingest.sources.sql.history import postgres as statistics
from ingest.sources.sql.history.config import HistoryConfig
from ingest.sources.sql.history.counters import Snapshot
from ingest.sources.sql.history.reader import HistoryReader
from ingest.sources.sql.history.statements import STATISTICS_VIEWS, Relations
from ingest.sources.sql.source import SqlReader, SqlSource


class PostgresConfig(HistoryConfig):
    host_port: str | None = Field(
        default=None, description="The server, as HOST or HOST:PORT.", examples=["localhost:5432"]
    )
    scheme: str = Field(
        default="postgresql+psycopg",
        pattern=r"^postgresql(\+\w+)?$",
        description="SQLAlchemy's dialect and driver. psycopg stands in for a missing psycopg2.",
    )
    database_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which databases, if `database` names none."
    )
    initial_database: str = Field(
        default="postgres", description="Where to connect in order to list the databases."
    )
    schema_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which schemas. The system's own are never read."
    )


class PostgresReader(HistoryReader):
    """Reads a server that needs a connection for each database."""

    config: PostgresConfig
    _extension_home: str | None = None
    """A database that has `pg_stat_statements`, which shows the statements of them all."""

    def databases(self) -> list[str]:
        with self.connected(self.url):
            self._is_open = PostgresCatalog(self.connection).databases()
            self._look_for_extension(self.url.database)
        if self.only_database:
            self._is_open[self.only_database] = True
        return sorted(self._is_open)

    def allows_container(self, path: tuple[str, ...]) -> bool:
        return self._is_open.get(path[0], True) and super().allows_container(path)

    def describe(self, path: tuple[str, ...], tables: Sequence[Table]) -> Iterator[Table]:
        for table in super().describe(path, tables):
            # They read no table, but tracing cannot tell that of their functions, and would warn.
            if table.name in STATISTICS_VIEWS and table.is_view:
                table.traced_sql = "SELECT " + ", ".join(f'0 AS "{c.name}"' for c in table.columns)
            yield table

    def routines(self, path: tuple[str, ...]) -> list[Routine]:
        assert isinstance(self.catalog, PostgresCatalog)
        return self.request(partial(self.catalog.routines, path[-1]))

    @contextmanager
    def using(self, database: str) -> Iterator[None]:
        try:
            with self.connected(self.url.set(database=database)):
                if database != self.url.database:
                    self._look_for_extension(database)
                yield
        except IngestError as error:
            if self.only_database:
                raise
            raise ReadError(str(error)) from error

    def snapshot(self) -> Snapshot:
        if not (self._extension_home or self.config.asks_for_history):
            raise ReadError(statistics.NOT_INSTALLED)
        home = self._extension_home or self.config.initial_database
        with self.connected(self.url.set(database=home)):
            return self.request(partial(statistics.snapshot, self.connection))

    def relations(self, database: str | None) -> Relations:
        with self.connected(self.url.set(database=database)):
            return self.request(partial(statistics.relations, self.connection))

    def _look_for_extension(self, database: str | None) -> None:
        if self.config.include_query_history and not self._extension_home:
            with suppress(ReadError):
                if self.request(partial(statistics.extension_schema, self.connection)):
                    self._extension_home = database


class PostgresSource(SqlSource):
    """Tables, views, procedures and functions of a PostgreSQL server."""

    config: PostgresConfig

    def __init__(self, config: PostgresConfig) -> None:
        url = server_url(config)
        self._only = url.database
        first = url.set(database=self._only or config.initial_database)
        super().__init__(config, "postgres", first)

    def connect(self, ctx: Context) -> AbstractContextManager[SqlReader]:
        reader = PostgresReader("postgres", self.config, ctx, self.url, "")
        reader.only_database, reader.name_parts = self._only, 3
        return nullcontext(reader)
