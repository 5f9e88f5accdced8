"""Finds an entity's direct references, of any kind, in either direction."""

from collections.abc import Collection

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection, func, select

from ingest.catalog.index.current import by_id
from ingest.catalog.index.entries import DOWNSTREAM, PARENT, UPSTREAM
from ingest.catalog.index.graph import End, edges_at
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.cards import Card, cards_by_id
from ingest.catalog.read.filters import present
from ingest.catalog.read.names import find
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.tables import edge, entity
from ingest.model.links import READS_COLUMNS, WRITES_COLUMNS

# They repeat what another relationship says, so are given only when they are asked for.
_IMPLIED = ("FiledUnder", READS_COLUMNS.name, WRITES_COLUMNS.name)
_MAX_ANCESTORS = 10


class Relation(Card, kw_only=True):
    relationship: str


class Relations(msgspec.Struct):
    """Holds related entities, and their `total`."""

    total: int
    entities: list[Relation]


def related(
    connection: Connection,
    ids: Collection[int],
    incoming: bool,
    names: Collection[str],
    offset: int,
    limit: int,
) -> dict[int, Relations]:
    """Return a page for each entity. `names` are relationships; any, if empty.

    What a deleted entity refers to does not count.
    """
    near, far = (edge.c.target, edge.c.source) if incoming else (edge.c.source, edge.c.target)
    wanted = edge.c.relationship.in_(names) if names else edge.c.relationship.not_in(_IMPLIED)
    pairs = select(near.label("near"), edge.c.relationship, far.label("far")).distinct()
    pages = {id: Relations(0, []) for id in ids}
    for chunk in chunks(ids):
        found = pairs.where(near.in_(chunk), wanted, far != near).subquery()
        order = found.c.relationship, entity.c.urn
        ranked = select(
            found,
            func.count().over(partition_by=found.c.near).label("total"),
            func.row_number().over(partition_by=found.c.near, order_by=order).label("place"),
        ).join(entity, entity.c.id == found.c.far)
        listed = (ranked.where(~entity.c.removed) if incoming else ranked).subquery()
        # The first row gives the total also when the page is empty.
        on_page = listed.c.place.between(offset + 1, offset + limit) | (listed.c.place == 1)
        rows = connection.execute(select(listed).where(on_page).order_by(listed.c.place)).all()
        others = cards_by_id(connection, {row.far for row in rows})
        for id, name, other, total, place in rows:
            pages[id].total = total
            if offset < place <= offset + limit:
                pages[id].entities.append(others[other].extended(Relation, relationship=name))
    return pages


def related_to(
    connection: Connection,
    name: str,
    incoming: bool,
    names: Collection[str] = (),
    offset: int = 0,
    limit: int = 100,
) -> Relations:
    """Return a page of what one entity refers to, or of what refers to it."""
    id = find(connection, name, referred=True).id
    return related(connection, [id], incoming, names, offset, limit)[id]


def ancestors_of(connection: Connection, id: int) -> list[Card]:
    """Return what the entity is a part of, outermost first."""
    chain = [id]
    for _ in range(_MAX_ANCESTORS):
        edges = edges_at(connection, "source", chain[:1], 0)
        if not (parents := {e.target for e in edges if e.relationship == "IsPartOf"} - {*chain}):
            break
        chain.insert(0, min(parents))
    cards = cards_by_id(connection, chain[:-1])
    return [cards[parent] for parent in chain[:-1]]


def tests_of(connection: Connection, ids: Collection[int]) -> BitMap:
    """Return the ids of the assertions on these entities."""
    edges = edges_at(connection, "target", ids, 0, relationship="Asserts")
    return BitMap(edge.source for edge in edges) & present(connection)


def has_lineage(connection: Connection, id: int) -> bool:
    """Return whether any lineage edge starts or ends at the entity."""
    ends: tuple[End, ...] = ("source", "target")
    return any(any(edges_at(connection, end, [id], UPSTREAM, DOWNSTREAM)) for end in ends)


def children_of(connection: Connection, urn: str) -> list[str]:
    """Return the URNs of what lies directly in the entity and is not deleted."""
    rows = by_id(connection, ids_of(connection, PARENT, urn, said=True)).values()
    return [row.urn for row in rows if not row.removed]
