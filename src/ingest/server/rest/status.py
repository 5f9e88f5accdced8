"""Routes that say what is wrong."""

from ingest.server.rest.parameters import PREFIX
from ingest.server.routing import Routes

routes = Routes(PREFIX, "Status")
