"""MongoDB and Spark's Thrift server on loopback, for benchmarks and tests."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.environments import CACHE, install, one_at_a_time, python_with

RELAY = Path(__file__).with_name("relay.py")
# These servers live for minutes, and spend most of that on starting.
QUICK_JAVA = (
    "-XX:TieredStopAtLevel=1",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
)
# A test has a temporary folder of its own, which a server's account cannot enter.
_SHARED_TEMPORARY = tempfile.gettempdir()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def running(
    command: list[object], folder: Path, ready: int | Path, **variables: str
) -> Iterator[None]:
    """`ready` is the port that it opens, or the file that it makes."""
    with (folder / "log").open("a") as log:
        process = subprocess.Popen(
            [*map(str, command)],
            cwd=folder,
            env=os.environ | variables,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + 300
        while not (ready.exists() if isinstance(ready, Path) else _is_open(ready)):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError((folder / "log").read_text()[-3000:])
            time.sleep(0.2)
        yield
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait(60)


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def postgresql(
    password: str,
    *flags: str,
    initdb: Path | None = None,
    login: str = "scram-sha-256",
    standby_of: int | None = None,
) -> Iterator[int]:
    """Its user is `admin`, whose password `login` checks. `standby_of` is a primary's port."""
    initdb = initdb or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    # It refuses to run as root.
    account = {"user": "postgres"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir=_SHARED_TEMPORARY) as folder:
        state, port = Path(folder), free_port()
        (state / "password").write_text(password)
        if account:
            shutil.chown(state, "postgres")
        options = {"cwd": state, "stdout": subprocess.DEVNULL, "check": True, **account}
        setup = f"-D data -U admin --pwfile=password -A {login} -E UTF8 --no-locale --no-sync"
        if standby_of:
            setup = f"-D data -U admin -h 127.0.0.1 -p {standby_of} -R --checkpoint=fast --no-sync"
            options["env"] = os.environ | {"PGPASSWORD": password}
        program = initdb.with_name("pg_basebackup") if standby_of else initdb
        subprocess.run([program, *setup.split()], **options)
        control = [initdb.with_name("pg_ctl"), "-D", "data", "-l", "log", "--wait"]
        listening = f"-p {port} -h 127.0.0.1 -c unix_socket_directories= {' '.join(flags)}"
        subprocess.run([*control, "-o", listening, "start"], **options)
        try:
            yield port
        finally:
            subprocess.run([*control, "-m", "immediate", "stop"], **options)


@contextmanager
def mongodb(*flags: str) -> Iterator[int]:
    home = CACHE / "mongodb"
    with one_at_a_time("mongodb"):
        if not (home / "bin/mongod").exists():
            install("micromamba", "create", "-y", "-p", home, "-c", "conda-forge", "mongodb")
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        usual = f"--port {port} --bind_ip 127.0.0.1 --nounixsocket --wiredTigerCacheSizeGB 0.25"
        command = [home / "bin/mongod", "--dbpath", folder, *usual.split(), *flags]
        with running(command, Path(folder), port):
            yield port


@contextmanager
def spark(transport: str = "binary") -> Iterator[int]:
    """It needs Java 17."""
    (home,) = python_with("pyspark").parents[1].glob("lib/*/site-packages/pyspark")
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        own = {
            "ui.enabled": "false",
            "driver.host": "127.0.0.1",
            "driver.bindAddress": "127.0.0.1",
            "sql.shuffle.partitions": 1,
            "sql.warehouse.dir": folder / "warehouse",
        }
        hives = {
            "server2.transport.mode": transport,
            "server2.thrift.bind.host": "127.0.0.1",
            "server2.thrift.port": port,
            "server2.thrift.http.port": port,
            "server2.enable.doAs": "false",
            "exec.scratchdir": folder / "scratch",
        }
        command = [
            *(home / "bin/spark-submit", "--master", "local[1]", "--driver-memory", "1g"),
            *("--class", "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2"),
            *("--driver-java-options", " ".join([*QUICK_JAVA, "-XX:+UseSerialGC"])),
            *(word for key, value in own.items() for word in ("--conf", f"spark.{key}={value}")),
            "spark-internal",
            *(
                word
                for key, value in hives.items()
                for word in ("--hiveconf", f"hive.{key}={value}")
            ),
        ]
        variables = {
            "SPARK_HOME": str(home),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "localhost",
        }
        if transport == "binary":
            with running(command, folder, port, **variables):
                yield port
            return
        # Over HTTP it listens on every interface, so it gets a network of its own.
        door = folder / "door"
        script = (
            f'ip link set lo up && {{ "$@" & exec "{sys.executable}" "{RELAY}" "{door}" {port}; }}'
        )
        inside = ["unshare", "--map-root-user", "--net", "sh", "-c", script, "sh", *command]
        outside = [sys.executable, RELAY, port, door]
        with running(inside, folder, door, **variables), running(outside, folder, port):
            yield port
