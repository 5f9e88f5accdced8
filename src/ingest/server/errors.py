"""Gives each error its status and message, and sets up the server's log."""

import logging
from typing import NamedTuple

from ingest.api.errors import (
    ERROR_HEADER,
    ERROR_KINDS,
    ConfigError,
    ForbiddenError,
    IngestError,
    NotFoundError,
)
from ingest.catalog import CatalogBusyError, CatalogError
from ingest.config.redaction import Redactor
from ingest.model import ModelError
from ingest.server.settings import Settings

log = logging.getLogger("ingest.server")

_HEADERS = {401: [("WWW-Authenticate", "Bearer")], 503: [("Retry-After", "2")]}
_STATUSES = ((NotFoundError, 404), (ForbiddenError, 403), (ConfigError, 400), (IngestError, 409))


class HttpError(IngestError):
    """Refuses a request with a status of its own."""

    def __init__(self, status: int, message: str, *headers: tuple[str, str]) -> None:
        super().__init__(message)
        self.status, self.headers = status, [*headers]


class Failure(NamedTuple):
    """An error, ready to be sent as JSON or shown as a page."""

    status: int
    message: str
    in_portal: str
    headers: list[tuple[str, str]]


def failure_of(error: Exception) -> Failure:
    """Return what the client is told of an error. What it must not be told is logged."""
    status, message = _status_and_message(error)
    headers = _HEADERS.get(status, []) + (error.headers if isinstance(error, HttpError) else [])
    headers += [(ERROR_HEADER, name) for name, of in ERROR_KINDS.items() if isinstance(error, of)]
    texts = message, getattr(error, "in_portal", None) or message
    message, in_portal = (text.encode(errors="replace").decode()[:2000] for text in texts)
    return Failure(status, message, in_portal, headers)


def _status_and_message(error: Exception) -> tuple[int, str]:
    # Clients send a request again after a 5xx, so only what may pass gets one.
    if isinstance(error, HttpError):
        return error.status, str(error)
    if isinstance(error, CatalogBusyError):
        return 503, "The catalog is busy with another write. Nothing was stored; try again."
    if isinstance(error, CatalogError):
        log.error("%s", error)
        return 503, "The server cannot use its catalog just now. Its log says why."
    for kind, status in _STATUSES:
        if isinstance(error, kind):
            return status, str(error)
    if isinstance(error, ModelError):
        return 422, f"{error}."
    log.error("A request has failed", exc_info=error)
    return 500, "The server has failed. Its log says how."


def log_to_standard_error(settings: Settings) -> Redactor:
    """Send the log to standard error with the settings' secrets masked, and return the mask."""
    redact = Redactor()
    redact.learn(settings)

    class Masking(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return redact(super().format(record))

    handler = logging.StreamHandler()
    handler.setFormatter(Masking("%(asctime)s %(levelname)s %(message)s"))
    for name, level in (("ingest", "INFO"), ("uvicorn", "WARNING")):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level)
    logging.getLogger("uvicorn.access").setLevel("INFO")
    return redact
