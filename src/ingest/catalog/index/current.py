"""The table of entities as they are now."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection

from ingest.catalog.store.bulk import fetch_among
from ingest.catalog.store.tables import entity

decode_digests = msgspec.json.Decoder(dict[str, str]).decode

_ROWS = f"SELECT {', '.join(entity.c.keys())} FROM entity WHERE"


class Current(NamedTuple):
    """Holds a row of `entity`."""

    id: int
    urn: str
    label: str | None = None
    sort_key: str | None = None
    folded: str | None = None
    aspects: str = "{}"
    removed: bool = False
    uses: int = 0
    kind: str | None = None

    @property
    def digests(self) -> dict[str, str]:
        return decode_digests(self.aspects)

    @property
    def exists(self) -> bool:
        """Return False if the entity is only referred to."""
        return self.label is not None


def by_urn(connection: Connection, urns: Iterable[str]) -> dict[str, Current]:
    """Return the rows that exist for these URNs."""
    return {row[1]: _current(row) for row in fetch_among(connection, f"{_ROWS} urn", urns)}


def by_id(connection: Connection, ids: Iterable[int]) -> dict[int, Current]:
    """Return the rows that exist for these ids."""
    return {row[0]: _current(row) for row in fetch_among(connection, f"{_ROWS} id", ids)}


def _current(row: Any) -> Current:
    """Convert a row. SQLite has no booleans."""
    return Current._make((*row[:6], bool(row[6]), *row[7:]))
