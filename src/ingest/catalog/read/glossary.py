"""The glossary as a tree."""

from dataclasses import dataclass, field

from sqlalchemy import Connection

from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.postings import ids_of, sets_starting
from ingest.catalog.read.cards import Card, card_of
from ingest.catalog.read.filters import present

MAX_DEPTH = 20


@dataclass
class Branch:
    card: Card
    uses: int
    children: list["Branch"] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(1 + child.size for child in self.children)


def glossary(connection: Connection) -> list[Branch]:
    """Terms that are in use but not defined are among the roots."""
    live = present(connection)
    counts = {urn: len(ids & live) for urn, ids in sets_starting(connection, "term").items()}
    rows = by_id(connection, live & ids_of(connection, "type", "glossaryNode", "glossaryTerm"))
    undefined = {urn for urn, count in counts.items() if count} - {r.urn for r in rows.values()}
    rows |= {row.id: row for row in by_urn(connection, undefined).values() if not row.removed}
    parents = {
        edge.source: edge.target
        for edge in edges_at(connection, "source", rows, 0)
        if edge.relationship == "IsPartOf" and edge.target in rows
    }
    branches = {id: Branch(card_of(row), counts.get(row.urn, 0)) for id, row in rows.items()}
    roots: list[Branch] = []
    for id in sorted(rows, key=lambda id: (branches[id].card.type, branches[id].card.name.lower())):
        is_nested = id in parents and _reaches_a_root(id, parents)
        (branches[parents[id]].children if is_nested else roots).append(branches[id])
    return roots


def _reaches_a_root(id: int, parents: dict[int, int]) -> bool:
    """One in a cycle does not."""
    for _ in range(MAX_DEPTH):
        if id not in parents:
            return True
        id = parents[id]
    return False
