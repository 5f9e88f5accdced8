"""The home page."""

from ingest.server.portal.rendering import render
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_ON_HOME = 6


@routes.add("GET /", "reader")
def home(call: Call) -> Reply:
    """Show the home page."""
    values = call.catalog.highlights(_ON_HOME)
    return render(call, "home", "Home", runs=call.catalog.runs(limit=_ON_HOME), **values)
