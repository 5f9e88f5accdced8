"""Sending proposals in batches, several at a time, and finding the ones that a server refuses."""

import threading
from collections.abc import Iterator, Sequence
from queue import Full, Queue
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from ingest.datahub.client import Client, ServerError, may_come_again
from ingest.model.urn import entity_type_of

MAX_REQUEST_BYTES = 15 * 2**20
_ENVELOPE_BYTES = 64
MAX_RECORD_BYTES = MAX_REQUEST_BYTES - _ENVELOPE_BYTES

_ABOUT_A_RECORD = (400, 409, 412, 413, 422)
# A server gives these for some bad records, and also when it would refuse any.
_AMBIGUOUS = (403, 404, 500)
# An old server has no such route.
_CANNOT_DELETE = (200, 404, 405, 501)
_ENTITIES_UNTIL_BROKEN, _ENTITIES_UNTIL_FORBIDDEN = 5, 50
_TRIES_FOR_A_500 = 3


class Item(NamedTuple):
    urn: str
    aspect: str | None
    proposal: bytes | None
    """None deletes the aspect, or the entity if there is no aspect."""
    is_superseded: bool = False
    """A later item changes what this one does."""
    precedes_deletion: bool = False
    """It must be stored before the reply, since a deletion overtakes what the server has queued."""


Request = list[Item]


