"""What each pipeline has listed in another destination, for stale removal there."""

from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import Connection, delete, func, select

from ingest.catalog.store.bulk import chunks, insert_rows
from ingest.catalog.store.runs import next_seq
from ingest.catalog.store.succession import successor_of
from ingest.catalog.store.tables import delivered

Delivered = tuple[str, str | None, str | None]
"""A URN, that of its container, and the scope that it was listed under."""


def listed_by(connection: Connection, place: str, pipeline: str) -> Iterator[Delivered]:
    """Return all that the pipeline has listed in a destination."""
    own = names_of(connection, place, pipeline)
    columns = delivered.c.urn, func.max(delivered.c.parent), func.max(delivered.c.scope)
    query = select(*columns).filter_by(place=place)
    rows = connection.execute(query.where(delivered.c.pipeline.in_(own)).group_by(delivered.c.urn))
    return ((urn, parent, scope) for urn, parent, scope in rows)


def places_of(connection: Connection, pipeline: str) -> list[str]:
    """Return the destinations in which the pipeline has listed something."""
    places = connection.scalars(select(delivered.c.place).distinct()).all()
    return sorted(place for place in places if names_of(connection, place, pipeline))


def listed_by_others(
    connection: Connection, place: str, pipeline: str, urns: Sequence[str]
) -> set[str]:
    """Return those of these entities that another pipeline lists in the destination."""
    holders = _holders(connection, place)
    names = [name for name, holder in holders.items() if holder not in (None, pipeline)]
    others = select(delivered.c.urn).filter_by(place=place).where(delivered.c.pipeline.in_(names))
    queries = (others.where(delivered.c.urn.in_(chunk)) for chunk in chunks(urns))
    return {urn for query in queries for urn in connection.scalars(query)}


def replace_listing(
    connection: Connection, place: str, pipeline: str, listing: Iterable[Delivered]
) -> None:
    """Store what the pipeline lists in a destination now, in place of what it did."""
    own = names_of(connection, place, pipeline)
    here = delete(delivered).filter_by(place=place)
    connection.execute(here.where(delivered.c.pipeline.in_([pipeline, *own])))
    seq = next_seq(connection)
    rows = ((place, urn, pipeline, parent, seq, scope) for urn, parent, scope in listing)
    insert_rows(connection, delivered, rows)


def names_of(connection: Connection, place: str, pipeline: str) -> list[str]:
    """Return the names that a pipeline's listing is stored under: its own, and former ones."""
    return [name for name, holder in _holders(connection, place).items() if holder == pipeline]


def _holders(connection: Connection, place: str) -> dict[str, str | None]:
    """Map each pipeline that has listed something there to the one that has it now, if any."""
    saved = select(delivered.c.pipeline, delivered.c.seq).filter_by(place=place).distinct()
    rows = connection.execute(saved).all()
    return {name: successor_of(connection, name, seq or 0) for name, seq in rows}
