"""The stored form of what an asset's columns have and inherit."""

from collections.abc import Iterable, Iterator

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.derived import load_derived

KIND = "marks"
DESCRIPTION = ""
"""Stands where a label's URN would, for an inherited description."""


class Mark(msgspec.Struct, array_like=True, frozen=True, order=True, gc=False):
    """Says how a column comes to have a label or a description. The least of several counts."""

    hops: int
    """0 for the column's own."""
    origin: str
    origin_column: str
    source: str = ""
    """With `source_column`, the last step of the way from the origin."""
    source_column: str = ""
    text: str = ""
    """A description's. It is empty if the nearest columns disagree."""


class Marks(msgspec.Struct, omit_defaults=True, gc=False):
    """Holds the marks of one asset. Each of its entities has a copy. Columns go by their `key`."""

    asset: str = ""
    """The URN of the entity that stands for the asset."""
    columns: dict[str, dict[str, Mark]] = {}
    """For each column, its marks by their label's URN or `DESCRIPTION`."""
    stops: dict[str, list[str]] = {}
    names: dict[str, str] = {}
    """The spelling of each marked column whose key is not that."""
    clashes: list[str] = []
    """In lower case, the names that several columns have in different cases."""

    def __bool__(self) -> bool:
        return bool(self.columns or self.stops)

    def at(self, column: str) -> dict[str, Mark]:
        """Return the marks of the column with this name."""
        return self.columns.get(column_key(column, self.clashes), {})

    def name(self, key: str) -> str:
        """Return a column's name as it is spelt."""
        return self.names.get(key, key)


NO_MARKS = Marks()
_decode = msgspec.json.Decoder(Marks).decode


def load_marks(connection: Connection, ids: Iterable[int]) -> dict[int, Marks]:
    """Return the marks of those of these entities that have any."""
    return {id: _decode(text) for id, text in load_derived(connection, KIND, ids).items()}


def column_key(name: str, clashes: list[str]) -> str:
    """Return a column's name in lower case, unless its case tells it from another column."""
    key = name.lower()
    return name if key in clashes else key


def outwards(key: str) -> Iterator[str]:
    """Yield a column, and then each struct that holds it."""
    while key:
        yield key
        key = key.rpartition(".")[0]
