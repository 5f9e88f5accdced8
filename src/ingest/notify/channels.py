"""Puts a message in the form that its channel takes, and sends it."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from ingest.catalog import Message, iso_time
from ingest.notify import services
from ingest.notify.failures import Undelivered, reason_in
from ingest.notify.settings import NotificationSettings, signing_key
from ingest.notify.text import Text, describe

Show = Callable[[str], None]
"""Prints the messages of a `terminal` channel."""


class Channels:
    """Sends through a project's channels. Each failure is an `Undelivered`."""

    def __init__(self, project: str, settings: NotificationSettings, show: Show) -> None:
        self.settings, self._project, self._show = settings, project, show
        # One for each channel, since it keeps to its service's rate limit.
        self._services: dict[str, services.Service] = {}

    def text_of(self, messages: Sequence[Message]) -> Text:
        """Return what people read of one message, or of several that go as one."""
        return describe([m.problem for m in messages], self._project, self.settings.portal)

    def summary_over(self, name: str) -> int | None:
        """Return how many messages may go singly. A program gets every one."""
        return None if self.settings.channels[name].webhook else self.settings.summary_over

    def send(self, messages: Sequence[Message]) -> None:
        """Send one recipient's messages as one."""
        first, problems = messages[0], [message.problem for message in messages]
        lasting = {problem.severity for problem in problems if not problem.resolved}
        tone = "failure" if "error" in lasting else "warning" if lasting else "success"
        problem = msgspec.structs.asdict(first.problem)
        del problem["told"]
        kind = "problem.resolved" if first.problem.resolved else "problem.opened"
        if all(each.discussion for each in problems):
            tone, kind = "info", "discussion"
        event = {"type": kind, "timestamp": iso_time(first.created_at), "data": problem}
        channel, address = first.recipient.channel, first.recipient.address
        self._send(channel, address, first.id, self.text_of(messages), tone, event)

    def send_test(self, name: str, id: str, moment: int) -> None:
        """Send a message that says only that the channel works."""
        text = Text("Test: notifications work", [f"Project: {self._project}", f"Channel: {name}"])
        event = {"type": "test", "timestamp": iso_time(moment), "data": {}}
        self._send(name, None, id, text, "info", event)

    def _send(
        self, name: str, address: str | None, id: str, text: Text, tone: str, event: dict[str, Any]
    ) -> None:
        channel, timeout = self.settings.channels[name], self.settings.timeout
        try:
            if channel.webhook and channel.secret:
                from ingest.notify.webhook import post

                body = msgspec.json.encode(event | {"project": self._project, "link": text.link})
                url = channel.webhook.get_secret_value()
                post(url, signing_key(channel.secret), id, body, timeout)
            elif channel.url:
                if name not in self._services:
                    self._services[name] = services.service_at(channel.url)
                service = self._services[name]
                services.send(service, text, id=id, address=address, tone=tone, timeout=timeout)
            else:
                self._show(as_printed(name, text))
            return
        except Undelivered:
            raise
        except Exception as error:
            reason = reason_in(f"{type(error).__name__}: {error}")
        # Out here it is not chained to an error that names the URL.
        raise Undelivered(reason)


def as_printed(recipient: str, text: Text) -> str:
    """Return a message for the terminal."""
    return f"To {recipient}: {text.title}\n{text.body()}".replace("\n", "\n  ")
