"""Names, aspects and DataHub's JSON forms. Nothing here does I/O."""

from typing import Any

Json = dict[str, Any]
"""A JSON object: `dict[str, Any]`."""


class ModelError(ValueError):
    """A URN, aspect or record is malformed. The message says how."""
