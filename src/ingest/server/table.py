"""Lists every route of the server."""

from ingest.server import mcp, metrics
from ingest.server.datahub import history as datahub_history, reads, search, writes
from ingest.server.graphql import endpoint
from ingest.server.kafka import registry
from ingest.server.openlineage import endpoint as openlineage
from ingest.server.portal import explorers, table as portal
from ingest.server.rest import (
    assets as described,
    feed,
    joins,
    messages,
    monitors,
    reading,
    reports,
    runs,
    sql,
    status,
    suggestions,
    threads,
    uploads,
    writing,
)

_DESCRIBED = [*reading.routes, *writing.routes, *runs.routes, *runs.pipeline_routes]
_DESCRIBED += [*described.routes, *joins.routes, *sql.routes, *reports.routes]
_DESCRIBED += [*status.routes, *monitors.routes, *feed.routes, *messages.routes]
_DESCRIBED += [*threads.routes, *suggestions.routes]
_DESCRIBED += [*openlineage.routes, *endpoint.routes, *uploads.routes]
_FOR_PROGRAMS = (writes, reads, datahub_history, search, registry, metrics, mcp)
ROUTES = [
    *_DESCRIBED,
    *explorers.routes_for(_DESCRIBED),
    *(r for module in (*_FOR_PROGRAMS, portal) for r in module.routes),
]
