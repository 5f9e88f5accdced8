"""The pages of the reports, and of sensitive data."""

from ingest.server.routing import Routes

routes = Routes(pages=True)
