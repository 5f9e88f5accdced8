"""The listening process: Starlette routes each request, which is then guarded and handed on."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module
from typing import Any

from starlette.applications import Starlette
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Match, Route as StarletteRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from ingest.api.errors import IngestError, needing_extra
from ingest.catalog import LocalCatalog
from ingest.server import limits, mcp, metrics
from ingest.server.access import NOBODY, Authenticator, is_cross_site, public_origin
from ingest.server.decoding import check_body_size
from ingest.server.errors import Failure, HttpError, failure_of
from ingest.server.portal import signing_in
from ingest.server.portal.cookies import secured, visitor_name
from ingest.server.portal.recording import Recorder
from ingest.server.portal.rendering import error_page
from ingest.server.routing import (
    Problem,
    Reply,
    Route,
    WorkRequest,
    json_reply,
    require,
)
from ingest.server.settings import Approval, Settings
from ingest.server.table import ROUTES
from ingest.server.workers import Lanes

_Answer = Callable[[Request], Awaitable[Reply | Failure]]
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"]
_PASSED_HEADERS = (
    "content-type",
    "content-encoding",
    "user-agent",
    "accept",
    "cookie",
    "host",
    "origin",
)
_SAFE = [("X-Content-Type-Options", "nosniff"), ("Cache-Control", "no-store")]
# DataHub's web address has its API there.
_DATAHUB_PREFIX = "/api/gms"


class _UrnConvertor(PathConvertor):
    """Matches the rest of a path. A URN is never empty, and may hold a line break."""

    regex = r"[\s\S]+"


register_url_convertor("urn", _UrnConvertor())


class _ActionRoute(StarletteRoute):
    """Matches `?action=` as well, by which Rest.li tells routes apart."""

    def __init__(self, route: Route, end: str, endpoint: Callable[..., Any]) -> None:
        path = route.path.replace(":path}", ":urn}") + end
        super().__init__(path, endpoint, methods=[route.method], name=route.name)
        self.method, self._action = route.method, route.action

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        found = super().matches(scope)
        if found[0] is not Match.NONE and self._action and self._action != _action_in(scope):
            return Match.NONE, {}
        return found


def build_app(
    catalog: LocalCatalog, settings: Settings, workers: int, authenticator: Authenticator
) -> ASGIApp:
    """Return the server's application."""
    front = _Front(catalog, _with_labels_found(catalog, settings), workers, authenticator)
    health = (
        StarletteRoute(path, partial(front.respond, answer, path, None), methods=_METHODS)
        for path, answer in (("/health", _health), ("/ready", front.ready))
    )
    # A redirect from the spelling with a last slash would make some clients drop their body.
    served = [
        _ActionRoute(r, end, partial(front.respond, partial(front.answer, r), r.name, r))
        for end in ("", "/")
        for r in ROUTES
    ]

    async def unrouted(request: Request, _: Exception) -> Response:
        return await front.respond(partial(_no_route, served), "other", None, request)

    handlers = {404: unrouted, 405: unrouted}
    app = Starlette(routes=[*health, *served], lifespan=front.lifespan, exception_handlers=handlers)
    app.router.redirect_slashes = False

    async def under_either_root(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path", "").startswith(f"{_DATAHUB_PREFIX}/"):
            scope["root_path"] = _DATAHUB_PREFIX
        await app(scope, receive, send)

    return under_either_root


def _with_labels_found(catalog: LocalCatalog, settings: Settings) -> Settings:
    """Turn the names under `approval` into URNs, which no new title or namesake can change."""
    approval = Approval(
        domains=catalog.approval_labels("domain", settings.approval.domains),
        tags=catalog.approval_labels("tag", settings.approval.tags),
    )
    return settings.model_copy(update={"approval": approval})


class _Front:
    """Holds what the listening process keeps between requests."""

    def __init__(
        self, catalog: LocalCatalog, settings: Settings, workers: int, authenticator: Authenticator
    ) -> None:
        self._catalog, self._settings = catalog, settings
        self._authenticator = authenticator
        self._lanes = Lanes(catalog.location, settings, workers)
        self._recorder = Recorder(catalog, settings)
        self._traffic = metrics.Traffic(self._lanes.waiting)

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        try:
            await self._lanes.start()
            async with self._recorder.running():
                yield
        finally:
            self._lanes.stop()

    async def respond(
        self, answer: _Answer, name: str, route: Route | None, request: Request
    ) -> Response:
        """Return what `answer` gives or raises, and count the request under `name`."""
        started = time.perf_counter()
        try:
            if len(_path(request)) + len(request.scope["query_string"]) > limits.URL_CHARACTERS:
                raise HttpError(
                    414, f"A URL may have {limits.URL_CHARACTERS:,} characters at most."
                )
            reply = await answer(request)
        except ClientDisconnect:
            reply = failure_of(HttpError(400, "The request was cut off."))
        except Exception as error:
            reply = failure_of(error)
        if isinstance(reply, Failure):
            reply = self._failed(reply, route, request)
        self._traffic.note(name, reply.status, time.perf_counter() - started)
        if route in metrics.routes and reply.status == 200:
            reply.body += self._traffic.text()
        response = Response(reply.body, reply.status, media_type=reply.media_type)
        for key, value in reply.headers:
            if key != "Set-Cookie":
                response.headers.append(key, value)
            # Such a request comes without cookies, and a new one would outdate every open form.
            elif not self._is_foreign_write(request):
                is_secure = public_origin(request.headers).startswith("https:")
                response.headers.append(key, secured(value) if is_secure else value)
        for header in _SAFE:
            response.headers.setdefault(*header)
        return response

    async def ready(self, request: Request) -> Reply:
        """Answer once the catalog has. It waits for no worker, or busy would be taken for dead."""
        await asyncio.to_thread(self._catalog.model)
        return await _health(request)

    async def answer(self, route: Route, request: Request) -> Reply | Failure:
        """Check who is calling, read the body, and have a worker run the route's handler."""
        headers, caller = request.headers, NOBODY
        if self._is_foreign_write(request):
            raise HttpError(403, "A page of another site cannot send requests here.")
        if "form" in route.types:
            # If the sign-in has ended, the error's page gives back what was typed.
            request.state.form = await _read_body(request)
        if route.role:
            caller = await asyncio.to_thread(self._authenticator.admit, headers, request.scope)
            request.state.caller = caller
            require(caller, route.role)
        self._lanes.refuse_if_full(route.lane)
        if route.role == "editor":
            self._lanes.refuse_if_full("write")
        passed = {name: headers[name] for name in _PASSED_HEADERS if name in headers}
        query = request.scope["query_string"]
        body = request.state.form if "form" in route.types else await _read_body(request)
        work = WorkRequest(route.name, caller, request.path_params, query, passed, body, route.lane)
        work.origin = public_origin(headers)
        if route in signing_in.routes:
            work.is_open = await asyncio.to_thread(self._authenticator.admits_anonymous)
        if route in mcp.routes:
            return await self._answer_assistant(request, work)
        reply = await self._lanes.answer(work)
        if isinstance(reply, Reply) and reply.activity and request.method == "GET":
            self._recorder.note(caller.name or visitor_name(headers), reply.activity)
        return reply

    async def _answer_assistant(self, request: Request, work: WorkRequest) -> Reply:
        try:
            with needing_extra("mcp"):
                # The SDK takes a second to import, during which other requests are to go on.
                await asyncio.to_thread(import_module, "ingest.server.mcp_transport")
        except IngestError as error:
            raise HttpError(501, f"This server cannot speak MCP. {error}") from None
        from ingest.server.mcp_transport import answer

        return await answer(request.scope, work, self._lanes, self._settings)

    def _is_foreign_write(self, request: Request) -> bool:
        only_reads = request.method in ("GET", "HEAD")
        return not only_reads and is_cross_site(request.headers, self._settings.portal.url)

    def _failed(self, failure: Failure, route: Route | None, request: Request) -> Reply:
        if route.is_page if route else "text/html" in request.headers.get("accept", ""):
            reply = error_page(self._settings, failure, route, request)
        else:
            reply = json_reply(Problem(failure.message, failure.status), failure.status)
        reply.headers += failure.headers if reply.status == failure.status else []
        return reply


async def _health(_: Request) -> Reply:
    return json_reply({"status": "ok"})


async def _no_route(routes: list[_ActionRoute], request: Request) -> Reply:
    # Starlette's own Allow header has the method of only the first route with this path.
    allowed = {r.method for r in routes if r.matches(request.scope)[0] is Match.PARTIAL}
    action, method = _action_in(request.scope), request.method.replace("HEAD", "GET")
    if allowed and not action:
        listed = ", ".join(sorted(allowed))
        raise HttpError(405, f"This route takes {listed}.", ("Allow", listed))
    wanted = f"{_path(request)[:200]}{f'?action={action[:100]}' if action else ''}"
    raise HttpError(404, f"There is no route {method} {wanted}. /api/docs lists them.")


def _path(request: Request) -> str:
    return str(request.scope["path"]).removeprefix(_DATAHUB_PREFIX)


def _action_in(scope: Scope) -> str | None:
    return next(filter(None, QueryParams(scope["query_string"]).getlist("action")), None)


async def _read_body(request: Request) -> bytes:
    # Starlette's own limit on bodies answers in plain text, where clients expect JSON.
    check_body_size(int(request.headers.get("content-length") or 0))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        check_body_size(len(body))
    return bytes(body)
