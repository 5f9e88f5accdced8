"""Delivers what waits in the outbox: channels side by side, and each recipient's in order."""

import heapq
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Literal, TypeVar

from ingest.catalog import Attempt, Catalog, Message
from ingest.notify.channels import Channels
from ingest.notify.failures import Undelivered

RENEW_SECONDS = 1.0
RETRY_SECONDS = 2.5
"""The longest pause after a failure that one call sits out."""
LEASE_SECONDS = 10.0
"""How long a call waits for another sender, which is enough to outlast a dead one's lease."""
CALL_SECONDS = 600.0

_T = TypeVar("_T")


def in_background(work: Callable[[], _T]) -> Future[_T]:
    """Start work in a thread that, unlike an executor's, cannot keep the process from ending."""
    future = Future[_T]()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def try_sending(
    send: Callable[[], None], seconds: float, meanwhile: Callable[[], None] = lambda: None
) -> str | None:
    """Send, and return the reason if that fails or takes too long, however the server stalls."""
    sending, deadline = in_background(send), time.monotonic() + seconds
    while not wait([sending], min(RENEW_SECONDS, seconds)).done:
        if time.monotonic() >= deadline:
            return "The server did not answer in time."
        meanwhile()
    try:
        sending.result()
    except Undelivered as error:
        return str(error)
    return None


class ChannelDelivery:
    """Sends one channel's messages until none is due, or the channel has wasted enough time."""

    def __init__(self, catalog: Catalog, reader: str, channels: Channels, name: str) -> None:
        self.sent: list[str] = []
        self.errors: dict[str, str] = {}
        """By recipient, the last failure, unless a later attempt succeeded."""
        self._catalog, self._reader, self._channels, self._name = catalog, reader, channels, name
        self._seconds_failing = 0.0

    def run(self, recipients: Sequence[str], *, early: bool) -> None:
        """Serve the recipients in turn. With `early`, each is tried whatever failed before."""
        start, timeout = time.monotonic(), self._channels.settings.timeout
        turns = [(start, rank, name) for rank, name in enumerate(recipients)]
        blocked_since: dict[str, float] = {}
        while turns and self._seconds_failing < timeout and time.monotonic() < start + CALL_SECONDS:
            due, rank, name = heapq.heappop(turns)
            time.sleep(max(due - time.monotonic(), 0))
            claim = self._catalog.claim_messages(
                self._reader,
                name,
                summary_over=self._channels.summary_over(self._name),
                early=early and name not in self.errors,
            )
            pause = (claim.wait or 0) / 1000
            if claim.messages:
                self._send(name, claim.messages)
                blocked_since.pop(name, None)
            elif claim.is_leased:
                since = blocked_since.setdefault(name, time.monotonic())
                if time.monotonic() > since + LEASE_SECONDS:
                    continue
                pause = min(pause, RENEW_SECONDS / 2)
            elif claim.wait is None or pause > RETRY_SECONDS:
                continue
            heapq.heappush(turns, (time.monotonic() + pause, rank, name))

    def _send(self, recipient: str, messages: list[Message]) -> None:
        def record(state: Literal["sending", "sent", "failed"], error: str | None = None) -> None:
            attempt = Attempt([m.number for m in messages], messages[0].attempts, state, error)
            self._catalog.record_attempt(self._reader, attempt)

        start, send = time.monotonic(), partial(self._channels.send, messages)
        timeout = self._channels.settings.timeout
        if error := try_sending(send, timeout, lambda: record("sending")):
            self._seconds_failing += time.monotonic() - start
            self.errors[recipient] = error
            record("failed", error)
        else:
            record("sent")
            self.errors.pop(recipient, None)
            self.sent.append(f"{recipient}: {self._channels.text_of(messages).title}")
