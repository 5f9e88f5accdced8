"""Keeps a pipeline's failed loads and known warnings: in a catalog, on a server or in a file."""

import hashlib
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import urlencode

import msgspec

from ingest.catalog.store.location import Location, catalog_location, default_path, local_catalog
from ingest.io.files import AtomicFile
from ingest.model import Json

if TYPE_CHECKING:
    from ingest.catalog.store.database import Database
    from ingest.datahub.config import ServerConfig

_SECONDS_TO_QUEUE = 30
# The run has ended, and whoever started it is waiting for the exit code.
_BRIEFLY = {"retry_max_times": 0, "timeout_sec": _SECONDS_TO_QUEUE}


class KnownWarnings(Protocol):
    """Keeps the digests of the warnings that each pipeline's last finished run had."""

    def load_warnings(self, pipeline: str) -> set[str]:
        """Return the pipeline's digests."""

    def save_warnings(self, pipeline: str, digests: Collection[str]) -> None:
        """Replace the pipeline's digests."""


class RunRecords(KnownWarnings, Protocol):
    """Keeps failed runs as well as known warnings."""

    def add_failed_load(self, report: Json, *, name_prefix: str | None) -> tuple[str, str]:
        """Record a failed run, and return the run id and the pipeline that it got."""


class CatalogRecords:
    """Keeps the records in a catalog, which it opens for each call."""

    def __init__(self, location: Location) -> None:
        self._location = location

    def add_failed_load(self, report: Json, *, name_prefix: str | None) -> tuple[str, str]:
        from ingest.catalog.write.failed_loads import add_failed_load

        with self._open(create=True) as database, database.writing(_SECONDS_TO_QUEUE) as connection:
            return add_failed_load(connection, report, name_prefix=name_prefix)

    def load_warnings(self, pipeline: str) -> set[str]:
        from ingest.catalog.store.known_warnings import load_warnings

        with self._open() as database, database.glancing() as connection:
            return load_warnings(connection, pipeline)

    def save_warnings(self, pipeline: str, digests: Collection[str]) -> None:
        from ingest.catalog.store.known_warnings import save_warnings

        with self._open() as database, database.writing(_SECONDS_TO_QUEUE) as connection:
            save_warnings(connection, pipeline, digests)

    def _open(self, *, create: bool = False) -> "Database":
        # Not the whole service, whose import would add a tenth to a short run.
        from ingest.catalog.store.opening import open_database

        return open_database(self._location, create=create)


class ServerRecords:
    """Keeps the records on `ingest serve`, and tries each request once."""

    def __init__(self, config: "ServerConfig") -> None:
        self._config = config.model_copy(update=_BRIEFLY)

    def add_failed_load(self, report: Json, *, name_prefix: str | None) -> tuple[str, str]:
        body = {key: report[key] for key in ("pipeline", "run_id", "project_run") if key in report}
        run_id, pipeline = self._send(
            "POST", "failed-load", body | {"name_prefix": name_prefix, "report": report}
        )
        return run_id, pipeline

    def load_warnings(self, pipeline: str) -> set[str]:
        return set(self._send("GET", f"known-warnings?{urlencode({'pipeline': pipeline})}"))

    def save_warnings(self, pipeline: str, digests: Collection[str]) -> None:
        self._send("POST", "known-warnings", {"pipeline": pipeline, "digests": [*digests]})

    def _send(self, method: str, route: str, body: Json | None = None) -> Any:
        from ingest.catalog.write.upload_format import PATH
        from ingest.datahub.client import Client

        with closing(Client(self._config)) as client:
            data = msgspec.json.encode(body) if body else None
            return msgspec.json.decode(client.send(method, f"{PATH}/{route}", data).content)


class WarningFiles:
    """Keeps known warnings beside the local catalog, for sinks that track no runs.

    `scope` tells the pipeline's destinations apart.
    """

    def __init__(self, catalog: str | None, scope: str) -> None:
        self._catalog, self._scope = catalog, scope

    def load_warnings(self, pipeline: str) -> set[str]:
        path = self._path(pipeline)
        return set(path.read_text("ascii", "replace").split()) if path.exists() else set()

    def save_warnings(self, pipeline: str, digests: Collection[str]) -> None:
        path = self._path(pipeline)
        path.parent.mkdir(parents=True, exist_ok=True)
        file = AtomicFile(path)
        try:
            file.write("\n".join(sorted(digests)).encode())
            file.commit()
        finally:
            file.discard()

    def _path(self, pipeline: str) -> Path:
        location = local_catalog(self._catalog)
        beside = location if isinstance(location, Path) else default_path()
        name = hashlib.sha256(ascii((self._scope, pipeline)).encode()).hexdigest()[:32]
        return beside.with_name(f"{beside.name}-warnings") / name


def records_behind(sink: Any, catalog: str | None) -> RunRecords | None:
    """Return the records of a recipe's unchecked `sink`, if it is a catalog or `ingest serve`."""
    options = sink.get("config") or {}
    if sink.get("type") == "catalog":
        return CatalogRecords(catalog_location(options.get("url") or catalog))
    if sink.get("type") != "datahub-rest":
        return None
    from ingest.datahub.client import Client
    from ingest.datahub.config import ServerConfig

    known = {key: value for key, value in options.items() if key in ServerConfig.model_fields}
    config = ServerConfig.model_validate(known | _BRIEFLY)
    with closing(Client(config)) as client:
        client.handshake()
    return ServerRecords(config) if client.is_ours else None
