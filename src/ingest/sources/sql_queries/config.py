"""Defines the options of the `sql-queries` source."""

from pydantic import Field

from ingest import OneOrMany, Regex
from ingest.io import AwsConnection
from ingest.lineage import LogConfig
from ingest.relational import SqlTextConfig
from ingest.sources.sql_queries.dates import DateOrder


class SqlQueriesConfig(SqlTextConfig, LogConfig):
    query_file: str = Field(
        min_length=1,
        description="The log, in JSON or CSV, perhaps gzipped: a file or an http(s), s3 or gs URL.",
        examples=["queries.jsonl"],
    )
    date_order: DateOrder | None = Field(
        default=None, description="Whether 03/04/2026 has the day or the month first."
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

    aws_config: AwsConnection | None = Field(default=None, description="For a log at `s3://`.")

    ignored_keys = {
        "enable_lazy_schema_loading": "schemas are always read as they are needed",
    }
