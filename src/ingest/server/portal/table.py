"""Lists the portal's routes."""

from ingest.server.portal import (
    analytics,
    assets,
    curation,
    discovery,
    discussion,
    entity,
    history,
    home,
    incidents,
    lineage,
    monitors,
    pipelines,
    reports,
    signing_in,
    suggestions,
    usage,
)

_MODULES = [home, discovery, entity, usage, lineage, history, incidents, curation, signing_in]
_MODULES += [discussion, suggestions, monitors, reports, pipelines, analytics, assets]
routes = [route for module in _MODULES for route in module.routes]
