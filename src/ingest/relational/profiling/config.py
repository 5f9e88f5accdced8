"""The options of profiling."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from ingest.api.config import Config

_MEASURES = "median_value stddev_value quantiles histogram distinct_value_frequencies"
_TUNING = """
    max_workers report_dropped_profiles turn_off_expensive_profiling_metrics catch_exceptions method
    query_combiner_enabled query_combiner_flatten_enabled max_queries_to_combine offset
    max_distinct_per_statement profiling_isolation_level profile_table_row_count_estimate_only
    use_sampling sample_size tags_to_ignore_sampling profile_nested_fields nested_field_max_depth
    partition_profiling_enabled partition_datetime fallback_partition_values
    partition_fetch_timeout partition_fetch_max_bytes_billed
"""
_SELECTION = """
    profile_if_updated_since_days profile_table_size_limit profile_table_row_limit operation_config
"""


class Profiling(Config):
    """Holds the options under `profiling`. Subclass it to add your own, or to change a default."""

    enabled: bool = Field(default=False, description="Query each table for its statistics.")
    profile_table_level_only: bool = Field(default=False, description="Only count the rows.")
    limit: int = Field(default=1_000_000, ge=1, description="Measure columns on so many rows.")
    query_timeout_seconds: int = Field(default=300, ge=1, description="For each query.")
    max_number_of_fields_to_profile: int | None = Field(
        default=None, ge=1, description="Measure only a table's first so many columns."
    )
    profile_external_tables: bool = Field(default=True, description="Profile those too.")
    include_field_null_count: bool = Field(default=True, description="Count nulls.")
    include_field_distinct_count: bool = Field(default=True, description="Count distinct values.")
    include_field_min_value: bool = Field(default=True, description="Of numbers and times.")
    include_field_max_value: bool = Field(default=True, description="Of numbers and times.")
    include_field_mean_value: bool = Field(default=True, description="Of numbers.")
    include_field_text_extremes: bool = Field(
        default=False, description="Store the least and the greatest value of text columns too."
    )
    include_field_sample_values: bool = Field(
        default=False, description="Store some values of each column, and text's extremes."
    )
    include_sensitive_field_values: bool = Field(
        default=False, description="Store values of personal and secret columns too."
    )
    field_sample_values_limit: int = Field(default=20, ge=1, le=1000, description="How many.")

    ignored_keys: ClassVar[Mapping[str, str]] = {
        **{f"include_field_{name}": "it is not measured" for name in _MEASURES.split()},
        **dict.fromkeys(_TUNING.split(), "a table takes one query, on `limit` rows"),
        **dict.fromkeys(_SELECTION.split(), "every run profiles all that `profile_pattern` allows"),
    }
