"""The modules that the service calls. Each is imported on first use."""

from . import following as following, mentions as mentions, threads as threads, writing as writing
