"""Who gets into a server whose catalog has no token, directly and through real nginx."""

import re

import pytest
import requests

from tests.support.proxy import free_port, tls_proxy
from tests.support.served import Api, serving_in_process, token, wait_until

pytestmark = pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
# With this, nothing tells nginx's request from that of a program on the server's machine.
UNMARKED = "proxy_http_version 1.1;"


def statuses_through_nginx(work, api, directives=""):
    """Of a read and of a write, by somebody with no token."""
    port = free_port()
    with tls_proxy(work.folder / "proxy", port, api.url, {}, directives):
        outside = Api(f"https://127.0.0.1:{port}")
        asked = ("GET", "runs"), ("POST", "/aspects?action=ingestProposalBatch")
        options = {"json": {"proposals": []}, "verify": False}
        return {outside.send(method, path, **options).status_code for method, path in asked}


@pytest.mark.parametrize("directives", ["", UNMARKED])
@pytest.mark.parametrize("auth", ["auto", "tokens"])
def test_a_proxy_lets_nobody_in(work, serve, auth, directives):
    api = serve(auth=auth, allowed_hosts=["catalog.test"])
    assert statuses_through_nginx(work, api, directives) == {401}


@pytest.mark.parametrize("allowed", [[], ["catalog.test"]])
def test_an_open_server_refuses_the_proxies_that_it_can_tell(work, serve, allowed):
    api = serve(auth="none", allowed_hosts=allowed)
    assert statuses_through_nginx(work, api) == {403}
    api.call("GET", "runs", 403, headers={"X-Forwarded-For": "192.0.2.7"})
    api.get("runs")


@pytest.mark.parametrize("auth", ["auto", "tokens"])
def test_a_browser_is_led_to_the_sign_in_page(serve, auth):
    page = serve(auth=auth).send("GET", "/")
    assert page.url.endswith("/sign-in")
    assert ("Open the link" in page.text) == (auth == "auto")


def test_the_printed_link_opens_the_portal_until_there_is_a_token(work):
    with serving_in_process(work, auth=None) as api, requests.Session() as browser:
        link = wait_until(lambda: re.search(r"Open (\S+=(\S+))\n", api.log.read_text()))
        browser.trust_env = False
        assert "out of date" in browser.get(link[1] + "é").text
        api.get("runs", 401)
        api.using("wrong").get("runs", 401)
        assert browser.get(link[1]).url == f"{api.url}/"
        api.using(link[2]).post("/aspects?action=ingestProposalBatch", {"proposals": []})

        form = api.send("GET", "/sign-in").text
        fields = {"csrf": re.search(r'name="csrf" value="(\w+)"', form)[1], "token": link[2]}
        assert api.session.post(f"{api.url}/sign-in", fields).url == f"{api.url}/"

        token(work, "ann", "admin")
        assert "out of date" in browser.get(link[1]).text
        assert browser.get(api.url).url.endswith("/sign-in")
        api.using(link[2]).get("runs", 401)


@pytest.mark.parametrize("auth", ["auto", "none"])
def test_anonymous_admins_are_refused_beyond_loopback(work, auth):
    assert "token create" in work.cli("serve", "--host", "0.0.0.0", "--auth", auth, code=2).output
