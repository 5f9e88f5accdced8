"""Who is calling, and which requests a browser must not be able to make."""

import base64
import binascii
import ipaddress
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from ingest.catalog.access import tokens
from ingest.catalog.access.sign_ins import signed_in
from ingest.catalog.access.tokens import Caller
from ingest.catalog.store.database import Database
from ingest.server.portal.cookies import SESSION, cookie
from ingest.server.routing import Refusal

ANYBODY = Caller(None, "admin")
NOBODY = Caller(None, "reader")
"""On a route that needs no role."""
_FROM_A_PROXY = ("forwarded", "x-forwarded-for", "x-real-ip")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".") == "localhost"


class Gate:
    def __init__(
        self, database: Database, allowed_hosts: Collection[str], *, guarded: bool, rules: str
    ) -> None:
        self._database = database
        self._allowed_hosts = {_host_in(host) for host in allowed_hosts}
        self._guarded, self._rules = guarded, rules

    def admit(self, headers: Mapping[str, str]) -> Caller:
        """It reads the catalog, so a token counts from the moment that it is made or revoked."""
        with self._database.glancing() as connection:
            self._guarded = self._guarded or tokens.has_tokens(connection)
            if not self._guarded:
                self._refuse_foreign_host(headers.get("host", ""))
                if not self._allowed_hosts and any(name in headers for name in _FROM_A_PROXY):
                    raise Refusal(403, "Behind a proxy, this server needs tokens. Create one.")
                return ANYBODY
            if not (secret := _secret_in(headers.get("authorization", ""))):
                session = cookie(headers, SESSION)
                if session and (caller := signed_in(connection, session, self._rules)):
                    return caller
                raise Refusal(401, "This server needs a token: send Authorization: Bearer TOKEN.")
            if caller := tokens.holder_of(connection, tokens.digest_of_secret(secret)):
                return caller
        raise Refusal(401, "The token is not known, or has been revoked.")

    def _refuse_foreign_host(self, header: str) -> None:
        """Any site can point a name of its own at this machine."""
        if not is_loopback(host := _host_in(header)) and host not in self._allowed_hosts:
            raise Refusal(
                403,
                f"Without tokens, this server answers only to localhost, and not to {host[:100]}. "
                "Create a token, or add the name to `allowed_hosts`.",
            )


def refuse_cross_site(headers: Mapping[str, str]) -> None:
    """Browsers say where a request comes from; other clients say nothing."""
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    if site:
        is_own = site in ("same-origin", "none")
    else:
        is_own = origin is None or origin.partition("://")[2] == headers.get("host")
    if not is_own:
        raise Refusal(403, "A page of another site cannot send requests here.")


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
    except (binascii.Error, ValueError):
        return ""
