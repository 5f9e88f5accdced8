"""Reads the little that stands over every page of an asset: its place, health and deprecation."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from ingest.catalog.index.current import Current
from ingest.catalog.index.entries import facet_value
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.asset_health import HealthState, states_of
from ingest.catalog.read.browse import folders_above
from ingest.catalog.read.cards import Card, bodies_of, card_of, cards_of
from ingest.catalog.read.filters import UNLISTED_TYPES, listed
from ingest.catalog.read.old_names import present_urn
from ingest.catalog.read.relations import ancestors_of
from ingest.catalog.replay.facts import deprecation_details
from ingest.catalog.store.model_store import types_of
from ingest.model.registry import values_at
from ingest.model.urn import PREFIX


class Deprecation(NamedTuple):
    """Says why an asset should no longer be used, and what should be."""

    text: str
    """All that is said, which may be nothing."""
    note: str
    """The same, without a replacement that the catalog has."""
    replacement: Card | None


class Heading(NamedTuple):
    """Names an entity, and says where it lies and what state its asset is in."""

    card: Card
    parents: list[Card]
    folders: list[tuple[str, str]]
    """If it has no parents, the name and browse path of its database and its schema."""
    can_browse_platform: bool
    """If not, all that the catalog has of its platform is deleted or only referred to."""
    health: HealthState | None
    deprecation: Deprecation | None


def heading_of(connection: Connection, row: Current, members: Sequence[Current]) -> Heading:
    """Return the heading of one of an asset's members."""
    card = placed_card(connection, [row, *members])
    on_platform = ids_of(connection, "platform", card.platform or "") & listed(connection)
    parents = ancestors_of(connection, row.id)
    return Heading(
        card,
        parents,
        [] if parents else folders_above(connection, row, members[0].id),
        bool(on_platform - ids_of(connection, "type", *UNLISTED_TYPES)),
        states_of(connection, [row.id])[row.id],
        deprecation_of(connection, members),
    )


def placed_card(connection: Connection, members: Sequence[Current]) -> Card:
    """Return the first member's card, with a platform even if only an aspect gives that."""
    card = card_of(members[0], types_of(connection))
    if not card.platform:
        for aspects in bodies_of(connection, members, ["dataPlatformInstance"]).values():
            for platform in values_at(aspects, "dataPlatformInstance.platform"):
                card.platform = card.platform or facet_value("platform", platform)
    return card


def deprecation_of(connection: Connection, members: Sequence[Current]) -> Deprecation | None:
    """Return what is said of it, if any member of the asset is deprecated."""
    for aspects in bodies_of(connection, members, ["deprecation"]).values():
        body = aspects.get("deprecation", {})
        if (text := deprecation_details(body)) is None:
            continue
        named = str(body.get("replacement"))
        urn = present_urn(connection, named) if named.startswith(PREFIX) else ""
        if card := cards_of(connection, [urn]).get(urn):
            return Deprecation(text, deprecation_details(body | {"replacement": None}) or "", card)
        return Deprecation(text, text, None)
    return None
