"""The options of any source that lists tables and views."""

from collections.abc import Mapping

from pydantic import Field

from ingest.api.config import AllowDeny, Config
from ingest.classification.info_types import Classification
from ingest.config.references import Domain
from ingest.lineage.log.config import LogConfig
from ingest.lineage.remote_config import RemoteSystems
from ingest.relational.naming import NamingConfig
from ingest.relational.tables import Kind

Domains = dict[Domain, AllowDeny]
"""The type of an option that maps each domain to the names that belong to it."""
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
    classify_sample_size: int = Field(
        default=1000, ge=0, description="Check so many rows for personal values. 0 checks none."
    )

    ignored_keys = {
        **{f"include_field_{name}": "it is not measured" for name in _MEASURES.split()},
        **dict.fromkeys(_TUNING.split(), "a table takes one query, on `limit` rows"),
        **dict.fromkeys(_SELECTION.split(), "every run profiles all that `profile_pattern` allows"),
    }


class RelationalConfig(NamingConfig):
    """Adds to `NamingConfig` the options for tables, domains, view lineage and profiling."""

    table_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which tables. It sees the dataset's full name."
    )
    view_pattern: AllowDeny | None = Field(
        default=None, description="Which views. Default: `table_pattern`."
    )
    include_tables: bool = Field(default=True, description="Read tables, external ones too.")
    include_views: bool = Field(default=True, description="Read views, materialized ones too.")
    include_view_lineage: bool = Field(default=True, description="Trace the tables of each view.")
    include_view_column_lineage: bool = Field(default=True, description="Trace its columns too.")
    connection_to_platform_map: RemoteSystems = {}
    incremental_lineage: bool = Field(
        default=False, description="On a DataHub server, add to a table's lineage, not replace it."
    )
    domain: Domains = Field(
        default={}, description="From a domain's id or URN to the full names that belong to it."
    )
    profiling: Profiling = Field(default_factory=Profiling, description="Statistics of the rows.")
    profile_pattern: AllowDeny = Field(
        default_factory=AllowDeny,
        description="Which tables to profile, by full name. `deny` also sees `NAME.column`.",
    )
    classification: Classification = Field(
        default_factory=Classification,
        description="DataHub's key for glossary terms on personal columns.",
    )

    def additive_aspects(self) -> Mapping[str, str]:
        return {"upstreamLineage": ""} if self.incremental_lineage else {}

    def allows_table(self, kind: Kind, *names: str) -> bool:
        """Return whether the recipe takes a table that has this kind and these full names."""
        included = self.include_views if kind.endswith("view") else self.include_tables
        return included and self._pattern(kind).allows(*names)

    def denies_table(self, kind: Kind, *names: str) -> bool:
        """Return whether a `deny` entry names it, so that its earlier metadata is withdrawn."""
        return self._pattern(kind).denies(*names)

    def _pattern(self, kind: Kind) -> AllowDeny:
        return (self.view_pattern if kind.endswith("view") else None) or self.table_pattern


class ProcedureConfig(Config):
    """Holds the options of a reader that has `routines`. Add it to the bases of your options."""

    include_stored_procedures: bool = Field(
        default=True, description="Read procedures and functions, as jobs with their lineage."
    )
    procedure_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which of them, by a full name like a table's."
    )


class WarehouseConfig(RelationalConfig, LogConfig):
    """Adds to `RelationalConfig` the options for choosing schemas, and for query history."""

    database_pattern: AllowDeny = Field(default_factory=AllowDeny, description="Which databases.")
    schema_pattern: AllowDeny = Field(default_factory=AllowDeny, description="Which schemas.")
    include_query_history: bool = Field(
        default=True, description="Take lineage, queries and usage from the statements that ran."
    )
