"""The modules that the service calls. Each is imported on first use."""

from . import news as news, overview as overview, status as status
