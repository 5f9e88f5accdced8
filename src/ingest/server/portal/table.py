"""Lists the portal's routes."""

from ingest.server.portal import (
    analytics,
    assets,
    curation,
    details,
    discovery,
    discussion,
    history,
    home,
    incidents,
    lineage,
    monitors,
    overview,
    pipelines,
    reports,
    signing_in,
    suggestions,
    usage,
)

_MODULES = [home, discovery, overview, usage, lineage, history, incidents, curation, signing_in]
_MODULES += [details, discussion, suggestions, monitors, reports, pipelines, analytics, assets]
routes = [route for module in _MODULES for route in module.routes]
