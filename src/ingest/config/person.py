"""Says whose name a change is made under."""

import getpass
import os


def default_person() -> str:
    """Return `INGEST_USER`, or else the login name."""
    try:
        return os.environ.get("INGEST_USER") or getpass.getuser()
    except (KeyError, OSError):
        return "unknown"
