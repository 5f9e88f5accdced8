"""Turns the news into messages, and delivers those that wait."""

import msgspec

from ingest.catalog import Catalog
from ingest.notify.settings import NotificationSettings


class Notified(msgspec.Struct):
    """Says what became of the messages."""

    sent: list[str] = []
    """For each, its recipient and its title."""
    waiting: int = 0
    errors: list[str] = []
    """They hold no secret."""


def start_listening(catalog: Catalog, project: str) -> None:
    """Give a project that has never read the feed its place, so that it hears what follows."""
    raise NotImplementedError


def notify(catalog: Catalog, project: str, settings: NotificationSettings) -> Notified:
    """Send what is due. An endpoint's failure is in the result, and its messages wait."""
    raise NotImplementedError
