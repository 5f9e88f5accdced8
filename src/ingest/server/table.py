"""Lists every route of the server."""

from ingest.server import metrics, openapi
from ingest.server.datahub import history, reads, search, writes
from ingest.server.graphql import endpoint
from ingest.server.kafka import registry
from ingest.server.openlineage import endpoint as openlineage
from ingest.server.portal import (
    analytics,
    assets,
    curation,
    discovery,
    entity,
    history as history_pages,
    incidents,
    lineage,
    runs as run_pages,
    signing_in,
    usage,
)
from ingest.server.rest import reading, runs, uploads, writing

_DESCRIBED = [*reading.routes, *writing.routes, *runs.routes, *runs.pipeline_routes]
_DESCRIBED += [*openlineage.routes, *endpoint.routes, *uploads.routes]
_FOR_PROGRAMS = (writes, reads, history, search, registry, metrics)
_ABOUT_AN_ENTITY = (entity, usage, lineage, history_pages, curation, incidents)
_OTHER_PAGES = (discovery, run_pages, analytics, signing_in, assets)
ROUTES = [
    *_DESCRIBED,
    *endpoint.pages,
    *openapi.routes_for(_DESCRIBED),
    *(r for module in (*_FOR_PROGRAMS, *_ABOUT_AN_ENTITY, *_OTHER_PAGES) for r in module.routes),
]
