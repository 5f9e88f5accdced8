"""Renders templates into replies."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from http import HTTPStatus
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote, urlencode

import jinja2
import msgspec
from starlette.requests import Request

from ingest.catalog import (
    ActivityKind,
    Caller,
    breakage_text,
    by_importance,
    entity_counts,
    fingerprint,
    hit_text,
    is_web_address,
    named,
    usage_text,
)
from ingest.io.numbers import number, percent
from ingest.model import ModelError
from ingest.model.urn import field_urn, platform_of, split_urn
from ingest.server.decoding import pairs_in
from ingest.server.errors import Failure
from ingest.server.portal import assets, banner, comments, text, wording
from ingest.server.portal.cookies import (
    SESSION,
    VISITOR,
    VISITOR_SECONDS,
    cookie,
    form_token,
    setting,
)
from ingest.server.portal.editors import Editors
from ingest.server.portal.unsaved import unsaved_form
from ingest.server.routing import Call, Reply, Route, Strict
from ingest.server.settings import Settings

PageNumber = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


class EmptyForm(Strict):
    """A form that is only a button."""


class Pager(NamedTuple):
    """Says which of `total` items a page shows. Pages count from 1."""

    page: int
    size: int
    total: int

    @property
    def start(self) -> int:
        return (self.page - 1) * self.size

    @property
    def end(self) -> int:
        return min(self.page * self.size, self.total)

    @property
    def part(self) -> slice:
        return slice(self.start, self.end)


def address(path: str, /, **query: object) -> str:
    """Return a path with those parameters that are not empty."""
    given = {name: value for name, value in query.items() if value not in (None, "", [])}
    return f"{path}?{urlencode(given, doseq=True, safe=':,', quote_via=quote)}" if given else path


def redirect(target: str, *headers: tuple[str, str]) -> Reply:
    """Return a reply that sends the browser on with a GET."""
    return Reply(status=303, media_type="text/plain", headers=[("Location", target), *headers])


def render(
    call: Call,
    template: str,
    section: str | None,
    activity: Iterable[tuple[ActivityKind, str]] = (),
    /,
    **values: Any,
) -> Reply:
    """Render a template for the caller. `section` is what analytics calls the page."""
    request = call.request
    query = dict[str, list[str]]()
    for name, value in pairs_in(request.query):
        query.setdefault(name, []).append(value)

    def changed(**changes: object) -> str:
        """This page's query, on its first page unless that is a change too."""
        return address("", **query | {"page": None} | changes) or "?"

    values |= {"section": section, "changed": changed, "column_urn": field_urn}
    values["editors"] = Editors(call)
    for in_words in (named, breakage_text, hit_text, usage_text):
        values[in_words.__name__] = partial(in_words, types=call.types)
    done, used_up = banner.take_done(call)
    reply = _page(call.settings, request.caller, request.headers, template, values | {"done": done})
    reply.headers += used_up
    # Coming back from a form is no new visit.
    activity = (each for each in activity if not (used_up and each[0] == "view"))
    reply.activity = [("section", section), *activity] if section else []
    return reply


def error_page(
    settings: Settings, failure: Failure, route: Route | None, request: Request
) -> Reply:
    """Return the page for an error, or lead to the sign-in if nothing that was typed is lost."""
    if failure.status == HTTPStatus.UNAUTHORIZED and route:
        query = request.scope["query_string"].decode("latin-1")
        wanted = request.scope["path"] + (f"?{query}" if query else "")
        if request.method == "GET":
            return redirect(address("/sign-in", next=None if wanted == "/" else wanted))
        if route.types.get("form") is EmptyForm:
            return redirect("/sign-in")
    was_form = request.method == "POST"
    values = {"status": failure.status, "message": failure.in_portal, "was_form": was_form}
    caller = getattr(request.state, "caller", None)
    unsaved = {"unsaved": unsaved_form(route, request)}
    page = _page(settings, caller, request.headers, "error", values | unsaved)
    return replace(page, status=failure.status)


def _page(
    settings: Settings,
    caller: Caller | None,
    headers: Mapping[str, str],
    template: str,
    values: Mapping[str, Any],
) -> Reply:
    visitor = cookie(headers, VISITOR)
    sent = [("Content-Security-Policy", _POLICY), ("Referrer-Policy", "same-origin")]
    if not visitor:
        visitor = secrets.token_urlsafe(24)
        sent.append(setting(settings.portal, VISITOR, visitor, VISITOR_SECONDS))
    page = _environment().get_template(f"{template}.html")
    html = page.render(
        values,
        portal=settings.portal,
        person=caller and caller.name,
        role=caller and caller.role,
        may_edit=bool(caller and caller.may("editor")),
        is_admin=bool(caller and caller.may("admin")),
        csrf=form_token(visitor, cookie(headers, SESSION)),
    )
    return Reply(html.encode(errors="replace"), 200, "text/html", sent)


def compile_templates() -> None:
    """Compile all templates now, which takes longer than serving any page does."""
    for name in _environment().list_templates():
        _environment().get_template(name)


def _is_urn(value: object) -> bool:
    try:
        return isinstance(value, str) and value.startswith("urn:") and bool(split_urn(value))
    except ModelError:
        return False


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or ""),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (
        *(text.markdown, text.highlighted, text.excerpt, text.breakable, text.in_words),
        *(number, percent, text.day, text.moment),
        *(text.kind_of, fingerprint, by_importance, platform_of),
        entity_counts,
        *comments.FILTERS,
        *wording.FILTERS,
    )
    environment.filters |= {function.__name__: function for function in filters}
    environment.tests |= {"urn": _is_urn, "web_address": lambda v: is_web_address(str(v))}
    environment.globals |= {"address": address, "static": assets.versioned}
    return environment
