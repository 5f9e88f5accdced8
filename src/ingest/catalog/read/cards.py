"""Loads entities' aspects, and their cards: what a list of entities shows of each."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import key_facets, short_name
from ingest.catalog.index.naming import kind_in_words, split_name
from ingest.catalog.store.bodies import load_texts
from ingest.catalog.store.model_store import types_of
from ingest.model import Json
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.registry import Registry
from ingest.model.urn import entity_type_of

_LABELS = tuple(f"urn:li:{name}:" for name in ("tag", "glossaryTerm", "corpuser", "corpGroup"))
"""The starts of common URNs that name no platform."""
_C = TypeVar("_C", bound="Card")


class Card(msgspec.Struct, kw_only=True):
    """Names an entity, as a list shows it."""

    urn: str
    type: str
    name: str
    kind: str = ""
    """What it is, in words, such as `Table`, `dbt model` or `Schema`."""
    platform: str | None = None
    env: str | None = None
    deleted: bool = False
    missing: bool = False
    """Others refer to it, but nobody has described it."""

    @property
    def own_name(self) -> str:
        """Return the name without its place: `orders` for `shop.main.orders`."""
        return split_name(self.urn, self.name)[1]

    @property
    def place(self) -> str:
        """Return the rest of the name, such as `shop.main` or a file's folder. It may be empty."""
        return split_name(self.urn, self.name)[0]

    @property
    def caption(self) -> list[str]:
        """Return its platform unless its kind says that, its kind, and an unusual environment."""
        is_said = self.kind.lower().startswith(f"{self.platform} ")
        parts = [None if is_said else self.platform, self.kind, self.env != "PROD" and self.env]
        return [part for part in parts if part]

    @property
    def kind_in_text(self) -> str:
        """Return its platform and kind for a sentence: `postgres view`, `dbt model`."""
        if self.kind.lower().startswith(f"{self.platform} "):
            return self.kind
        kind = self.kind.lower() if self.kind == self.kind.capitalize() else self.kind
        return f"{self.platform} {kind}" if self.platform not in (None, kind) else kind

    def extended(self, subclass: Callable[..., _C], **more: Any) -> _C:
        """Return the card as a subclass, with that one's own fields."""
        return subclass(**msgspec.structs.asdict(self), **more)


def card_of(row: Current, types: Registry) -> Card:
    """Return an entity's card."""
    facets = _key_facets(row.urn, types)
    return Card(
        urn=row.urn,
        type=entity_type_of(row.urn),
        name=row.label or short_name(row.urn, types),
        kind=row.kind or kind_in_words(row.urn),
        platform=facets.get("platform"),
        env=facets.get("env"),
        deleted=row.removed,
        missing=not row.exists,
    )


def bodies_of(
    connection: Connection, rows: Iterable[Current], names: Collection[str] | None = None
) -> dict[str, Json]:
    """Return each entity's aspects, or those of them in `names`, by URN."""
    wanted = {
        row.urn: {n: digest for n, digest in row.digests.items() if names is None or n in names}
        for row in rows
    }
    texts = load_texts(connection, (d for digests in wanted.values() for d in digests.values()))
    return {
        urn: {name: msgspec.json.decode(texts[digest]) for name, digest in digests.items()}
        for urn, digests in wanted.items()
    }


def description_of(aspects: Mapping[str, Any], types: Registry) -> str | None:
    """Return the description in these aspects, a person's before a source's."""
    known = [types.aspect(name) for name in aspects]
    for aspect in sorted(known, key=lambda aspect: not aspect.editable):
        if aspect.description and (text := aspects[aspect.name].get(aspect.description)):
            return str(text)
    return None


def _key_facets(urn: str, types: Registry) -> Mapping[str, str]:
    if urn.startswith("urn:li:dataset:("):
        return _dataset_facets(urn.partition(",")[0], urn.rpartition(",")[2])
    return {} if urn.startswith(_LABELS) else key_facets(urn, types)


@lru_cache(maxsize=256)
def _dataset_facets(start: str, end: str) -> Mapping[str, str]:
    """Return a dataset's platform and environment, from the two ends of its URN.

    Most cards are of datasets, and taking each URN apart would be most of their cost.
    """
    return key_facets(f"{start},name,{end}", BUILT_IN_TYPES)


def cards_of(connection: Connection, urns: Iterable[str]) -> dict[str, Card]:
    """Return the cards of those URNs that the catalog has or refers to."""
    types = types_of(connection)
    return {urn: card_of(row, types) for urn, row in by_urn(connection, {*urns}).items()}


def cards_by_id(connection: Connection, ids: Iterable[int]) -> dict[int, Card]:
    """Return the cards of the entities with these ids."""
    types = types_of(connection)
    return {id: card_of(row, types) for id, row in by_id(connection, ids).items()}
