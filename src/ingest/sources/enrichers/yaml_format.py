"""What a file of the `yaml-enricher` source holds."""

import re
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, StringConstraints

from ingest import (
    Config,
    Domain,
    Environment,
    OneOrMany,
    Owners,
    PlatformName,
    Tags,
    Terms,
    ownership_type,
)

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

Name = Annotated[str, StringConstraints(min_length=1)]


def _web_address(url: str) -> str:
    if not re.fullmatch(r"(?i)https?://[^\s/].*", url := url.strip()) or not url.isprintable():
        raise ValueError("a link starts with https:// or http://")
    return url


class Link(Config):
    url: Annotated[str, AfterValidator(_web_address)]
    label: str | None = None


def _links(given: Any) -> Any:
    items = given if isinstance(given, list) else [given]
    return [{"url": item} if isinstance(item, str) else item for item in items]


def _day(given: Any) -> date:
    try:
        return date.fromisoformat(str(given))
    except ValueError:
        raise ValueError("write a day as 2030-01-31") from None


class Deprecation(Config):
    deprecated: bool = True
    note: str = ""
    until: Annotated[date, BeforeValidator(_day)] | None = None
    replacement: Name | None = None


def _deprecation(given: Any) -> Any:
    if not isinstance(given, str | bool):
        return given
    word = str(given).lower()
    return {"deprecated": _BOOLEANS[word]} if word in _BOOLEANS else {"note": given}


def _by_role(given: Any) -> Any:
    if not isinstance(given, dict):
        return {"technical_owner": given}
    for role in given:
        ownership_type(role)
    return {role: owners for role, owners in given.items() if owners is not None}


class Notes(Config):
    """Holds what can be said of anything."""

    description: str | None = None
    owners: Annotated[dict[str, Owners], BeforeValidator(_by_role)] = Field(
        default={}, validation_alias=AliasChoices("owners", "owner")
    )
    tags: Tags = []
    terms: Terms = Field(default=[], validation_alias=AliasChoices("terms", "glossary_terms"))
    domains: OneOrMany[Domain] = Field(
        default=[], validation_alias=AliasChoices("domains", "domain")
    )
    links: Annotated[list[Link], BeforeValidator(_links)] = []
    deprecated: Annotated[Deprecation, BeforeValidator(_deprecation)] | None = Field(
        default=None, validation_alias=AliasChoices("deprecated", "deprecation")
    )


class Column(Notes):
    stopped_tags: Tags = []
    stopped_terms: Terms = []


def _column(given: Any) -> Any:
    """Take a text alone for the description, unless it is a key that lacks its space."""
    if isinstance(given, str) and given.partition(":")[0] not in Column.model_fields:
        return {"description": given}
    return {} if given is None else given


_MayBeEmpty = BeforeValidator(lambda given: {} if given is None else given)


class Table(Notes):
    columns: dict[Name, Annotated[Column, BeforeValidator(_column)]] = {}


class Label(Notes):
    propagation: Literal["none", "copies", "sensitive"] | None = Field(
        default=None, validation_alias=AliasChoices("propagation", "mode")
    )


class MetadataFile(Config):
    platform: PlatformName | None = None
    platform_instance: str | None = None
    env: Environment | None = None
    tables: dict[Name, Annotated[Table, _MayBeEmpty]] = {}
    tags: dict[Name, Annotated[Label, _MayBeEmpty]] = {}
    terms: dict[Name, Annotated[Label, _MayBeEmpty]] = {}
    entities: dict[Name, Annotated[Notes, _MayBeEmpty]] = {}
