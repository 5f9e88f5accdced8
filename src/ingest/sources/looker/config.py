"""The options that the `looker` and `lookml` sources share."""

import re
from functools import partial
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from ingest import Config, Environment, HeaderValue, PlatformName

VARIABLE = re.compile(r"\{([^{}]*)\}")
_OF_EXPLORES = ("platform", "env", "project", "model", "name")
_OF_VIEWS = (*_OF_EXPLORES, "file_path", "folder_path")


def _naming(allowed: tuple[str, ...], given: Any) -> Any:
    pattern = given.get("pattern") if isinstance(given, dict) else given
    if not isinstance(pattern, str):
        raise ValueError('write it in quotes, such as "{project}.{name}"')
    used = VARIABLE.findall(pattern)
    if unknown := [name for name in used if name not in allowed]:
        raise ValueError(f"{{{unknown[0]}}} is not one of {', '.join(allowed)}")
    if "name" not in used and "file_path" not in used:
        raise ValueError("it needs {name}, or all would have one URN")
    return pattern


def _address(url: str) -> str:
    parts = urlsplit(url := url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("write a URL, such as https://example.cloud.looker.com")
    if parts.username or parts.query:
        raise ValueError("leave the login and the query out of it")
    return re.sub(r"(/api(/\d\.\d)?)?/*$", "", url)


Address = Annotated[str, AfterValidator(_address)]


class Transport(Config):
    timeout: float = Field(default=120, gt=0, description="Seconds to wait for a reply.")
    headers: dict[str, HeaderValue] = Field(default={}, description="Sent with each request.")


class Login(Config):
    base_url: Address = Field(
        description="The instance, with the API's port if it has its own.",
        examples=["https://example.cloud.looker.com"],
    )
    client_id: SecretStr = Field(description="Of an API key.", examples=["${LOOKER_CLIENT_ID}"])
    client_secret: SecretStr = Field(
        description="Of that key.", examples=["${LOOKER_CLIENT_SECRET}"]
    )
    transport_options: Transport = Field(default_factory=Transport, description="For requests.")
    max_retries: int = Field(
        default=6, ge=0, description="Tries after a 429, a server error or a lost connection."
    )
    max_threads: int = Field(default=8, ge=1, le=100, description="Requests at one time.")


class NamingConfig(Config):
    """The options that decide URNs, which must be the same for both Looker sources."""

    env: Environment = Field(default="PROD", description="The environment in the URNs.")
    platform_instance: str | None = Field(
        default=None, description="Goes before each name, to tell Looker instances apart."
    )
    platform_name: PlatformName = Field(default="looker", description="The platform in the URNs.")
    explore_naming_pattern: Annotated[str, BeforeValidator(partial(_naming, _OF_EXPLORES))] = Field(
        default="{model}.explore.{name}",
        description="May also use `{project}`, `{platform}` and `{env}`.",
    )
    view_naming_pattern: Annotated[str, BeforeValidator(partial(_naming, _OF_VIEWS))] = Field(
        default="{project}.view.{name}",
        description="May also use `{model}`, `{file_path}`, `{folder_path}`, `{platform}` and "
        "`{env}`.",
    )
    tag_measures_and_dimensions: bool = Field(
        default=True, description="Tag fields as Dimension, Measure and Temporal."
    )
    extract_column_level_lineage: bool = Field(default=True, description="Trace columns.")

    ignored_keys = dict.fromkeys(
        ("explore_browse_pattern", "view_browse_pattern"), "browse paths follow models and folders"
    )
