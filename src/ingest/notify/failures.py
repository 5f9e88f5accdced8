"""Says why a message was not delivered, without what libraries say: that has the URL in it."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LOGGERS = (
    "apprise",
    *(f"urllib3.{part}" for part in ("connection", "connectionpool", "poolmanager", "response")),
    "urllib3.util.retry",
)
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)
# Only these words, and a status code, ever leave a library's text.
_REASONS = {
    r"\berror=([1-5]\d\d)\b|[( ]([45]\d\d),? b?['\"]": "The server answered with status {}.",
    "Connection refused": "The connection was refused.",
    "timed out|Timeout": "The server did not answer in time.",
    "Name or service not known|name resolution|NameResolution": "The host was not found.",
    "CERTIFICATE_VERIFY_FAILED": "The server's certificate is not trusted.",
    "SSL|STARTTLS": "No secure connection could be made.",
    "Connection (?:reset|aborted|unexpectedly closed)": "The server closed the connection.",
    "unreachable|No route": "The host cannot be reached.",
}


class Undelivered(Exception):
    """Says that a message did not arrive. Its text is safe to show and to store."""


def reason_in(said: str) -> str:
    """Return the cause of a failure, from what a library said of it."""
    for pattern, reason in _REASONS.items():
        if found := re.search(pattern, said):
            return reason.format(*filter(None, found.groups()))
    return "The service did not take the message."


def _hold_back(record: logging.LogRecord) -> bool:
    if (held := _held.get()) is None:
        return True
    said = record.getMessage()
    if record.levelno >= logging.WARNING or "Exception" in said[:30]:
        held.append(said)
    return False


@contextmanager
def holding_logs() -> Iterator[list[str]]:
    """Keep what Apprise and urllib3 log in this thread from any handler, and give the failures."""
    # It gives the cause of a failed connection at no higher level.
    logging.getLogger("apprise").setLevel(logging.DEBUG)
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_hold_back)
    held: list[str] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)
