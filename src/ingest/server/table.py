"""Every route. A request names one to a worker by its place here."""

from ingest.server import metrics, openapi
from ingest.server.datahub import deletes, history, reads, search, writes
from ingest.server.graphql import endpoint
from ingest.server.kafka import registry
from ingest.server.openlineage import endpoint as openlineage
from ingest.server.portal import (
    analytics,
    assets,
    curation,
    entity,
    finding,
    history as history_pages,
    incidents,
    lineage,
    runs as run_pages,
    signing_in,
    usage,
)
from ingest.server.rest import pipelines, reading, runs, staged, writing

_DESCRIBED = [
    *reading.routes,
    *writing.routes,
    *runs.routes,
    *pipelines.routes,
    *openlineage.routes,
    *endpoint.routes,
    *staged.routes,
]
_DATAHUB = [*writes.routes, *reads.routes, *deletes.routes, *history.routes, *search.routes]
_PORTAL = [
    finding,
    entity,
    usage,
    lineage,
    history_pages,
    curation,
    incidents,
    run_pages,
    analytics,
    signing_in,
    assets,
]

ROUTES = [
    *_DESCRIBED,
    *_DATAHUB,
    *endpoint.pages,
    *registry.routes,
    *metrics.routes,
    *openapi.routes_for(_DESCRIBED),
    *(route for module in _PORTAL for route in module.routes),
]
