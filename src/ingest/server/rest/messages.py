"""Routes for the notifications that wait to be sent."""

from ingest.server.rest.parameters import PREFIX
from ingest.server.routing import Routes

routes = Routes(PREFIX, "Notifications")
