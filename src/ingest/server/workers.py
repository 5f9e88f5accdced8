"""The workers that run handlers, in processes of their own, and the lanes that queue for them."""

import asyncio
import gc
import multiprocessing
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ingest.api.errors import ConfigError
from ingest.catalog import Caller, CatalogBusyError, CatalogError, Guard, LocalCatalog, Location
from ingest.pipeline.signals import handle_stop_signals
from ingest.server import limits
from ingest.server.decoding import decode_body, decode_fields, pairs_in
from ingest.server.errors import Failure, HttpError, failure_of, log, log_to_standard_error
from ingest.server.portal.banner import with_done_in_cookie
from ingest.server.portal.cookies import decode_form
from ingest.server.portal.rendering import compile_templates
from ingest.server.routing import (
    PATIENT_LANES,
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

_ENTITIES_IN_A_GROUP = 2000
_PATIENT_WORKERS = 2
_LINGER_SHARE, _LINGER_SECONDS = 0.5, 0.25
_ROUTES = {route.name: route for route in ROUTES}
_WRITERS_NICENESS = 4
_LEAST_PATIENCE_SECONDS = 0.5


class _Waiting(NamedTuple):
    request: PendingPush
    deadline: float
    reply: "asyncio.Future[Reply | Failure]"


class Lanes:
    """Queues requests for each lane's workers, and stores waiting pushes together.

    With no `readers`, all work is done in threads of this process.
    """

    def __init__(self, location: Location, settings: Settings, readers: int) -> None:
        self._location, self._settings = location, settings
        self._sizes: dict[Lane, int] = {"read": readers or 4, "write": 1}
        self._sizes |= dict.fromkeys(PATIENT_LANES, _PATIENT_WORKERS)
        self._inline = None if readers else Worker(location, settings)
        self._pools = {lane: self._new_pool(lane) for lane in self._sizes}
        self._free = {lane: asyncio.Semaphore(size) for lane, size in self._sizes.items()}
        self.waiting = Counter[Lane]()
        self._scratch = TemporaryDirectory(prefix="ingest-server-")
        self._pushes: list[_Waiting] = []
        self._senders, self._linger = 0, 0.0
        self._arrival = asyncio.Event()

    async def start(self) -> None:
        """Start the worker processes now, so that the first requests do not wait for them."""
        readers = (self._submit("read", "wake") for _ in range(self._sizes["read"]))
        await asyncio.gather(self._submit("write", "wake"), *readers)

    def stop(self) -> None:
        """Drop the work that has not begun, and wait for the rest."""
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)
        self._scratch.cleanup()
        if self._inline:
            self._inline.catalog.close()

    def refuse_if_full(self, lane: Lane) -> None:
        """Refuse a request if too many wait for this lane."""
        pushes = len(self._pushes) if lane == "write" else 0
        if max(self.waiting[lane], pushes) >= limits.WAITING_REQUESTS:
            raise HttpError(503, "The server has too many requests waiting. Try again.")

    async def answer(self, request: WorkRequest) -> Reply | Failure:
        """Have a worker answer a request, and the writer do whatever it leaves to be written."""
        request.scratch = self._scratch.name
        if request.lane not in PATIENT_LANES:
            request.deadline = time.time() + limits.WRITE_PATIENCE_SECONDS
        result = await self._run(request)
        if isinstance(result, NeedsWriter):
            result = await self._run(replace(request, lane="write"))
        if isinstance(result, PendingPush):
            return await self._store(result, request.deadline)
        reply: Reply | Failure = result
        return reply

    async def _run(self, request: WorkRequest) -> Any:
        await self._take_turn(request.lane, request.deadline)
        try:
            return await self._submit(request.lane, "answer", request)
        finally:
            self._free[request.lane].release()

    async def _store(self, request: PendingPush, deadline: float) -> Reply | Failure:
        """Store a request's pushes. Whichever request gets the writer takes along those waiting."""
        own = _Waiting(request, deadline, asyncio.get_running_loop().create_future())
        self._pushes.append(own)
        self._arrival.set()
        try:
            await self._take_turn("write", deadline)
        except CatalogBusyError:
            if not any(each is own for each in self._pushes):
                return await own.reply
            self._pushes = [each for each in self._pushes if each is not own]
            raise
        try:
            while not own.reply.done():
                await self._store_group()
        finally:
            self._free["write"].release()
        return own.reply.result()

    async def _store_group(self) -> None:
        await self._await_senders()
        group, entities, started = list[_Waiting](), 0, time.monotonic()
        while self._pushes and entities < _ENTITIES_IN_A_GROUP:
            group.append(self._pushes.pop(0))
            entities += sum(len(push.statements) + 1 for push in group[-1].request.pushes)
        try:
            deadline = min(each.deadline for each in group)
            replies = await self._submit("write", "store", [e.request for e in group], deadline)
        except Exception as error:
            replies = [failure_of(error)] * len(group)
        for each, reply in zip(group, replies, strict=True):
            each.reply.set_result(reply)
        self._senders = len(group) + len(self._pushes) if entities < _ENTITIES_IN_A_GROUP else 0
        self._linger = min((time.monotonic() - started) * _LINGER_SHARE, _LINGER_SECONDS)

    async def _await_senders(self) -> None:
        """Wait briefly for more pushes.

        Those just answered are about to send more, and a transaction has a high fixed cost.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(self._linger):
                while len(self._pushes) < self._senders:
                    self._arrival.clear()
                    await self._arrival.wait()

    async def _take_turn(self, lane: Lane, deadline: float) -> None:
        self.waiting[lane] += 1
        try:
            async with asyncio.timeout(None if lane in PATIENT_LANES else deadline - time.time()):
                await self._free[lane].acquire()
        except TimeoutError:
            raise CatalogBusyError from None
        finally:
            self.waiting[lane] -= 1

    async def _submit(self, lane: Lane, method: str, *arguments: Any) -> Any:
        pool, loop = self._pools[lane], asyncio.get_running_loop()
        work = getattr(self._inline, method) if self._inline else partial(_in_process, method)
        try:
            return await loop.run_in_executor(pool, work, *arguments)
        except BrokenProcessPool:
            if self._pools[lane] is pool:
                log.error("A worker has died, and is being replaced")
                self._pools[lane] = self._new_pool(lane)
            raise HttpError(503, "A worker of the server has died. Try again.") from None

    def _new_pool(self, lane: Lane) -> Executor:
        if self._inline:
            return ThreadPoolExecutor(self._sizes[lane])
        context = multiprocessing.get_context("spawn")
        given = self._location, self._settings, lane
        return ProcessPoolExecutor(self._sizes[lane], context, _start_process, given)


class Worker:
    """Runs handlers on its own connection to the catalog."""

    def __init__(self, location: Location, settings: Settings) -> None:
        self.catalog, self._settings = LocalCatalog.open(location, create=True), settings
        self.catalog.set_patience(limits.WRITE_PATIENCE_SECONDS)

    def wake(self) -> None:
        """Do nothing. To call it, a pool has to start a process and open the catalog."""

    def answer(self, request: WorkRequest) -> Reply | Failure | PendingPush | NeedsWriter:
        """Decode a request, and run its route's handler."""
        route = _ROUTES[request.route]
        if request.lane == "write":
            self._queue_until(request.deadline)
        # A route that is open to all reads no entities, and should answer without the database.
        reads = request.lane == "read" and route.role
        try:
            arguments = _arguments(route, request)
            guarded = self._catalog_for(request.caller)
            with guarded.snapshot() if reads else nullcontext(guarded) as catalog:
                result = route.handler(Call(request, catalog, self._settings), **arguments)
            if isinstance(result, PendingPush):
                result.caller = request.caller
            if route.is_page and isinstance(result, Reply):
                return with_done_in_cookie(result, self._settings.portal)
            return result if isinstance(result, Reply | PendingPush) else json_reply(result)
        except NeedsWriter as needs_writer:
            return needs_writer
        except Exception as error:
            return failure_of(error)

    def store(self, requests: Sequence[PendingPush], deadline: float) -> Sequence[Reply | Failure]:
        """Store each caller's pushes together, and return the replies in the requests' order."""
        replies = {}
        for caller in dict.fromkeys(each.caller for each in requests):
            replies[caller] = iter(
                self._store([r for r in requests if r.caller == caller], deadline)
            )
        return [next(replies[each.caller]) for each in requests]

    def _store(self, requests: Sequence[PendingPush], deadline: float) -> Sequence[Reply | Failure]:
        """Store pushes in one transaction if all can be, and else each request's in its own."""
        self._queue_until(deadline)
        catalog = self._catalog_for(requests[0].caller)
        try:
            results = iter(catalog.push([push for each in requests for push in each.pushes]))
        except Exception as error:
            if len(requests) == 1 or isinstance(error, CatalogError):
                return [failure_of(error)] * len(requests)
            return [reply for each in requests for reply in self._store([each], deadline)]
        return [json_reply(r.answer([next(results) for _ in r.pushes])) for r in requests]

    def _catalog_for(self, caller: Caller) -> LocalCatalog:
        return self.catalog.guarded(Guard(caller, self._settings.approval.labels))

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


_own_worker: Callable[[], Worker]


def _start_process(location: Location, settings: Settings, lane: Lane) -> None:
    global _own_worker
    # A service manager signals the whole group, and requests under way are to finish.
    handle_stop_signals(signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    log_to_standard_error(settings)
    # People wait for reads, and programs for writes.
    if lane != "read" and hasattr(os, "nice"):
        os.nice(_WRITERS_NICENESS)
    gc.set_threshold(100_000)
    if lane == "read":
        compile_templates()
    gc.freeze()
    _own_worker = cache(partial(Worker, location, settings))


def _in_process(method: str, *arguments: Any) -> Any:
    return getattr(_own_worker(), method)(*arguments)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        with suppress(OSError):
            parent.join()
        os._exit(1)
