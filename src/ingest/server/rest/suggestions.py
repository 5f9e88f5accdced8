"""The routes by which edits are suggested, accepted and declined."""

from ingest.server.rest.parameters import PREFIX
from ingest.server.routing import Routes

routes = Routes(PREFIX, "Suggestions")
