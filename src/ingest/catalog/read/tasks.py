"""A pipeline's tasks, in the order that they can run."""

from collections import defaultdict
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from sqlalchemy import Connection

from ingest.catalog.index.current import by_id
from ingest.catalog.index.entries import DOWNSTREAM, PARENT, UPSTREAM
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.cards import Card, card_of
from ingest.catalog.read.filters import present


class Task(NamedTuple):
    card: Card
    stage: int | None
    """From 1. None for one that is in a cycle, or waits for one."""
    after: list[Card]


def tasks_of(connection: Connection, flow: str) -> list[Task]:
    """A task comes after those that it names. Without any such order, after what it reads from."""
    ids = ids_of(connection, PARENT, flow) & present(connection)
    cards = {id: card_of(row) for id, row in by_id(connection, ids).items()}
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
