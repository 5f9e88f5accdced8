"""A BigQuery emulator, behind a proxy that counts calls, injects faults and fills its gaps."""

import json
import os
import re
import secrets
import shutil
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import requests
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery

from benchmarks.environments import python_with
from benchmarks.servers import free_port
from tests.support.servers import installing
from tests.support.workspace import step, urn

_PACKAGES = (
    "local-bigquery==0.3.2",
    "duckdb==1.5.5",
    *(f"duckdb-extension-{name}==1.5.5" for name in ("icu", "ducklake", "spatial")),
)
_EMULATOR = Path(__file__).with_name("bigquery_emulator.py")
_EXTENSIONS = (
    "import duckdb as d; print(f'v{d.__version__}/' + d.sql('pragma platform').fetchone()[0])"
)


@pytest.fixture(scope="session")
def bigquery_server():
    with installing("local-bigquery"):
        python = python_with(*_PACKAGES, version="3.13")
    with tempfile.TemporaryDirectory() as folder:
        # With its extensions in place, DuckDB has nothing to download.
        version = subprocess.check_output([python, "-c", _EXTENSIONS], text=True).strip()
        extensions = Path(folder, ".duckdb/extensions", version)
        extensions.mkdir(parents=True)
        for file in python.parents[1].glob("lib/*/site-packages/duckdb_ext*/**/*.duckdb_extension"):
            shutil.copy(file, extensions)
        port = free_port()
        flags = f"--host 127.0.0.1 --port {port} --grpc-port {free_port()} --data-dir {folder}/data"
        with Path(folder, "log").open("w") as log:
            command = [python, "-P", _EMULATOR, *flags.split()]
            variables = os.environ | {"HOME": folder}
            process = subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log)
        try:
            address, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 120
            while not _answers(address):
                alive = process.poll() is None and time.monotonic() < deadline
                assert alive, Path(folder, "log").read_text()
                time.sleep(0.3)
            yield address
        finally:
            process.kill()
            process.wait(60)


def _answers(address):
    try:
        return requests.get(f"{address}/bigquery/v2/projects/any/datasets", timeout=30).ok
    except requests.ConnectionError:
        return False


def refusal(code, reason, message="Refused."):
    error = {"code": code, "message": message, "errors": [{"reason": reason, "message": message}]}
    return code, {"error": error}


class Cloud:
    """A project of its own on the emulator. With no emulator, it has only its set answers."""

    def __init__(self, emulator):
        self.emulator, self.project = emulator, f"shop-{secrets.token_hex(3)}"
        self.client = bigquery.Client(
            self.project, AnonymousCredentials(), client_options={"api_endpoint": emulator}
        )
        self.calls = []
        """Each as its path and its body."""
        self.headers = []
        self.rewrites = {}
        """Text in a request, and what the emulator gets in its place."""
        self._answers = []

    def answer(self, pattern, *answers):
        """To requests that match, give these in turn and the last for ever. None passes one on."""
        self._answers.insert(0, (pattern, [*answers]))

    def sql(self, script):
        self.client.query_and_wait(script)

    def add(self, name, **resource):
        dataset, _, table = name.partition(".")
        place = {"projectId": self.project, "datasetId": dataset}
        url = f"{self.emulator}/bigquery/v2/projects/{self.project}/datasets"
        if table:
            url, body = f"{url}/{dataset}/tables", {"tableReference": place | {"tableId": table}}
        else:
            body = {"datasetReference": place}
        answer = requests.post(url, json=resource | body, timeout=60)
        assert answer.ok, answer.text

    def source(self, type="bigquery", **options):
        endpoint = {"api_endpoint": self.address}
        return step(
            type, **{"project_ids": [self.project], "extra_client_options": endpoint} | options
        )

    def urn(self, name):
        return urn(f"{self.project}.{name}", "bigquery")

    def serve(self, method, path, body):
        self.calls.append(f"{path} {body}")
        for pattern, answers in self._answers:
            if re.search(pattern, f"{path} {body}"):
                if answer := answers.pop(0) if len(answers) > 1 else answers[0]:
                    return answer[0], json.dumps(answer[1]).encode()
                break
        if not self.emulator:
            return 404, json.dumps(refusal(404, "notFound", path)[1]).encode()
        for text, other in self.rewrites.items():
            body = body.replace(text, other)
        headers = {"Content-Type": "application/json"}
        passed = requests.request(
            method, self.emulator + path, data=body, headers=headers, timeout=120
        )
        return passed.status_code, passed.content


@pytest.fixture
def cloud(bigquery_server):
    cloud = Cloud(bigquery_server)
    yield from proxied(cloud)
    requests.delete(f"{bigquery_server}/projects/{cloud.project}", timeout=60).raise_for_status()


def proxied(cloud):
    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            cloud.headers.append(self.headers)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            code, content = cloud.serve(self.command, self.path, body)
            self.send_response(code)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        cloud.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}).start()
        yield cloud
        server.shutdown()
