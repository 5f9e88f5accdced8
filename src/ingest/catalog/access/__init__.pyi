"""The modules that the service calls. Each is imported on first use."""

from . import (
    activity as activity,
    approval as approval,
    holders as holders,
    kafka as kafka,
    tokens as tokens,
)
