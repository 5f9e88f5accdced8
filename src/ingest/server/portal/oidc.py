"""OpenID Connect's code flow with PKCE, and the role that a person's claims give."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.requests_client import OAuth2Session
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from ingest.catalog import ROLES, Caller, folded
from ingest.server.errors import HttpError, log
from ingest.server.settings import Oidc

_SECONDS, _LEEWAY_SECONDS = 10, 120
_ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)]


class Attempt(msgspec.Struct):
    """One sign-in's secrets, which wait in a cookie while the person is at the provider."""

    next: str
    base: str
    """The portal's address, to which the provider sends the person back."""
    state: str = msgspec.field(default_factory=secrets.token_urlsafe)
    nonce: str = msgspec.field(default_factory=secrets.token_urlsafe)
    verifier: str = msgspec.field(default_factory=lambda: secrets.token_urlsafe(48))

    @property
    def callback(self) -> str:
        return f"{self.base}/sign-in/callback"


class _Provider(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)


def authorization_url(oidc: Oidc, attempt: Attempt) -> str:
    """Return the provider's address that the person is sent to."""
    with _asking(oidc, attempt.callback) as (client, provider):
        url, _ = client.create_authorization_url(
            provider.authorization_endpoint, attempt.state, attempt.verifier, nonce=attempt.nonce
        )
    return str(url)


def claims_for(oidc: Oidc, attempt: Attempt, code: str) -> Mapping[str, Any]:
    """Exchange the provider's code, and return the verified claims about the person."""
    with _asking(oidc, attempt.callback) as (client, provider):
        token = client.fetch_token(
            provider.token_endpoint, code=code, code_verifier=attempt.verifier
        )
        keys = KeySet.import_key_set(_fetched(provider.jwks_uri))
        registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        signed = jwt.decode(token["id_token"], keys, registry=registry)
        expected: Any = {"iss": {"values": [provider.issuer]}, "aud": {"values": [oidc.client_id]}}
        given = {**token, "nonce": attempt.nonce, "client_id": oidc.client_id}
        claims = CodeIDToken(signed.claims, signed.header, expected, given)
        claims.validate(leeway=_LEEWAY_SECONDS)
        # Some providers keep these out of the ID token.
        if provider.userinfo_endpoint and not claims.keys() >= _needed_claims(oidc):
            more = _fetched(provider.userinfo_endpoint, token["access_token"])
            return {**more, **claims} if more.get("sub") == claims["sub"] else claims
        return dict(claims)


def caller_from(oidc: Oidc, claims: Mapping[str, Any]) -> Caller:
    """Return the person with the highest role that the settings give them, or raise."""
    name, groups = claims.get(oidc.name_claim), claims.get(oidc.groups_claim)
    if not isinstance(name, str) or not name.isprintable() or not 0 < len(name.strip()) <= 200:
        raise HttpError(403, f"Your provider gave no usable `{oidc.name_claim}` claim.")
    if oidc.name_claim == "email" and str(claims.get("email_verified")).lower() == "false":
        raise HttpError(403, f"Verify {name} with your provider first.")
    groups = groups if isinstance(groups, list) else [groups]

    def admits(entry: str) -> bool:
        if entry.startswith("group:"):
            return entry.removeprefix("group:") in groups
        if entry == "*" or entry.startswith("*@"):
            return folded(name).endswith(folded(entry[1:]))
        return folded(name) == folded(entry)

    for role in reversed(ROLES):
        if any(map(admits, getattr(oidc, f"{role}s"))):
            return Caller(name.strip(), role)
    raise HttpError(403, f"{name} has no role here. Ask whoever runs this catalog to add you.")


def _needed_claims(oidc: Oidc) -> set[str]:
    entries = (*oidc.readers, *oidc.editors, *oidc.admins)
    needed = {oidc.name_claim, *(oidc.groups_claim for e in entries if e.startswith("group:"))}
    return needed | {"email_verified"} if oidc.name_claim == "email" else needed


@contextmanager
def _asking(oidc: Oidc, callback: str) -> Iterator[tuple[Any, _Provider]]:
    try:
        found = _fetched(f"{oidc.issuer.rstrip('/')}/.well-known/openid-configuration")
        provider = msgspec.convert(found, _Provider)
        if provider.issuer.rstrip("/") != oidc.issuer.rstrip("/"):
            raise ValueError(f"it calls itself {provider.issuer}; correct `oidc.issuer`")
        secret = oidc.client_secret and oidc.client_secret.get_secret_value()
        takes_basic = "client_secret_basic" in provider.token_endpoint_auth_methods_supported
        method = "client_secret_basic" if takes_basic else "client_secret_post"
        with OAuth2Session(
            oidc.client_id,
            secret,
            method if secret else "none",
            scope=" ".join(dict.fromkeys(["openid", *oidc.scopes])),
            redirect_uri=callback,
            code_challenge_method="S256",
            default_timeout=_SECONDS,
        ) as client:
            yield client, provider
    except (OSError, ValueError, KeyError, AuthlibBaseError, JoseError) as error:
        log.warning("Signing in through %s has failed: %r", oidc.issuer, error)
        raise HttpError(
            503 if isinstance(error, OSError) else 403,
            "Signing in through the provider has failed. The server's log says why.",
        ) from None


def _fetched(url: str, token: str | None = None) -> Any:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    reply = requests.get(url, headers=headers, timeout=_SECONDS)
    reply.raise_for_status()
    return msgspec.json.decode(reply.content, type=dict)
