"""Sends requests to a server's REST API, and raises its errors as their own types."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self, TypeVar

import msgspec

from ingest.api.errors import ConfigError
from ingest.catalog import (
    PAGE,
    EntityChange,
    Event,
)
from ingest.datahub.client import Client, ServerError
from ingest.model import Json

_T = TypeVar("_T")
_WRITE_SECONDS = 3600
# No reply came, or only a proxy's.
_NO_ANSWER = (0, 502, 504)


class RemoteApi:
    """Holds the connections to a server, for the classes that implement `Catalog` on it."""

    def __init__(
        self,
        client: Client,
        around_commit: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self.location = client.config.server
        self._client, self._around_commit = client, around_commit
        # A write that is sent again would be made again.
        self._once = client.without_retries()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()
        self._once.close()

    def _get(self, kind: type[_T], route: str, /, **query: Any) -> _T:
        try:
            return self._client.fetch(kind, f"api/v1/{route}", **query)
        except ServerError as error:
            raise error.typed() from None

    def _page(self, kind: type[_T], route: str, limit: int, /, **query: Any) -> _T:
        if limit > PAGE:
            raise ConfigError(f"--limit is {PAGE:,} at most through a server.")
        return self._get(kind, route, limit=limit, **query)

    def _all(self, kind: type[_T], route: str, query: Json, limit: int = 0, inside: str = "") -> _T:
        """Return the items of every page, or the first `limit`. A reply may have them `inside`."""
        items, limit = list[Json](), limit or 2**31
        while True:
            page = {"offset": len(items), "limit": min(PAGE, limit - len(items))}
            found = self._get(Json, route, **query, **page)
            found = found[inside] if inside else found
            items += found["items"]
            if not found["items"] or len(items) >= min(found["total"], limit):
                return msgspec.convert(items, kind)

    def _download(self, route: str) -> bytes:
        try:
            return self._once.send("GET", f"api/v1/{route}", timeout=_WRITE_SECONDS).content
        except ServerError as error:
            raise error.typed() from None

    def _post(self, route: str, body: Json, *, changes: bool = True) -> Any:
        changes, data = changes and not body.get("dry_run"), msgspec.json.encode(body)
        with self._around_commit() if changes else nullcontext():
            try:
                reply = self._once.send("POST", f"api/v1/{route}", data, timeout=_WRITE_SECONDS)
                return msgspec.json.decode(reply.content)
            except ServerError as error:
                if changes and error.status in _NO_ANSWER:
                    hint = "The change may have been made: see `ingest list-runs --all`."
                    error.args = (f"{error} {hint}",)
                raise error.typed() from None


def entity_changes(listed: list[Json]) -> list[EntityChange]:
    """Decode the changed entities that a reply lists."""
    return [
        EntityChange(c["urn"], c["change"], c["aspects"], msgspec.convert(c["events"], list[Event]))
        for c in listed
    ]
