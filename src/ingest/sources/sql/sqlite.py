from collections.abc import Iterator
from pathlib import Path

from pydantic import AliasChoices, Field
from sqlalchemy import URL

from ingest import Context, WorkUnit
from ingest.sources.sql.config import SqlConfig
from ingest.sources.sql.source import SqlSource


class SQLiteConfig(SqlConfig):
    path: Path = Field(
        validation_alias=AliasChoices("path", "database"),
        description="The database's file, which is opened read-only.",
        examples=["shop.db"],
    )


class SQLiteSource(SqlSource):
    """Tables and views of a SQLite file."""

    config: SQLiteConfig

    def __init__(self, config: SQLiteConfig) -> None:
        super().__init__(config, "sqlite", URL.create("sqlite", database=str(config.path)))

    def walk(self, ctx: Context) -> Iterator[WorkUnit]:
        with self.reading(self.url) as reader:
            yield from self.read_database(reader, self.config.path.stem, [], ctx)
