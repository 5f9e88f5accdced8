"""The modules that the service calls. Each is imported on first use."""

from . import call as call, curves as curves, listing as listing
