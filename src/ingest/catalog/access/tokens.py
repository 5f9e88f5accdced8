"""Access tokens, and the browser sessions that they or a provider open. Only digests are stored."""

import hashlib
import re
import secrets
from typing import Literal, NamedTuple, get_args

from sqlalchemy import Connection, delete, func, insert, select, update

from ingest.api.errors import ConfigError, NotFoundError, did_you_mean
from ingest.catalog.store.bulk import fetch_rows
from ingest.catalog.store.runs import PERSON, now
from ingest.catalog.store.tables import holding, live_runs, run, sign_in, token

Role = Literal["reader", "editor", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)

_NAME = re.compile(r"\w[\w.@+-]{0,99}")
_SECRET = re.compile(r"[A-Za-z0-9._~+/=-]{32,}")
_BY_DIGEST = "SELECT name, role FROM token WHERE digest = ? AND revoked_at IS NULL"
_HOLDER = """
    SELECT s.name, s.role FROM sign_in s LEFT JOIN token t ON t.digest = s.token
    WHERE s.digest = ? AND s.expires_at > ? AND t.revoked_at IS NULL
"""


class Caller(NamedTuple):
    """Says who is making a request, and in which role."""

    name: str | None
    """None for an anonymous admin, on a catalog that has no tokens."""
    role: Role

    def may(self, role: Role) -> bool:
        """Return whether the caller has this role or a higher one."""
        return ROLES.index(self.role) >= ROLES.index(role)


class Token(NamedTuple):
    name: str
    role: Role
    created_by: str
    created_at: int
    revoked_at: int | None


def digest_of_secret(secret: str) -> str:
    """Return a secret's digest. It is random and long, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def new_secret() -> str:
    """Return a random token."""
    return f"ingest_{secrets.token_urlsafe(32)}"


def create_token(connection: Connection, name: str, role: Role, person: str) -> str:
    """Store a new token's digest and return the token, which cannot be had again."""
    if name in _active_names(connection):
        raise ConfigError(f"There is a token named {name}. Revoke it, or choose another name.")
    secret = new_secret()
    _store(connection, secret, Token(name, role, person, now(), None))
    return secret


def set_token(connection: Connection, name: str, role: Role, person: str, secret: str) -> bool:
    """Make this secret the token of this name and role, and revoke the one that it replaces.

    Return False, and change nothing, if the secret has been revoked.
    """
    if not _SECRET.fullmatch(secret):
        raise ConfigError(
            "A token is at least 32 random letters, digits and any of . _ ~ + / = -. "
            "`openssl rand -hex 32` makes one."
        )
    digest = digest_of_secret(secret)
    known = connection.execute(select(token).filter_by(digest=digest)).first()
    if known is None:
        if name in _active_names(connection):
            revoke_token(connection, name)
        _store(connection, secret, Token(name, role, person, now(), None))
    elif known.revoked_at is not None:
        return False
    elif known.name != name:
        raise ConfigError(f"That is the token of {known.name}. Give {name} a secret of its own.")
    elif known.role != role:
        connection.execute(update(token).filter_by(digest=digest).values(role=role))
        # A session keeps the role that it began with.
        connection.execute(delete(sign_in).filter_by(token=digest))
    return True


def _store(connection: Connection, secret: str, made: Token) -> None:
    if not _NAME.fullmatch(made.name):
        raise ConfigError("A token's name is 1 to 100 letters, digits and any of . _ @ + -")
    connection.execute(insert(token).values(digest=digest_of_secret(secret), **made._asdict()))
    # It keeps the pipelines of the token that it replaces, but not an old one's leave to use any.
    connection.execute(delete(holding).filter_by(holder=made.name, basis="upgrade"))


def list_tokens(connection: Connection) -> list[Token]:
    """List the tokens, revoked ones included, oldest first."""
    query = select(*(token.c[name] for name in Token._fields)).order_by(token.c.created_at)
    return [Token(*row) for row in connection.execute(query)]


def revoke_token(connection: Connection, name: str) -> None:
    """Revoke a token, which ends its sessions too."""
    if name not in (names := _active_names(connection)):
        raise NotFoundError(f"No token in use is named {name}.{did_you_mean(name, names)}")
    connection.execute(update(token).filter_by(name=name, revoked_at=None).values(revoked_at=now()))


def token_holder(connection: Connection, digest: str) -> Caller | None:
    """Return the holder of the unrevoked token with this digest, if there is one."""
    return next((Caller(*row) for row in fetch_rows(connection, _BY_DIGEST, digest)), None)


def has_tokens(connection: Connection) -> bool:
    """Return whether the catalog has ever had a token.

    Revoked ones count, so that revoking the last does not open the server.
    """
    return bool(fetch_rows(connection, "SELECT 1 FROM token LIMIT 1"))


def _active_names(connection: Connection) -> list[str]:
    return [*connection.scalars(select(token.c.name).filter_by(revoked_at=None))]


def folded(name: str) -> str:
    """Return a name with only ASCII's case lowered: in Unicode, the Kelvin sign's is a `k`."""
    return name.encode(errors="replace").lower().decode()


def usual_spelling(connection: Connection, name: str) -> str:
    """Return a person's name as they first wrote under it, whatever its case, or in lower case."""
    writers = connection.scalars(select(live_runs.c.writer))
    own = [writer for writer in writers if folded(writer) == PERSON + folded(name)]

    def first_run(writer: str) -> int:
        return connection.scalar(select(func.min(run.c.number)).filter_by(writer=writer)) or 0

    # A token's name is not a spelling of a person's, unless it is their address.
    tokens = () if "@" in name else {*connection.scalars(select(token.c.name))}
    own = [writer for writer in own if writer.removeprefix(PERSON) not in tokens]
    return min(own, key=first_run).removeprefix(PERSON) if own else folded(name)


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
    """Return the person whose session this is, if it still holds."""
    # The stored digest covers the whole cookie, so nobody can alter this part of theirs.
    if secret.partition(".")[2] not in ("", rules):
        return None
    rows = fetch_rows(connection, _HOLDER, digest_of_secret(secret), now())
    return next((Caller(*row) for row in rows), None)


def end_session(connection: Connection, secret: str) -> None:
    """End the session with this cookie."""
    connection.execute(delete(sign_in).filter_by(digest=digest_of_secret(secret)))
