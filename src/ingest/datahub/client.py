"""Calls DataHub's REST API, which `ingest serve` has too."""

import warnings
from collections.abc import Collection
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import msgspec
import requests
from pydantic import ValidationError
from urllib3.exceptions import InsecureRequestWarning, ReadTimeoutError

from ingest.api.errors import (
    ERROR_HEADER,
    ERROR_KINDS,
    ConfigError,
    IngestError,
    NotFoundError,
    PipelineBusyError,
)
from ingest.api.views import KnownDataset
from ingest.config.redaction import Redactor
from ingest.datahub.config import ServerConfig, server_at
from ingest.io.http import retrying_session, root_cause
from ingest.model import Json
from ingest.model.registry import values_at
from ingest.model.urn import dataset_name, platform_of

_T = TypeVar("_T")
_HEADERS = {"X-RestLi-Protocol-Version": "2.0.0", "Content-Type": "application/json"}
# For a reply that does not name its kind of error, as those of earlier releases do not.
_KIND_OF_STATUS = {
    400: ConfigError,
    404: NotFoundError,
    409: IngestError,
    422: ConfigError,
    423: PipelineBusyError,
}
_CURES = {
    401: " Check the token: `token` in a recipe, or DATAHUB_GMS_TOKEN.",
    403: " Check the token's privileges.",
}


class ServerError(IngestError):
    """Says that a server refused a request, or gave no reply. Then `status` is 0."""

    def __init__(self, server: str, status: int, said: str, kind: str = "") -> None:
        self._kind = ERROR_KINDS.get(kind) or _KIND_OF_STATUS.get(status)
        self.status, self.said, reason = status, said, " ".join(said.split())[:400].rstrip(".")
        self.reason = f"HTTP {status}: {reason}" if status else reason
        verb = "answers" if status else "cannot be reached:"
        super().__init__(f"The server {server} {verb} {self.reason}.{_CURES.get(status, '')}")

    def typed(self) -> IngestError:
        """Return the error that the catalog raised inside `ingest serve`, or else this one."""
        return self._kind(self.said) if self._kind else self


