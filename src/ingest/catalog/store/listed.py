"""What each writer lists, annotates or has observed: keeping that, and reading it in pages."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, Select, select

from ingest.api.views import Listed
from ingest.catalog.replay.fold import Listing
from ingest.catalog.store.bulk import fetch_among, insert_rows
from ingest.catalog.store.delivered import names_of
from ingest.catalog.store.tables import delivered, listing

PAGE_SIZE = 10_000

_PLACES = "SELECT urn, parent, scope FROM listing WHERE writer = ? AND urn"


def save_listing(connection: Connection, writer: str, given: Mapping[str, Listing | None]) -> None:
    """Store what the writer now holds of each of these entities."""
    rows, unlisted = [], dict[str, Listing]()
    for urn, each in given.items():
        if each and (each.listed or each.noted):
            later = each.oldest, each.scope, each.expired, *each.ids
            rows.append((writer, urn, each.parent, each.listed, each.noted, *later))
        else:
            unlisted[urn] = each or Listing()
    # A row keeps its container and scope, so that a guard can keep what a restore may bring back.
    places = {urn: (None, None) for urn, each in unlisted.items() if each.oldest or each.expired}
    places |= {row[0]: row[1:] for row in fetch_among(connection, _PLACES, unlisted, writer)}
    for urn, (parent, scope) in places.items():
        each = unlisted[urn]
        rows.append(
            (writer, urn, parent, False, False, each.oldest, scope, each.expired, None, None)
        )
    insert_rows(connection, listing, rows, "replace")


def crossing_horizon(connection: Connection, writer: str, before: int, after: int) -> Sequence[str]:
    """Return the entities whose observations may expire, or come back, as the horizon moves."""
    if after == before:
        return ()
    crosses = listing.c.oldest < after if after > before else listing.c.expired >= after
    return sorted(connection.scalars(select(listing.c.urn).filter_by(writer=writer).where(crosses)))


def listed_after(connection: Connection, writer: str, scope: str, after: str) -> list[Listed]:
    """Return a page of what the writer lists here, under one scope or, if blank, under any."""
    query = select(listing.c.urn, listing.c.parent).filter_by(writer=writer, listed=True)
    return _page(connection, query.filter_by(scope=scope) if scope else query, after)


def delivered_after(
    connection: Connection, place: str, pipeline: str, scope: str, after: str
) -> list[Listed]:
    """Like `listed_after`, for what the pipeline has listed in another destination."""
    query = select(delivered.c.urn, delivered.c.parent).filter_by(place=place)
    query = query.filter_by(scope=scope) if scope else query
    own = delivered.c.pipeline.in_(names_of(connection, place, pipeline))
    return _page(connection, query.where(own), after)


def _page(connection: Connection, query: Select[Listed], after: str) -> list[Listed]:
    urn = query.selected_columns.urn
    rows = connection.execute(query.where(urn > after).order_by(urn).limit(PAGE_SIZE))
    return [(row.urn, row.parent) for row in rows]
