"""The log of a server, its workers or a consumer."""

import logging

from ingest.config.redaction import Redactor
from ingest.server.settings import Settings


def log_to_standard_error(settings: Settings) -> Redactor:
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
