"""The options of the `snowflake` source."""

from typing import Annotated, Literal, Self

from pydantic import AliasChoices, BeforeValidator, Field, model_validator

from ingest import AllowDeny, AnyCase, OneOrMany, Regex
from ingest.io import milliseconds, moment
from ingest.lineage import LogConfig
from ingest.relational import Kind, RelationalConfig
from ingest.sources.snowflake.login import LoginConfig

STREAM: Kind = "snapshot"
"""The kind under which a stream is listed. Snowflake has no other use for it."""
_Moment = Annotated[str, BeforeValidator(str)]
_TableType = Annotated[Literal["BASE TABLE", "EXTERNAL TABLE", "EVENT TABLE"], AnyCase]
_UNDER_USAGE = "Sets the one under `usage`."
_USAGE_KEYS = """
    bucket_duration user_email_pattern top_n_queries include_top_n_queries
    queries_character_limit include_operational_stats
"""
_IGNORED = {
    "lineage goes through a stage to its files": "include_stages stage_pattern",
    "these objects are not read; `type: datahub:snowflake` reads them": """
        include_streamlits streamlit_pattern semantic_views semantic_view_pattern marketplace shares
        include_assertion_results include_externally_managed_dmfs
    """,
    "tags stay tags": """
        extract_tags_as_structured_properties structured_property_pattern
        structured_properties_write_mode structured_properties_template_cache_invalidation_interval
    """,
    "each run goes on from where the last one ended": """
        enable_stateful_lineage_ingestion enable_stateful_usage_ingestion
        enable_stateful_time_window store_last_lineage_extraction_timestamp
        store_last_usage_extraction_timestamp
    """,
    "set `start_time` to read older statements": "ignore_start_time_lineage",
    "it tunes how DataHub fetches, caches or reports": """
        options scheme use_queries_v2 lazy_schema_resolver query_dedup_strategy
        use_file_backed_cache fetch_views_from_information_schema push_down_metadata_patterns
        push_down_database_pattern_access_history additional_database_names_allowlist
        known_snowflake_edition upstream_lineage_in_report warn_no_datasets
        enable_stateful_profiling store_last_profiling_timestamps incremental_properties
    """,
    "DataHub no longer uses it either": """
        check_role_grants provision_role use_legacy_lineage_method
    """,
    "no links to Snowsight are made": "include_external_url snowsight_base_url",
    "any table may be an upstream": "validate_upstreams_against_patterns",
    "lineage from queries always has columns": "include_column_lineage",
    "a query counts for what it names": "apply_view_usage_to_tables",
    "reads are counted in the usage figures": "include_read_operational_stats",
    "queries keep their own layout": "format_sql_queries",
    "a user with an email address is always named by it": "email_as_user_identifier",
}


