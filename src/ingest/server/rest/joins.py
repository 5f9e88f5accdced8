"""The route that says how tables join."""

from ingest.server.rest.parameters import PREFIX
from ingest.server.routing import Routes

routes = Routes(PREFIX, "Reading")
