"""Signing in through a real TLS proxy, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support import shop
from tests.support.oidc import providing
from tests.support.proxy import free_port, tls_proxy
from tests.support.served import token
from tests.support.workspace import urn

PAGE = "/search?q=orders"
FORWARDING = {"Host": "$host", "X-Forwarded-Proto": "$scheme"}
FORM = """target => {
  const form = Object.assign(document.createElement("form"), {method: "post", action: target});
  document.body.appendChild(form).submit();
}"""


@pytest.mark.parametrize(
    ("has_url", "headers"),
    [(True, {}), (False, FORWARDING), (False, {})],
    ids=["portal.url", "forwarded", "bare"],
)
def test_signing_in_and_out(browser_server, work, serve, has_url, headers):
    work.replay([shop.described(urn("orders"))])
    secret, port = token(work, "bob", "editor"), free_port()
    site = f"https://localhost:{port}"
    with providing() as provider:
        oidc = provider.settings(editors="*@example.com")
        api = serve(oidc=oidc, portal={"url": site} if has_url else {})
        with (
            tls_proxy(work.folder / "proxy", port, api.url, headers),
            browser_server.new_context(base_url=site, ignore_https_errors=True) as browser,
        ):

            def secure_cookies():
                assert all(cookie["secure"] and cookie["httpOnly"] for cookie in browser.cookies())
                return {cookie["name"]: cookie["value"] for cookie in browser.cookies()}

            first, second, other = (browser.new_page() for _ in range(3))
            for tab in (first, second):
                tab.goto(PAGE)
            first.get_by_text("Continue with single sign-on").click()
            expect(first).to_have_url(site + PAGE)
            earlier = secure_cookies()["ingest_session"]

            # Its form is from before that sign-in.
            second.get_by_label("Access token").fill(secret)
            second.get_by_role("button", name="Sign in").click()
            expect(second).to_have_url(site + PAGE)
            cookies = secure_cookies()
            assert cookies.keys() == {"ingest_session", "ingest_visitor"}
            api.call("GET", "runs", 401, headers={"Cookie": f"ingest_session={earlier}"})

            # The provider stands in for any other site.
            other.goto(f"{provider.url}/keys")
            with other.expect_response(f"{site}/sign-out") as refused:
                other.evaluate(FORM, f"{site}/sign-out")
            assert refused.value.status == 403
            assert secure_cookies() == cookies
            assert second.reload().url == site + PAGE

            first.locator("details", has_text="Sign out").locator("summary").click()
            first.get_by_role("button", name="Sign out").click()
            expect(first).to_have_url(f"{site}/sign-in")
            assert secure_cookies().keys() == {"ingest_visitor"}
            assert work.query("SELECT name FROM sign_in") == []
