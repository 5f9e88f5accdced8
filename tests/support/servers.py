"""Real servers on loopback, installed if they are missing."""

import getpass
import os
import secrets
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from sqlalchemy import URL, NullPool, create_engine
from sqlalchemy.exc import OperationalError

from benchmarks.environments import CACHE, InstallError, install, one_at_a_time
from benchmarks.servers import free_port, postgresql

# Shell and URL syntax, so that every test proves it needs no escaping.
PASSWORD = "p$@#/w:rd%41"
# A test has a temporary folder of its own, which a server's account cannot enter.
_SHARED_TEMPORARY = tempfile.gettempdir()
_MARIADB = ("mariadb-server-core", "mariadb-client-core")
_STATISTICS = ("-c", "shared_preload_libraries=pg_stat_statements")


@contextmanager
def installing(what):
    """Skip if it cannot be had here, except in CI, where nothing may go untested."""
    if os.environ.get("TEST_QUICK"):
        pytest.skip("`make quick` installs nothing and starts no database")
    try:
        yield
    except InstallError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no {what}: {error}")


def program(name, *packages):
    def find():
        folders = [
            os.environ["PATH"],
            "/usr/sbin",
            *sorted(Path("/usr/lib/postgresql").glob("*/bin")),
        ]
        return shutil.which(name, path=os.pathsep.join(map(str, folders)))

    with installing(name), one_at_a_time("apt"):
        if not find():
            if os.geteuid() != 0 or not shutil.which("apt-get"):
                raise InstallError(f"install {' and '.join(packages)}, or run as root on Debian")
            install("apt-get", "update")
            quietly = ("env", "DEBIAN_FRONTEND=noninteractive")
            install(*quietly, "apt-get", "install", "-y", "--no-install-recommends", *packages)
    return Path(find()).resolve()


def from_conda(package, version, name, folder=CACHE):
    """A program of a release that Debian does not have."""
    home = folder / f"{package}-{version}"
    with installing(f"{package} {version}"), one_at_a_time(home.name):
        if not (home / "bin" / name).exists():
            wanted = f"{package}={version}"
            install("micromamba", "create", "-y", "-p", home, "-c", "conda-forge", wanted)
    return home / "bin" / name


@dataclass
class Server:
    driver: str
    port: int
    user: str
    database: str | None

    @property
    def url(self):
        return URL.create(self.driver, self.user, PASSWORD, "127.0.0.1", self.port, self.database)

    @property
    def config(self):
        login = {"username": self.user, "password": PASSWORD, "database": self.database}
        return {"host_port": f"127.0.0.1:{self.port}", **login}

    def connect(self):
        return create_engine(self.url, poolclass=NullPool, isolation_level="AUTOCOMMIT").connect()

    def sql(self, script, separator=";"):
        with self.connect() as connection:
            for statement in filter(str.strip, script.split(separator)):
                connection.connection.cursor().execute(statement)

    def new_schema(self):
        """The URL of a place for a catalog. A schema is much quicker to make than a database."""
        name = f"catalog_{secrets.token_hex(4)}"
        self.sql(f"CREATE SCHEMA {name}")
        url = self.url.set(drivername="postgresql", query={"options": f"-csearch_path={name}"})
        return url.render_as_string(hide_password=False)

    def new_database(self):
        name = f"shop_{secrets.token_hex(3)}"
        self.sql(f"CREATE DATABASE {name}")
        return replace(self, database=name)


@contextmanager
def _running(server, command, state, stop_signal, **options):
    with (state / "log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=state, **options)
    try:
        deadline = time.monotonic() + 90
        while True:
            try:
                server.sql("SELECT 1")
                break
            except OperationalError:
                assert process.poll() is None and time.monotonic() < deadline, (
                    state / "log"
                ).read_text()
                time.sleep(0.2)
        yield server
    finally:
        process.send_signal(stop_signal)
        process.wait(60)


@pytest.fixture(scope="session")
def postgres_server():
    initdb = program("initdb", "postgresql")
    # Autovacuum would keep visiting the databases and tables of all tests that have ended.
    flags = ("-c", "fsync=off", "-c", "autovacuum=off", "-c", "full_page_writes=off")
    # SCRAM, which the other servers use, is slow by design, and this one gets 10,000 logins.
    with postgresql(PASSWORD, *flags, initdb=initdb, login="md5") as port:
        yield Server("postgresql+psycopg", port, "admin", "postgres")


@pytest.fixture(scope="session")
def postgres18_server():
    # The server's own account cannot enter the cache, which is in the user's home.
    with tempfile.TemporaryDirectory(dir=_SHARED_TEMPORARY) as folder:
        Path(folder).chmod(0o755)
        initdb = from_conda("postgresql", 18, "initdb", Path(folder))
        with postgresql(PASSWORD, "-c", "fsync=off", *_STATISTICS, initdb=initdb) as port:
            yield Server("postgresql+psycopg", port, "admin", "postgres")


@pytest.fixture(scope="session")
def mariadb_server():
    daemon, installer = (program(name, *_MARIADB) for name in ("mariadbd", "mariadb-install-db"))
    with _mysql(daemon, installer, "--skip-test-db") as server:
        yield server


@pytest.fixture(scope="session")
def mysql9_server():
    daemon = from_conda("mysql-server", 9, "mysqld")
    own = ("--mysqlx=OFF", "--skip-log-bin", "--performance-schema=OFF")
    with _mysql(daemon, daemon, "--initialize-insecure", own) as server:
        yield server


@contextmanager
def counting_server(kind):
    """A server of its own that counts statements, so that no other test's runs meet them."""
    if kind == "postgres":
        initdb = program("initdb", "postgresql")
        with postgresql(PASSWORD, "-c", "fsync=off", *_STATISTICS, initdb=initdb) as port:
            yield Server("postgresql+psycopg", port, "admin", "postgres")
        return
    if kind == "mysql9":
        daemon = from_conda("mysql-server", 9, "mysqld")
        setup = daemon, daemon, "--initialize-insecure", ("--mysqlx=OFF", "--skip-log-bin")
    else:
        programs = (program(name, *_MARIADB) for name in ("mariadbd", "mariadb-install-db"))
        setup = *programs, "--skip-test-db", ("--performance-schema=ON",)
    with _mysql(*setup) as server:
        yield server


@contextmanager
def _mysql(daemon, installer, installer_flag, own_flags=()):
    with tempfile.TemporaryDirectory(dir=_SHARED_TEMPORARY) as folder:
        state, server = Path(folder), Server("mysql+pymysql", free_port(), "admin", None)
        shared = ["--no-defaults", f"--user={getpass.getuser()}", f"--datadir={state}/data"]
        shared.append("--skip-name-resolve")
        subprocess.run([installer, *shared, installer_flag], check=True, capture_output=True)
        (state / "init.sql").write_text(
            f"CREATE USER admin@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
            "GRANT ALL ON *.* TO admin@'127.0.0.1' WITH GRANT OPTION;\n"
        )
        flags = [f"--port={server.port}", "--bind-address=127.0.0.1", f"--socket={state}/socket"]
        flags += ["--character-set-server=utf8mb4", f"--init-file={state}/init.sql"]
        with _running(server, [daemon, *shared, *flags, *own_flags], state, 15):
            yield server


@pytest.fixture
def postgres(postgres_server):
    return postgres_server.new_database()


@pytest.fixture
def mariadb(mariadb_server):
    return mariadb_server.new_database()


@pytest.fixture
def postgres18(postgres18_server):
    return postgres18_server.new_database()


@pytest.fixture
def mysql9(mysql9_server):
    return mysql9_server.new_database()
