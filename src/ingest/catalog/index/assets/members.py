"""Decides which datasets make up an asset, and which of them represents it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.current import Current
from ingest.catalog.index.graph import Edge, End, edges_at

SIBLINGS = "siblings"
Siblings = Mapping[int, set[int]]
"""By an entity's id, those that it names as siblings and those that name it."""

_ENDS: tuple[End, ...] = ("source", "target")


def is_dbt_node(urn: str) -> bool:
    """Return whether this is a dataset of the platform `dbt`."""
    return urn.startswith("urn:li:dataset:(urn:li:dataPlatform:dbt,")


def load_siblings(connection: Connection, ids: Iterable[int]) -> Siblings:
    """Return the siblings of these entities, and of all that those lead to, live or not."""
    return siblings_along(
        lambda end, some: edges_at(connection, end, some, 0, relationship="SiblingOf"), ids
    )


def siblings_along(edges: Callable[[End, BitMap], Iterable[Edge]], ids: Iterable[int]) -> Siblings:
    """Return the same, given a function that finds the edges at some entities."""
    siblings: dict[int, set[int]] = defaultdict(set)
    seen = frontier = BitMap(ids)
    while frontier:
        met = BitMap()
        for end in _ENDS:
            for edge in edges(end, frontier):
                if edge.aspect == SIBLINGS and edge.source != edge.target:
                    siblings[edge.source].add(edge.target)
                    siblings[edge.target].add(edge.source)
                    met.update(edge[:2])
        frontier = met - seen
        seen = seen | met
    return dict(siblings)


def grouped(rows: Iterable[Current], siblings: Siblings) -> Iterator[list[Current]]:
    """Yield the groups that these rows form through each other: tables first, then dbt nodes.

    A node joins just one table. Built in two warehouses, it does not make their tables one.
    """
    ordered = sorted(rows, key=lambda row: (is_dbt_node(row.urn), row.urn))
    ranks = {row.id: rank for rank, row in enumerate(ordered)}
    table_count = sum(not is_dbt_node(row.urn) for row in ordered)
    grouped_already = set[int]()
    for first in range(len(ordered)):
        if first in grouped_already:
            continue
        group = [first]
        grouped_already.add(first)
        for rank in group:
            near = {ranks[id] for id in siblings.get(ordered[rank].id, ()) if id in ranks}
            joining = [n for n in near - grouped_already if rank < table_count or n >= table_count]
            grouped_already.update(joining)
            group += joining
        yield [ordered[rank] for rank in sorted(group)]
