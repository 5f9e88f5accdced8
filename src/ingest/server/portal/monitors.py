"""The monitors' findings, and each table's series with its expected range."""

from ingest.server.routing import Routes

routes = Routes(pages=True)
