"""The `notifications` section of a project."""

from ingest.api.config import Config


class NotificationSettings(Config):
    """Holds where messages can go, and which go where."""
