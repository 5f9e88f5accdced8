"""The options that both BigQuery sources have."""

import json
import re
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    SecretStr,
    model_validator,
)

from ingest import AllowDeny, AnyCase, Config, Context, Namer, OneOrMany, dataset_urn
from ingest.io import milliseconds, moment
from ingest.lineage import LogConfig
from ingest.relational import NamingConfig, lake_urn, storage_urn


def _project(name: str) -> str:
    if not re.fullmatch(r"(?:[\w.-]+:)?[\w-]+", name, re.ASCII):
        raise ValueError(f"{name!r} is not a project's id, such as my-project-123")
    return name


def _region(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise ValueError(f"{name!r} is not a region, such as region-us or europe-west1")
    return f"region-{name.lower().removeprefix('region-')}"


def _endpoint(address: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", address):
        raise ValueError("it should be an address that starts with https:// or http://")
    return address.rstrip("/")


ProjectId = Annotated[str, AfterValidator(_project)]
Region = Annotated[str, AfterValidator(_region)]
_Moment = Annotated[str, BeforeValidator(str)]
_Json = Annotated[SecretStr, BeforeValidator(lambda v: json.dumps(v) if isinstance(v, dict) else v)]


class ServiceAccount(Config):
    project_id: str | None = Field(default=None, description="As in the key file.")
    private_key_id: SecretStr | None = Field(default=None, description="As in the key file.")
    private_key: SecretStr = Field(
        description="As in the key file. `\\n` may stand for a new line."
    )
    client_email: str = Field(description="As in the key file.")
    client_id: Annotated[str, BeforeValidator(str)] | None = Field(
        default=None, description="Not used."
    )
    token_uri: str = Field(
        default="https://oauth2.googleapis.com/token", description="Where to get tokens."
    )

    @model_validator(mode="before")
    @classmethod
    def _without_the_files_other_keys(cls, data: Any) -> Any:
        others = ("type", "auth_uri", "auth_provider_x509_cert_url", "client_x509_cert_url")
        if isinstance(data, dict):
            return {k: v for k, v in data.items() if k not in (*others, "universe_domain")}
        return data


class ClientOptions(Config):
    api_endpoint: Annotated[str, AfterValidator(_endpoint)] | None = Field(
        default=None,
        description="In place of Google's. With `http://`, requests are anonymous unless the "
        "recipe itself names credentials.",
    )
    location: str | None = Field(
        default=None, description="Where queries run. Default: by their data."
    )

    @model_validator(mode="before")
    @classmethod
    def _flattened(cls, data: Any) -> Any:
        """DataHub passes these to the client, which wants the endpoint under `client_options`."""
        if isinstance(data, dict) and isinstance(inner := data.get("client_options"), dict):
            return {key: value for key, value in data.items() if key != "client_options"} | inner
        return data


class StorageOptions(Config):
    strip_urls: bool = Field(default=True, description="Name a file's folder, and not the file.")

    refused_keys = {"path_specs": "a Cloud Storage upstream is named by its folder"}
    ignored_keys = {"ignore_non_path_spec_path": "every path is kept"}


class SharedConfig(LogConfig, NamingConfig):
    """Holds the options of both sources: projects, names, jobs and credentials."""

    # A class variable takes the place of an option that this platform has no use for.
    platform_instance: ClassVar[None] = None  # type: ignore[misc]

    project_ids: OneOrMany[ProjectId] = Field(
        default=[],
        validation_alias=AliasChoices("project_ids", "project_id"),
        description="The projects to read.",
    )
    project_id_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which projects, if `project_ids` is not set."
    )
    dataset_pattern: AllowDeny = Field(
        default_factory=AllowDeny,
        validation_alias=AliasChoices("dataset_pattern", "schema_pattern"),
        description="Which datasets. It sees `project.dataset`; one with no dot, the dataset.",
    )
    match_fully_qualified_names: bool = Field(
        default=True, description="False shows `dataset_pattern` only the dataset."
    )
    table_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which tables. It sees `project.dataset.table`."
    )
    temp_table_dataset_prefix: str = Field(
        default="_", min_length=1, description="Lineage passes through datasets that start so."
    )
    convert_column_urns_to_lowercase: bool = Field(
        default=False, description="Lower-case the names of columns."
    )
    enable_legacy_sharded_table_support: bool = Field(
        default=True, description="False names every family of date shards `NAME_yyyymmdd`."
    )
    gcs_lineage_config: StorageOptions = Field(
        default_factory=StorageOptions, description="How Cloud Storage upstreams are named."
    )

    start_time: _Moment | None = Field(
        default=None, description="Read jobs from this time on. `-7 days` is relative to the end."
    )
    end_time: _Moment | None = Field(default=None, description="Read jobs before this time.")
    overlap_minutes: int = Field(
        default=60, ge=0, description="How far a run goes back before the last one's end."
    )
    bucket_duration: Annotated[Literal["DAY", "HOUR"], AnyCase] | None = Field(
        default=None, description="Sets the one under `usage`."
    )
    region_qualifiers: OneOrMany[Region] = Field(
        default=[], description="The regions of the job history, as `region-us`."
    )
    include_table_lineage: bool = Field(default=True, description="Take lineage from jobs.")
    include_usage_statistics: bool = Field(default=True, description="Take usage from jobs.")
    include_queries: bool = Field(default=True, description="Emit the jobs' queries.")
    include_query_usage_statistics: bool = Field(default=True, description="Emit their usage.")

    auth_type: Literal["service_account", "workload_identity_federation", "anonymous"] = Field(
        default="service_account", description="Only `anonymous` needs saying."
    )
    credential: ServiceAccount | None = Field(default=None, description="A service account's key.")
    credential_file: str | None = Field(default=None, description="A service account's key file.")
    gcp_wif_configuration: str | None = Field(
        default=None, description="The configuration file for workload identity federation."
    )
    gcp_wif_configuration_json: _Json | None = Field(
        default=None,
        validation_alias=AliasChoices(
            "gcp_wif_configuration_json", "gcp_wif_configuration_json_string"
        ),
        description="That file's content, as a mapping or as text.",
    )
    project_on_behalf: ProjectId | None = Field(
        default=None,
        description="The project that runs and pays for queries. Default: the one read.",
    )
    extra_client_options: ClientOptions = Field(
        default_factory=ClientOptions, description="The endpoint and the location."
    )
    timeout: int = Field(default=60, ge=1, description="Seconds to wait for one answer.")
    query_timeout: int = Field(default=600, ge=1, description="Seconds to wait for a query.")
    retry_timeout: int = Field(
        default=120, ge=0, description="Seconds to go on retrying a rate limit or a server's error."
    )

    refused_keys = {
        "project_labels": "list the projects in `project_ids`, or use `project_id_pattern`",
        "sharded_table_pattern": "a shard's name always ends in `_` and a real date",
        **dict.fromkeys(
            ("pushdown_allow_usernames", "pushdown_deny_usernames"),
            "use `usage.user_email_pattern`",
        ),
    }
    ignored_keys = {
        "platform_instance": "a project's id is unique already",
        **dict.fromkeys(("rate_limit", "requests_per_min"), "a rate limit is waited out"),
    }

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        federated = self.gcp_wif_configuration, self.gcp_wif_configuration_json
        given = [*filter(None, (self.credential, self.credential_file, *federated))]
        if len(given) + (self.auth_type == "anonymous") > 1:
            raise ValueError("name only one kind of credentials")
        if self.auth_type == "workload_identity_federation" and not any(federated):
            raise ValueError("workload identity federation needs `gcp_wif_configuration`")
        # Working out the window also checks how both times are spelt.
        if not self.window and self.start_time is not None:
            raise ValueError("`start_time` should be before `end_time`")
        self.usage.bucket_duration = self.bucket_duration or self.usage.bucket_duration
        if self.match_fully_qualified_names:
            for patterns in (self.dataset_pattern.allow, self.dataset_pattern.deny):
                patterns[:] = map(_after_any_project, patterns)
        return self

    @property
    def window(self) -> range:
        """The times from `start_time` to `end_time`. Either may be open."""
        end = None if self.end_time is None else milliseconds(self.end_time)
        start = 0 if self.start_time is None else moment(self.start_time, end)
        return range(start, end or 2**62)

    @property
    def namer(self) -> Namer:
        return self.namer_for("bigquery")

    def namer_for(self, platform: str) -> Namer:
        marked = not self.enable_legacy_sharded_table_support
        return Namer(platform, self.env, None, self.convert_urns_to_lowercase, marked)

    def storage_urns(self, uris: Iterable[str], ctx: Context) -> tuple[str, ...]:
        """Return the URNs of the datasets that hold those files which are in Cloud Storage."""
        paths = (uri.removeprefix("gs://") for uri in uris if uri.startswith("gs://"))
        urns = {self._storage_urn(path, ctx) for path in paths if path}
        return tuple(sorted(filter(None, urns)))

    def _storage_urn(self, path: str, ctx: Context) -> str | None:
        if not self.gcs_lineage_config.strip_urls:
            return dataset_urn("gcs", path, env=self.env)
        # A URI here always ends in a file's name, even one without an extension.
        folder = re.sub(r"/[^/]*$", "", path.partition("*")[0])
        return lake_urn(f"gs://{path}", self.env, ctx) or storage_urn(f"gs://{folder}/", self.env)

    def allows_project(self, project: str) -> bool:
        if self.project_ids:
            return project.lower() in (name.lower() for name in self.project_ids)
        return self.project_id_pattern.allows(project)

    def allows_dataset(self, project: str, dataset: str) -> bool:
        return self.dataset_pattern.allows(self._dataset_name(project, dataset))

    def denies_project(self, project: str) -> bool:
        """One that `project_ids` names is read whatever the pattern says."""
        is_named = bool(self.project_ids) and self.allows_project(project)
        return not is_named and self.project_id_pattern.denies(project)

    def denies_dataset(self, project: str, dataset: str) -> bool:
        is_denied = self.dataset_pattern.denies(self._dataset_name(project, dataset))
        return is_denied or self.denies_project(project)

    def _dataset_name(self, project: str, dataset: str) -> str:
        return f"{project}.{dataset}" if self.match_fully_qualified_names else dataset


def _after_any_project(pattern: str) -> str:
    """In `sales.*`, the dot is no separator."""
    if pattern == ".*" or re.search(r"\\\.|\[\.\]|\.(?![*+?])", pattern):
        return pattern
    bare = re.sub(r"^(?:\(\?i\))?\^?", "", pattern)
    return rf"(?:.*\.)?(?:{bare})" if "." in pattern else rf".*\.(?:{bare})"
