"""What a pipeline lists so far, a page at a time, for a source that asks what has gone."""

from sqlalchemy import Connection, Select, select

from ingest.api.views import Listed
from ingest.catalog.store.delivered import names_of
from ingest.catalog.store.tables import delivered, listing

PAGE_SIZE = 10_000


def listed_after(connection: Connection, writer: str, scope: str, after: str) -> list[Listed]:
    """A page of what the writer lists here: under one scope, or under any if that is blank."""
    query = select(listing.c.urn, listing.c.parent).filter_by(writer=writer, listed=True)
    return _page(connection, query.filter_by(scope=scope) if scope else query, after)


def delivered_after(connection: Connection, place: str, pipeline: str, after: str) -> list[Listed]:
    """A page of what the pipeline has listed in another destination."""
    query = select(delivered.c.urn, delivered.c.parent).filter_by(place=place)
    own = delivered.c.pipeline.in_(names_of(connection, place, pipeline))
    return _page(connection, query.where(own), after)


def _page(connection: Connection, query: Select[Listed], after: str) -> list[Listed]:
    urn = query.selected_columns.urn
    rows = connection.execute(query.where(urn > after).order_by(urn).limit(PAGE_SIZE))
    return [(row.urn, row.parent) for row in rows]
