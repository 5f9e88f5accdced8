"""Adds up scores for a whole catalog at once, as a bit-sliced index."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from pyroaring import BitMap

from ingest.catalog.index.postings import union


class Tally:
    """Holds a whole number for each entity. Set `n` has the ids in whose number bit `n` is on.

    A sum then costs a few operations on sets, however many entities have a word.
    """

    def __init__(self) -> None:
        self._bits: list[BitMap] = []

    def add_best(self, offers: Iterable[tuple[int, BitMap]]) -> None:
        """Give each entity the most points that any of the sets offers it."""
        added, seen = list[BitMap](), BitMap()
        for points, ids in sorted(offers, key=lambda offer: -offer[0]):
            new = ids - seen
            seen |= new
            added += (BitMap() for _ in range(len(added), points.bit_length()))
            for bit in range(points.bit_length()):
                if points >> bit & 1:
                    added[bit] |= new
        sums, carry = [], BitMap()
        for old, new in zip_longest(self._bits, added, fillvalue=BitMap()):
            either = old ^ new
            sums.append(either ^ carry)
            carry = (old & new) | (either & carry)
        self._bits = [*sums, carry] if carry else sums

    def halve(self, ids: BitMap) -> None:
        """Halve the points of these entities."""
        pairs = zip_longest(self._bits, self._bits[1:], fillvalue=BitMap())
        self._bits = [(bit - ids) | (higher & ids) for bit, higher in pairs]

    def falling(self, among: BitMap) -> Iterator[tuple[int, BitMap]]:
        """Yield each number above 0 with the entities that have it, the highest first."""
        pending = [(len(self._bits), 0, among & union(self._bits))]
        while pending:
            bit, points, ids = pending.pop()
            if ids and not bit:
                yield points, ids
            elif ids:
                on = self._bits[bit - 1]
                pending += (bit - 1, 2 * points, ids - on), (bit - 1, 2 * points + 1, ids & on)

    def at_least(self, points: int, among: BitMap) -> BitMap:
        """Return those with so many points or more."""
        above, equal = BitMap(), among
        for bit, on in reversed([*enumerate(self._bits)]):
            if points >> bit & 1:
                equal = equal & on
            else:
                above |= equal & on
        return BitMap() if points >> len(self._bits) else above | equal
