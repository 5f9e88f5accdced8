"""The pipelines, with their recent runs."""

from ingest.server.routing import Routes

routes = Routes(pages=True)
