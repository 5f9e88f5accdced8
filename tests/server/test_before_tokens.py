"""Who gets into a server whose catalog has no token, directly and through real nginx."""

import os
import subprocess

import pytest

from tests.support.proxy import free_port, tls_proxy
from tests.support.served import Api, serving_in_process, token
from tests.support.servers import program

pytestmark = pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
# With this, nothing tells nginx's request from that of a program on the server's machine.
UNMARKED = "proxy_http_version 1.1;"


def statuses_through_nginx(work, api, directives=""):
    """Of a read and of a write, by somebody with no token."""
    port = free_port()
    with tls_proxy(work.folder / "proxy", port, api.url, {}, directives, host="0.0.0.0"):
        outside = Api(f"https://127.0.0.1:{port}")
        asked = ("GET", "runs"), ("POST", "/aspects?action=ingestProposalBatch")
        options = {"json": {"proposals": []}, "verify": False}
        return {outside.send(method, path, **options).status_code for method, path in asked}


@pytest.mark.parametrize("directives", ["", UNMARKED])
@pytest.mark.parametrize("auth", ["auto", "tokens"])
def test_a_proxy_lets_nobody_in(work, serve, auth, directives):
    api = serve(auth=auth, allowed_hosts=["catalog.test"])
    assert statuses_through_nginx(work, api, directives) == {403 if auth == "auto" else 401}


@pytest.mark.parametrize("allowed", [[], ["catalog.test"]])
def test_an_open_server_refuses_the_proxies_that_it_can_tell(work, serve, allowed):
    api = serve(auth="none", allowed_hosts=allowed)
    assert statuses_through_nginx(work, api) == {403}
    api.call("GET", "runs", 403, headers={"X-Forwarded-For": "192.0.2.7"})
    api.get("runs")


def test_a_closed_server_leads_a_browser_to_the_sign_in_page(serve):
    assert serve(auth="tokens").send("GET", "/").url.endswith("/sign-in")


def curl(api, **options):
    command = [
        program("curl", "curl"),
        "-qs",
        "--noproxy",
        "*",
        "-o",
        os.devnull,
        "-w",
        "%{http_code}",
    ]
    return int(subprocess.check_output([*command, f"{api.url}/api/v1/runs"], **options))


def test_the_users_own_programs_get_in_until_there_is_a_token(work):
    with serving_in_process(work, auth=None) as api:
        api.post("/aspects?action=ingestProposalBatch", {"proposals": []})
        assert curl(api) == 200
        token(work, "ann", "admin")
        assert curl(api) == 401


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can run a program as another user")
@pytest.mark.parametrize(("auth", "status"), [("auto", 403), ("none", 200)])
def test_another_users_program_gets_in_only_if_that_is_chosen(serve, auth, status):
    assert curl(serve(auth=auth), user="nobody", cwd="/") == status


@pytest.mark.parametrize("auth", ["auto", "none"])
def test_anonymous_admins_are_refused_beyond_loopback(work, auth):
    assert "token create" in work.cli("serve", "--host", "0.0.0.0", "--auth", auth, code=2).output