class Delivery:
    """An entity's items go in one request, or else one after another from one thread."""

    def __init__(self, client: Client, *, threads: int, per_batch: int, queued: bool) -> None:
        self._client, self._threads, self._per_batch = client, threads, per_batch
        self._queued = queued
        self._jobs: Queue[list[Request] | None] = Queue(threads)
        self._workers: list[threading.Thread] = []
        self._open: Request = []
        self._open_bytes = 0
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._error: Exception | None = None
        self._refused_in_a_row: set[str] = set()
        self.delivered = 0
        self.refused: list[tuple[Item, str]] = []

    def add(self, items: Sequence[Item]) -> None:
        """All of one entity's. It waits while the server is behind."""
        if len({item.aspect for item in items if item.proposal}) < len(items):
            items = _with_superseded(items)
        size, deletes = sum(map(_size, items)), any(item.proposal is None for item in items)
        if deletes or not self._fits(len(items), size):
            self._submit([*self._packed(items)])
            return
        if not self._fits(len(self._open) + len(items), self._open_bytes + size):
            self._flush()
        self._open += items
        self._open_bytes += size

    def finish(self) -> None:
        self._flush()
        self._drain()
        if self._error:
            raise self._error

    def stop(self, *, wait: float) -> None:
        """What is not yet sent stays so. Requests under way get `wait` seconds to be counted."""
        self._stopped.set()
        ender = threading.Thread(target=self._drain, daemon=True)
        ender.start()
        ender.join(wait)

    def _drain(self) -> None:
        for _ in [worker for worker in self._workers if worker.is_alive()]:
            self._jobs.put(None)
        for worker in self._workers:
            worker.join()

    def _fits(self, count: int, size: int) -> bool:
        return count <= self._per_batch and size <= MAX_RECORD_BYTES + 1

    def _packed(self, items: Sequence[Item]) -> Iterator[Request]:
        request: Request = []
        size = 0
        for item in items:
            deletes = request and None in (item.proposal, request[0].proposal)
            if deletes or (request and not self._fits(len(request) + 1, size + _size(item))):
                yield request
                request, size = [], 0
            request.append(item)
            size += _size(item)
        if request:
            yield request

    def _flush(self) -> None:
        if self._open:
            self._submit([self._open])
        self._open, self._open_bytes = [], 0

    def _submit(self, job: list[Request]) -> None:
        if job and len(self._workers) < self._threads:
            # Daemons, so that a stopped run does not wait for a stalled server.
            self._workers.append(threading.Thread(target=self._work, daemon=True))
            self._workers[-1].start()
        while job and not self._error:
            try:
                self._jobs.put(job, timeout=0.2)
                break
            except Full:
                continue
        if self._error:
            raise self._error

    def _work(self) -> None:
        while (job := self._jobs.get()) is not None:
            try:
                self._send_in_order(job, suspect=False)
            except Exception as error:
                self._error = self._error or error
                self._stopped.set()

    def _send_in_order(self, requests: Sequence[Request], *, suspect: bool) -> None:
        """`suspect` says that a batch with these in it has been answered with 500."""
        for request in requests:
            if not self._stopped.is_set():
                self._send(request, suspect=suspect)

    def _send(self, request: Request, *, suspect: bool) -> None:
        try:
            is_in_doubt = self._post(request, suspect)
        except ServerError as error:
            if _deletes_aspect(request[0]) and error.status in _CANNOT_DELETE:
                self.refused.append((request[0], f"it does not delete the aspect ({error.reason})"))
            elif error.status not in (*_ABOUT_A_RECORD, *_AMBIGUOUS):
                raise
            elif len(request) == 1:
                self._refuse(request[0], error)
            else:
                self._send_in_order(_halves(request), suspect=error.status == 500)
            return
        with self._lock:
            self.delivered += len(request)
            self._refused_in_a_row.clear()
        newest = {(item.urn, item.aspect): item for item in request} if is_in_doubt else {}
        if any(item.is_superseded for item in newest.values()):
            # The try that we gave up on could still be applied, and after what follows.
            self._stopped.wait(self._client.config.timeout_sec)

    def _post(self, request: Request, suspect: bool) -> bool:
        if _deletes_aspect(request[0]):
            return self._delete_aspect(request[0].urn, str(request[0].aspect))
        proposals = [item.proposal for item in request if item.proposal]
        if not proposals:
            path, body = "entities?action=delete", msgspec.json.encode({"urn": request[0].urn})
        elif self._per_batch == 1:
            path, body = "aspects?action=ingestProposal", b'{"proposal":%b' % proposals[0]
        else:
            path = "aspects?action=ingestProposalBatch"
            body = b'{"proposals":[%b]' % b",".join(proposals)
        if proposals:
            queued = self._queued and not any(item.precedes_deletion for item in request)
            body += b',"async":"true"}' if queued else b',"async":"false"}'
        for _ in range((_TRIES_FOR_A_500 - 1) * (suspect and len(request) == 1)):
            try:
                return may_come_again(self._client.send("POST", path, body, expects_500=True))
            except ServerError as error:
                if error.status != 500:
                    raise
        return may_come_again(self._client.send("POST", path, body, expects_500=suspect))

    def _delete_aspect(self, urn: str, aspect: str) -> bool:
        """Delete through OpenAPI, as Rest.li accepts such a proposal and then discards it."""
        path = "/".join(quote(part, safe="") for part in (entity_type_of(urn), urn, aspect))
        reply = self._client.send("DELETE", f"openapi/v3/entity/{path}")
        # The reply is the same whether or not anything was deleted.
        if self._client.aspect(urn, aspect) is not None:
            raise ServerError(self._client.config.server, 200, "the aspect is still there")
        return may_come_again(reply)

    def _refuse(self, item: Item, error: ServerError) -> None:
        with self._lock:
            self.refused.append((item, error.reason))
            if error.status in _AMBIGUOUS:
                self._refused_in_a_row.add(item.urn)
            count = len(self._refused_in_a_row)
            is_broken = error.status == 500 and count >= _ENTITIES_UNTIL_BROKEN
            if is_broken or (not self.delivered and count >= _ENTITIES_UNTIL_FORBIDDEN):
                raise error


def _deletes_aspect(item: Item) -> bool:
    return item.proposal is None and item.aspect is not None


def _with_superseded(items: Sequence[Item]) -> list[Item]:
    last = {item.aspect: at for at, item in enumerate(items)}
    ends = (len(items) - 1 if item.aspect is None else last[item.aspect] for item in items)
    deleted = last.get(None, -1)
    deletion = max((at for at, item in enumerate(items) if item.proposal is None), default=-1)
    return [
        item._replace(is_superseded=at < max(end, deleted), precedes_deletion=at < deletion)
        for at, (item, end) in enumerate(zip(items, ends, strict=True))
    ]


def _size(item: Item) -> int:
    return len(item.proposal or b"") + 1


def _halves(request: Request) -> list[Request]:
    """Between two entities, if it has two."""
    middle = len(request) // 2
    borders = [at for at in range(1, len(request)) if request[at].urn != request[at - 1].urn]
    cut = min(borders, key=lambda at: abs(at - middle), default=middle)
    return [request[:cut], request[cut:]]
