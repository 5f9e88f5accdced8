"""Lists the columns that have a sensitive label, with their owners and use."""

from typing import NamedTuple

from sqlalchemy import Connection

from ingest.catalog.index.current import by_urn
from ingest.catalog.read.assets import members_of
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.column_search import FoundColumn, find_columns
from ingest.catalog.read.inherited import ColumnMark
from ingest.catalog.store.bulk import chunks
from ingest.model.propagation import label_kind
from ingest.model.registry import values_at


class SensitiveRow(NamedTuple):
    """Describes a sensitive column."""

    column: FoundColumn
    labels: list[ColumnMark]
    """The sensitive ones."""
    owners: list[str]
    uses: int
    """Of its dataset."""


def sensitive_columns(
    connection: Connection, label: str = "", after: str | None = None, limit: int | None = None
) -> tuple[list[SensitiveRow], str | None]:
    """Return the sensitive columns, or those with one label, and the `after` that gives more."""
    filters: dict[str, list[str]] = {label_kind(label): [label]} if label else {}
    found = find_columns(connection, "", filters, sensitive=True, after=after, limit=limit)
    about: dict[str, tuple[list[str], int]] = {}
    for urns in chunks({column.dataset for column in found.columns}):
        assets = members_of(connection, by_urn(connection, urns).values())
        bodies = bodies_of(connection, [r for rows in assets.values() for r in rows], ["ownership"])
        for urn, rows in assets.items():
            owners = {o for r in rows for o in values_at(bodies[r.urn], "ownership.owners.owner")}
            about[urn] = sorted(owners), max(row.uses for row in rows)
    listed = [
        SensitiveRow(each, [mark for mark in each.marks if mark.sensitive], *about[each.dataset])
        for each in found.columns
    ]
    return listed, found.next
