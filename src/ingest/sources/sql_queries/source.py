"""Defines the `sql-queries` source, which feeds a file's entries to a `QueryLog`."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, Field

from ingest import (
    Context,
    Environment,
    Namer,
    OneOrMany,
    PlatformName,
    Regex,
    Source,
    WorkUnit,
    did_you_mean,
)
from ingest.lineage import LogConfig, QueryLog, dialect_names, dialect_of
from ingest.sources.sql_queries.entries import EntryReader


def _dialect(name: str) -> str:
    if dialect := dialect_of(name):
        return dialect
    raise ValueError(f"{name!r} is not a dialect; use one of {', '.join(dialect_names())}")


class SqlQueriesConfig(LogConfig):
    query_file: str = Field(
        min_length=1,
        description="The log: a file or an http(s) URL, in JSON Lines or as a JSON array.",
        examples=["queries.jsonl"],
    )
    platform: PlatformName = Field(
        description="The platform in the URNs. It also picks the dialect.", examples=["postgres"]
    )
    default_db: str | None = Field(
        default=None, description="The database of a name that has none.", examples=["shop"]
    )
    default_schema: str | None = Field(
        default=None, description="The schema of a name that has none.", examples=["public"]
    )
    override_dialect: Annotated[str, AfterValidator(_dialect)] | None = Field(
        default=None, description="The dialect, if it is not the platform's."
    )
    temp_table_patterns: OneOrMany[Regex] = Field(
        default=[],
        description="Tables to treat as temporary, so that lineage passes through them. "
        "Each is tried on the bare name and on the full one, in any case.",
    )
    use_schema_resolver: bool = Field(
        default=True, description="Take the tables' columns and spelling from the catalog."
    )
    assume_insert_names: bool | None = Field(
        default=None,
        description="For an INSERT with no column list into a table whose schema is unknown, "
        "take the target's names from the SELECT. Default: only if `use_schema_resolver` is off.",
    )
    env: Environment = Field(default="PROD", description="The environment in the URNs.")
    platform_instance: str | None = Field(
        default=None, description="As in the recipe that ingests the tables."
    )
    convert_urns_to_lowercase: bool | None = Field(
        default=None, description="Lower-case the names in URNs. Default: the platform's rule."
    )

    ignored_keys = {
        "enable_lazy_schema_loading": "schemas are always read as they are needed",
    }
    refused_keys = {"aws_config": "copy the log to a local file, or give a pre-signed https URL"}


class SqlQueriesSource(Source):
    """Lineage, queries, operations and usage from a log of executed SQL."""

    config: SqlQueriesConfig
    lists = False

    def check(self, ctx: Context) -> None:
        next(self._entries(ctx).read(self.config.query_file), None)

    def identify_system(self) -> str:
        return ""

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        config = self.config
        namer = Namer(
            config.platform, config.env, config.platform_instance, config.convert_urns_to_lowercase
        )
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
            find=ctx.find_dataset if config.use_schema_resolver else lambda _: None,
            dialect=config.override_dialect,
            temporary_names=config.temp_table_patterns,
            assume_insert_names=not config.use_schema_resolver if assumes is None else assumes,
        )
        return log.read(self._entries(ctx).read(config.query_file))

    def _entries(self, ctx: Context) -> EntryReader:
        return EntryReader(ctx, self.config.default_db, self.config.default_schema)
