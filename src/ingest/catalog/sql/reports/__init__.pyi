"""The modules that the service calls. Each is imported on first use."""

from . import running as running
