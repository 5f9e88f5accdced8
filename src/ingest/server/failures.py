"""The status and the message that an error gets."""

import logging

from ingest.api.errors import ConfigError, IngestError, NotFoundError
from ingest.catalog.store.database import CatalogBusyError, CatalogError
from ingest.model import ModelError
from ingest.server.routing import Refusal

log = logging.getLogger("ingest.server")


def explained(error: Exception) -> tuple[int, str]:
    """Clients send a request again after a 5xx, so only what may pass gets one."""
    if isinstance(error, Refusal):
        return error.status, str(error)
    if isinstance(error, CatalogBusyError):
        return 503, "The catalog is busy with another write. Nothing was stored; try again."
    if isinstance(error, CatalogError):
        log.error("%s", error)
        return 503, "The server cannot use its catalog just now. Its log says why."
    for kind, status in ((NotFoundError, 404), (ConfigError, 400), (IngestError, 409)):
        if isinstance(error, kind):
            return status, str(error)
    if isinstance(error, ModelError):
        return 422, f"{error}."
    log.error("A request has failed", exc_info=error)
    return 500, "The server has failed. Its log says how."
