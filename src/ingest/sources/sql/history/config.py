"""The options for a server's counts of statements and of rows."""

import re
from typing import Any, Self

from pydantic import Field, model_validator

from ingest import AllowDeny
from ingest.relational import WarehouseConfig
from ingest.sources.sql.config import OTHER_IGNORED_KEYS, ServerConfig

_SWITCHES = ("include_query_history", "include_query_lineage", "include_usage_statistics")
_USAGE_KEYS = (
    *("bucket_duration", "start_time", "end_time", "user_email_pattern", "top_n_queries"),
    *("include_top_n_queries", "queries_character_limit", "include_operational_stats"),
)
_SAME = "The same as under `usage`."
_EMPTY_WINDOW = {"start_time": None, "end_time": "1971-01-01"}
_WILDCARDS = {"%": ".*", "_": "."}


class HistoryConfig(ServerConfig, WarehouseConfig):
    """Adds the options for lineage and usage from the statements that a server has counted."""

    include_table_statistics: bool | None = Field(
        default=None,
        description="Read the server's estimate of each table's rows, and its last change. "
        "Default: only for the catalog.",
    )
    include_query_history: bool = Field(
        default=True,
        description="Take lineage and usage from the server's counts of statements. "
        "If you set it, a server that shows none gets a warning.",
    )
    include_query_lineage: bool | None = Field(
        default=None, description="DataHub's name for `include_query_history`."
    )
    include_usage_statistics: bool | None = Field(
        default=None,
        description="DataHub's key for usage. With false, the counts give only lineage, "
        "and only if `include_query_history` or `include_query_lineage` is set.",
    )
    max_queries_to_extract: int | None = Field(
        default=None,
        ge=1,
        description="How many statements a run reads, the most frequent first. "
        "Later runs read the rest.",
    )
    min_query_calls: int = Field(
        default=1, ge=0, description="A statement counts once it has run so often."
    )
    query_exclude_patterns: list[str] = Field(
        default=[], description="Leave out statements that match, as with `ILIKE '%audit%'`."
    )
    bucket_duration: str | None = Field(default=None, description=_SAME)
    start_time: Any = Field(default=None, description=_SAME)
    end_time: Any = Field(default=None, description=_SAME)
    user_email_pattern: AllowDeny | None = Field(default=None, description=_SAME)
    top_n_queries: int | None = Field(default=None, description=_SAME)
    include_top_n_queries: bool | None = Field(default=None, description=_SAME)
    queries_character_limit: int | None = Field(default=None, description=_SAME)
    include_operational_stats: bool | None = Field(default=None, description=_SAME)

    ignored_keys = {
        **OTHER_IGNORED_KEYS,
        **dict.fromkeys(("usage_source", "email_domain"), "the general log is not read"),
        "include_read_operational_stats": "reads are counted in the usage figures",
        "format_sql_queries": "queries keep their own layout",
    }

    @property
    def asks_for_history(self) -> bool:
        """Whether the recipe itself turns it on."""
        return any(getattr(self, key) for key in self.model_fields_set.intersection(_SWITCHES))

    def excludes(self, sql: str) -> bool:
        """Return whether `query_exclude_patterns` names a statement."""
        return any(
            re.fullmatch(re.sub(r"(?s)\\?.", _like_to_regex, pattern), sql, re.I | re.S)
            for pattern in self.query_exclude_patterns
        )

    @model_validator(mode="after")
    def _apply_datahubs_keys(self) -> Self:
        declines = False in (self.include_query_lineage, self.include_usage_statistics)
        if declines and not self.asks_for_history:
            self.include_query_history = False
        changes = {key: value for key in _USAGE_KEYS if (value := getattr(self, key)) is not None}
        if self.include_usage_statistics is False:
            changes |= _EMPTY_WINDOW
        if changes:
            given = {key: getattr(self.usage, key) for key in self.usage.model_fields_set}
            self.usage = self.usage.model_validate(given | changes)
        return self


def _like_to_regex(character: re.Match[str]) -> str:
    return _WILDCARDS.get(character[0]) or re.escape(character[0][-1])
