"""The pages and forms of threads and of following."""

from ingest.server.routing import Routes

routes = Routes(pages=True)
