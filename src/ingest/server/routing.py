"""Defines a route, and what passes between the listening process and its workers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar, get_type_hints

import msgspec

from ingest.catalog import (
    ActivityKind,
    Caller,
    Guard,
    LocalCatalog,
    Origin,
    Push,
    Pushed,
    Role,
    check_name,
    pipeline_of,
)
from ingest.model.registry import Registry
from ingest.server.errors import HttpError
from ingest.server.settings import Settings

Lane = Literal["read", "write", "long", "sql"]
"""Each has workers of its own, so that a read never waits for a write, a push for an upload, nor
any of them for a slow query."""

PATIENT_LANES: tuple[Lane, ...] = ("long", "sql")
"""Their requests wait for as long as it takes, and their workers start with the first."""

JSON = "application/json"
_F = TypeVar("_F", bound=Callable[..., Any])


class Strict(msgspec.Struct, forbid_unknown_fields=True):
    """Refuses unknown fields. A misspelt one that passed for absent could widen a delete."""


class Problem(msgspec.Struct):
    message: str
    status: int


@dataclass
class Reply:
    """An HTTP response, in a form that can pass between processes."""

    body: bytes = b""
    status: int = 200
    media_type: str = JSON
    headers: list[tuple[str, str]] = field(default_factory=list)
    activity: list[tuple[ActivityKind, str]] = field(default_factory=list)
    """For the portal's analytics."""


def json_reply(value: Any, status: int = 200) -> Reply:
    """Return a value as a JSON reply."""
    return Reply(msgspec.json.encode(value), status)


@dataclass
class PendingPush:
    """Asks, as a handler's result, that pushes be stored along with whatever else is waiting."""

    pushes: list[Push]
    answer: Callable[[list[Pushed]], Any]
    """A module's function, since it travels between processes."""
    caller: Caller = field(init=False)
    """The worker fills it in."""


class NeedsWriter(Exception):
    """Says that a request on the read lane turns out to write, so the writer starts it again."""


@dataclass
class WorkRequest:
    """An admitted request, as the listening process hands it to a worker."""

    route: str
    """Its name."""
    caller: Caller
    path: Mapping[str, str]
    query: bytes
    headers: Mapping[str, str]
    body: bytes
    lane: Lane
    deadline: float = math.inf
    """By the clock. It starts to write by then or not at all, as its client will send it again."""
    origin: str = ""
    """The server's scheme and host, as the browser knows them."""
    scratch: str = ""
    """A private folder that all workers share, and that goes when the server stops."""
    is_open: bool = False
    """For the sign-in page: the server asks for no token."""


@dataclass
class Call:
    """Gives a handler its request, the catalog and the settings."""

    request: WorkRequest
    catalog: LocalCatalog
    """It stores only what the caller may write. On the read lane it is a snapshot, so all of a
    handler's reads see one state."""
    settings: Settings

    @cached_property
    def types(self) -> Registry:
        """The catalog's entity types and aspects."""
        return self.catalog.types()

    @property
    def person(self) -> str:
        return self.request.caller.name or "anonymous"

    @property
    def by(self) -> str:
        return f"@{self.person}"

    @property
    def is_from_datahub(self) -> bool:
        return self.request.headers.get("user-agent", "").startswith("DataHub-Client")

    def origin(self, via: str, pipeline: str | None = None, run_id: str | None = None) -> Origin:
        """Return who a push is from: the named pipeline, else the token's name, else `push`."""
        return Origin(pipeline or self.request.caller.name or "push", run_id, self.by, via)

    def require(self, role: Role) -> None:
        """Refuse the request unless the caller has this role."""
        require(self.request.caller, role)

    def requires_approval(self, urn: str, column: str | None = None) -> bool:
        """Return whether the settings require approval of changes there, whoever makes them.

        For an asset's owners, or to move or delete it, the column is `ANY_COLUMN`.
        """
        labels = self.settings.approval.labels
        return bool(labels) and self.catalog.requires_approval(labels, urn, column)

    def needs_approval(self, urn: str, column: str | None = None) -> bool:
        """Return whether the caller can only suggest a change there, being no owner or admin."""
        if self.request.caller.may("admin") or not self.requires_approval(urn, column):
            return False
        return not self.catalog.owns(self.person, urn)

    def require_pipeline(self, name: str) -> None:
        """Refuse at once a pipeline that is another's, before any work is done or lock taken."""
        check_name(name, "A pipeline's name")
        caller, pipeline = self.request.caller, pipeline_of(name)
        if caller.name and pipeline:
            self.catalog.check_pipeline(caller.name, pipeline, is_admin=caller.may("admin"))

    def writing_as(self, name: str) -> LocalCatalog:
        """Return the catalog for a write that belongs to a pipeline or a reader, but is no run."""
        return self.catalog.guarded(Guard(self.request.caller, pipeline=name))

    def start_writing(self) -> None:
        """Have the request started again on the write lane, unless it may write already."""
        if self.request.lane == "read":
            raise NeedsWriter


def require(caller: Caller, role: Role) -> None:
    """Raise unless the caller has this role or a higher one."""
    if not caller.may(role):
        raise HttpError(403, f"This needs the {role} role, and {caller.name} has {caller.role}.")


@dataclass(frozen=True)
class Route:
    """Says who may call a handler, at which address, and on which lane it runs.

    The handler takes a `Call`, and `query`, `body` and `form` if it gives their types. A path's
    parameters arrive in `query`.
    """

    method: str
    path: str
    role: Role | None
    """None for one that is open to all."""
    handler: Callable[..., Any]
    lane: Lane
    action: str | None
    """Rest.li tells routes apart by `?action=`."""
    tag: str | None
    """The heading in the OpenAPI description. Without one, it is left out."""
    is_page: bool = False
    """It is for a browser, so its errors are pages too."""

    @cached_property
    def types(self) -> dict[str, Any]:
        """The types of the handler's `query`, `body`, `form` and `return`."""
        hints = get_type_hints(self.handler, include_extras=True)
        return {name: kind for name, kind in hints.items() if name != "call"}

    @property
    def name(self) -> str:
        return f"{self.method} {self.path}{f'?action={self.action}' if self.action else ''}"


class Routes(list[Route]):
    """Collects the routes of one module."""

    def __init__(self, prefix: str = "", tag: str | None = None, *, pages: bool = False) -> None:
        super().__init__()
        self._prefix, self._tag, self._pages = prefix, tag, pages

    def add(
        self, line: str, role: Role | None, lane: Lane = "read", reply: Any = None
    ) -> Callable[[_F], _F]:
        """Return a decorator that adds a handler.

        `line` is such as `POST /runs?action=list`. `reply` overrides the return type.
        """
        method, target = line.split()
        path, _, action = target.partition("?action=")

        def register(handler: _F) -> _F:
            whole_path, shared = self._prefix + path, (self._tag, self._pages)
            route = Route(method, whole_path, role, handler, lane, action or None, *shared)
            if reply:
                route.types["return"] = reply
            self.append(route)
            return handler

        return register
