"""Makes Kafka clients from the settings."""

import logging
from typing import Any

from confluent_kafka import KafkaException

from ingest.api.errors import ConfigError, IngestError
from ingest.model import Json
from ingest.server.settings import Kafka

_SECONDS_TO_CONNECT = 15


def new_client(kind: Any, kafka: Kafka, defaults: Json, fixed: Json | None = None) -> Any:
    """Return a `Producer` or a `Consumer`. The settings override `defaults`, but not `fixed`."""
    # Its log goes to standard error, past the masking of secrets.
    silent = logging.Logger("librdkafka", logging.CRITICAL + 1)
    own = {"bootstrap.servers": kafka.bootstrap, "logger": silent}
    try:
        return kind(defaults | own | kafka.client_config | (fixed or {}))
    except KafkaException as error:
        reason = error.args[0].str().rstrip(".")
        raise ConfigError(f"`kafka.client_config` is refused: {reason}.") from None


def connected(kind: Any, kafka: Kafka, defaults: Json, fixed: Json | None = None) -> Any:
    """Return `new_client` once it has reached a broker."""
    client = new_client(kind, kafka, defaults, fixed)
    try:
        client.list_topics(timeout=_SECONDS_TO_CONNECT)
    except KafkaException as error:
        raise IngestError(
            f"Cannot reach Kafka at {kafka.bootstrap}: {error.args[0].str()}."
        ) from None
    return client
