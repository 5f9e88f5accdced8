"""Finds out who is calling, and refuses the requests that a browser must not be able to make."""

import base64
import re
from collections.abc import Mapping
from typing import Literal
from urllib.parse import urlsplit

from starlette.types import Scope

from ingest.catalog import Caller, LocalCatalog, digest_of_secret
from ingest.server.errors import HttpError
from ingest.server.local_programs import LocalPrograms, is_loopback
from ingest.server.portal.cookies import SESSION, cookie
from ingest.server.settings import Settings

Auth = Literal["auto", "tokens", "none"]
"""Who gets in before the catalog has a token: the user's own programs, nobody, or anybody."""

ANYBODY = Caller(None, "admin")
NOBODY = Caller(None, "reader")
"""On a route that needs no role."""
_FROM_A_PROXY = ("forwarded", "x-forwarded-for", "x-real-ip", "via")


class Authenticator:
    """Identifies callers by their token or session. Before the first token, `auth` decides."""

    def __init__(self, catalog: LocalCatalog, settings: Settings, auth: Auth) -> None:
        self._catalog = catalog
        self._allowed_hosts = {_host_in(host) for host in settings.allowed_hosts}
        self._rules = settings.oidc.fingerprint() if settings.oidc else ""
        self._programs = LocalPrograms() if auth == "auto" else None
        self._is_open = auth != "tokens" and not settings.oidc

    def admits_anonymous(self) -> bool:
        """Return whether a caller needs no token. That ends for good with the first token."""
        self._is_open = self._is_open and not self._catalog.has_tokens()
        return self._is_open

    def admit(self, headers: Mapping[str, str], scope: Scope) -> Caller:
        """Return the caller, or raise.

        It reads the catalog, so a token counts from the moment that it is made or revoked.
        """
        if self.admits_anonymous():
            self._refuse_foreign_host(headers.get("host", ""))
            self._refuse_proxy(headers, scope)
            return ANYBODY
        if not (secret := _secret_in(headers.get("authorization", ""))):
            session = cookie(headers, SESSION)
            if session and (caller := self._catalog.signed_in(session, self._rules)):
                return caller
            raise HttpError(401, "This server needs a token: send Authorization: Bearer TOKEN.")
        if caller := self._catalog.token_holder(digest_of_secret(secret)):
            return caller
        raise HttpError(401, "The token is not known, or has been revoked.")

    def _refuse_proxy(self, headers: Mapping[str, str], scope: Scope) -> None:
        # By default nginx adds no header, but it speaks HTTP/1.0, which clients have left.
        if scope["http_version"] == "1.0" or any(name in headers for name in _FROM_A_PROXY):
            raise HttpError(403, "Behind a proxy, this server needs tokens. Create one.")
        if self._programs and not self._programs.is_own(scope["client"], scope["server"]):
            raise HttpError(
                403,
                "Without tokens, this server answers only to its own user's programs, and not to "
                "one that listens on the network, as a proxy or Spark does. Create a token: "
                "ingest token create NAME --role admin",
            )

    def _refuse_foreign_host(self, header: str) -> None:
        """Refuse an unknown host name: any site can point a name of its own at this machine."""
        if not is_loopback(host := _host_in(header)) and host not in self._allowed_hosts:
            raise HttpError(
                403,
                f"Without tokens, this server answers only to localhost, and not to {host[:100]}. "
                "Create a token, or add the name to `allowed_hosts`.",
            )


def public_origin(headers: Mapping[str, str]) -> str:
    """Return the scheme and host by which the browser knows this server, also through a proxy."""
    if headers.get("sec-fetch-site") == "same-origin":
        page = headers.get("origin") or headers.get("referer", "")
        if own := re.match(r"https?://[^/?#]+", page):
            return own[0]
    scheme = _first_in(headers, "x-forwarded-proto").lower()
    is_secure = scheme == "https" or re.search(
        r'(?i)proto="?https', _first_in(headers, "forwarded")
    )
    host = _first_in(headers, "x-forwarded-host") or headers.get("host", "")
    return f"{'https' if is_secure else 'http'}://{host}"


def is_cross_site(headers: Mapping[str, str], portal_url: str | None) -> bool:
    """Return whether a browser marks a request as another site's. Other clients mark nothing."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    hosts = headers.get("host"), _first_in(headers, "x-forwarded-host")
    own = {*filter(None, (*hosts, urlsplit(portal_url or "").netloc))}
    return "origin" in headers and headers["origin"].partition("://")[2] not in own


def _first_in(headers: Mapping[str, str], name: str) -> str:
    """Return what the proxy nearest to the browser has put into a header."""
    return headers.get(name, "").partition(",")[0].strip()


def _host_in(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _secret_in(header: str) -> str:
    scheme, _, given = header.strip().partition(" ")
    if scheme.lower() != "basic":
        return given.strip() if scheme.lower() == "bearer" else ""
    # Schema registry clients send a user and a password.
    try:
        return base64.b64decode(given).decode().partition(":")[2]
    except ValueError:
        return ""
