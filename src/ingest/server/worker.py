"""What a worker does with a request. Its functions run in processes of their own."""

import gc
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Any

from ingest.api.errors import ConfigError
from ingest.catalog import CatalogError, LocalCatalog, Location
from ingest.pipeline.signals import handle_stop_signals
from ingest.server import limits
from ingest.server.decoding import decode_body, decode_fields, pairs_in
from ingest.server.errors import Failure, failure_of, log_to_standard_error
from ingest.server.portal.cookies import decode_form
from ingest.server.routing import (
    Call,
    Lane,
    NeedsWriter,
    PendingPush,
    Reply,
    Route,
    WorkRequest,
    json_reply,
)
from ingest.server.settings import Settings
from ingest.server.table import ROUTES

_ROUTES = {route.name: route for route in ROUTES}
_WRITERS_NICENESS = 4
_LEAST_PATIENCE_SECONDS = 0.5


class Worker:
    def __init__(self, location: Location, settings: Settings) -> None:
        self.catalog, self._settings = LocalCatalog.open(location, create=True), settings
        self.catalog.set_patience(limits.WRITE_PATIENCE_SECONDS)

    def is_up(self) -> bool:
        return True

    def answer(self, request: WorkRequest) -> Reply | Failure | PendingPush | NeedsWriter:
        """Decode a request, and run its route's handler."""
        route = _ROUTES[request.route]
        if request.lane == "write":
            self._queue_until(request.deadline)
        # A route that is open to all reads no entities, and should answer without the database.
        reads = request.lane == "read" and route.role
        try:
            arguments = _arguments(route, request)
            with self.catalog.snapshot() if reads else nullcontext(self.catalog) as catalog:
                result = route.handler(Call(request, catalog, self._settings), **arguments)
            return result if isinstance(result, Reply | PendingPush) else json_reply(result)
        except NeedsWriter as needs_writer:
            return needs_writer
        except Exception as error:
            return failure_of(error)

    def store(self, requests: Sequence[PendingPush], deadline: float) -> Sequence[Reply | Failure]:
        """In one transaction if all of them can be stored, and else in one each."""
        self._queue_until(deadline)
        try:
            results = iter(self.catalog.push([push for each in requests for push in each.pushes]))
        except Exception as error:
            if len(requests) == 1 or isinstance(error, CatalogError):
                return [failure_of(error)] * len(requests)
            return [reply for each in requests for reply in self.store([each], deadline)]
        return [json_reply(r.answer([next(results) for _ in r.pushes])) for r in requests]

    def _queue_until(self, deadline: float) -> None:
        self.catalog.set_patience(max(deadline - time.time(), _LEAST_PATIENCE_SECONDS))


def _arguments(route: Route, request: WorkRequest) -> dict[str, Any]:
    arguments = {}
    if kind := route.types.get("query"):
        pairs = [pair for pair in pairs_in(request.query) if pair != ("action", route.action)]
        arguments["query"] = decode_fields([*request.path.items(), *pairs], kind)
    elif request.query and route.tag:
        # Such as `?dry_run=true` on a delete.
        raise ConfigError("This route takes no parameters in its URL.")
    if kind := route.types.get("body"):
        arguments["body"] = decode_body(request, kind)
    if kind := route.types.get("form"):
        arguments["form"] = decode_form(request, kind)
    return arguments


_own: Worker | None = None
_arguments_of_own: tuple[Location, Settings]


def start_process(location: Location, settings: Settings, lane: Lane) -> None:
    global _arguments_of_own
    # A service manager signals the whole group, and requests under way are to finish.
    handle_stop_signals(signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    log_to_standard_error(settings)
    # People wait for reads, and programs for writes.
    if lane != "read" and hasattr(os, "nice"):
        os.nice(_WRITERS_NICENESS)
    gc.set_threshold(100_000)
    gc.freeze()
    _arguments_of_own = location, settings


def in_process(method: str, *arguments: Any) -> Any:
    global _own
    _own = _own or Worker(*_arguments_of_own)
    return getattr(_own, method)(*arguments)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        with suppress(OSError):
            parent.join()
        os._exit(1)
