"""The modules that the service calls. Each is imported on first use."""

from . import (
    failed_loads as failed_loads,
    identity as identity,
    push as push,
    undo as undo,
    writer_state as writer_state,
)
