"""Orders what has a hierarchy: the glossary as a tree, and a pipeline's tasks by stage."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from sqlalchemy import Connection

from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.index.entries import DOWNSTREAM, PARENT, UPSTREAM
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.postings import ids_of, sets_starting
from ingest.catalog.read.cards import Card, card_of, cards_by_id
from ingest.catalog.read.filters import listed, present
from ingest.catalog.store.model_store import types_of

MAX_DEPTH = 20


@dataclass
class Branch:
    """A term or a group of terms, with how many entities have it and what lies under it."""

    card: Card
    uses: int
    children: list["Branch"] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(1 + child.size for child in self.children)


def glossary(connection: Connection) -> list[Branch]:
    """Return the roots of the glossary.

    Terms that are in use but not defined are among the roots.
    """
    live = listed(connection)
    counts = {urn: len(ids & live) for urn, ids in sets_starting(connection, "term").items()}
    rows = by_id(connection, live & ids_of(connection, "type", "glossaryNode", "glossaryTerm"))
    undefined = {urn for urn, count in counts.items() if count} - {r.urn for r in rows.values()}
    rows |= {row.id: row for row in by_urn(connection, undefined).values() if not row.removed}
    parents = {
        edge.source: edge.target
        for edge in edges_at(connection, "source", rows, 0)
        if edge.relationship == "IsPartOf" and edge.target in rows
    }
    types = types_of(connection)
    branches = {id: Branch(card_of(r, types), counts.get(r.urn, 0)) for id, r in rows.items()}
    roots: list[Branch] = []
    for id in sorted(rows, key=lambda id: (branches[id].card.type, branches[id].card.name.lower())):
        is_nested = id in parents and _reaches_a_root(id, parents)
        (branches[parents[id]].children if is_nested else roots).append(branches[id])
    return roots


def _reaches_a_root(id: int, parents: dict[int, int]) -> bool:
    """Return whether the chain of parents ends. One in a cycle does not."""
    for _ in range(MAX_DEPTH):
        if id not in parents:
            return True
        id = parents[id]
    return False


class Task(NamedTuple):
    card: Card
    stage: int | None
    """From 1. None for one that is in a cycle, or waits for one."""
    after: list[Card]


def tasks_of(connection: Connection, flow: str) -> list[Task]:
    """List a pipeline's tasks in the order that they can run.

    A task comes after those that it names. Without any such order, after what it reads from.
    """
    ids = ids_of(connection, PARENT, flow) & present(connection)
    cards = cards_by_id(connection, ids)
    reads, writers = [*edges_at(connection, "source", ids, UPSTREAM)], defaultdict(set)
    if not any(edge.target in ids for edge in reads):
        for edge in edges_at(connection, "source", ids, DOWNSTREAM):
            writers[edge.target].add(edge.source)
    before = {id: set[int]() for id in cards}
    for edge in reads:
        named = {edge.target} if edge.target in ids else writers[edge.target]
        before[edge.source] |= named - {edge.source}
    sorter, stages, stage = TopologicalSorter(before), dict[int, int](), 0
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorter.get_ready():
        stages |= dict.fromkeys(ready, stage := stage + 1)
        sorter.done(*ready)
    return [
        Task(cards[id], stages.get(id), sorted(map(cards.__getitem__, before[id]), key=_name))
        for id in sorted(cards, key=lambda id: (stages.get(id, stage + 1), _name(cards[id])))
    ]


def _name(card: Card) -> str:
    return card.name.lower()
