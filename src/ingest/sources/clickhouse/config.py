"""The options of the ClickHouse source."""

from typing import Annotated, Any, Literal, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from ingest import AllowDeny, Config
from ingest.relational import Kind, WarehouseConfig

_Text = Annotated[str, BeforeValidator(str)]
_IN_USAGE = {
    **{key: key for key in ("start_time", "end_time", "bucket_duration", "top_n_queries")},
    "include_query_log_operations": "include_operational_stats",
}
_NATIVE = "the native protocol is not spoken; leave it out, and give the HTTP port, 8123 or 8443"


def _over_http(scheme: object) -> object:
    if scheme in ("clickhouse+native", "clickhouse+asynch"):
        raise ValueError(_NATIVE)
    return scheme


class UriOptions(Config):
    protocol: Literal["http", "https"] | None = Field(
        default=None, description="Default: HTTPS on the ports 443 and 8443."
    )
    secure: bool = Field(default=False, description="True means HTTPS.")
    verify: bool | str = Field(
        default=True,
        union_mode="left_to_right",
        description="A PEM file of certificates to trust. False takes any.",
    )


class ClickHouseConfig(WarehouseConfig):
    """Holds the options of the `clickhouse` source."""

    host_port: str = Field(
        default="localhost:8123",
        description="The HTTP interface, as HOST or HOST:PORT.",
        examples=["localhost:8123"],
    )
    username: str = Field(default="default", description="The login.")
    password: SecretStr | None = Field(default=None, description="Its password.")
    scheme: Annotated[Literal["clickhouse", "clickhouse+http"], BeforeValidator(_over_http)] = (
        Field(default="clickhouse", description="As in DataHub. Both are HTTP.")
    )
    uri_opts: UriOptions = Field(default_factory=UriOptions, description="More of the connection.")
    protocol: Literal["http", "https"] | None = Field(
        default=None, description="As `uri_opts.protocol`."
    )
    secure: bool = Field(default=False, description="As `uri_opts.secure`.")
    connect_timeout: int = Field(default=10, ge=1, description="Seconds to wait for the server.")
    query_timeout: int = Field(default=300, ge=1, description="Seconds to wait for an answer.")

    database: str | None = Field(default=None, description="One database. Default: all that match.")
    schema_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="DataHub's older name for `database_pattern`."
    )
    include_materialized_views: bool = Field(default=True, description="Read those too.")
    include_table_lineage: bool = Field(
        default=True,
        description="Trace `Distributed` tables, and the targets of materialized views.",
    )
    include_table_statistics: bool = Field(
        default=True, description="Read row counts, sizes and last changes."
    )

    include_query_log_lineage: bool = Field(default=True, description="Lineage from the history.")
    include_usage_statistics: bool = Field(default=True, description="Usage from the history.")
    include_query_log_operations: bool | None = Field(
        default=None, description="As `usage.include_operational_stats`."
    )
    query_log_deny_usernames: list[str] = Field(
        default=[], description="Logins whose queries are not read."
    )
    start_time: _Text | None = Field(default=None, description="As `usage.start_time`.")
    end_time: _Text | None = Field(default=None, description="As `usage.end_time`.")
    bucket_duration: str | None = Field(default=None, description="As `usage.bucket_duration`.")
    top_n_queries: int | None = Field(default=None, description="As `usage.top_n_queries`.")

    ignored_keys = {
        "options": "they are SQLAlchemy's, which is not used",
        "include_config_file_dictionaries": "only dictionaries that SQL has made are read",
        "temporary_tables_pattern": "only tables that are made as temporary count as such",
        "platform_instance_map": "`connection_to_platform_map` names other systems",
        "include_table_location_lineage": "storage locations are not read",
        "use_file_backed_cache": "it tunes DataHub's own cache",
    }
    refused_keys = {
        "sqlalchemy_uri": "give its parts as `host_port`, `database`, `username` and `password`"
    }

    @model_validator(mode="before")
    @classmethod
    def _move_keys(cls, data: Any) -> Any:
        """Put the options that DataHub has elsewhere in the places where they are read."""
        if not isinstance(data, dict) or not isinstance(usage := data.get("usage") or {}, dict):
            return data
        given = {own: data[key] for key, own in _IN_USAGE.items() if data.get(key) is not None}
        data = {**data, "usage": given | usage}
        if data.get("schema_pattern") and not data.get("database_pattern"):
            data["database_pattern"] = data.pop("schema_pattern")
        return data

    @model_validator(mode="after")
    def _names_a_server(self) -> Self:
        try:
            place = self.place
            is_plain = place.hostname and place.port != 0 and not place.path.strip("/")
        except ValueError:
            is_plain = False
        if not is_plain or "@" in self.host_port:
            raise ValueError("`host_port` should be HOST or HOST:PORT")
        return self

    def allows_table(self, kind: Kind, *names: str) -> bool:
        is_included = kind != "materialized view" or self.include_materialized_views
        return is_included and super().allows_table(kind, *names)

    @property
    def place(self) -> SplitResult:
        return urlsplit(f"//{self.host_port.strip()}")

    @property
    def is_secure(self) -> bool:
        if protocol := self.uri_opts.protocol or self.protocol:
            return protocol == "https"
        return self.uri_opts.secure or self.secure or self.place.port in (443, 8443)
