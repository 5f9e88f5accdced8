"""The options of the `bigquery` source."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from ingest import AllowDeny, OneOrMany
from ingest.relational import Kind, Profiling, RelationalConfig
from ingest.sources.bigquery.config import ProjectId, SharedConfig

_SWITCHES: dict[str, object] = {
    **{word: {} for word in ("true", "yes", "on")},
    **dict.fromkeys(("false", "no", "off")),
}
_Labels = Annotated[AllowDeny | None, BeforeValidator(lambda v: _SWITCHES.get(str(v).lower(), v))]
_TUNING = """
    number_of_datasets_process_in_batch number_of_datasets_process_in_batch_if_profiling_enabled
    run_optimized_column_query file_backed_cache_size schema_resolution_batch_size log_page_size
    use_file_backed_cache use_legacy_table_stats use_tables_list_query_v2 scheme options
    debug_include_full_payloads upstream_lineage_in_report storage_project_id
"""
_PARSING = """
    use_queries_v2 lineage_use_sql_parser lineage_sql_parser_use_raw_names extract_column_lineage
    lineage_parse_view_ddl
"""
_EXPORTED_LOGS = """
    use_exported_bigquery_audit_metadata bigquery_audit_metadata_datasets
    use_date_sharded_audit_log_tables
"""
_STATE = """
    enable_stateful_lineage_ingestion enable_stateful_usage_ingestion enable_stateful_profiling
    enable_stateful_time_window max_query_duration
"""


class CappedProfiling(Profiling):
    max_bytes_billed: int = Field(
        default=2**30, ge=10 * 2**20, description="BigQuery refuses a query that would cost more."
    )
    profile_external_tables: bool = Field(default=False, description="Profile those too.")


class BigQueryConfig(SharedConfig, RelationalConfig):
    """Adds the options for listing tables."""

    profiling: CappedProfiling = Field(
        default_factory=CappedProfiling, description="Statistics of the rows."
    )
    project_ids: OneOrMany[ProjectId] = Field(
        default=[],
        validation_alias=SharedConfig.model_fields["project_ids"].validation_alias,
        description="The projects to read. Default: all that the account sees.",
        examples=[["my-project"]],
    )
    table_snapshot_pattern: AllowDeny | None = Field(
        default=None,
        description="Which snapshots. Default: all that `table_pattern` does not deny.",
    )
    include_table_snapshots: bool = Field(default=True, description="Read snapshots.")
    include_schema_metadata: bool = Field(default=True, description="False reads only the jobs.")
    include_table_constraints: bool = Field(default=True, description="Read keys.")
    include_table_statistics: bool = Field(default=True, description="Read row counts and sizes.")
    include_external_url: bool = Field(default=True, description="Link to Google's console.")
    include_data_platform_instance: bool = Field(
        default=False, description="Give the project as each table's platform instance."
    )
    capture_table_label_as_tag: _Labels = Field(
        default=None, description="True, or patterns for the keys: a label becomes `key:value`."
    )
    capture_view_label_as_tag: _Labels = Field(default=None, description="The same, for views.")
    capture_dataset_label_as_tag: _Labels = Field(default=None, description="And for datasets.")
    extract_policy_tags_from_catalog: bool = Field(
        default=False, description="Name policy tags as Data Catalog shows them, not by their ids."
    )
    column_limit: int | None = Field(
        default=None, ge=1, description="Take only a table's first so many columns. Default: all."
    )
    exclude_empty_projects: bool = Field(
        default=False, description="Leave out a project of which no dataset is taken."
    )
    use_tables_api: bool = Field(
        default=False, description="Make a call for each table, and run no query for schemas."
    )
    max_threads_dataset_parallelism: int = Field(
        default=8, ge=1, le=64, description="How many datasets to read at once."
    )

    ignored_keys = {
        **SharedConfig.ignored_keys,
        **dict.fromkeys(_TUNING.split(), "it tunes DataHub's own reader"),
        **dict.fromkeys(_PARSING.split(), "SQL is always traced to its columns"),
        **dict.fromkeys(_EXPORTED_LOGS.split(), "for a sink's table, use `bigquery-audit`"),
        **dict.fromkeys(_STATE.split(), "each run goes on from the last; see `overlap_minutes`"),
        **dict.fromkeys(
            ("include_linked_dataset_lineage", "extract_subscriptions_from_analytics_hub"),
            "linked datasets get no lineage",
        ),
        "region_qualifiers_auto_discovery": "the datasets' regions are the default",
        "include_materialized_view_stats": "they are read with the tables'",
        "extract_lineage_from_catalog": "lineage comes from the jobs",
        "include_column_lineage_with_gcs": "the columns of files are not known",
        "include_table_location_lineage": "an external table always has its files as upstreams",
        "capture_job_labels_as_query_properties": "jobs' labels are not read",
    }

    @property
    def wants_jobs(self) -> bool:
        """Whether the job history is read."""
        return self.include_table_lineage or self.include_usage_statistics

    def allows_table(self, kind: Kind, *names: str) -> bool:
        if kind != "snapshot":
            return super().allows_table(kind, *names)
        own = self.table_snapshot_pattern
        passes = own.allows(*names) if own else not self.table_pattern.denies(*names)
        return self.include_table_snapshots and passes

    def denies_table(self, kind: Kind, *names: str) -> bool:
        if kind == "snapshot" and self.table_snapshot_pattern:
            return self.table_snapshot_pattern.denies(*names)
        return super().denies_table(kind, *names)

    def takes_dataset(self, project: str, dataset: str) -> bool:
        """Return whether a dataset is allowed, and no temporary one."""
        is_temporary = dataset.startswith(self.temp_table_dataset_prefix)
        return not is_temporary and self.allows_dataset(project, dataset)
