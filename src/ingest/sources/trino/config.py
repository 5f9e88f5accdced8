"""The options of the Trino source."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from ingest import Config, Environment, HeaderValue
from ingest.relational import WarehouseConfig


class ConnectArgs(Config):
    http_scheme: Literal["http", "https"] | None = Field(
        default=None, description="Default: HTTPS with a password, a token or the port 443."
    )
    verify: bool | str = Field(
        default=True,
        union_mode="left_to_right",
        description="A PEM file of certificates to trust. False takes any.",
    )
    session_properties: dict[str, Annotated[str, BeforeValidator(str)]] = Field(
        default={}, description="Settings for each query."
    )
    roles: dict[str, str] = Field(default={}, description="The role to take, by catalog.")

    ignored_keys = {"source": "the queries' source is `ingest`, which keeps them out of the usage"}


class Options(Config):
    connect_args: ConnectArgs = Field(default_factory=ConnectArgs, description="As in DataHub.")


class ConnectorDetail(Config):
    connector_platform: str | None = Field(
        default=None, description="The connector to take it for, such as `glue`."
    )
    connector_database: str | None = Field(
        default=None, description="The database, where names there have three parts."
    )
    platform_instance: str | None = Field(
        default=None, description="That of the recipe that ingests its tables."
    )
    env: Environment = Field(default="PROD", description="Likewise.")


class TrinoConfig(WarehouseConfig):
    """Holds the options of the `trino` source."""

    host_port: str = Field(
        description="The coordinator, as HOST or HOST:PORT.", examples=["localhost:8080"]
    )
    database: str | None = Field(
        default=None, description="One catalog. Default: all that match.", examples=["hive"]
    )
    username: str = Field(default="ingest", description="The login.")
    password: SecretStr | None = Field(default=None, description="Its password.")
    token: HeaderValue | None = Field(default=None, description="A JWT, in place of a password.")
    scheme: Literal["trino"] = Field(default="trino", description="As in DataHub.")
    options: Options = Field(default_factory=Options, description="More of the connection.")
    connect_timeout: int = Field(default=10, ge=1, description="Seconds to wait for the server.")
    query_timeout: int = Field(default=300, ge=1, description="Seconds for a query of metadata.")

    include_table_statistics: bool = Field(
        default=True, description="Read the row count, size and last change of Iceberg tables."
    )
    ingest_lineage_to_connectors: bool = Field(
        default=True, description="Give a table the one that its connector reads as an upstream."
    )
    include_column_lineage: bool = Field(default=True, description="Join their columns too.")
    catalog_to_connector_details: dict[str, ConnectorDetail] = Field(
        default={}, description="By catalog, what the URNs of those upstreams are made of."
    )

    ignored_keys = {
        "trino_as_primary": "a table and the one that its connector reads are not made siblings",
        "include_table_location_lineage": "storage locations are not read",
        "use_file_backed_cache": "it tunes DataHub's own cache",
    }
    refused_keys = {
        "sqlalchemy_uri": "give its parts as `host_port`, `database`, `username` and `password`"
    }

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        try:
            place = urlsplit(f"//{self.host_port.strip()}")
            is_plain = place.hostname and place.port != 0 and not place.path.strip("/")
        except ValueError:
            is_plain = False
        if not is_plain or "@" in self.host_port:
            raise ValueError("`host_port` should be HOST or HOST:PORT")
        if self.password and self.token:
            raise ValueError("give `password` or `token`, and not both")
        if (self.password or self.token) and self.options.connect_args.http_scheme == "http":
            raise ValueError("Trino takes a password or a token only over HTTPS")
        return self

    @property
    def url(self) -> str:
        """The coordinator's address, with its scheme and its port."""
        place = urlsplit(f"//{self.host_port.strip()}")
        is_secure = self.password or self.token or place.port == 443
        scheme = self.options.connect_args.http_scheme or ("https" if is_secure else "http")
        port = "" if place.port else ":443" if scheme == "https" else ":8080"
        return f"{scheme}://{place.netloc}{port}"
