"""The listening process: it guards, reads and counts requests, and hands them to workers."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from urllib.parse import parse_qs

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route as StarletteRoute, compile_path

from ingest.catalog.store.database import Database
from ingest.server import limits, metrics
from ingest.server.access import NOBODY, Gate, refuse_cross_site
from ingest.server.decoding import too_large
from ingest.server.failures import explained
from ingest.server.lanes import Lanes
from ingest.server.portal.cookies import visitor_name
from ingest.server.portal.recording import Recorder
from ingest.server.portal.rendering import error_page
from ingest.server.routing import JSON, Incoming, Refusal, Reply, json_reply, problem, require
from ingest.server.settings import Settings
from ingest.server.table import ROUTES

_METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"]
_PATTERNS = [re.compile(compile_path(route.path)[0].pattern, re.DOTALL) for route in ROUTES]
_PASSED_HEADERS = ("content-type", "content-encoding", "user-agent", "accept", "cookie", "host")
_SAFE = [("X-Content-Type-Options", "nosniff"), ("Cache-Control", "no-store")]


class _WrongMethod(Refusal):
    def __init__(self, allowed: set[str]) -> None:
        self.allowed = ", ".join(sorted(allowed))
        super().__init__(405, f"This route takes {self.allowed}.")


def build_app(database: Database, settings: Settings, workers: int, *, guarded: bool) -> Starlette:
    """If `guarded`, it asks for a token even while the catalog has none."""
    front = _Front(database, settings, workers, guarded)
    everything = StarletteRoute("/{rest:path}", front.respond, methods=_METHODS)
    return Starlette(
        routes=[everything],
        lifespan=front.lifespan,
        exception_handlers=dict.fromkeys((404, 405), _unknown),
    )


def _unknown(request: Request, error: Exception) -> Response:
    return _response(problem(getattr(error, "status_code", 404), "There is no such route."))


class _Front:
    def __init__(self, database: Database, settings: Settings, workers: int, guarded: bool) -> None:
        self._database = database
        rules = settings.oidc.fingerprint() if settings.oidc else ""
        self._gate = Gate(database, settings.allowed_hosts, guarded=guarded, rules=rules)
        self._lanes = Lanes(database.location, settings, workers)
        self._settings, self._recorder = settings, Recorder(database, settings)
        self._traffic = metrics.Traffic()
        for lane in ("read", "write", "long"):
            self._traffic.waiting.labels(lane).set_function(
                partial(self._lanes.waiting.__getitem__, lane)
            )

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        try:
            await self._lanes.start()
            async with self._recorder.running():
                yield
        finally:
            self._lanes.stop()

    async def respond(self, request: Request) -> Response:
        started, name = time.perf_counter(), "other"
        is_page = "text/html" in request.headers.get("accept", "")
        # DataHub's web address has its API there.
        path = request.scope["path"].removeprefix("/api/gms")
        try:
            if path in ("/health", "/ready"):
                name, reply = path, await self._health(path)
            else:
                number, parameters = _find_route(request, path)
                name, is_page = ROUTES[number].name, ROUTES[number].is_page
                reply = await self._answer(request, number, parameters)
        except ClientDisconnect:
            reply = problem(400, "The request was cut off.")
        except Exception as error:
            reply = problem(*explained(error))
            reply.headers += [("Allow", error.allowed)] if isinstance(error, _WrongMethod) else []
        if is_page and reply.status >= 400 and reply.media_type == JSON:
            reply = self._error_page(request, reply)
        self._traffic.note(name, reply.status, time.perf_counter() - started)
        if path == metrics.PATH and reply.status == 200:
            reply.body += self._traffic.text()
        return _response(reply)

    def _error_page(self, request: Request, reply: Reply) -> Reply:
        query = request.scope["query_string"].decode("latin-1")
        wanted = request.scope["path"] + f"?{query}" * bool(query)
        caller = getattr(request.state, "caller", None)
        return error_page(self._settings, reply, request.method, wanted, request.headers, caller)

    async def _health(self, path: str) -> Reply:
        """Neither waits for a worker, or a busy server would be taken for a dead one."""
        if path == "/ready":
            await asyncio.to_thread(self._try_catalog)
        return json_reply({"status": "ok"})

    def _try_catalog(self) -> None:
        with self._database.reading():
            pass

    async def _answer(self, request: Request, number: int, parameters: dict[str, str]) -> Reply:
        route, headers, caller = ROUTES[number], request.headers, NOBODY
        if route.method != "GET":
            refuse_cross_site(headers)
        if route.role:
            caller = request.state.caller = await asyncio.to_thread(self._gate.admit, headers)
            require(caller, route.role)
        self._lanes.refuse_if_full(route.lane)
        if route.role == "editor":
            self._lanes.refuse_if_full("write")
        passed = {name: headers[name] for name in _PASSED_HEADERS if name in headers}
        query, body = request.scope["query_string"], await _read_body(request)
        incoming = Incoming(number, caller, parameters, query, passed, body, route.lane)
        if route.lane != "long":
            incoming.deadline = time.time() + limits.WRITE_PATIENCE_SECONDS
        reply = await self._lanes.answer(incoming)
        if reply.activity and request.method == "GET":
            self._recorder.note(caller.name or visitor_name(headers), reply.activity)
        return reply


def _find_route(request: Request, path: str) -> tuple[int, dict[str, str]]:
    query = request.scope["query_string"].decode("latin-1")
    if len(path) + len(query) > limits.URL_CHARACTERS:
        raise Refusal(414, f"A URL may have {limits.URL_CHARACTERS:,} characters at most.")
    action = parse_qs(query).get("action", [None])[0] if "action=" in query else None
    method, allowed = request.method.replace("HEAD", "GET"), set()
    for spelling in dict.fromkeys([path, path.removesuffix("/")]):
        for number, route in enumerate(ROUTES):
            if (found := _PATTERNS[number].fullmatch(spelling)) and route.action in (None, action):
                if route.method == method and all(found.groupdict().values()):
                    return number, found.groupdict()
                allowed |= {route.method} - {method}
    if allowed and not action:
        raise _WrongMethod(allowed)
    wanted = f"{path[:200]}{f'?action={action[:100]}' if action else ''}"
    raise Refusal(404, f"There is no route {method} {wanted}. /api/docs lists them.")


async def _read_body(request: Request) -> bytes:
    if int(request.headers.get("content-length") or 0) > limits.BODY_BYTES:
        raise too_large()
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.BODY_BYTES:
            raise too_large()
    return bytes(body)


def _response(reply: Reply) -> Response:
    response = Response(reply.body, reply.status, media_type=reply.media_type)
    for name, value in reply.headers:
        response.headers.append(name, value)
    for name, value in _SAFE:
        response.headers.setdefault(name, value)
    return response
