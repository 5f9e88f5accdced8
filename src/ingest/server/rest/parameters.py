"""Parameters that several routes share."""

from collections.abc import Iterable
from typing import Annotated, Generic, TypeVar

import msgspec
from msgspec import Meta

from ingest.api.errors import ConfigError
from ingest.catalog import EntityChange, EntityVerb, Event, Verb
from ingest.io import times
from ingest.server.limits import Limit, Offset, Text
from ingest.server.routing import Strict

PREFIX = "/api/v1"
_T = TypeVar("_T")

Name = Annotated[Text, Meta(description="A URN, or a plain name that matches one entity.")]
Moment = Annotated[
    Text, Meta(description="Such as `2026-01-31T09:00:00Z`, `-7 days`, or milliseconds since 1970.")
]
FilterPairs = Annotated[
    list[Text],
    Meta(
        max_length=100,
        description="Each is `NAME=VALUE`: kind, type, subtype, platform, env, domain, owner, "
        "tag, term, container, pipeline, health, missing, deprecated, or a declared filter. "
        "Values of one name are alternatives.",
    ),
]


class Paged(Strict, kw_only=True):
    offset: Offset = 0
    limit: Limit = 100

    def page_of(self, items: list[_T]) -> "Page[_T]":
        """Return the page that was asked for."""
        return Page(len(items), items[self.offset :][: self.limit])


class Page(msgspec.Struct, Generic[_T]):
    total: int
    items: list[_T]


class Change(msgspec.Struct, omit_defaults=True):
    urn: str
    change: EntityVerb
    aspects: dict[str, Verb]
    events: list[Event]
    renamed_from: str | None = None


def listed(changes: Iterable[EntityChange]) -> list[Change]:
    """Return changes as replies give them."""
    return [Change(c.urn, c.verb, c.aspects, c.events or [], c.renamed_from) for c in changes]


def moment(text: str | None, name: str) -> int | None:
    """Return a time in milliseconds. `name` is its parameter's, for an error."""
    try:
        return None if text is None else min(max(times.moment(text, None), 0), 2**47)
    except (ValueError, OverflowError) as error:
        raise ConfigError(f"`{name}`: {error}.") from None


def filters_in(pairs: Iterable[str]) -> dict[str, list[str]]:
    """Return filters from `NAME=VALUE` pairs."""
    filters: dict[str, list[str]] = {}
    for name, sign, value in (pair.partition("=") for pair in pairs):
        if not sign:
            raise ConfigError(f"The filter `{name}` should be NAME=VALUE.")
        filters.setdefault(name.strip(), []).append(value)
    return filters
