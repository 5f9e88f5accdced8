"""Chooses the assets that a picture of lineage shows: a few at first, and more on request."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cached_property

from pyroaring import BitMap

from ingest.catalog.read.asset_links import Links, Way, on_the_way
from ingest.model.registry import Direction

FIRST_SHOWN = 6
"""The neighbours of an asset that show before the rest are folded."""
MAX_SHOWN = 300
"""The assets that show on each side of the start."""
_UNASKED = 14


class Side:
    """Unfolds what lies in one direction from the start.

    Each side is unfolded without regard to the other, so a cycle hides nothing beyond it.
    """

    def __init__(
        self, links: Links, direction: Direction, unhealthy: BitMap, dashboards: BitMap
    ) -> None:
        self._links, self._unhealthy, self._dashboards = links, unhealthy, dashboards
        self.direction: Direction = direction
        self.hops = {links.start: 0}
        """The assets that show, nearest first."""
        self.counts: dict[int, int] = {}
        """How many of its neighbours each of them shows."""
        self.is_cut = False
        self._showing: dict[int, list[int]] = {}

    @cached_property
    def ways(self) -> dict[int, Way]:
        return self._links.search(self.direction)

    @cached_property
    def _to_dashboards(self) -> set[int]:
        if self.direction == "upstream" or not self._dashboards:
            return set()
        return on_the_way(self.ways, self._dashboards & BitMap(self.ways))

    def neighbours(self, id: int) -> Collection[int]:
        """Return an asset's neighbours on this side."""
        return self._links.of(id, self.direction)

    def unfold(
        self,
        depth: int,
        wishes: Callable[[list[int]], dict[int, int]],
        sought: Collection[int],
    ) -> None:
        """Show up to `depth` hops, and the ways to what is `sought`.

        `wishes` says how many neighbours the reader wants, for those assets that it was asked of.
        """
        usual = self._usual_counts(depth)
        needed = on_the_way(self.ways, sought) if sought else set()
        frontier = [self._links.start]
        while frontier:
            self._links.load(frontier, self.direction)
            wished, met = wishes(frontier), []
            for id in frontier:
                first = self._first(id, wished.get(id, usual.get(id, 0)))
                self.counts[id] = len(first)
                self._showing[id] = [*first, *sorted(needed.intersection(self.neighbours(id)))]
                met += self._show(self._showing[id], self.hops[id] + 1)
            frontier = met

    def closable(self) -> set[int]:
        """Return the assets that are alone in showing one of their neighbours."""
        times = Counter(there for shown in self._showing.values() for there in {*shown})
        return {
            id
            for id, shown in self._showing.items()
            for there in shown[: self.counts[id]]
            if times[there] == 1 and self.hops.get(there, 0) > self.hops[id] > 0
        }

    def _show(self, ids: Iterable[int], hops: int) -> list[int]:
        fresh = [id for id in dict.fromkeys(ids) if id not in self.hops]
        room = MAX_SHOWN + 1 - len(self.hops)
        self.is_cut |= len(fresh) > room
        self.hops |= dict.fromkeys(fresh[:room], hops)
        return fresh[:room]

    def _usual_counts(self, depth: int) -> dict[int, int]:
        """Return how many neighbours each asset shows unasked, whatever else has been opened."""
        counts, hops = {}, {self._links.start: 0}
        queue = [self._links.start]
        for id in queue:
            if hops[id] == depth:
                break
            fresh = [there for there in self._first(id, FIRST_SHOWN) if there not in hops]
            is_telling = len(fresh) == 1 and len(queue) < 2 * _UNASKED
            if len(queue) + len(fresh) <= _UNASKED or (is_telling and id in self._to_dashboards):
                counts[id] = FIRST_SHOWN
                hops |= dict.fromkeys(fresh, hops[id] + 1)
                queue += fresh
        return counts

    def _first(self, id: int, count: int) -> list[int]:
        """Return some neighbours: first the unhealthy, then those that lead to a dashboard."""
        every = sorted(self.neighbours(id)) if count else []
        # One more takes no more room than saying so.
        if len(every) <= count + 1:
            return every
        unhealthy = [there for there in every if there in self._unhealthy]
        telling = [there for there in every if there in self._to_dashboards]
        # Many failures must not push every dashboard out.
        ranked = [*unhealthy[: FIRST_SHOWN // 2], *telling, *unhealthy, *every[:count]]
        return [*dict.fromkeys(ranked)][:count]
