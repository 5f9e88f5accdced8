"""Finds the tables that a table is joined to, on which keys and how often."""

import msgspec
from sqlalchemy import Connection


class Join(msgspec.Struct, kw_only=True):
    """Describes one way in which a table is joined to another."""

    urn: str
    """The partner."""
    name: str
    keys: list[tuple[str, str]]
    """Each column of the table, with the partner's that it is compared to."""
    evidence: list[str]
    """Of `foreign key`, `dbt test`, `explore`, `view`, `job` and `query`."""
    count: int
    """The definitions that have it, and the recent runs of logged queries that do."""


def joins_of(connection: Connection, name: str, limit: int) -> list[Join]:
    """Return an asset's usual joins, the most frequent first."""
    raise NotImplementedError
