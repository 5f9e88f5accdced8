"""Sums up an asset: what it is, whether it can be used, and what it holds."""

from sqlalchemy import Connection

from ingest.catalog.read.cards import Card


class Asset(Card, kw_only=True):
    """Describes an entity, together with the other members of its asset."""


def describe(connection: Connection, name: str) -> Asset:
    """Return all that a newcomer would ask about an entity."""
    raise NotImplementedError
