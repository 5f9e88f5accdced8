"""The route that sums up an asset."""

from ingest.server.rest.parameters import PREFIX
from ingest.server.routing import Routes

routes = Routes(PREFIX, "Reading")
