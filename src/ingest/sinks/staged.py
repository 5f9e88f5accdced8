"""Sends a run to `ingest serve` in parts. The REST sink becomes this for such a server."""

import secrets
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import msgspec

from ingest.api.context import Context
from ingest.api.errors import ConfigError, IngestError
from ingest.api.findings import Findings
from ingest.api.plugins import Describe, Destination
from ingest.api.provenance import Provenance
from ingest.api.run import Receipt, Run
from ingest.api.views import CatalogView, KnownDataset, Listed, Wanted
from ingest.api.work_unit import WorkUnit
from ingest.catalog.write.identity import RUN_ID_TAKEN, KnownWriters, for_catalog, take_pipeline
from ingest.catalog.write.upload_format import (
    PATH,
    ClientReport,
    Closed,
    Closing,
    Opened,
    Opening,
    Removal,
)
from ingest.datahub.client import Client, ServerError
from ingest.datahub.config import ServerConfig
from ingest.model import Json
from ingest.model.registry import Registry

_PART_BYTES, _PART_UNITS, _MAX_UNIT_BYTES = 2**20, 1000, 14 * 2**20
_RENEW_SECONDS = 30
_COMMIT_SECONDS = 3600
# A server refuses writes while another run is being published, and one on the catalog would queue.
_TRIES_WHILE_BUSY = 30


class StagedSink(Destination):
    """Uploads a run's parts to a server, which holds them and publishes all or none."""

    config: ServerConfig

    def __init__(self, config: ServerConfig) -> None:
        super().__init__(config)
        self._client = Client(config)
        self._path = f"{PATH}/{secrets.token_hex(16)}"
        self._pending: list[bytes] = []
        self._pending_bytes = self._parts = 0
        self._is_open = False
        self._ended = threading.Event()

    @property
    def destination(self) -> str:
        return f"server {self.config.server}"

    def open(self, run: Run, findings: Findings) -> Run:
        def start(writer: str, is_free: bool) -> Opened:
            opening = Opening(writer, run.id, run.dry_run, run.provenance, is_free, run.project_run)
            opened: Opened = self._send("PUT", "", opening, Opened)
            return opened

        writer, opened = take_pipeline(run, self._known_writers, start)
        self._is_open, self._findings, self._state = True, findings, opened.state
        threading.Thread(target=self._keep_renewing, daemon=True).start()
        if opened.run_id != run.id:
            findings.warnings.add(RUN_ID_TAKEN, opened.run_id)
        self._types = opened.model.registry()
        self.catalog = _ServerView(self._client, self._types)
        self._run = replace(for_catalog(run, writer, opened.scopes), id=opened.run_id)
        return self._run

    def fetch_snapshot(self) -> bytes:
        """Return a packed snapshot of the server's catalog. This sink is then of no more use."""
        with closing(self._client):
            return self._client.send("GET", f"{PATH}/snapshot", timeout=_COMMIT_SECONDS).content

    def begin(self, ctx: Context) -> None:
        self._ctx = ctx

    def load_state(self) -> Json:
        return self._state

    def listed_after(self, after: str) -> list[Listed]:
        query = {"pipeline": self._run.writer, "scope": self._run.provenance.only_scope}
        return self._client.fetch(list[Listed], f"{PATH}/listed", after=after, **query)

    def _known_writers(self, prefix: str) -> KnownWriters:
        return self._client.fetch(
            dict[str, Provenance | None], f"{PATH}/known-writers", prefix=prefix
        )

    def write(self, batch: Sequence[WorkUnit]) -> None:
        for unit in batch:
            if len(data := msgspec.json.encode(unit)) > _MAX_UNIT_BYTES:
                size = f"{len(data):,} bytes, and a server takes 14 MiB"
                self._ctx.unreadable(unit.urn, "An entity is too large to send", size)
                continue
            self._pending.append(data)
            self._pending_bytes += len(data)
            if self._pending_bytes >= _PART_BYTES or len(self._pending) == _PART_UNITS:
                self._send_part()

    def publish(self, describe: Describe, disable_cancellation: Callable[[], None]) -> Receipt:
        run, findings = self._run, self._findings
        self._send_part()
        with_units, gaps = self._parts, msgspec.json.encode(findings.gaps).decode()
        for start in range(0, len(gaps), _PART_BYTES):
            self._pending.append(msgspec.json.encode(gaps[start : start + _PART_BYTES]))
            self._send_part()
        request = Closing(
            self._parts,
            msgspec.convert(describe(Receipt(run.id)), ClientReport),
            self._types.stamp,
            run.lists,
            msgspec.convert(run.stateful.model_dump(), Removal),
            run.allow_removals,
            self._parts - with_units,
            findings.state,
            findings.failures_apart_from_state,
            findings.newest_event,
            findings.lifetime,
            plan=run.is_plan,
            provenance=run.provenance,
        )
        disable_cancellation()
        try:
            closed = self._send("POST", "/commit", request, Closed, _COMMIT_SECONDS)
        except ServerError as error:
            if not 400 <= (error.status or 0) < 500:
                error.args = (f"{error} The run may have been published: see `ingest list-runs`.",)
            raise
        findings.failures.resume(msgspec.to_builtins(closed.failures))
        findings.warnings.resume(msgspec.to_builtins(closed.warnings))
        findings.warnings.note_distinct(closed.server_warnings)
        self.abort()
        return Receipt(run.id, closed.outcome, closed.changes, closed.breakages)

    def record_failure(self, report: Json) -> None:
        if self._is_open:
            with closing(self._client.without_retries(timeout_sec=5)) as client:
                client.send("POST", f"{self._path}/abort", msgspec.json.encode(report))

    def abort(self) -> None:
        self._ended.set()
        self._client.close()

    def _send_part(self) -> None:
        if self._pending:
            self._send("PUT", f"/parts/{self._parts}", [*map(msgspec.Raw, self._pending)])
            self._parts, self._pending, self._pending_bytes = self._parts + 1, [], 0

    def _send(
        self, method: str, path: str, body: Any, kind: Any = Json, timeout: float | None = None
    ) -> Any:
        data, tries = msgspec.json.encode(body), _TRIES_WHILE_BUSY
        while True:
            try:
                reply = self._client.send(method, self._path + path, data, timeout=timeout)
                return msgspec.json.decode(reply.content, type=kind)
            except ServerError as error:
                tries -= self.config.retry_max_times + 1
                if error.status in (404, 409, 423):
                    raise error.typed() from None
                if error.status != 503 or tries <= 0:
                    raise

    def _keep_renewing(self) -> None:
        while not self._ended.wait(_RENEW_SECONDS):
            with suppress(IngestError):
                self._client.send("POST", f"{self._path}/renew")


