"""The workers, and the queues before them."""

import asyncio
import multiprocessing
import time
from collections import Counter
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ingest.catalog import CatalogBusyError, Location
from ingest.server import limits, worker
from ingest.server.errors import Failure, HttpError, failure_of, log
from ingest.server.routing import Lane, NeedsWriter, PendingPush, Reply, WorkRequest
from ingest.server.settings import Settings

_ENTITIES_IN_A_GROUP = 2000
_LONG_WORKERS = 2
_LINGER_SHARE, _LINGER_SECONDS = 0.5, 0.25


class _Waiting(NamedTuple):
    request: PendingPush
    deadline: float
    reply: "asyncio.Future[Reply | Failure]"


class Lanes:
    """With no `readers`, all work is done in threads of this process."""

    def __init__(self, location: Location, settings: Settings, readers: int) -> None:
        self._location, self._settings = location, settings
        self._sizes: dict[Lane, int] = {"read": readers or 4, "write": 1, "long": _LONG_WORKERS}
        self._inline = None if readers else worker.Worker(location, settings)
        self._pools = {lane: self._new_pool(lane) for lane in self._sizes}
        self._free = {lane: asyncio.Semaphore(size) for lane, size in self._sizes.items()}
        self.waiting = Counter[Lane]()
        self._pushes: list[_Waiting] = []
        self._senders, self._linger = 0, 0.0
        self._arrival = asyncio.Event()

    async def start(self) -> None:
        """So that the first requests do not wait for processes to start."""
        lanes: list[Lane] = ["write", *["read"] * self._sizes["read"]]  # type: ignore[list-item]
        await asyncio.gather(*(self._submit(lane, "is_up") for lane in lanes))

    def stop(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)
        if self._inline:
            self._inline.catalog.close()

    def refuse_if_full(self, lane: Lane) -> None:
        pushes = len(self._pushes) if lane == "write" else 0
        if max(self.waiting[lane], pushes) >= limits.WAITING_REQUESTS:
            raise HttpError(503, "The server has too many requests waiting. Try again.")

    async def answer(self, request: WorkRequest) -> Reply | Failure:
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
        """Whichever request gets the writer takes along those that are waiting for it."""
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
            entities += sum(len(push.said) + 1 for push in group[-1].request.pushes)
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
        """Those just answered are about to send more, and a transaction has a high fixed cost."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._linger):
                while len(self._pushes) < self._senders:
                    self._arrival.clear()
                    await self._arrival.wait()

    async def _take_turn(self, lane: Lane, deadline: float) -> None:
        self.waiting[lane] += 1
        try:
            async with asyncio.timeout(None if lane == "long" else deadline - time.time()):
                await self._free[lane].acquire()
        except TimeoutError:
            raise CatalogBusyError from None
        finally:
            self.waiting[lane] -= 1

    async def _submit(self, lane: Lane, method: str, *arguments: Any) -> Any:
        pool, loop = self._pools[lane], asyncio.get_running_loop()
        work = getattr(self._inline, method) if self._inline else partial(worker.in_process, method)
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
        return ProcessPoolExecutor(self._sizes[lane], context, worker.start_process, given)
