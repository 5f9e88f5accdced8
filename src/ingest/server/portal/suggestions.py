"""The pages and forms by which edits are suggested, accepted and declined."""

from ingest.server.routing import Routes

routes = Routes(pages=True)