class _ServerView(CatalogView):
    def __init__(self, client: Client, types: Registry) -> None:
        self._client, self.types = client, types
        kind: Any = KnownDataset | None
        fetch = partial(client.fetch, kind, f"{PATH}/known-dataset")
        self._find_dataset: Callable[..., KnownDataset | None] = lru_cache(4096)(fetch)

    def find_dataset(self, urn: str) -> KnownDataset | None:
        return self._find_dataset(urn=urn)

    def datasets(self, keyword: str = "", after: str = "") -> list[KnownDataset]:
        query = {"keyword": keyword, "after": after}
        return self._client.fetch(list[KnownDataset], f"{PATH}/known-datasets", **query)

    def aspect(self, urn: str, name: str) -> Json | None:
        return self._client.aspect(urn, name)

    def column_labels(self, urn: str) -> dict[str, list[str]]:
        return self._client.fetch(dict[str, list[str]], f"{PATH}/known-labels", urn=urn)

    def find(self, name: str, entity_type: str, start: str = "", end: str = "") -> str:
        wanted = Wanted(name, entity_type, start, end)
        try:
            return self._client.fetch(str, f"{PATH}/known-name", **wanted._asdict())
        except ServerError as error:
            # Any error but a ConfigError would be taken to mean that there is none.
            raise (error.typed() if error.status == 404 else ConfigError(error.said)) from None
