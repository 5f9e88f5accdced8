"""Defines the `sql-queries` source, which feeds a file's entries to a `QueryLog`."""

from collections.abc import Iterator

from ingest import (
    Context,
    Source,
    WorkUnit,
    did_you_mean,
)
from ingest.lineage import QueryLog, dialect_names, dialect_of
from ingest.sources.sql_queries.config import SqlQueriesConfig
from ingest.sources.sql_queries.entries import EntryReader


class SqlQueriesSource(Source):
    """Lineage, queries, operations and usage from a log of executed SQL."""

    config: SqlQueriesConfig
    lists = False

    def check(self, ctx: Context) -> None:
        next(EntryReader(self.config, ctx).read(), None)

    def identify_system(self) -> str:
        return ""

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        config = self.config
        namer = config.namer_for(config.platform)
        if not (config.override_dialect or dialect_of(config.platform)):
            ctx.warn(
                "The platform's SQL is read as standard SQL; set override_dialect",
                f"{config.platform}.{did_you_mean(config.platform, dialect_names())}",
            )
        assumes = config.assume_insert_names
        log = QueryLog(
            ctx,
            namer,
            config,
            find=ctx.find_schema if config.use_schema_resolver else lambda _: None,
            dialect=config.override_dialect,
            temporary_names=config.temp_table_patterns,
            assume_insert_names=not config.use_schema_resolver if assumes is None else assumes,
        )
        return log.read(EntryReader(config, ctx).read())
