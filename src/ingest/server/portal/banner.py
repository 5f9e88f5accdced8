"""Shows once what a person has just done.

A form's handler redirects with `done=RUN_ID`. That travels in a cookie which the next page uses up,
as an address would show it again on Back, on a reload, and to whoever is sent the link.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from ingest.api.errors import NotFoundError
from ingest.catalog import RunRecord
from ingest.server.portal.cookies import cookie, setting
from ingest.server.routing import Call, Reply
from ingest.server.settings import Portal
from ingest.server.undoing import may_undo

_COOKIE, _PARAMETER, _SECONDS = "ingest_done", "done=", 60


class Done(NamedTuple):
    run: RunRecord
    may_undo: bool


def with_done_in_cookie(reply: Reply, portal: Portal) -> Reply:
    """Return a reply whose redirect has its `done` moved from the address to a cookie."""
    target = urlsplit(dict(reply.headers).get("Location", ""))
    pairs = target.query.split("&")
    done = next((pair for pair in pairs if pair.startswith(_PARAMETER)), None)
    if not done:
        return reply
    target = target._replace(query="&".join(pair for pair in pairs if pair != done))
    headers = [header for header in reply.headers if header[0] != "Location"]
    headers.append(setting(portal, _COOKIE, done.removeprefix(_PARAMETER), _SECONDS))
    return replace(reply, headers=[*headers, ("Location", target.geturl())])


def take_done(call: Call) -> tuple[Done | None, list[tuple[str, str]]]:
    """Return what the caller has just done, and the headers that make their browser forget it."""
    if not (run_id := unquote(cookie(call.request.headers, _COOKIE))):
        return None, []
    forget = [setting(call.settings.portal, _COOKIE, "", 0)]
    with suppress(NotFoundError):
        if run_id.isprintable():
            run = call.catalog.find_run(run_id)
            return Done(run, may_undo(call, run)), forget
    return None, forget
