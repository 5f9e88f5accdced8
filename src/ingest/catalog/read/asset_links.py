"""Follows lineage between assets by their ids alone, which is cheap even for a hub."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.assets import HAS_SIBLING, load_members
from ingest.catalog.index.entries import DOWNSTREAM, LIVE, STATE, UPSTREAM
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.assets import represented
from ingest.catalog.store.bulk import fetch_among
from ingest.model.registry import Direction

MAX_SEARCHED = 5000
"""The assets whose neighbours one search looks at, nearest first."""
# Without statistics, PostgreSQL would scan the whole index of targets for a plain `flow`.
_STATED_BY = "SELECT source, target FROM edge WHERE flow + 0 = ? AND source"
_STATED_OF = "SELECT target, source FROM edge WHERE flow = ? AND target"


class Way(NamedTuple):
    """Says how a search first came to an asset."""

    hops: int
    before: int


class Links:
    """Holds which assets are next to which. An asset goes by the id of its representative."""

    def __init__(self, start: int) -> None:
        self.start = start
        self.known: dict[Direction, dict[int, set[int]]] = {"upstream": {}, "downstream": {}}

    def load(self, ids: Iterable[int], direction: Direction) -> None:
        """Get ready to give the neighbours of these assets."""

    def of(self, id: int, direction: Direction) -> Collection[int]:
        """Return the assets that are one hop from this one."""
        self.load([id], direction)
        return self.known[direction].get(id, ())

    def search(self, direction: Direction, first: Iterable[int] | None = None) -> dict[int, Way]:
        """Return a shortest way to each asset near the start, with its first hop among `first`."""
        near = self.of(self.start, direction)
        frontier = sorted({*near} if first is None else {*near} & {*first})
        ways, room, hops = dict.fromkeys(frontier, Way(1, self.start)), MAX_SEARCHED, 1
        while frontier := frontier[:room]:
            self.load(frontier, direction)
            known, met = self.known[direction], []
            room, hops = room - len(frontier), hops + 1
            for here in frontier:
                for there in known.get(here, ()):
                    if there not in ways and there != self.start:
                        ways[there] = Way(hops, here)
                        met.append(there)
            frontier = sorted(met)
        return ways


class StoredLinks(Links):
    """Reads the links from the index as they are asked for, by the same rules as `Walker`."""

    def __init__(self, connection: Connection, members: Sequence[int]) -> None:
        """Start at the asset with these members, whose edges count even if it is deleted."""
        super().__init__(members[0])
        self._connection = connection
        self._stating = ids_of(connection, STATE, LIVE) | BitMap(members)
        self._with_siblings = ids_of(connection, STATE, HAS_SIBLING)
        self._represented = represented(connection)
        self._members: dict[int, Sequence[int]] = dict.fromkeys(members, members)

    def load(self, ids: Iterable[int], direction: Direction) -> None:
        known = self.known[direction]
        if not (new := BitMap(id for id in ids if id not in known)):
            return
        self._load_members(new & self._with_siblings)
        members = self._members
        asset_of = {member: id for id in new for member in members.get(id, (id,))}
        pairs = self._pairs(BitMap(asset_of), UPSTREAM if direction == "upstream" else DOWNSTREAM)
        self._load_members(BitMap(there for _, there in pairs) & self._represented)
        known |= {id: set() for id in new}
        for member, other in pairs:
            here, there = asset_of[member], members[other][0] if other in members else other
            if here != there:
                known[here].add(there)

    def _pairs(self, ids: BitMap, way: int) -> list[tuple[int, int]]:
        own = fetch_among(self._connection, _STATED_BY, ids & self._stating, way)
        others = fetch_among(self._connection, _STATED_OF, ids, -way)
        return own + [pair for pair in others if pair[1] in self._stating]

    def _load_members(self, ids: BitMap) -> None:
        if unknown := [id for id in ids if id not in self._members]:
            self._members |= load_members(self._connection, unknown)


def on_the_way(ways: Mapping[int, Way], ends: Iterable[int]) -> set[int]:
    """Return those of `ends` that a search reached, with the assets that it passed to get there."""
    passed = set[int]()
    pending = [*ends]
    while pending:
        if (id := pending.pop()) in ways and id not in passed:
            passed.add(id)
            pending.append(ways[id].before)
    return passed