class SnowflakeConfig(RelationalConfig, LogConfig, LoginConfig):
    """Adds to the login what to read, and how much of the query history."""

    database_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which databases, apart from Snowflake's own."
    )
    schema_pattern: AllowDeny = Field(default_factory=AllowDeny, description="Which schemas.")
    match_fully_qualified_names: bool = Field(
        default=False, description="Show `schema_pattern` names as `database.schema`."
    )
    table_types: OneOrMany[_TableType] = Field(
        default=["BASE TABLE", "EXTERNAL TABLE"], description="Which types of table."
    )
    exclude_dynamic_tables: bool = Field(default=False, description="Leave those out.")
    include_streams: bool = Field(default=True, description="Read streams, as datasets.")
    stream_pattern: AllowDeny = Field(default_factory=AllowDeny, description="Which, by full name.")
    include_tasks: bool = Field(default=False, description="Read tasks, as jobs with lineage.")
    task_pattern: AllowDeny = Field(default_factory=AllowDeny, description="Which, by full name.")
    include_pipes: bool = Field(default=True, description="Read pipes, as jobs with lineage.")
    pipe_pattern: AllowDeny = Field(default_factory=AllowDeny, description="Which, by full name.")
    include_procedures: bool = Field(default=True, description="Read procedures likewise.")
    procedure_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which, by full name."
    )
    include_table_location_lineage: bool = Field(
        default=True, description="Make an external table's files its upstream."
    )
    include_technical_schema: Literal[True] = Field(
        default=True, description="Tables are always read, since lineage needs their columns."
    )
    include_view_definitions: bool = Field(default=True, description="Store the SQL of views.")
    include_primary_keys: bool = Field(default=True, description="Read primary keys.")
    include_foreign_keys: bool = Field(default=True, description="Read foreign keys.")
    preserve_column_case: bool = Field(
        default=False, description="Do not lower-case the names of columns along with URNs."
    )
    extract_tags: Literal["skip", "without_lineage", "with_lineage"] = Field(
        default="skip", description="Read tags. `with_lineage` adds those that an object inherits."
    )
    tag_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which tags. It sees `database.schema.tag:value`."
    )

    include_query_history: bool = Field(default=True, description="Read the statements that ran.")
    include_table_lineage: bool = Field(default=True, description="Take lineage from them.")
    include_usage_stats: bool = Field(default=True, description="Take usage from them.")
    include_queries: bool = Field(default=True, description="Emit their queries.")
    include_query_usage_statistics: bool = Field(default=True, description="Emit queries' usage.")
    start_time: _Moment | None = Field(
        default=None, description="Read them from this time on. `-7 days` is relative to the end."
    )
    end_time: _Moment | None = Field(default=None, description="Read them before this time.")
    overlap_minutes: int = Field(
        default=240,
        ge=180,
        description="How far a run goes back before the last one's end, for what arrives late.",
    )
    email_domain: str | None = Field(
        default=None, description="Goes after the name of a user who has no email address."
    )
    pushdown_allow_usernames: OneOrMany[str] = Field(
        default=[], description="Read only these users' statements. `%` and `_` are as in LIKE."
    )
    pushdown_deny_usernames: OneOrMany[str] = Field(default=[], description="Do not read theirs.")
    temporary_tables_pattern: OneOrMany[Regex] = Field(
        default=[r".*__dbt_tmp$", r".*\.fivetran_\w*_staging\.", r".*\.snowpark_temp_table_"],
        validation_alias=AliasChoices("temporary_tables_pattern", "upstreams_deny_pattern"),
        description="Lineage passes through the tables with such full names.",
    )
    bucket_duration: Annotated[Literal["DAY", "HOUR"], AnyCase] | None = Field(
        default=None, description=_UNDER_USAGE
    )
    user_email_pattern: AllowDeny | None = Field(default=None, description=_UNDER_USAGE)
    top_n_queries: int | None = Field(default=None, ge=1, le=1000, description=_UNDER_USAGE)
    include_top_n_queries: bool | None = Field(default=None, description=_UNDER_USAGE)
    queries_character_limit: int | None = Field(default=None, ge=1000, description=_UNDER_USAGE)
    include_operational_stats: bool | None = Field(default=None, description=_UNDER_USAGE)

    ignored_keys = {key: reason for reason, keys in _IGNORED.items() for key in keys.split()}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        end = None if self.end_time is None else milliseconds(self.end_time)
        if self.start_time is not None and moment(self.start_time, end) >= (end or 2**62):
            raise ValueError("`start_time` should be before `end_time`")
        for key in _USAGE_KEYS.split():
            if (value := getattr(self, key)) is not None:
                setattr(self.usage, key, value)
        return self

    @property
    def reads_history(self) -> bool:
        wanted = self.include_table_lineage, self.include_usage_stats
        return self.include_query_history and any(wanted)

    def folded(self, name: str) -> str:
        """Return the name of a container, a tag, a task or a user as its URN has it."""
        return name if self.convert_urns_to_lowercase is False else name.lower()

    def allows_table(self, kind: Kind, *names: str) -> bool:
        if kind != STREAM:
            return super().allows_table(kind, *names)
        return self.stream_pattern.allows(*names) and not self.table_pattern.denies(*names)

    def denies_table(self, kind: Kind, *names: str) -> bool:
        is_denied_stream = kind == STREAM and self.stream_pattern.denies(*names)
        return is_denied_stream or super().denies_table(kind, *names)
