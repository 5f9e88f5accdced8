import pytest
from joserfc.jwk import ECKey

from tests.support import shop
from tests.support.oidc import providing
from tests.support.portal import Visitor
from tests.support.served import token
from tests.support.workspace import urn

ROLES = {"readers": "*@example.com", "editors": "Bob@example.com", "admins": "group:data"}


@pytest.fixture
def provider():
    with providing() as running:
        yield running


@pytest.fixture
def visitor(serve, provider):
    return Visitor(serve(oidc=provider.settings(**ROLES)))


@pytest.mark.parametrize(
    ("claims", "userinfo", "shown"),
    [
        ({}, {}, "ann@example.com Reader"),
        ({"email": "bob@Example.com"}, {}, "bob@example.com Editor"),
        ({"groups": ["data"]}, {}, "ann@example.com Admin"),
        ({}, {"groups": "data"}, "ann@example.com Admin"),
        ({}, {"groups": "data", "sub": "other"}, "ann@example.com Reader"),
    ],
)
def test_claims_give_the_highest_role_that_lists_them(provider, visitor, claims, userinfo, shown):
    assert "Continue with single sign-on" in visitor.read("/runs")
    provider.claims, provider.userinfo = provider.claims | claims, userinfo
    assert shown in visitor.read("/sign-in/start?next=/runs")
    assert '"total":0' in visitor.get("/api/v1/search")


@pytest.mark.parametrize(
    "claims",
    [
        {"email": "eve@notexample.com"},
        {"email": "group:data"},
        {"email": None},
        {"email_verified": False},
        {"aud": "another"},
        {"iss": "https://other.example"},
        {"nonce": "old"},
        {"exp": 1},
        None,
    ],
)
def test_a_token_that_is_not_ours_or_a_person_with_no_role_is_refused(provider, visitor, claims):
    if claims is None:
        provider.signing_key = ECKey.generate_key("P-256", {"kid": "one"})
    provider.claims |= claims or {}
    visitor.get("/sign-in/start", 403)
    assert "Access token" in visitor.read("/runs")


def test_an_address_that_only_userinfo_calls_unverified_is_refused(provider, visitor):
    provider.claims["groups"], provider.userinfo = [], {"email_verified": False}
    assert "Verify ann@example.com" in visitor.read("/sign-in/start", 403)


def test_a_look_alike_letter_is_another_address(serve, provider):
    provider.claims["email"] = "\N{KELVIN SIGN}im@example.com"
    visitor = Visitor(serve(oidc=provider.settings(admins="kim@example.com")))
    assert "no role" in visitor.read("/sign-in/start", 403)


def test_signing_in_moves_to_the_portals_own_address_first(serve, provider):
    api = serve(oidc=provider.settings(**ROLES), portal={"url": "https://catalog.example"})
    moved = api.send("GET", "/sign-in/start?next=/runs", allow_redirects=False).headers["Location"]
    assert moved == "https://catalog.example/sign-in/start?next=%2Fruns&moved=true"


@pytest.mark.parametrize(("admins", "status"), [("group:data", 200), ("group:other", 401)])
def test_a_sign_in_ends_when_the_lists_of_roles_change(serve, provider, visitor, admins, status):
    provider.claims |= {"groups": ["data"]}
    visitor.get("/sign-in/start")
    restarted = serve(oidc=provider.settings(**ROLES | {"admins": admins}))
    assert visitor.session.get(f"{restarted.url}/api/v1/search").status_code == status


def test_a_callback_that_this_browser_did_not_begin_is_refused(visitor):
    assert "begun elsewhere" in visitor.read("/sign-in/callback?code=x&state=y", 403)


@pytest.mark.parametrize("ending", ["revoked", "expired", "signed out"])
def test_a_sign_in_by_token_ends(work, api, ending):
    work.replay([shop.described(urn("a"))])
    secret, visitor = token(work, "ann", "editor"), Visitor(api)
    assert "not known" in visitor.post("/sign-in", 403, "/", token="wrong")
    assert "ann Editor" in visitor.post("/sign-in", 200, "/", token=f" {secret}\n")
    cookie = visitor.session.cookies["ingest_session"]
    assert cookie not in str(work.query("SELECT * FROM sign_in"))
    assert "needs the admin role" in visitor.read("/analytics", 403)
    if ending == "revoked":
        work.cli("token", "revoke", "ann")
    elif ending == "expired":
        work.query("UPDATE sign_in SET expires_at = 1")
    else:
        visitor.post("/sign-out")
    assert (
        api.send("GET", "runs", headers={"Cookie": f"ingest_session={cookie}"}).status_code == 401
    )


@pytest.mark.parametrize("target", ["//other.example", "/\\other.example", "https://other.example"])
def test_signing_in_leads_to_no_other_site(api, target):
    reply = api.send("GET", "/sign-in", params={"next": target}, allow_redirects=False)
    assert reply.headers["Location"] == "/"


def test_behind_https_cookies_are_secure(serve):
    cookie = serve(portal={"url": "https://catalog.example"}).send("GET", "/").headers["Set-Cookie"]
    assert all(flag in cookie for flag in ("HttpOnly", "SameSite=Lax", "Secure"))
