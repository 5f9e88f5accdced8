"""A schema registry, in Confluent's protocol."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

import fastavro
import requests

from ingest.api.errors import IngestError
from ingest.datahub.avro import Encoder
from ingest.datahub.avro_schema import PROPOSAL_SCHEMA
from ingest.io.http import TRANSIENT, retrying_session, root_cause
from ingest.model import Json

REGISTRY_OPTIONS = (
    *("basic.auth.user.info", "basic.auth.credentials.source", "bearer.auth.token"),
    *("ssl.ca.location", "ssl.certificate.location", "ssl.key.location", "timeout"),
    *("bearer.auth.logical.cluster", "bearer.auth.identity.pool.id"),
)
_BEARER_HEADERS = {
    "bearer.auth.logical.cluster": "target-sr-cluster",
    "bearer.auth.identity.pool.id": "Confluent-Identity-Pool-Id",
}

_RETRIES = 4
_TRANSIENT = (408, *TRANSIENT)


class Registry:
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        """`url` may name several servers of one registry, with commas between."""
        urls = re.split(r"\s*,\s*(?=https?://)", url.strip())
        self._urls = [re.sub(r"(?<=://)[^/]*@", "", each).rstrip("/") for each in urls]
        self._url = ",".join(self._urls)
        self._session = retrying_session(_RETRIES, 1, _TRANSIENT)
        in_url = re.search(r"://([^/]*)@", urls[0])
        if login := options.get("basic.auth.user.info") or (in_url and unquote(in_url[1])):
            user, _, password = str(login).partition(":")
            self._session.auth = user, password
        if token := options.get("bearer.auth.token"):
            self._session.headers["Authorization"] = f"Bearer {token}"
            self._session.headers.update(
                {name: str(options[key]) for key, name in _BEARER_HEADERS.items() if key in options}
            )
            # Without an `auth` of its own, requests lets .netrc replace the token.
            self._session.auth = self._session.auth or (lambda request: request)
        certificate = options.get("ssl.certificate.location")
        self._options: dict[str, Any] = {
            "timeout": float(options.get("timeout", 10)),
            "verify": options.get("ssl.ca.location", True),
            "cert": certificate and (certificate, options.get("ssl.key.location")),
        }

    def close(self) -> None:
        self._session.close()

    def latest(self, topic: str) -> Encoder | None:
        found = self._call("GET", f"subjects/{quote(topic)}-value/versions/latest")
        return self._encoder(found.get("id"), found) if found else None

    def text(self, schema_id: int) -> str | None:
        return (self._call("GET", f"schemas/ids/{schema_id}") or {}).get("schema")

    def register(self, topic: str) -> Encoder:
        body = {"schema": json.dumps(PROPOSAL_SCHEMA)}
        made = self._call("POST", f"subjects/{quote(topic)}-value/versions", json=body)
        if not made:
            raise IngestError(
                f"The schema registry at {self._url} does not know the topic {topic}. Check "
                "`schema_registry_url` and `topic_routes`."
            )
        # DataHub's own registry answers with the id of its schema, whatever it was sent.
        return self._encoder(
            made.get("id"), self._call("GET", f"schemas/ids/{made.get('id')}") or body
        )

    def _encoder(self, schema_id: Any, found: Json) -> Encoder:
        try:
            schema = json.loads(found["schema"])
            if schema["name"].rpartition(".")[2] == "MetadataChangeProposal":
                return Encoder(int(schema_id), schema)
        except (LookupError, TypeError, ValueError, fastavro.schema.SchemaParseException):
            pass
        raise IngestError(
            f"The schema at {self._url} is not that of a MetadataChangeProposal. "
            "Check `schema_registry_url` and `topic_routes`."
        )

    def _call(self, method: str, path: str, **options: Any) -> Json | None:
        try:
            reply = self._first_reply(method, path, options)
            if reply.status_code == 404:
                return None
            if reply.ok:
                return dict(reply.json())
            problem = f"HTTP {reply.status_code} {_reason(reply)}"
        except (json.JSONDecodeError, TypeError):
            problem = "its reply is not a JSON object"
        except (OSError, ValueError) as error:
            problem = root_cause(error).rstrip(".")
        raise IngestError(
            f"Cannot use the schema registry at {self._url}: {problem}. "
            "Check `schema_registry_url` and `schema_registry_config`."
        )

    def _first_reply(self, method: str, path: str, options: Json) -> requests.Response:
        """A server that is down goes to the end of the line."""
        headers = {"Content-Type": "application/vnd.schemaregistry.v1+json"}

        def ask() -> requests.Response:
            url = f"{self._urls[0]}/{path}"
            return self._session.request(method, url, headers=headers, **self._options, **options)

        for _ in self._urls[1:]:
            with suppress(OSError):
                if (reply := ask()).status_code not in _TRANSIENT:
                    return reply
            self._urls.append(self._urls.pop(0))
        return ask()


def _reason(reply: requests.Response) -> str:
    """Only the body says why a schema is refused. That of a 401 or 403 could quote the login."""
    if reply.status_code not in (401, 403):
        with suppress(ValueError, LookupError, TypeError):
            return " ".join(str(reply.json()["message"]).split())[:400].rstrip(".")
    return reply.reason
