"""The modules that the service calls. Each is imported on first use."""

from . import changes as changes, messages as messages, readers as readers, selecting as selecting
