"""Reads a time as people type it for a command."""

import re
from datetime import datetime

from ingest.api.errors import ConfigError
from ingest.io import times


def moment(text: str | None, option: str) -> int | None:
    """Return an option's date, time, or age such as `30d`, in milliseconds."""
    if text is None:
        return None
    try:
        if age := re.fullmatch(
            r"-?\s*(\d+\s*[wdh][a-z]*|\d+\s*min[a-z]*)( ago)?", text.strip().lower()
        ):
            return times.moment(f"-{age[1]}", None)
        return int(datetime.fromisoformat(text.strip()).timestamp() * 1000)
    except (ValueError, OverflowError):
        raise ConfigError(
            f"{option} {text} is not a time. Write it as 2025-01-31 or 2025-01-31T09:00:00Z, or "
            "as an age such as 12h, 30d or 8w."
        ) from None
