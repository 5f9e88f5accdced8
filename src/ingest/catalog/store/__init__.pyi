"""The modules that the service calls. Each is imported on first use."""

from . import (
    known_warnings as known_warnings,
    listed as listed,
    model_store as model_store,
    runs as runs,
    series as series,
)
