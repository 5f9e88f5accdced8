"""Finding and registering a topic's schema, through Confluent's client."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import fastavro
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from ingest.api.errors import IngestError
from ingest.datahub.avro import Encoder
from ingest.datahub.avro_schema import PROPOSAL_SCHEMA
from ingest.io.http import root_cause
from ingest.model import Json

KNOWN_OPTION = re.compile(
    r"basic\.auth\.user\.info|ssl\.(ca|certificate|key)\.location|ssl\.key\.password|proxy|timeout"
    r"|max\.retries|(bearer\.auth|retries|cache)\..+"
)
"""The client refuses any other, but recipes often share these options with a producer."""

_T = TypeVar("_T")
_DEFAULTS = {"max.retries": 4, "retries.wait.ms": 500, "retries.max.wait.ms": 8000}
_STATIC_TOKEN = {
    "bearer.auth.credentials.source": "STATIC_TOKEN",
    "bearer.auth.logical.cluster": "",
}
_LOGIN = re.compile(r"(?<=://)[^/]*@")


class Registry:
    """A schema registry. `url` may name several of its servers, with commas between.

    `schema` is ours for what the topics carry, and `topic_option` is what users name one with.
    """

    def __init__(
        self,
        url: str,
        options: Mapping[str, Any],
        schema: Json = PROPOSAL_SCHEMA,
        topic_option: str = "topic_routes",
    ) -> None:
        self._schema, self._cure = schema, f"Check `schema_registry_url` and `{topic_option}`."
        self._shown_url = _LOGIN.sub("", url)
        known = {key: value for key, value in options.items() if KNOWN_OPTION.fullmatch(key)}
        settings = _DEFAULTS | (_STATIC_TOKEN if "bearer.auth.token" in known else {}) | known
        settings["url"] = self._shown_url if "basic.auth.user.info" in known else url
        try:
            settings["timeout"] = float(known.get("timeout", 10))
            self._client = SchemaRegistryClient(settings)
        except (OSError, TypeError, ValueError) as error:
            raise self._failure(root_cause(error)) from None

    def close(self) -> None:
        self._client.close()

    def latest(self, topic: str) -> Encoder | None:
        """Return an encoder for the topic's newest schema, if it has one."""
        found = self._call(self._client.get_latest_version, f"{topic}-value")
        return self._encoder(found.schema_id, found.schema.schema_str) if found else None

    def text(self, schema_id: int) -> str | None:
        found = self._call(self._client.get_schema, schema_id)
        return found.schema_str if found else None

    def register(self, topic: str) -> Encoder:
        """Register our schema for the topic, and return an encoder for the one that it gets."""
        ours = json.dumps(self._schema)
        schema_id = self._call(self._client.register_schema, f"{topic}-value", Schema(ours))
        if schema_id is None:
            raise IngestError(
                f"The schema registry at {self._shown_url} does not know the topic {topic}. "
                + self._cure
            )
        # DataHub's own registry answers with the id of its schema, whatever it was sent.
        self._client.clear_caches()  # type: ignore[no-untyped-call]
        return self._encoder(schema_id, self.text(schema_id) or ours)

    def _encoder(self, schema_id: Any, text: Any) -> Encoder:
        record = self._schema["name"].rpartition(".")[2]
        try:
            schema = json.loads(text)
            if schema["name"].rpartition(".")[2] == record:
                return Encoder(int(schema_id), schema)
        except (LookupError, TypeError, ValueError, fastavro.schema.SchemaParseException):
            pass
        raise IngestError(
            f"The schema at {self._shown_url} is not that of a {record}. {self._cure}"
        )

    def _call(self, method: Callable[..., _T], *arguments: object) -> _T | None:
        try:
            return method(*arguments)
        except SchemaRegistryError as error:
            if error.http_status_code == 404:
                return None
            # The text of a refused login could quote it.
            is_login = error.http_status_code in (401, 403)
            reason = "" if is_login else " ".join(str(error.error_message).split())[:400]
            raise self._failure(f"HTTP {error.http_status_code} {reason}") from None
        except (json.JSONDecodeError, AttributeError, TypeError):
            raise self._failure("its reply is not a JSON object") from None
        # The errors of its HTTP and OAuth libraries have no other base in common.
        except Exception as error:
            raise self._failure(root_cause(error)) from None

    def _failure(self, problem: str) -> IngestError:
        return IngestError(
            f"Cannot use the schema registry at {self._shown_url}: {problem.rstrip('. ')}. "
            "Check `schema_registry_url` and `schema_registry_config`."
        )
