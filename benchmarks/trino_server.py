"""A Trino server on loopback, for benchmarks and tests."""

import hashlib
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from trino.dbapi import connect
from trino.exceptions import Error, HttpError

from benchmarks.environments import CACHE, install, one_at_a_time
from benchmarks.servers import QUICK_JAVA, free_port, running

RELEASE = 434
PASSWORD = "p$@#/w:rd%41"
# The login `guest` may not see the tables named `secret`, or the queries of others.
_RULES = {
    "tables": [
        {"user": "guest", "table": "secret", "privileges": []},
        {"privileges": ["SELECT", "INSERT", "DELETE", "UPDATE", "OWNERSHIP", "GRANT_SELECT"]},
    ],
    "queries": [{"user": "guest", "allow": ["execute"]}, {"allow": ["execute", "view"]}],
}


class Trino(NamedTuple):
    port: int
    """It takes any login, without a password."""
    tls_port: int
    """It takes `admin`, with `PASSWORD`."""
    certificate: Path


def execute(port: int, *statements: str) -> None:
    with closing(connect("127.0.0.1", port, "admin", catalog="memory")) as connection:
        for statement in statements:
            connection.cursor().execute(statement).fetchall()


@contextmanager
def trino() -> Iterator[Trino]:
    """Its catalogs are `memory` and the Iceberg catalog `lake`."""
    prefix = CACHE / f"trino-server-{RELEASE}"
    home = prefix / "opt/trino-server"
    with one_at_a_time(prefix.name):
        if not home.exists():
            package = f"trino-server={RELEASE}"
            install("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", package)
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        server = Trino(port, free_port(), folder / "certificate.pem")
        _configure(folder, home, server)
        _make_login(folder, server.certificate)
        command = [
            *(prefix / "lib/jvm/bin/java", "-Xmx1g", "-XX:+UseG1GC", *QUICK_JAVA),
            *("-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties"),
            *("-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"),
        ]
        with running(command, folder, port):
            _wait_for_queries(port)
            yield server


def _configure(folder: Path, home: Path, server: Trino) -> None:
    port = server.port
    files = {
        "config": {
            "coordinator": "true",
            "node.environment": "test",
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "http-server.http.port": port,
            "http-server.https.enabled": "true",
            "http-server.https.port": server.tls_port,
            "http-server.https.keystore.path": "keystore.pem",
            "http-server.authentication.type": "PASSWORD",
            "http-server.authentication.allow-insecure-over-http": "true",
            "internal-communication.shared-secret": "for-one-node",
            "http-server.log.enabled": "false",
            "discovery.uri": f"http://127.0.0.1:{port}",
            "plugin.dir": folder / "plugin",
            "query.max-history": 1000,
            "web-ui.enabled": "false",
        },
        "access-control": {"access-control.name": "file", "security.config-file": "etc/rules.json"},
        "password-authenticator": {
            "password-authenticator.name": "file",
            "file.password-file": "passwords",
        },
        "catalog/memory": {"connector.name": "memory"},
        "catalog/lake": {
            "connector.name": "iceberg",
            "iceberg.catalog.type": "TESTING_FILE_METASTORE",
            "hive.metastore.catalog.dir": (folder / "lake").as_uri(),
        },
    }
    (folder / "etc/catalog").mkdir(parents=True)
    (folder / "etc/rules.json").write_text(json.dumps(_RULES))
    for name, settings in files.items():
        lines = (f"{key}={value}\n" for key, value in settings.items())
        (folder / f"etc/{name}.properties").write_text("".join(lines))
    (folder / "plugin").mkdir()
    for name in ("memory", "iceberg", "password-authenticators"):
        (folder / "plugin" / name).symlink_to(home / "plugin" / name)


def _make_login(folder: Path, certificate: Path) -> None:
    digest = hashlib.pbkdf2_hmac("sha1", PASSWORD.encode(), b"salt", 1000)
    (folder / "passwords").write_text(f"admin:1000:{b'salt'.hex()}:{digest.hex()}\n")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -subj /CN=trino"
    names = ("-addext", "subjectAltName=IP:127.0.0.1")
    command = [*request.split(), *names, "-out", str(certificate)]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "keystore.pem").write_text((folder / "key.pem").read_text() + certificate.read_text())


def _wait_for_queries(port: int) -> None:
    """The port opens well before the server has a node to run a query on."""
    deadline = time.monotonic() + 300
    while True:
        try:
            return execute(port, "CREATE TABLE default.t AS SELECT 1 n", "DROP TABLE default.t")
        except (Error, HttpError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
