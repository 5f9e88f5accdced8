"""The modules that the service calls. Each is imported on first use."""

from . import (
    copy as copy,
    delete as delete,
    edit as edit,
    incidents as incidents,
    models as models,
    move as move,
    pipelines as pipelines,
    prune as prune,
    suggested as suggested,
    suggested_moves as suggested_moves,
    suggestions as suggestions,
)
