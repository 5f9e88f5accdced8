"""Reads and sets the portal's cookies, and checks forms against them."""

import hmac
from collections.abc import Mapping
from http.cookies import SimpleCookie
from typing import Any

from starlette.requests import cookie_parser

from ingest.catalog import digest_of_secret
from ingest.server.decoding import decode_fields, pairs_in
from ingest.server.errors import HttpError
from ingest.server.routing import WorkRequest
from ingest.server.settings import Portal

SESSION, VISITOR, ATTEMPT = "ingest_session", "ingest_visitor", "ingest_attempt"
VISITOR_SECONDS = 400 * 86_400
_OF_ANY_SESSION = ("POST /sign-in", "POST /sign-out")
_HALF = 32


def cookie(headers: Mapping[str, str], name: str) -> str:
    """Return a cookie's value, or blank."""
    return cookies(headers).get(name, "")


def cookies(headers: Mapping[str, str]) -> dict[str, str]:
    """Return all cookies, which browsers send oldest first."""
    return cookie_parser(headers.get("cookie", ""))


def setting(portal: Portal, name: str, value: str, seconds: int) -> tuple[str, str]:
    """Return the header that sets a cookie for so many seconds."""
    jar = SimpleCookie({name: value})
    jar[name].update({"path": "/", "max-age": str(seconds), "samesite": "Lax"})
    jar[name]["httponly"], jar[name]["secure"] = True, (portal.url or "").startswith("https:")
    return "Set-Cookie", jar[name].OutputString()


def secured(header: str) -> str:
    """Return a `Set-Cookie` header's value with the flag that keeps the cookie off plain HTTP."""
    return header if "Secure" in header.split("; ") else f"{header}; Secure"


def form_token(visitor: str, session: str) -> str:
    """Return the value that shows a form to be from our own page.

    Another site can make a browser send its cookies, but cannot read them. The first half is the
    browser's, and the second its session's.
    """
    halves = f"form {visitor}", f"form {visitor} {session}"
    return "".join(digest_of_secret(half)[:_HALF] for half in halves)


def visitor_name(headers: Mapping[str, str]) -> str | None:
    """Return a name for the browser, which counts as a person where nobody signs in."""
    visitor = cookie(headers, VISITOR)
    return f"visitor-{digest_of_secret(visitor)[:12]}" if visitor else None


def decode_form(request: WorkRequest, kind: Any) -> Any:
    """Return a form's fields as this kind, if it is from one of our pages."""
    if not request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        raise HttpError(415, "This address takes a form from the portal's own pages.")
    # Browsers send each line end as CRLF.
    pairs = [(name, value.replace("\r\n", "\n")) for name, value in pairs_in(request.body)]
    if not _is_from_our_page(request, dict(pairs).get("csrf", "")):
        raise HttpError(403, "That form is out of date, or cookies are off.")
    return decode_fields([pair for pair in pairs if pair[0] != "csrf"], kind)


def _is_from_our_page(request: WorkRequest, given: str) -> bool:
    visitor = cookie(request.headers, VISITOR)
    expected = form_token(visitor, cookie(request.headers, SESSION))
    if visitor and request.route in _OF_ANY_SESSION:
        # Another tab may have changed either cookie since. A foreign origin has been refused.
        if "origin" in request.headers:
            return True
        given, expected = given[:_HALF], expected[:_HALF]
    return bool(visitor) and hmac.compare_digest(given.encode(), expected.encode())
