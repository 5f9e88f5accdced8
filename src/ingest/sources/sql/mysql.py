from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar

from pydantic import AliasChoices, Field

from ingest import AllowDeny, Context, WorkUnit
from ingest.relational.missing import MissingTable
from ingest.sources.sql.config import ServerConfig
from ingest.sources.sql.connection import reconnecting, server_url
from ingest.sources.sql.readers.mysql import MySQLReader
from ingest.sources.sql.source import SqlSource
from ingest.sources.sql.units import container_unit


class MySQLConfig(ServerConfig):
    host_port: str | None = Field(
        default="localhost:3306",
        description="The server, as HOST or HOST:PORT.",
        examples=["localhost:3306"],
    )
    scheme: str = Field(default="mysql+pymysql", description="SQLAlchemy's dialect and driver.")
    database_pattern: AllowDeny = Field(
        default_factory=AllowDeny,
        validation_alias=AliasChoices("database_pattern", "schema_pattern"),
        description="Which databases. The system's own are read only if `database` names one.",
    )


class MySQLSource(SqlSource):
    """Tables and views of a MySQL or MariaDB server."""

    config: MySQLConfig
    platform: ClassVar[str] = "mysql"

    def __init__(self, config: MySQLConfig) -> None:
        super().__init__(config, self.platform, server_url(config), config.database_pattern)

    def allows_schema(self, schema: str) -> bool:
        if self.url.database:
            return schema == self.url.database
        return super().allows_schema(schema)

    def denies_schema(self, schema: str) -> bool:
        return schema != self.url.database and super().denies_schema(schema)

    def hidden_among(self, missing: Sequence[MissingTable]) -> Sequence[MissingTable]:
        if not missing:
            return []
        with self.reading(self.url) as reader:
            refuses = MySQLReader(reader.connection).refuses
            return [
                table
                for table in missing
                if reconnecting(reader.connection, partial(refuses, *table.path))
            ]

    def walk(self, ctx: Context) -> Iterator[WorkUnit]:
        with self.reading(self.url) as reader:
            for database in sorted(reader.schemas()):
                unit = container_unit(self.namer, database)
                yield from self.read_schema(reader, [database], unit, ctx)


class MariaDBSource(MySQLSource):
    """The same as `mysql`, with the platform `mariadb` in its URNs."""

    platform = "mariadb"
