"""Browsers that have signed in. Only the digests of their cookies are stored."""

import secrets

from sqlalchemy import Connection, delete, insert

from ingest.catalog.access.tokens import Caller, digest_of_secret
from ingest.catalog.store.bulk import fetch_rows
from ingest.catalog.store.runs import now
from ingest.catalog.store.tables import sign_in

_HOLDER = """
    SELECT s.name, s.role FROM sign_in s LEFT JOIN token t ON t.digest = s.token
    WHERE s.digest = ? AND s.expires_at > ? AND t.revoked_at IS NULL
"""


def begin_session(
    connection: Connection,
    caller: Caller,
    lifetime: int,
    token_digest: str | None = None,
    rules: str = "",
) -> str:
    """Return the cookie's value. It lasts only while the `rules` that gave the role hold."""
    secret = secrets.token_urlsafe(32) + (f".{rules}" if rules else "")
    connection.execute(delete(sign_in).where(sign_in.c.expires_at < now()))
    row = {"digest": digest_of_secret(secret), "token": token_digest, **caller._asdict()}
    connection.execute(insert(sign_in).values(expires_at=now() + lifetime, **row))
    return secret


def signed_in(connection: Connection, secret: str, rules: str) -> Caller | None:
    # The stored digest covers the whole cookie, so nobody can alter this part of theirs.
    if secret.partition(".")[2] not in ("", rules):
        return None
    rows = fetch_rows(connection, _HOLDER, digest_of_secret(secret), now())
    return next((Caller(*row) for row in rows), None)


def end_session(connection: Connection, secret: str) -> None:
    connection.execute(delete(sign_in).filter_by(digest=digest_of_secret(secret)))
