"""Signs people in by a token or through a provider, and out again."""

import base64
import hmac
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

import msgspec

from ingest.api.errors import NotFoundError
from ingest.catalog import Caller, digest_of_secret
from ingest.io.times import HOUR
from ingest.server.errors import HttpError
from ingest.server.limits import Text
from ingest.server.portal.cookies import (
    ATTEMPT,
    SESSION,
    VISITOR,
    VISITOR_SECONDS,
    cookie,
    cookies,
    setting,
)
from ingest.server.portal.rendering import EmptyForm, address, redirect, render
from ingest.server.routing import Call, Reply, Routes
from ingest.server.settings import Oidc, Portal

routes = Routes(pages=True)

_ATTEMPT_SECONDS = 900
# Proxies commonly refuse a header of over 8 kB.
_ATTEMPTS_BYTES = 6500
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]{0,2000}")


class Onward(msgspec.Struct):
    next: Text = "/"

    @property
    def target(self) -> str:
        return self.next if _OWN_PATH.fullmatch(self.next) else "/"


class Start(Onward):
    moved: bool = False
    """A proxy may change the Host header, and the redirects would never end."""


class TokenForm(Onward):
    token: Text = ""


class Callback(msgspec.Struct):
    code: Text = ""
    state: Text = ""
    error: Text = ""


@routes.add("GET /sign-in", None)
def sign_in_page(call: Call, query: Onward) -> Reply:
    """Show the sign-in form, or go on if the server asks for no token."""
    if call.request.is_open:
        return redirect(query.target)
    return _form(call, query)


@routes.add("POST /sign-in", None)
def sign_in_by_token(call: Call, form: TokenForm) -> Reply:
    """Open a session for a token's holder."""
    digest = digest_of_secret(form.token.strip())
    if (caller := call.catalog.token_holder(digest)) is None:
        reply = _form(call, form, "That token is not known, or has been revoked.")
        reply.status = 403
        return reply
    call.start_writing()
    return _admit(call, call.settings.portal, caller, form.target, digest)


@routes.add("GET /sign-in/start", None, "long")
def go_to_provider(call: Call, query: Start) -> Reply:
    """Send the person to the provider."""
    # Importing Authlib would slow the start of every worker.
    from ingest.server.portal import oidc

    base = (call.settings.portal.url or "").rstrip("/")
    if not query.moved and urlsplit(base).netloc not in ("", call.request.headers.get("host")):
        # The cookie has to be on the host that the provider sends the person back to.
        return redirect(address(f"{base}/sign-in/start", next=query.target, moved="true"))
    attempt = oidc.Attempt(query.target, base or call.request.origin)
    url = oidc.authorization_url(_oidc(call), attempt)
    kept = base64.urlsafe_b64encode(msgspec.json.encode(attempt)).decode().rstrip("=")
    portal = call.settings.portal
    dropped = (setting(portal, name, "", 0) for name in _crowded_out(call, len(kept)))
    own = setting(portal, _attempt_cookie(attempt.state), kept, _ATTEMPT_SECONDS)
    return redirect(url, own, *dropped)


@routes.add("GET /sign-in/callback", None, "long")
def back_from_provider(call: Call, query: Callback) -> Reply:
    """Open a session for the person whom the provider has sent back."""
    from ingest.server.portal import oidc

    settings, name = _oidc(call), _attempt_cookie(query.state)
    try:
        kept = base64.urlsafe_b64decode(cookie(call.request.headers, name) + "==")
        attempt = msgspec.json.decode(kept, type=oidc.Attempt)
    except ValueError:
        attempt = oidc.Attempt("/", "")
    if not hmac.compare_digest(attempt.state.encode(), query.state.encode()):
        raise HttpError(403, "This sign-in took too long, or was begun elsewhere. Sign in again.")
    if query.error or not query.code:
        reason = query.error[:100] or "no code"
        raise HttpError(403, f"Your provider has not signed you in: {reason}.")
    caller = oidc.caller_from(settings, oidc.claims_for(settings, attempt, query.code))
    # Only `sub` is an id in which case counts.
    if caller.name and settings.name_claim != "sub":
        caller = caller._replace(name=call.catalog.usual_spelling(caller.name))
    # A request from the provider's site may not show that the portal's address is https.
    portal = call.settings.portal.model_copy(update={"url": attempt.base})
    reply = _admit(call, portal, caller, Onward(attempt.next).target)
    reply.headers.append(setting(portal, name, "", 0))
    return reply


@routes.add("POST /sign-out", "reader", "write")
def sign_out(call: Call, form: EmptyForm) -> Reply:
    """End the browser's session."""
    call.catalog.end_session(cookie(call.request.headers, SESSION))
    return redirect("/sign-in", setting(call.settings.portal, SESSION, "", 0))


def _form(call: Call, onward: Onward, problem: str | None = None) -> Reply:
    has_provider = bool(call.settings.oidc)
    values = {"next": onward.target, "has_provider": has_provider, "problem": problem}
    return render(call, "sign_in", None, **values)


def _admit(
    call: Call, portal: Portal, caller: Caller, target: str, token_digest: str | None = None
) -> Reply:
    """Open a session in place of the browser's earlier one, and send the person on."""
    headers, rules = call.request.headers, "" if token_digest else _oidc(call).fingerprint()
    with call.catalog.transaction() as catalog:
        catalog.end_session(cookie(headers, SESSION))
        secret = catalog.begin_session(caller, portal.session_hours * HOUR, token_digest, rules)
    reply = redirect(target, setting(portal, SESSION, secret, portal.session_hours * 3600))
    # It may have been set before anything showed that it should be `Secure`.
    if re.fullmatch(r"[\w-]+", visitor := cookie(headers, VISITOR), re.ASCII):
        reply.headers.append(setting(portal, VISITOR, visitor, VISITOR_SECONDS))
    return reply


def _attempt_cookie(state: str) -> str:
    """Return the name of one attempt's cookie. Each has its own, as several tabs may sign in."""
    return f"{ATTEMPT}_{digest_of_secret(state)[:12]}"


def _crowded_out(call: Call, size: int) -> Iterator[str]:
    """Yield the oldest attempts' cookies, for which a request has no room beside a new one."""
    for name, value in reversed(cookies(call.request.headers).items()):
        if re.fullmatch(f"{ATTEMPT}_[0-9a-f]+", name):
            size += len(name) + len(value)
            if size > _ATTEMPTS_BYTES:
                yield name


def _oidc(call: Call) -> Oidc:
    if call.settings.oidc is None:
        raise NotFoundError("This server has no provider to sign in through.")
    return call.settings.oidc
