"""`ingest serve` on loopback, in a thread or as a process, and a client for it."""

import json
import re
import signal
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest
import requests

from ingest.catalog import LocalCatalog
from ingest.catalog.store.location import catalog_location
from ingest.server.listen import Server
from ingest.server.settings import Settings


class Api:
    def __init__(self, url, token=None, process=None):
        self.url, self.token, self.process = url, token, process
        self.session = requests.Session()
        self.session.trust_env = False

    def using(self, token):
        return Api(self.url, token, self.process)

    def send(self, method, path, headers=None, **options):
        own = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        own |= {"Content-Type": "application/json"} | (headers or {})
        path = path if path.startswith("/") else f"/api/v1/{path}"
        return self.session.request(method, self.url + path, headers=own, timeout=120, **options)

    def call(self, method, path, status=200, **options):
        reply = self.send(method, path, **options)
        assert reply.status_code == status, reply.text
        assert status == 200 or reply.json()["message"]
        return reply.json()

    def get(self, path, /, status=200, **query):
        return self.call("GET", path, status, params=query)

    def post(self, path, body, status=200, **options):
        return self.call("POST", path, status, json=body, **options)

    def propose(self, entries, status=200, **system):
        """Entries of a metadata file, as DataHub's client sends them."""
        proposals = [as_proposal(entry, **system) for entry in entries]
        return self.post("/aspects?action=ingestProposalBatch", {"proposals": proposals}, status)

    def graphql(self, query, status=200, **variables):
        reply = self.post("/api/graphql", {"query": query, "variables": variables}, status)
        return reply["data"] if status == 200 else reply["message"]


def as_proposal(entry, **system):
    aspect = {"value": json.dumps(entry["aspect"]["json"]), "contentType": "application/json"}
    return entry | {"aspect": aspect, "systemMetadata": system}


def token(work, name, role):
    return work.cli("token", "create", name, "--role", role).stdout.strip()


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextmanager
def serving(work, port=0, auth="none", **settings):
    with LocalCatalog.open(catalog_location(str(work.catalog)), create=True) as catalog:
        server = Server(catalog, Settings(**settings), "127.0.0.1", port, workers=0, auth=auth)
        ready = threading.Event()
        server.on_ready = ready.set
        (thread := threading.Thread(target=server.run_until_stopped)).start()
        try:
            assert ready.wait(60)
            yield Api(server.url)
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serving_in_process(work, *flags, port=0, auth="none"):
    log = work.folder / f"server-{time.time_ns()}.log"
    with log.open("w") as out:
        flags = ("--auth", auth, *flags) if auth else flags
        process = work.spawn("serve", "--port", str(port), "--workers", "1", *flags, stdout=out)
    try:
        wait_until(lambda: "Serving" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        api = Api(re.search(r" at (http\S+)", log.read_text())[1], process=process)
        api.log = log
        yield api
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait(60)


@pytest.fixture
def serve(work):
    """Starts a server on the workspace's catalog, with settings."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(serving(work, **settings))


@pytest.fixture
def api(serve):
    return serve()