class Client:
    """Sends requests to one server, with retries. Threads may share one."""

    is_ours: bool | None = None
    """The server is `ingest serve`."""

    def __init__(self, config: ServerConfig, threads: int = 16) -> None:
        self.config, self._threads = config, threads
        self._headers = _HEADERS | {
            k: v.get_secret_value() for k, v in config.extra_headers.items()
        }
        if token := config.token and config.token.get_secret_value():
            self._headers["Authorization"] = f"Bearer {token.removeprefix('Bearer ')}"
        self._redact = Redactor()
        self._redact.learn(config)
        self._session = self._new_session(config.retry_status_codes)

    def without_retries(self, **changes: Any) -> "Client":
        """Return a client that sends each request once, with these other options changed."""
        return Client(self.config.model_copy(update={"retry_max_times": 0, **changes}))

    def close(self) -> None:
        """Close the connections."""
        self._session.close()

    def handshake(self) -> None:
        """Check that the server has DataHub's API, and set `is_ours`."""
        try:
            said = self.get("config")
        except ServerError as error:
            if error.status not in (200, 404):
                raise
            said = {}
        if said.get("noCode") != "true":
            raise IngestError(
                f"{self.config.server} is not DataHub's metadata service. That is usually on port "
                "8080, or at /api/gms of the web address. For `ingest serve`, give no path."
            )
        self.is_ours = isinstance(said.get("ingest"), dict)

    def get(self, path: str) -> Json:
        """Return the JSON object at a path."""
        return self._json(self.send("GET", path))

    def fetch(self, kind: type[_T], path: str, /, **query: Any) -> _T:
        """Return the reply to a GET as this type. Parameters that are None are left out."""
        given = urlencode({k: v for k, v in query.items() if v is not None}, doseq=True)
        return msgspec.json.decode(self.send("GET", f"{path}?{given}").content, type=kind)

    def action(self, resource: str, name: str, body: Json) -> Any:
        """Call a Rest.li action, and return its value."""
        reply = self.send("POST", f"{resource}?action={name}", msgspec.json.encode(body))
        return self._json(reply).get("value")

    def aspect(self, urn: str, name: str) -> Json | None:
        """Return an entity's aspect, if it has it."""
        try:
            said = self.get(f"aspects/{quote(urn, safe='')}?aspect={quote(name)}&version=0")
        except ServerError as error:
            if error.status == 404:
                return None
            raise
        return next(iter(said.get("aspect", {}).values()), None)

    def find_dataset(self, urn: str) -> KnownDataset | None:
        """Return the dataset with this URN, if it has a schema.

        A server cannot be asked for every spelling, so only lower case is tried besides.
        """
        name = dataset_name(urn)
        for each in dict.fromkeys([urn, urn.replace(f",{name},", f",{name.lower()},")]):
            if (schema := self.aspect(each, "schemaMetadata")) is not None:
                kinds = platform_of(each) == "bigquery" and self.aspect(each, "subTypes")
                plain = bool(kinds and "Sharded Table" not in kinds.get("typeNames", ()))
                return KnownDataset(each, values_at(schema, "fields.fieldPath"), plain)
        return None

    def named(self, entity_type: str, name: str) -> list[str]:
        """Return the URNs of up to ten entities with this name."""
        criterion = {"field": "name", "values": [name], "condition": "EQUAL"}
        query = {"input": "*", "entity": entity_type, "start": 0, "count": 10}
        found = self.action(
            "entities", "search", query | {"filter": {"or": [{"and": [criterion]}]}}
        )
        return values_at(found, "entities.entity")

    def send(
        self,
        method: str,
        path: str,
        data: bytes | None = None,
        *,
        expects_500: bool = False,
        timeout: float | None = None,
    ) -> requests.Response:
        """Send a request, and raise `ServerError` unless it succeeds.

        With `expects_500`, that status is an answer and not a passing fault.
        """
        server, timeout = self.config.server, timeout or self.config.timeout_sec
        try:
            reply = (self._probing if expects_500 else self._session).request(
                method,
                f"{server}/{path}",
                data=data,
                timeout=timeout,
                allow_redirects=False,
            )
        except OSError as error:
            cause = root_cause(error)
            stalled = f"no reply came in {timeout:g} seconds"
            raise ServerError(server, 0, stalled if "timed out" in cause else cause) from None
        if reply.status_code >= 300:
            kind = reply.headers.get(ERROR_HEADER, "")
            raise ServerError(server, reply.status_code, self._redact(_reason(reply)), kind)
        # A proxy's login page has the status 200 too.
        if reply.content.lstrip()[:1] == b"<":
            raise ServerError(server, 200, "a web page, and not its API")
        return reply

    @cached_property
    def _probing(self) -> requests.Session:
        return self._new_session(set(self.config.retry_status_codes) - {500})

    def _new_session(self, statuses: Collection[int]) -> requests.Session:
        session = retrying_session(self.config.retry_max_times, self._threads, statuses)
        session.headers.update(self._headers)
        options = _tls_options(self.config)
        found = session.merge_environment_settings(self.config.server, {}, False, **options)
        session.proxies, session.verify = found["proxies"], found["verify"]
        session.cert = found["cert"]
        # Or it would read the environment for each request, and let .netrc replace the token.
        session.trust_env = False
        return session

    def _json(self, reply: requests.Response) -> Json:
        try:
            return msgspec.json.decode(reply.content, type=Json)
        except msgspec.DecodeError:
            raise ServerError(self.config.server, 200, "a reply that is no JSON object") from None


def connect(url: str, token: str | None = None) -> Client:
    """Return a client for a server, after the handshake. `token` replaces the environment's."""
    try:
        config = ServerConfig.model_validate(server_at(url) | ({"token": token} if token else {}))
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        raise ConfigError(f"The catalog's `{fault['loc'][0]}`: {reason}.") from None
    client = Client(config)
    client.handshake()
    return client


def may_come_again(reply: requests.Response) -> bool:
    """Return whether an earlier try of this request may still be under way on the server."""
    tries = getattr(reply.raw.retries, "history", ())
    return any(
        isinstance(each.error, ReadTimeoutError) or each.status in (502, 504) for each in tries
    )


def _tls_options(config: ServerConfig) -> dict[str, Any]:
    files = {}
    for option in ("ca_certificate_path", "client_certificate_path", "client_key_path"):
        if path := vars(config)[option]:
            if not path.expanduser().exists():
                raise IngestError(f"{path} does not exist. Check `{option}`.")
            files[option] = str(path.expanduser())
    if config.disable_ssl_verification:
        warnings.simplefilter("ignore", InsecureRequestWarning)
    certificate = files.get("client_certificate_path")
    return {
        "verify": not config.disable_ssl_verification and files.get("ca_certificate_path", True),
        "cert": certificate and (certificate, files.get("client_key_path")),
    }


def _reason(reply: requests.Response) -> str:
    if reply.is_redirect:
        return f"it has moved to {reply.headers['Location'].partition('?')[0]}"
    try:
        message = str(reply.json()["message"])
    except (ValueError, LookupError, TypeError):
        message = reply.reason or ""
    return message[:2000]
