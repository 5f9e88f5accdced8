"""The file of settings that `serve` and `consume` take."""

import hashlib
import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, SecretStr, model_validator

from ingest.api.config import Config, Environment, OneOrMany, PlatformName
from ingest.config.document import parse
from ingest.config.options import OptionChecker, type_free_values
from ingest.config.variables import expanded
from ingest.pipeline.recipe import read_document

IMAGE_TYPES = {
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".webp": "image/webp",
}


class Namespace(Config):
    platform: PlatformName | None = Field(default=None, description="By default, from its scheme.")
    platform_instance: str | None = Field(default=None, description="As in the source's recipe.")
    env: Environment | None = Field(default=None, description="As in the source's recipe.")
    convert_urns_to_lowercase: bool | None = Field(
        default=None, description="As in the source's recipe."
    )


class OpenLineage(Config):
    env: Environment = Field(default="PROD", description="The environment of the datasets.")
    namespaces: dict[str, Namespace] = Field(
        default={}, description="By dataset namespace, such as `postgres://db:5432`."
    )


class Kafka(Config):
    bootstrap: str = Field(default="localhost:9092", description="Brokers, with commas between.")
    client_config: dict[str, Any] = Field(
        default={}, description="For librdkafka, such as `security.protocol` and `sasl.password`."
    )
    schema_registry_url: str | None = Field(
        default=None, description="Needed unless the producers use that of `ingest serve`."
    )
    schema_registry_config: dict[str, Any] = Field(
        default={}, description="As for the `datahub-kafka` sink."
    )


def _web_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^/\s?#]+(/[^\s?#]*)?", url):
        raise ValueError("write an address such as https://host.example")
    return url


def _colour(text: str) -> str:
    if not re.fullmatch(r"#?([0-9a-fA-F]{3}){1,2}", text):
        raise ValueError('write a colour such as "#0f766e", in quotes')
    return f"#{text.removeprefix('#')}"


def _image(path: Path) -> Path:
    if path.suffix.lower() not in IMAGE_TYPES or not path.is_file():
        raise ValueError(f"name a file that exists, of the type {' or '.join(IMAGE_TYPES)}")
    return path.resolve()


_WebAddress = Annotated[str, AfterValidator(_web_address)]


class Portal(Config):
    name: str = Field(default="Catalog", description="Shown at the top of each page.")
    logo: Annotated[Path, AfterValidator(_image)] | None = Field(
        default=None, description="An SVG, PNG, JPEG or WebP file."
    )
    accent: Annotated[str, AfterValidator(_colour)] = Field(
        default="#3b5bdb", description="In quotes. Each theme adjusts how light it is."
    )
    url: _WebAddress | None = Field(
        default=None, description="Its address in a browser, if a proxy hides that."
    )
    session_hours: int = Field(default=12, ge=1, le=8760, description="How long a sign-in lasts.")
    analytics: bool = Field(default=True, description="Count visits, searches and views.")
    analytics_topic: str | None = Field(
        default=None, description="A Kafka topic that gets each of those events too."
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_comment(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("accent", "") is None:
            raise ValueError('put `accent` in quotes, as in "#0f766e": a bare # starts a comment')
        return data


class Oidc(Config):
    issuer: _WebAddress = Field(description="The provider, as its discovery document names it.")
    client_id: str = Field(description="From the provider.")
    client_secret: SecretStr | None = Field(default=None, description="None for a public client.")
    scopes: OneOrMany[str] = Field(
        default=["openid", "email", "profile"], description="Some providers need `groups` too."
    )
    name_claim: str = Field(default="email", description="The claim that names a person.")
    groups_claim: str = Field(default="groups", description="The claim that lists their groups.")
    readers: OneOrMany[str] = Field(default=[], description="Names, `*@DOMAIN`, or `group:NAME`.")
    editors: OneOrMany[str] = Field(default=[], description="Likewise.")
    admins: OneOrMany[str] = Field(default=[], description="Likewise. The highest role counts.")

    def fingerprint(self) -> str:
        """Return a digest of the settings that decide who gets which role."""
        rules = self.model_dump_json(exclude={"client_secret", "scopes"})
        return hashlib.sha256(rules.encode()).hexdigest()[:16]


class Mcp(Config):
    allow_edits: bool = Field(
        default=False, description="Let an assistant with an editor's token edit."
    )


class Approval(Config):
    domains: OneOrMany[str] = Field(default=[], description="Names or URNs. Subdomains count too.")
    tags: OneOrMany[str] = Field(default=[], description="Names or URNs. Inherited ones count too.")

    @property
    def labels(self) -> tuple[str, ...]:
        """The domains and the tags. A server turns them into URNs when it starts."""
        return (*self.domains, *self.tags)


class Settings(Config):
    allowed_hosts: OneOrMany[str] = Field(
        default=[], description="Names besides `localhost` that a server without tokens answers to."
    )
    openlineage: OpenLineage = Field(
        default_factory=OpenLineage, description="How datasets in events are named."
    )
    kafka: Kafka = Field(default_factory=Kafka, description="How to reach Kafka.")
    portal: Portal = Field(default_factory=Portal, description="The web pages.")
    mcp: Mcp = Field(default_factory=Mcp, description="The tools for assistants, at `/mcp`.")
    approval: Approval = Field(
        default_factory=Approval, description="Where only owners and admins change things directly."
    )
    oidc: Oidc | None = Field(default=None, description="Signing in through a provider.")


def load_settings(path: str | None) -> Settings:
    """Read and check a file of settings, or return the defaults."""
    if path is None:
        return Settings()
    document = parse(read_document(path, "settings file"), path, "settings file")
    checker = OptionChecker(document)
    data = expanded(document.data or {}, os.environ, document, checker.unresolved)
    settings = checker.build(Settings, data, ())
    document.raise_errors()
    assert settings
    type_free_values(settings)
    return settings
