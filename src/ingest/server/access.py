"""Finds out who is calling, and refuses the requests that a browser must not be able to make."""

import base64
import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from ingest.catalog import Caller, LocalCatalog, digest_of_secret
from ingest.server.errors import HttpError
from ingest.server.portal.cookies import SESSION, cookie
from ingest.server.settings import Settings

ANYBODY = Caller(None, "admin")
NOBODY = Caller(None, "reader")
"""On a route that needs no role."""
_FROM_A_PROXY = ("forwarded", "x-forwarded-for", "x-real-ip")


def is_loopback(host: str) -> bool:
    """Return whether a host name or address means this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".") == "localhost"


class Authenticator:
    """Identifies callers by their token or session. On a server without tokens, all are admins."""

    def __init__(self, catalog: LocalCatalog, settings: Settings, *, guarded: bool) -> None:
        self._catalog, self._guarded = catalog, guarded
        self._allowed_hosts = {_host_in(host) for host in settings.allowed_hosts}
        self._rules = settings.oidc.fingerprint() if settings.oidc else ""

    def admit(self, headers: Mapping[str, str]) -> Caller:
        """Return the caller, or raise.

        It reads the catalog, so a token counts from the moment that it is made or revoked.
        """
        self._guarded = self._guarded or self._catalog.has_tokens()
        if not self._guarded:
            self._refuse_foreign_host(headers.get("host", ""))
            if not self._allowed_hosts and any(name in headers for name in _FROM_A_PROXY):
                raise HttpError(403, "Behind a proxy, this server needs tokens. Create one.")
            return ANYBODY
        if not (secret := _secret_in(headers.get("authorization", ""))):
            session = cookie(headers, SESSION)
            if session and (caller := self._catalog.signed_in(session, self._rules)):
                return caller
            raise HttpError(401, "This server needs a token: send Authorization: Bearer TOKEN.")
        if caller := self._catalog.token_holder(digest_of_secret(secret)):
            return caller
        raise HttpError(401, "The token is not known, or has been revoked.")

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


def refuse_cross_site(headers: Mapping[str, str], portal_url: str | None) -> None:
    """Refuse a request that a browser marks as another site's. Other clients mark nothing."""
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    if site:
        is_own = site in ("same-origin", "none")
    else:
        hosts = headers.get("host"), _first_in(headers, "x-forwarded-host")
        own = {*filter(None, (*hosts, urlsplit(portal_url or "").netloc))}
        is_own = origin is None or origin.partition("://")[2] in own
    if not is_own:
        raise HttpError(403, "A page of another site cannot send requests here.")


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
