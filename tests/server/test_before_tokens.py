"""Who gets into a server whose catalog has no token, directly and through real nginx."""

import http.client
import os
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from ingest.server.local_programs import LocalPrograms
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


# Like `socat TCP-LISTEN:0,fork`, it leaves the listening to the parent.
FORKING_PROXY = """
import os, socket, sys
listener = socket.create_server(("0.0.0.0", 0))
print(listener.getsockname()[1], flush=True)
caller, _ = listener.accept()
if os.fork():
    sys.exit(os.wait()[1])
listener.close()
server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
server.sendall(caller.recv(65536))
caller.sendall(server.makefile("rb").readline() + b"\\r\\n")
"""


def test_a_proxy_that_forks_for_each_caller_lets_nobody_in(serve):
    command = [sys.executable, "-c", FORKING_PROXY, str(urlsplit(serve(auth="auto").url).port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
        assert curl(Api(f"http://127.0.0.1:{int(proxy.stdout.readline())}")) == 403


# Prints the status of each of many connections, of which several are open at once.
CLIENT = """
import socket, sys
from concurrent.futures import ThreadPoolExecutor
def status(_):
    with socket.create_connection((sys.argv[1], int(sys.argv[2]))) as server:
        server.sendall(b"GET /api/v1/runs HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n")
        return server.makefile().readline().split()[1]
print(*ThreadPoolExecutor(8).map(status, range(24)))
"""


@pytest.mark.parametrize(
    ("host", "targets"), [("127.0.0.1", ["127.0.0.1", "::ffff:127.0.0.1"]), ("::1", ["::1"])]
)
def test_many_short_connections_get_in_over_ipv4_and_ipv6(work, host, targets):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("This machine has no IPv6")
    with serving_in_process(work, "--host", host, "--workers", "0", auth=None) as api:
        for target in targets:
            command = [sys.executable, "-c", CLIENT, target, str(urlsplit(api.url).port)]
            assert subprocess.check_output(command, text=True).split() == ["200"] * 24


LOOK_UP = """
import os, socket, sys
from ingest.server.local_programs import LocalPrograms
if sys.argv[1] == "nameless":
    os.setuid(1000680000)
programs = LocalPrograms()
with socket.create_server(("127.0.0.1", 0)) as listener:
    server = listener.getsockname()
    with socket.socket() as client:
        client.connect(server)
        ip, port = client.getsockname()
        print(programs.is_own(("127.0.0.2", port), server), programs.is_own((ip, port), server))
    print(programs.is_own((ip, port), server))
"""


@pytest.mark.parametrize("user", ["own", "nameless"])
def test_an_answer_is_for_one_connection_and_not_for_its_port(user):
    if user == "nameless" and os.geteuid() != 0:
        pytest.skip("Only root can run a program as another user")
    said = subprocess.check_output([sys.executable, "-c", LOOK_UP, user], text=True)
    assert said.split() == ["False", "True", "False"]


def test_a_busy_connection_is_looked_up_once(serve, monkeypatch):
    asked = []
    monkeypatch.setattr("ingest.server.local_programs._REMEMBERED_SECONDS", 600)
    monkeypatch.setattr(LocalPrograms, "_look_up", lambda *ends: not asked.append(ends))
    api = serve(auth="auto")
    for _ in range(3):
        api.get("runs")
    assert len(asked) == 1


def test_a_client_that_offers_http2_as_java_does_can_write(api, caplog):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    headers = offer | {"Content-Type": "application/json"}
    connection = http.client.HTTPConnection(urlsplit(api.url).netloc, timeout=60)
    for padding in (0, 1_000_000, 0):
        body = '{"proposals": []}' + " " * padding
        connection.request("POST", "/aspects?action=ingestProposalBatch", body, headers)
        reply = connection.getresponse()
        assert reply.status == 200, reply.read()
        reply.read()
    connection.close()
    assert "upgrade" not in caplog.text
