"""The options of the Hive source."""

import re
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, BeforeValidator, Field, SecretStr, model_validator

from ingest import AllowDeny, AnyCase, Config
from ingest.relational import RelationalConfig

_ADDRESS = re.compile(r"\s*(?:\[([\da-fA-F:]+)\]|([^\s:/@]+))(?::(\d{1,5}))?/?\s*")
_Auth = Annotated[Literal["NONE", "NOSASL", "LDAP", "CUSTOM", "KERBEROS", "BASIC"], AnyCase]
_STORAGE = """
    hive_storage_lineage_direction include_column_lineage
    storage_platform_instance include_table_location_lineage
"""


class ConnectArgs(Config):
    auth: _Auth | None = Field(
        default=None, description="As the server's `hive.server2.authentication`. Default: NONE."
    )
    http_path: str | None = Field(
        default=None, description="Default: `cliservice`. With the scheme `hive`, it implies HTTPS."
    )
    kerberos_service_name: str = Field(default="hive", description="For KERBEROS.")
    configuration: dict[str, Annotated[str, BeforeValidator(str)]] = Field(
        default={}, description="Settings for each connection."
    )
    ssl_cert: Literal["required", "optional", "none"] = Field(
        default="required", description="`none` takes any certificate."
    )
    check_hostname: bool = Field(default=True, description="False takes one for another name.")


class Options(Config):
    connect_args: ConnectArgs = Field(default_factory=ConnectArgs, description="As in DataHub.")


class HiveConfig(RelationalConfig):
    """Holds the options of the `hive` source."""

    host_port: str = Field(
        description="The server, as HOST or HOST:PORT.", examples=["localhost:10000"]
    )
    scheme: Literal["hive", "sparksql", "hive+http", "hive+https", "databricks+pyhive"] = Field(
        default="hive", description="The first two are the binary transport, and the last is HTTPS."
    )
    username: str | None = Field(default=None, description="The login.")
    password: SecretStr | None = Field(default=None, description="Its password.")
    token: SecretStr | None = Field(default=None, description="A bearer token, for HTTP.")
    ca_file: str | None = Field(default=None, description="Certificates to trust, in PEM.")
    options: Options = Field(default_factory=Options, description="More of the connection.")
    connect_timeout: int = Field(default=10, ge=1, description="Seconds to wait for the server.")
    query_timeout: int = Field(default=300, ge=1, description="Seconds to wait for an answer.")
    max_workers: int = Field(default=4, ge=1, le=64, description="Connections to use at once.")

    database: str | None = Field(default=None, description="One database. Default: all that match.")
    database_pattern: AllowDeny = Field(
        default_factory=AllowDeny,
        validation_alias=AliasChoices("database_pattern", "schema_pattern"),
        description="Which databases.",
    )
    include_ownership: bool = Field(
        default=True, description="Make a table's owner its owner here."
    )
    emit_storage_lineage: bool | None = Field(
        default=None,
        description="An edge from an external table's files. Default: if the catalog has them.",
    )

    ignored_keys = {
        **dict.fromkeys(
            _STORAGE.split(),
            "`emit_storage_lineage` gives one edge from the files",
        ),
        "use_file_backed_cache": "it tunes DataHub's own cache",
    }
    refused_keys = {
        "sqlalchemy_uri": "give its parts as `scheme`, `host_port`, `username` and `password`"
    }

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        found, auth = _ADDRESS.fullmatch(self.host_port), self.options.connect_args.auth
        if not found or int(found[3] or 0) > 65535:
            raise ValueError("`host_port` should be HOST or HOST:PORT; `scheme` has the transport")
        if self.transport == "binary" and (self.token or auth == "BASIC"):
            raise ValueError(
                "a token and BASIC are for HTTP; set `scheme` to hive+https or hive+http"
            )
        if auth in ("LDAP", "CUSTOM") and not self.password:
            raise ValueError(f"{auth} needs `username` and `password`")
        return self

    @property
    def transport(self) -> Literal["binary", "http", "https"]:
        if self.scheme == "hive+http":
            return "http"
        is_binary = self.scheme in ("hive", "sparksql") and not self.options.connect_args.http_path
        return "binary" if is_binary else "https"

    @property
    def is_databricks(self) -> bool:
        """Whether the scheme, or the path of a cluster or a SQL warehouse, says so."""
        path = (self.options.connect_args.http_path or "").lstrip("/")
        return self.scheme == "databricks+pyhive" or path.startswith(("sql/protocolv1/", "sql/1."))

    @property
    def address(self) -> tuple[str, int]:
        found = _ADDRESS.fullmatch(self.host_port)
        assert found
        usual = {"binary": 10000, "http": 10001, "https": 443}[self.transport]
        return found[1] or found[2], int(found[3] or usual)
