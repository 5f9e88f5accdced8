"""The modules that the service calls. Each is imported on first use."""

from . import export as export, query as query, reports as reports
