"""The `monitor` section of a project."""

from ingest.api.config import Config


class MonitorSettings(Config):
    """Holds the declared rules, and what is not to be learned."""
