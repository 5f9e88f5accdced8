"""Reading the references between entities."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from ingest.catalog.store.bulk import chunks, fetch_among, fetch_rows

End = Literal["source", "target"]

_REFERENCES = """
    SELECT source.urn, aspect, relationship, target.urn
    FROM entity target
    JOIN edge ON edge.target = target.id
    JOIN entity source ON source.id = edge.source
    WHERE aspect <> '' AND target.urn
"""


class Edge(NamedTuple):
    """Holds a reference between two entities, by their ids."""

    source: int
    target: int
    aspect: str
    relationship: str
    flow: int


class Reference(NamedTuple):
    """Holds a reference between two entities, by their URNs."""

    source: str
    aspect: str
    relationship: str
    target: str


def edges_at(
    connection: Connection,
    end: End,
    ids: Iterable[int],
    *flows: int,
    relationship: str | None = None,
) -> Iterator[Edge]:
    """Return the edges with this end among `ids`, and of any given `flows` and `relationship`."""
    ways = ", ".join(map(str, flows or (-1, 0, 1)))
    # Without statistics, PostgreSQL would scan the whole index of targets for the flow.
    flow = "flow + 0" if end == "source" else "flow"
    query = f"SELECT {', '.join(Edge._fields)} FROM edge WHERE {flow} IN ({ways})"
    if relationship:
        rows = fetch_among(connection, f"{query} AND relationship = ? AND {end}", ids, relationship)
    else:
        rows = fetch_among(connection, f"{query} AND {end}", ids)
    return map(Edge._make, rows)


def references_to(connection: Connection, urns: Iterable[str]) -> Iterator[Reference]:
    """Yield the references that aspects make to these entities. A URN's own parts make none."""
    for chunk in chunks(urns):
        yield from map(Reference._make, fetch_among(connection, _REFERENCES, chunk))


def has_references(connection: Connection, urn: str) -> bool:
    """Return whether any aspect refers to an entity."""
    return bool(fetch_rows(connection, f"{_REFERENCES} = ? LIMIT 1", urn))
