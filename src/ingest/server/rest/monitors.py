"""Routes that judge the catalog."""

from ingest.server.rest.parameters import PREFIX
from ingest.server.routing import Routes

routes = Routes(PREFIX, "Monitors")
