"""Finds out who is calling, and refuses the requests that a browser must not be able to make."""

import base64
import hmac
import ipaddress
import re
from collections.abc import Mapping
from typing import Literal
from urllib.parse import urlsplit

from ingest.catalog import Caller, LocalCatalog, digest_of_secret, new_secret
from ingest.server.errors import HttpError
from ingest.server.portal.cookies import SESSION, cookie
from ingest.server.settings import Settings

Auth = Literal["auto", "tokens", "none"]
"""Who gets in before the catalog has a token: a temporary token's holder, nobody, or anybody."""

ANYBODY = Caller(None, "admin")
NOBODY = Caller(None, "reader")
"""On a route that needs no role."""
_FROM_A_PROXY = ("forwarded", "x-forwarded-for", "x-real-ip", "via")


def is_loopback(host: str) -> bool:
    """Return whether a host name or address means this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".") == "localhost"


class Authenticator:
    """Identifies callers by their token or session.

    A proxy's request can be the same, byte for byte, as that of a program on this machine. So a
    loopback address admits nobody unless `auth` is `none`.
    """

    def __init__(self, catalog: LocalCatalog, settings: Settings, auth: Auth) -> None:
        self._catalog = catalog
        self._allowed_hosts = {_host_in(host) for host in settings.allowed_hosts}
        self._rules = settings.oidc.fingerprint() if settings.oidc else ""
        self.is_open = auth == "none" and not settings.oidc
        self.temporary_token = new_secret() if auth == "auto" and not settings.oidc else ""
        self.refresh()

    @property
    def admits_anonymous(self) -> bool:
        """Whether anybody can be an admin without a stored token or a provider's sign-in."""
        return self.is_open or bool(self.temporary_token)

    def refresh(self) -> None:
        """End anonymous access for good if the catalog has got a token."""
        if self.admits_anonymous and self._catalog.has_tokens():
            self.is_open, self.temporary_token = False, ""

    def admit(self, headers: Mapping[str, str], http_version: str) -> Caller:
        """Return the caller, or raise.

        It reads the catalog, so a token counts from the moment that it is made or revoked.
        """
        self.refresh()
        if self.is_open:
            self._refuse_foreign_host(headers.get("host", ""))
            # By default nginx adds no header, but it speaks HTTP/1.0, which clients have left.
            if http_version == "1.0" or any(name in headers for name in _FROM_A_PROXY):
                raise HttpError(403, "Behind a proxy, this server needs tokens. Create one.")
            return ANYBODY
        secret = _secret_in(headers.get("authorization", ""))
        session = cookie(headers, SESSION)
        if self.temporary_token:
            if is_same_secret(secret or session, self.temporary_token):
                return ANYBODY
            raise HttpError(
                401,
                "This server needs a token: send Authorization: Bearer TOKEN. `ingest serve` "
                "printed one when it started, and `ingest token create` makes one that lasts.",
            )
        if not secret:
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


def is_same_secret(given: str, expected: str) -> bool:
    """Compare two secrets in constant time."""
    return hmac.compare_digest(digest_of_secret(given), digest_of_secret(expected))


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
