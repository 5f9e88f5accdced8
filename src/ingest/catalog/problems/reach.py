"""Finds what a problem hits, and who owns that."""

from collections.abc import Collection, Iterable, Sequence

import msgspec

from ingest.catalog.index.assets.members import is_dbt_node
from ingest.catalog.index.current import Current
from ingest.catalog.problems.followers import followers
from ingest.catalog.problems.problem import Affected, Problem
from ingest.catalog.read.cards import card_of
from ingest.catalog.read.impact import RANKS
from ingest.catalog.read.past_index import Index
from ingest.catalog.read.walker import Walker
from ingest.catalog.store.bodies import load_texts
from ingest.catalog.store.model_store import types_of
from ingest.model.links import Column
from ingest.model.registry import Registry, values_at
from ingest.model.urn import entity_type_of

MAX_HITS_NAMED = 100
MAX_FOLLOWED = 10_000
"""Entities and columns that are followed from one problem."""

# Once this many have been followed in all, further problems make do with those that they name.
_BUDGET = 200_000


def affected(row: Current, types: Registry) -> Affected:
    """Return an entity as a problem names it."""
    card = card_of(row, types)
    kind = card.platform if card.type == "dataset" else card.kind_in_text
    return Affected(row.urn, f"{card.name} ({kind})", card.type)


def _rank(urn: str) -> int:
    # A dbt node stands for its asset only if it has no table, as an ephemeral model has none.
    return 1 if is_dbt_node(urn) else RANKS.get(entity_type_of(urn), 0)


class Reach:
    """Gives problems their hits and owners, by the catalog as an index has it."""

    def __init__(self, index: Index, most_followed: int | None = None) -> None:
        self._most_followed = most_followed or MAX_FOLLOWED
        self.index, self.types = index, types_of(index.connection)
        # Only some of a table's readers read one column of it.
        self.walker = Walker(
            index.connection, index=index, width=most_followed and 3 * most_followed
        )
        self._owners: dict[str, list[str]] = {}
        self._followed = 0

    def name(self, urn: str) -> str:
        """Return an entity's name as people say it."""
        self.walker.learn([urn])
        return affected(self.walker.rows[urn], self.types).name

    def add_hits(
        self,
        problem: Problem,
        origins: Sequence[Column],
        *,
        also: Collection[str] = (),
        spared: Collection[str] = (),
        spreads: bool = True,
    ) -> list[str]:
        """Give a problem all that lies downstream of its origins, and what it hits `also`.

        An asset whose members are all `spared` is not hit, but what lies beyond it is.
        Return all that is hit, of which the problem names only the first.
        """
        walker = self.walker
        walker.learn([*(origin.urn for origin in origins), *also])
        starts = [*dict.fromkeys(map(walker.place, origins))]
        hops = {walker.members(urn)[0]: 0 for urn in also}
        jobs = set[str]()
        if spreads:
            problem.more_hits = self._follow(starts, hops, jobs)
        own = {start.urn for start in starts if not start.name}
        hit = [
            urn
            for urn in hops
            if urn not in own
            and not walker.rows[urn].removed
            and not all(member in spared for member in walker.members(urn))
        ]
        hit.sort(key=lambda urn: (_rank(urn), hops[urn], urn))
        problem.hits = [affected(walker.rows[urn], self.types) for urn in hit[:MAX_HITS_NAMED]]
        problem.hit_count = len(hit)
        concerned = [*(start.urn for start in starts), *hit, *jobs]
        problem.owners = self.owners(concerned)
        problem.followers = followers(self.index.connection, problem, concerned)
        return hit

    def owners(self, urns: Collection[str]) -> list[str]:
        """Return the owners of these entities' assets."""
        self.walker.learn(urns)
        rows = (self.walker.rows[member] for urn in urns for member in self.walker.members(urn))
        digests = {digest for row in rows if (digest := row.digests.get("ownership"))}
        for digest, text in load_texts(self.index.connection, digests - {*self._owners}).items():
            self._owners[digest] = [*values_at(msgspec.json.decode(text), "owners.owner")]
        return sorted({owner for digest in digests for owner in self._owners[digest]})

    def _follow(self, starts: Iterable[Column], hops: dict[str, int], jobs: set[str]) -> bool:
        """Add the least hops to each entity, and the jobs on the way. Return True if cut short."""
        limit = self._most_followed if self._followed < _BUDGET else MAX_HITS_NAMED
        frontier, depth, met = [*starts], 0, set[Column]()
        seen = {*frontier}
        while frontier:
            depth += 1
            steps = [*self.walker.steps(frontier, "downstream")]
            self._followed += len(steps)
            jobs.update(step.via for step in steps if step.via)
            fresh = sorted({step.there for step in steps} - met)
            room = limit - len(met)
            met.update(fresh[:room])
            for place in fresh[:room]:
                hops.setdefault(place.urn, depth)
            if len(fresh) > room:
                return True
            frontier = [place for place in fresh if place not in seen]
        return self.walker.has_skipped(seen | met)
