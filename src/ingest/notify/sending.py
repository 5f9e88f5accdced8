"""Turns the news into messages, and delivers those that wait."""

import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import msgspec

from ingest.api.errors import ConflictError, IngestError
from ingest.catalog import Catalog
from ingest.notify.channels import Channels, Show
from ingest.notify.collecting import Collector, end_of_feed, reader_of
from ingest.notify.delivery import ChannelDelivery, in_background, try_sending
from ingest.notify.settings import NotificationSettings

POLL_SECONDS = 2.0
STATUS_SECONDS = 300.0
"""How often `follow` looks for what no run announces, such as a run that is missing."""


class Notified(msgspec.Struct):
    """Says what became of the messages."""

    sent: list[str] = []
    """For each, its recipient and its title."""
    waiting: int = 0
    errors: list[str] = []
    """They hold no secret."""
    warnings: list[str] = []
    """What trying again would not mend, such as an owner without an address."""


def start_listening(catalog: Catalog, project: str) -> None:
    """Give a project that has never read the feed its place, so that it hears what follows."""
    if catalog.reader_cursor(reader := reader_of(project)) is None:
        # Another process has just done it.
        with suppress(ConflictError):
            catalog.advance_reader(reader, None, end_of_feed(catalog))


def notify(
    catalog: Catalog, project: str, settings: NotificationSettings, show: Show = print
) -> Notified:
    """Send what is due. A failure is in the result, and its messages wait."""
    return _round(catalog, project, Channels(project, settings, show), early=True, with_status=True)


def follow(
    catalog: Catalog, project: str, settings: NotificationSettings, show: Show = print
) -> Iterator[Notified]:
    """Send messages as they become due, without end, and yield the result of each round."""
    channels, early, next_status = Channels(project, settings, show), True, 0.0
    while True:
        if with_status := time.monotonic() >= next_status:
            next_status = time.monotonic() + STATUS_SECONDS
        yield _round(catalog, project, channels, early=early, with_status=with_status)
        early = False
        time.sleep(POLL_SECONDS)


def send_test(
    project: str, settings: NotificationSettings, names: Sequence[str], show: Show = print
) -> Notified:
    """Send a test message to each of these channels, without the catalog."""
    channels, result = Channels(project, settings, show), Notified()
    for name in names:
        id, moment = f"msg_{secrets.token_hex(12)}", int(time.time() * 1000)
        if error := try_sending(partial(channels.send_test, name, id, moment), settings.timeout):
            result.errors.append(f"{name}: {error}")
        else:
            result.sent.append(f"{name}: Test")
    return result


def _round(
    catalog: Catalog, project: str, channels: Channels, *, early: bool, with_status: bool
) -> Notified:
    collector = Collector(catalog, project, channels.settings)
    result = Notified(warnings=collector.warnings)
    try:
        start_listening(catalog, project)
        collector.queue(with_status=with_status)
    except IngestError as error:
        result.errors.append(f"The news could not be read: {error}")
    try:
        _deliver(catalog, reader_of(project), channels, result, early=early)
    except IngestError as error:
        result.errors.append(f"The outbox could not be read: {error}")
    return result


def _deliver(
    catalog: Catalog, reader: str, channels: Channels, result: Notified, *, early: bool
) -> None:
    if not (waiting := catalog.waiting_messages(reader)):
        return
    attempts = defaultdict[str, dict[str, int]](dict)
    for message in waiting:
        attempts[message.recipient.channel].setdefault(message.recipient.name, message.attempts)
    started = []
    for name in (name for name in channels.settings.channels if name in attempts):
        # An address that always times out must not use up the time of the others.
        recipients = sorted(attempts[name], key=attempts[name].__getitem__)
        delivery = ChannelDelivery(catalog, reader, channels, name)
        started.append((delivery, in_background(partial(delivery.run, recipients, early=early))))
    for delivery, running in started:
        try:
            running.result()
        except IngestError as error:
            result.errors.append(f"The outbox could not be updated: {error}")
        result.sent += delivery.sent
        result.errors += [f"{recipient}: {error}" for recipient, error in delivery.errors.items()]
    result.waiting = len(catalog.waiting_messages(reader))
