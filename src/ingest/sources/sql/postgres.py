from collections.abc import Iterator

from pydantic import Field

from ingest import AllowDeny, Context, IngestError, WorkUnit
from ingest.sources.sql.config import ServerConfig
from ingest.sources.sql.connection import server_url
from ingest.sources.sql.readers.postgres import PostgresReader
from ingest.sources.sql.source import SqlSource
from ingest.sources.sql.units import container_unit


class PostgresConfig(ServerConfig):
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


class PostgresSource(SqlSource):
    """Tables, views and materialized views of a PostgreSQL server."""

    config: PostgresConfig

    def __init__(self, config: PostgresConfig) -> None:
        url = server_url(config)
        self._only = url.database
        first = url.set(database=self._only or config.initial_database)
        super().__init__(config, "postgres", first, config.schema_pattern)

    def denies_table(self, name: str) -> bool:
        schema = name.partition(".")[2].partition(".")[0]
        return self.denies_schema(schema) or self.config.denies_any_kind(name)

    def walk(self, ctx: Context) -> Iterator[WorkUnit]:
        pattern = self.config.database_pattern
        with self.reading(self.url) as reader:
            databases = PostgresReader(reader.connection).databases()
            if self._only:
                yield from self.read_database(reader, self._only, [self._only], ctx)
                databases.pop(self._only, None)
        for database, is_open in sorted(databases.items()):
            urn = container_unit(self.namer, database).urn
            if self._only or not is_open or not pattern.allows(database):
                ctx.filtered(urn, denied=pattern.denies(database))
                continue
            try:
                with self.reading(self.url.set(database=database)) as reader:
                    yield from self.read_database(reader, database, [database], ctx)
            except IngestError as error:
                ctx.unreadable(urn, "A database cannot be read", f"{database}: {error}")
