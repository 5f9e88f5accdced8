"""The route that says how tables join."""

from ingest.catalog import Join
from ingest.server.limits import Limit
from ingest.server.rest.parameters import PREFIX, Name
from ingest.server.routing import Call, Routes, Strict

routes = Routes(PREFIX, "Reading")


class JoinsQuery(Strict):
    urn: Name
    limit: Limit = 100


@routes.add("GET /joins", "reader")
def joins(call: Call, query: JoinsQuery) -> list[Join]:
    """The tables that a table is joined to, with the keys, the most usual first."""
    return call.catalog.joins(query.urn, query.limit)
