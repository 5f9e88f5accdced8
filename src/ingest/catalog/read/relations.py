"""An entity's direct references, of any kind, in either direction."""

from collections.abc import Collection

import msgspec
from sqlalchemy import Connection, func, select

from ingest.catalog.index.current import by_id
from ingest.catalog.read.cards import Card, card_of
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.tables import edge, entity
from ingest.model.links import READS_COLUMNS, WRITES_COLUMNS

# They repeat what another relationship says, so are given only when they are asked for.
_IMPLIED = ("FiledUnder", READS_COLUMNS.name, WRITES_COLUMNS.name)


class Relation(Card, kw_only=True):
    relationship: str


class Relations(msgspec.Struct):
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
    """A page for each entity. `names` are relationships; any, if empty.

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
        others = by_id(connection, {row.far for row in rows})
        for id, name, other, total, place in rows:
            pages[id].total = total
            if offset < place <= offset + limit:
                card = msgspec.structs.asdict(card_of(others[other]))
                pages[id].entities.append(Relation(**card, relationship=name))
    return pages
