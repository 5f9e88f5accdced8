"""The options of the `s3` source."""

from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field

from ingest import AllowDeny, Config, PlatformName
from ingest.io import AwsConnection, AzureConnection, GcsConnection
from ingest.relational import Domains, NamingConfig
from ingest.sources.s3.path_spec import PathSpec


def _as_list(specs: Any) -> Any:
    listed = specs if isinstance(specs, list) else [specs]
    return [{"include": spec} if isinstance(spec, str) else spec for spec in listed]


_NOT_KEPT = """
    mean_value median_value stddev_value quantiles distinct_value_frequencies histogram
    sample_values distinct_count
"""


class FileProfiling(Config):
    enabled: bool = Field(default=False, description="Sum the figures that a table's files keep.")
    profile_table_level_only: bool = Field(default=False, description="Only rows and size.")
    max_files: int = Field(
        default=1000, ge=1, description="A folder with more gets only its size. Each is a request."
    )
    max_number_of_fields_to_profile: int | None = Field(
        default=None, ge=1, description="Give only a table's first so many columns."
    )
    include_field_null_count: bool = Field(default=True, description="Count nulls.")
    include_field_min_value: bool = Field(default=True, description="Of numbers and times.")
    include_field_max_value: bool = Field(default=True, description="Of numbers and times.")
    include_sensitive_field_values: bool = Field(
        default=False, description="Store those of personal and secret columns too."
    )

    ignored_keys = {
        **{f"include_field_{name}": "files do not keep it" for name in _NOT_KEPT.split()},
        "operation_config": "every run profiles all that `profile_patterns` allows",
    }


class S3Config(NamingConfig):
    path_specs: Annotated[list[PathSpec], BeforeValidator(_as_list)] = Field(
        validation_alias=AliasChoices("path_specs", "path_spec"),
        min_length=1,
        description="Where the datasets are.",
        examples=[[{"include": "s3://lake/warehouse/{table}"}]],
    )
    aws_config: AwsConnection | None = Field(default=None, description="For `s3://`.")
    gcs_config: GcsConnection | None = Field(default=None, description="For `gs://`.")
    azure_config: AzureConnection | None = Field(default=None, description="For Azure's URLs.")
    verify_ssl: bool | str = Field(
        default=True, description="False accepts any certificate. A path names the issuer's."
    )
    platform: PlatformName | None = Field(
        default=None, description="In the URNs. Default: `s3`, `gcs`, `abs` or `file`, by the path."
    )
    enable_schema_inference: bool = Field(default=True, description="False opens no file.")
    max_rows: int = Field(default=100, ge=1, description="Rows to sample of CSV and JSON.")
    add_partition_columns_to_schema: bool = Field(
        default=False, description="List the keys of partition folders as columns."
    )
    sort_schema_fields: bool = Field(default=False, description="Order fields by their paths.")
    domain: Domains = Field(
        default={}, description="From a domain's id or URN to the full names that belong to it."
    )
    profiling: FileProfiling = Field(
        default_factory=FileProfiling, description="Statistics of the rows."
    )
    profile_patterns: AllowDeny = Field(
        default_factory=AllowDeny,
        description="Which datasets to profile, by full name. `deny` also sees `NAME.column`.",
    )

    ignored_keys = {
        **dict.fromkeys(("spark_driver_memory", "spark_config"), "profiles need no Spark"),
        **dict.fromkeys(
            ("use_s3_bucket_tags", "use_s3_object_tags"),
            "tags are not read; `type: datahub:s3` does that",
        ),
        **dict.fromkeys(
            ("number_of_files_to_sample", "update_schema_on_partition_file_updates"),
            "a table's schema is that of its newest file",
        ),
        "use_s3_content_type": "a file's name or `default_extension` gives its format",
        "generate_partition_aspects": "a table's properties name its partition keys",
    }
