"""The options that the SQL sources share."""

from typing import Any, Literal, Self

from pydantic import Field, SecretStr, model_validator

from ingest.relational import ProcedureConfig, RelationalConfig

_NO_USAGE = "this source reads no query history"
_USAGE_KEYS = """
    include_query_lineage include_usage_statistics usage usage_source bucket_duration start_time
    end_time queries_character_limit top_n_queries user_email_pattern include_operational_stats
    include_read_operational_stats format_sql_queries include_top_n_queries email_domain
    max_queries_to_extract min_query_calls query_exclude_patterns
"""
OTHER_IGNORED_KEYS = {
    "include_table_location_lineage": "storage locations are not read",
    "use_file_backed_cache": "it tunes DataHub's own cache",
}
NO_PROCEDURES = dict.fromkeys(ProcedureConfig.model_fields, "procedures are not read")


class SqlConfig(RelationalConfig):
    """Holds the options of any database that is read through SQLAlchemy."""

    connect_timeout: int = Field(
        default=10, ge=2, description="Seconds to wait for a PostgreSQL or MySQL server to answer."
    )
    options: dict[str, Any] = Field(
        default={}, description="Arguments for SQLAlchemy's `create_engine`, as `connect_args`."
    )

    ignored_keys = {
        **dict.fromkeys(_USAGE_KEYS.split(), _NO_USAGE),
        **OTHER_IGNORED_KEYS,
    }


class ServerConfig(ProcedureConfig, SqlConfig):
    """Adds the address of a server, a login, and the options for procedures."""

    host_port: str | None = Field(default=None, description="The server, as HOST or HOST:PORT.")
    database: str | None = Field(
        default=None, description="One database. Default: all that match.", examples=["shop"]
    )
    username: str | None = Field(default=None, description="The login.", examples=["ingest"])
    password: SecretStr | None = Field(
        default=None,
        description="Any characters; none needs escaping.",
        examples=["${DB_PASSWORD}"],
    )
    sqlalchemy_uri: SecretStr | None = Field(
        default=None, description="A whole connection URL, in place of the host and the login."
    )
    scheme: str
    auth_mode: Literal["PASSWORD"] = Field(
        default="PASSWORD", description="AWS IAM logins are not supported."
    )

    refused_keys = {
        "aws_config": "for an IAM login, pass the token from `aws rds generate-db-auth-token` "
        "as `password`"
    }

    @model_validator(mode="after")
    def _names_a_server(self) -> Self:
        if not self.host_port and not self.sqlalchemy_uri:
            raise ValueError("name the server in `host_port`, as HOST:PORT, or in `sqlalchemy_uri`")
        return self
