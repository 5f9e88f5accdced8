"""What the REST sink becomes when its server is `ingest serve`."""

import secrets
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

import msgspec

from ingest.api.context import Context
from ingest.api.errors import ConfigError, IngestError, NotFoundError, PipelineBusyError
from ingest.api.plugins import TrackingSink
from ingest.api.run import KnownDataset, Listed, Outcome, Run, Wanted
from ingest.api.work_unit import WorkUnit
from ingest.catalog.identity import KnownWriters, take_pipeline, with_moves
from ingest.catalog.upload_format import PATH, Closed, Closing, Opened, Opening, Removal, Told
from ingest.datahub.client import Client, ServerError
from ingest.datahub.config import ServerConfig
from ingest.model import Json
from ingest.model.builtin import REGISTRY

_PART_BYTES, _PART_UNITS, _MAX_UNIT_BYTES = 2**20, 1000, 14 * 2**20
_RENEW_SECONDS = 30
_COMMIT_SECONDS = 3600
# A server refuses writes while another run is being published, and one on the catalog would queue.
_TRIES_WHILE_BUSY = 30


class StagedSink(TrackingSink):
    """The server holds the run's parts, and publishes all of them or none."""

    config: ServerConfig

    def __init__(self, config: ServerConfig) -> None:
        super().__init__(config)
        self.breakages: list[Json] = []
        """Of the changes in `planned`."""
        self._client = Client(config)
        self._path = f"{PATH}/{secrets.token_hex(16)}"
        self._pending: list[bytes] = []
        self._pending_bytes = self._parts = 0
        self._is_open = False
        self._ended = threading.Event()

    @property
    def destination(self) -> str:
        return f"server {self.config.server}"

    def track(self, run: Run, describe: Callable[[Outcome], Json]) -> None:
        self._run, self._describe = run, describe

    def begin(self, ctx: Context) -> None:
        run, self._ctx = self._run, ctx
        opened = take_pipeline(run, self._known_writers, self._open)
        self._is_open = True
        threading.Thread(target=self._keep_renewing, daemon=True).start()
        if opened.run_id != run.id:
            run.warnings.add(
                "The recipe's run_id was taken, so this run's is numbered", opened.run_id
            )
        run.provenance = with_moves(run.provenance, opened.scopes)
        REGISTRY.extend(opened.model.extension())
        run.id, run.load_state, run.keeps_evidence = opened.run_id, lambda: opened.state, True
        run.find_dataset, run.find_named = lru_cache(4096)(self._find_dataset), self._find_named
        run.listed_after = self._listed_after
        run.find_aspect = self._client.aspect

    def _known_writers(self, prefix: str) -> KnownWriters:
        known: KnownWriters = self._ask("known-writers", KnownWriters, prefix=prefix)
        return known

    def _open(self, is_free: bool) -> Opened:
        run = self._run
        opening = Opening(run.writer, run.id, run.dry_run, run.provenance, is_free)
        opened: Opened = self._send("PUT", "", opening, Opened)
        return opened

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

    def commit(self) -> None:
        run = self._run
        self._send_part()
        with_units, gaps = self._parts, msgspec.json.encode(run.gaps).decode()
        for start in range(0, len(gaps), _PART_BYTES):
            self._pending.append(msgspec.json.encode(gaps[start : start + _PART_BYTES]))
            self._send_part()
        request = Closing(
            self._parts,
            msgspec.convert(self._describe(Outcome()), Told),
            REGISTRY.extension.stamp,
            run.lists,
            msgspec.convert(run.stateful.model_dump(), Removal),
            run.allow_removals,
            self._parts - with_units,
            run.state,
            run.failures_apart_from_state,
            run.newest_event,
            run.lifetime,
            plan=self.planned is not None,
            provenance=run.provenance,
        )
        run.past_recall()
        try:
            closed = self._send("POST", "/commit", request, Closed, _COMMIT_SECONDS)
        except ServerError as error:
            if not 400 <= (error.status or 0) < 500:
                error.args = (f"{error} The run may have been published: see `ingest list-runs`.",)
            raise
        run.failures.resume(msgspec.to_builtins(closed.failures))
        run.warnings.resume(msgspec.to_builtins(closed.warnings))
        run.warnings.note_distinct(closed.server_warnings)
        self._describe(closed.outcome)
        self.planned, self.breakages = closed.changes, closed.breakages
        self.abort()

    def record_failure(self, report: Json) -> None:
        if self._is_open:
            brief = self.config.model_copy(update={"retry_max_times": 0, "timeout_sec": 5})
            with closing(Client(brief)) as client:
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
                    refusal = PipelineBusyError if error.status == 423 else IngestError
                    raise refusal(error.said) from None
                if error.status != 503 or tries <= 0:
                    raise

    def _keep_renewing(self) -> None:
        while not self._ended.wait(_RENEW_SECONDS):
            with suppress(IngestError):
                self._client.send("POST", f"{self._path}/renew")

    def _ask(self, what: str, kind: Any, **query: str) -> Any:
        reply = self._client.send("GET", f"{PATH}/{what}?{urlencode(query)}")
        return msgspec.json.decode(reply.content, type=kind)

    def _find_dataset(self, urn: str) -> KnownDataset | None:
        known: KnownDataset | None = self._ask("known-dataset", KnownDataset | None, urn=urn)
        return known

    def _listed_after(self, after: str) -> list[Listed]:
        query = {"pipeline": self._run.writer, "scope": self._run.provenance.only_scope}
        return [*self._ask("listed", list[Listed], after=after, **query)]

    def _find_named(self, wanted: Wanted) -> str:
        try:
            return str(self._ask("known-name", str, **wanted._asdict()))
        except ServerError as error:
            raise (NotFoundError if error.status == 404 else ConfigError)(error.said) from None
