"""Sets of entity ids, as compressed bitmaps: one for each word and each facet's value.

docs/reference/storage.md says why these serve in place of the databases' own text search.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.entries import INHERITED, SHARED, STATE, Term
from ingest.catalog.store.bulk import (
    chunks,
    delete_rows,
    fetch_among,
    fetch_rows,
    insert_rows,
)
from ingest.catalog.store.remembered import fetch_once, remembered
from ingest.catalog.store.tables import posting

# A change rewrites one block of a set, and this keeps a block under 8 KB.
_BLOCK_BITS = 16
_MAX_PENDING_TERMS = 20_000
_MAX_SCANNED, _MAX_CONTAINING = 20_000, 200
_AFTER_ALL_TEXT = "\U0010ffff"

_OF_KIND = "SELECT value, origin, ids FROM posting WHERE kind = ?"
_OF_VALUE = f"{_OF_KIND} AND value = ?"
_STARTING = f"{_OF_KIND} AND value >= ? AND value < ? ORDER BY value LIMIT ?"
_BLOCKS = "SELECT value, ids FROM posting WHERE kind = ? AND origin = ? AND block = ? AND value"

Sets = dict[str, BitMap]
_Row = tuple[str, str, str, int, bytes | None]
"""A row of `posting`, with None for a block that has become empty."""


def sets_of(
    connection: Connection, kind: str, values: Iterable[str], *, said: bool = False
) -> Sets:
    """Return the ids that have each of these values.

    With `said`, here and below, an entity has only what was said of it, and nothing derived.
    """
    # Most steps of a request ask for some types or states, and there are few of either.
    if kind == "type":
        wanted = {*values}
        rows = [row for row in fetch_once(connection, _OF_KIND, kind) if row[0] in wanted]
    elif kind == STATE:
        rows = [row for each in values for row in fetch_once(connection, _OF_VALUE, kind, each)]
    else:
        rows = fetch_among(connection, f"{_OF_KIND} AND value", values, kind)
    return _by_value(rows, said)


def sets_starting(
    connection: Connection, kind: str, prefix: str = "", limit: int = 2**31, *, said: bool = False
) -> Sets:
    """Return the ids that have each value with this prefix, in the order of the values."""
    rows = fetch_rows(connection, _STARTING, kind, prefix, prefix + _AFTER_ALL_TEXT, limit)
    return _by_value(rows, said)


def sets_around(connection: Connection, kind: str, among: BitMap, *, said: bool = False) -> Sets:
    """Return the ids that have each value of a kind. They are complete only within `among`.

    Callers share these sets, and must not change them.
    """
    if not among:
        return {}
    first, last = among.min() >> _BLOCK_BITS, among.max() >> _BLOCK_BITS
    return _sets_in(connection, kind, first if first == last else None, said)


@remembered
def _sets_in(connection: Connection, kind: str, block: int | None, said: bool) -> Sets:
    """Return the sets of a kind in one block, or whole."""
    if block is None:
        return _by_value(fetch_rows(connection, _OF_KIND, kind), said)
    return _by_value(fetch_rows(connection, f"{_OF_KIND} AND block = ?", kind, block), said)


def words_starting(
    connection: Connection, kind: str, word: str, limit: int, *, said: bool = False
) -> tuple[BitMap, BitMap]:
    """Return the ids that have the word, and those that have it or one of its first completions."""
    if limit:
        sets = sets_starting(connection, kind, word, limit, said=said)
    else:
        sets = sets_of(connection, kind, [word], said=said)
    return sets.get(word, BitMap()), union(sets.values())


def ids_of(connection: Connection, kind: str, *values: str, said: bool = False) -> BitMap:
    """Return the ids that have any of these values."""
    return union(sets_of(connection, kind, values, said=said).values())


def sets_by_origin(
    connection: Connection, kind: str, values: Iterable[str]
) -> dict[tuple[str, str], BitMap]:
    """Return the ids that have each of these values, by the value and where it comes from."""
    sets: dict[tuple[str, str], BitMap] = defaultdict(BitMap)
    for value, origin, data in fetch_among(connection, f"{_OF_KIND} AND value", values, kind):
        sets[value, origin] |= BitMap.deserialize(data)
    return sets


def known_values(connection: Connection, kinds: Sequence[str], values: Collection[str]) -> set[str]:
    """Return those of the values that some entity has, as any of these kinds."""
    query = f"SELECT DISTINCT value FROM posting WHERE kind IN ({','.join('?' * len(kinds))})"
    return {value for (value,) in fetch_among(connection, f"{query} AND value", values, *kinds)}


def values_starting(
    connection: Connection, kinds: Sequence[str], prefix: str, limit: int
) -> set[str]:
    """Return the first values of each kind that are longer than a prefix and begin with it."""
    query = "SELECT DISTINCT value FROM posting WHERE kind = ? AND value > ? AND value < ?"
    query, end = f"{query} ORDER BY value LIMIT ?", prefix + _AFTER_ALL_TEXT
    return {
        row[0] for kind in kinds for row in fetch_rows(connection, query, kind, prefix, end, limit)
    }


def values_containing(connection: Connection, kind: str, words: Sequence[str]) -> list[str]:
    """Return some values that have one of these words after their start.

    No index serves this, so it reads only so many of the kind's values.
    """
    if not words:
        return []
    query = "SELECT DISTINCT value FROM posting WHERE kind = ? AND value >= 'a'"
    rows = fetch_once(connection, f"{query} ORDER BY value LIMIT ?", kind, _MAX_SCANNED)
    inside = re.compile("|".join(map(re.escape, words)))
    return sorted(value for (value,) in rows if inside.search(value, 1))[:_MAX_CONTAINING]


def union(sets: Iterable[BitMap]) -> BitMap:
    """Return the ids that are in any of the sets."""
    return BitMap.union(BitMap(), *sets)


def _by_value(rows: Iterable[Any], said: bool) -> Sets:
    sets: Sets = {}
    for value, origin, data in rows:
        if said and origin in (INHERITED, SHARED):
            continue
        if value in sets:
            sets[value] |= BitMap.deserialize(data)
        else:
            sets[value] = BitMap.deserialize(data)
    return sets


class PostingWriter:
    """Collects changes to the sets, so that each block is rewritten once for many entities."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._joining: dict[Term, BitMap] = defaultdict(BitMap)
        self._leaving: dict[Term, BitMap] = defaultdict(BitMap)

    def move(self, id: int, old: frozenset[Term], new: frozenset[Term]) -> None:
        """Give an entity the `new` terms in place of the `old` ones."""
        joining, leaving = self._joining, self._leaving
        if old:
            old, new = old - new, new - old
        for term in new:
            joining[term].add(id)
        for term in leaving.keys() & new if leaving else ():
            leaving[term].discard(id)
        for term in old:
            leaving[term].add(id)
        if len(joining) + len(leaving) > _MAX_PENDING_TERMS:
            self.flush()

    def flush(self) -> None:
        """Write the collected changes."""
        groups: dict[tuple[str, str, int], set[str]] = defaultdict(set)
        for (kind, value, origin), ids in chain(self._joining.items(), self._leaving.items()):
            if ids:
                for block in range(ids.min() >> _BLOCK_BITS, (ids.max() >> _BLOCK_BITS) + 1):
                    groups[kind, origin, block].add(value)
        revised = (self._revised(*group, sorted(groups[group])) for group in sorted(groups))
        for rows in chunks(chain.from_iterable(revised)):
            insert_rows(self._connection, posting, [row for row in rows if row[-1]], "replace")
            delete_rows(self._connection, posting, [row[:-1] for row in rows if not row[-1]])
        self._joining.clear()
        self._leaving.clear()

    def _revised(self, kind: str, origin: str, block: int, values: list[str]) -> Iterator[_Row]:
        """Yield the rows that the changes give one block of these values' sets."""
        inside = BitMap(range(block << _BLOCK_BITS, (block + 1) << _BLOCK_BITS))
        for some in chunks(values):
            stored = dict(fetch_among(self._connection, _BLOCKS, some, kind, origin, block))
            for value in some:
                ids = BitMap.deserialize(stored[value]) if value in stored else BitMap()
                if joining := self._joining.get((kind, value, origin)):
                    ids |= joining & inside
                if leaving := self._leaving.get((kind, value, origin)):
                    ids -= leaving
                ids.run_optimize()
                yield kind, value, origin, block, ids.serialize() if ids else None
