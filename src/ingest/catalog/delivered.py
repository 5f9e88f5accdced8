"""What each pipeline has listed in another destination, for stale removal there."""

from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import Connection, delete, select

from ingest.api.run import Listed
from ingest.catalog.bulk import chunks, insert_rows
from ingest.catalog.tables import delivered


def listed_by(connection: Connection, place: str, pipeline: str) -> Iterator[Listed]:
    query = select(delivered.c.urn, delivered.c.parent).filter_by(place=place, pipeline=pipeline)
    return ((urn, parent) for urn, parent in connection.execute(query))


def places_of(connection: Connection, pipeline: str) -> list[str]:
    query = select(delivered.c.place).filter_by(pipeline=pipeline).distinct()
    return sorted(connection.scalars(query))


def listed_by_others(
    connection: Connection, place: str, pipeline: str, urns: Sequence[str]
) -> set[str]:
    others = select(delivered.c.urn).filter_by(place=place).where(delivered.c.pipeline != pipeline)
    queries = (others.where(delivered.c.urn.in_(chunk)) for chunk in chunks(urns))
    return {urn for query in queries for urn in connection.scalars(query)}


def replace_listing(
    connection: Connection, place: str, pipeline: str, listing: Iterable[Listed]
) -> None:
    connection.execute(delete(delivered).filter_by(place=place, pipeline=pipeline))
    insert_rows(connection, delivered, ((place, urn, pipeline, parent) for urn, parent in listing))
