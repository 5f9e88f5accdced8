"""The route that sums up an asset."""

from ingest.catalog import Asset
from ingest.server.rest.parameters import PREFIX, Name
from ingest.server.routing import Call, Routes, Strict

routes = Routes(PREFIX, "Reading")


class AssetQuery(Strict):
    urn: Name


@routes.add("GET /asset", "reader")
def describe(call: Call, query: AssetQuery) -> Asset:
    """What an asset is and whether it can be used: its owners, health, use, tests and columns."""
    return call.catalog.describe(query.urn)
