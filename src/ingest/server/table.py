"""Lists every route of the server."""

from ingest.server import mcp, metrics, openapi
from ingest.server.datahub import history as datahub_history, reads, search, writes
from ingest.server.graphql import endpoint
from ingest.server.kafka import registry
from ingest.server.openlineage import endpoint as openlineage
from ingest.server.portal import (
    assets,
    curation,
    discovery,
    entity,
    history,
    lineage,
    signing_in,
    usage,
)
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
    uploads,
    writing,
)

_DESCRIBED = [*reading.routes, *writing.routes, *runs.routes, *runs.pipeline_routes]
_DESCRIBED += [*described.routes, *joins.routes, *sql.routes, *reports.routes]
_DESCRIBED += [*status.routes, *monitors.routes, *feed.routes, *messages.routes]
_DESCRIBED += [*openlineage.routes, *endpoint.routes, *uploads.routes]
_FOR_PROGRAMS = (writes, reads, datahub_history, search, registry, metrics, mcp)
_FOR_PEOPLE = (discovery, entity, usage, lineage, history, curation, signing_in, assets)
ROUTES = [
    *_DESCRIBED,
    *openapi.routes_for(_DESCRIBED),
    *(r for module in (*_FOR_PROGRAMS, *_FOR_PEOPLE) for r in module.routes),
]
