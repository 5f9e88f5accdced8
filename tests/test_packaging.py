"""The project as installed outside the checkout. `make test-packaging` runs the slow part."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
import requests

from benchmarks.environments import UV, interpreter, keep_bytecode, scratch_home
from tests.promises.catalog import FIXTURES
from tests.support.served import wait_until
from tests.support.servers import installing, program
from tests.support.workspace import PROJECT

pytestmark = pytest.mark.xdist_group("packaging")
slow = pytest.mark.skipif(not os.environ.get("TEST_PACKAGING"), reason="run `make test-packaging`")

EXTRAS = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
# Each extra with the libraries that are imported late, and our modules and packages that need it.
NEEDED_BY = {
    "bigquery": "ingest.sources.bigquery",
    "classify": "phonenumbers stdnum",
    "clickhouse": "ingest.sources.clickhouse",
    "dask": "distributed",
    "duckdb": "pytz ingest.sources.duckdb",
    "hive": "ingest.sources.hive",
    "hive-kerberos": "kerberos thrift_sasl",
    "kafka": "ingest.datahub.avro ingest.datahub.registry ingest.server.kafka ingest.sources.kafka",
    "lookml": "ingest.sources.looker.lookml.liquid",
    "mcp": "ingest.mcp",
    "mongodb": "ingest.sources.mongodb",
    "mysql": "cryptography pymysql",
    "notify": "apprise",
    "postgres": "ingest.catalog.store.postgres",
    "s3": "ingest.io.aws_keys ingest.io.clients ingest.sources.s3",
    "server": "httptools linkify_it ingest.server",
    "snowflake": "ingest.sources.snowflake",
    "sql": "pytz ingest.catalog.sql.sandbox.child",
    "sql-files": "ingest.sources.sql_files.jinja_process",
    "trino": "ingest.sources.trino",
}
# These run when they are imported, or need pytest or two extras.
NOT_IMPORTED = """
    ingest.__main__ ingest.catalog.migrations.env ingest.server.mcp_transport ingest.testing
"""
MIGRATE = """
from sqlalchemy import create_engine
from ingest.catalog import migrations
with create_engine("sqlite:///migrated.db").begin() as connection:
    migrations.upgrade(connection)
"""
CORE_TESTS = """
    api catalog cli model promises sql transformers testing pipeline/test_recipe.py
    pipeline/test_executors.py sinks/test_kafka.py sinks/test_rest.py sources/test_file.py
    sources/test_sqlite.py sources/test_postgres.py sources/test_sql_queries.py
    sources/looker/test_lineage.py server/test_rest_api.py server/test_graphql.py
    server/portal/test_pages.py server/portal/test_signing_in.py sources/test_clickhouse.py
    sources/test_duckdb.py sources/test_kafka_source.py sources/test_trino.py
    sources/s3/test_files.py sources/snowflake/test_login.py sources/snowflake/test_metadata.py
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
    return done.stdout


def uv(*arguments):
    return run(*UV, *arguments)


def installed(folder, version, *requirements):
    """The `bin` folder of a new environment."""
    with installing(f"Python {version}"):
        uv("venv", "--python", interpreter(version), folder / "env")
    uv("pip", "install", "--python", folder / "env", *requirements)
    keep_bytecode(folder / "env")
    return folder / "env/bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder, PROJECT)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize(
    ("origin", "version"),
    [
        ("wheel", "3.13"),
        *(
            pytest.param(*each, marks=slow)
            for each in [("wheel", "3.11"), ("git", "3.11"), ("git", "3.13")]
        ),
    ],
)
def test_it_runs_a_recipe_migrates_and_serves(tmp_path, wheel, origin, version):
    place = wheel.as_uri() if origin == "wheel" else f"git+{PROJECT.as_uri()}"
    tools = installed(tmp_path, version, f"ingest[server] @ {place}")
    outside = {"cwd": tmp_path, "env": scratch_home(tmp_path) | {"SHOP_DB": "shop.db"}}
    ingest = [tools / "ingest", "--catalog", "migrated.db"]
    shutil.copytree(PROJECT / "recipes", tmp_path / "recipes")

    run(tools / "python", "recipes/shop/build.py", "shop.db", **outside)
    run(tools / "python", "-c", MIGRATE, **outside)
    assert "10 added" in run(*ingest, "run", "-c", "recipes/sqlite.yml", **outside)
    for fixture in FIXTURES:
        (tmp_path / "old.db").write_bytes(gzip.decompress(fixture.read_bytes()))
        assert json.loads(run(tools / "ingest", "--catalog", "old.db", "export", **outside))

    log = tmp_path / "log"
    with log.open("w") as out:
        command = [*ingest, "serve", "--port", "0", "--workers", "1"]
        server = subprocess.Popen(command, stdout=out, stderr=out, **outside)
    with server, requests.Session() as session:
        try:
            wait_until(lambda: "Serving" in log.read_text() or server.poll() is not None)
            session.trust_env, url = False, re.search(r" at (http\S+)", log.read_text())[1]
            page = session.get(f"{url}/entity?urn=customers").text
            assert "newsletter" in page
            for path in re.findall(r'"(/static/[^"]+)"', page):
                assert session.get(url + path).status_code == 200
        finally:
            server.terminate()


def test_every_extra_is_tried_below():
    assert NEEDED_BY.keys() == EXTRAS.keys() - {"all", "dev"}


def modules_needing(extra):
    """The base install gets all of our modules that no extra names."""
    groups = NEEDED_BY | {"not imported": NOT_IMPORTED}
    owners = {name: owner for owner, names in groups.items() for name in names.split()}
    found = NEEDED_BY.get(extra, "").split()
    for path in sorted((PROJECT / "src").rglob("*.py")):
        parts = path.relative_to(PROJECT / "src").with_suffix("").parts
        names = [".".join(parts[:end]) for end in range(len(parts), 0, -1)]
        if next((owners[name] for name in names if name in owners), None) == extra:
            found.append(names[0].removesuffix(".__init__"))
    return found


@slow
@pytest.mark.parametrize("extra", [None, *NEEDED_BY])
def test_an_extra_installs_alone(tmp_path, wheel, extra):
    if extra == "hive-kerberos":
        program("krb5-config", "libkrb5-dev")
    tools = installed(tmp_path, "3.11", f"ingest[{extra or ''}] @ {wheel.as_uri()}")
    run(tools / "python", "-c", f"import {', '.join(modules_needing(extra))}", cwd=tmp_path)
    assert "BROKEN" not in run(tools / "ingest", "plugins", cwd=tmp_path)
    assert "datahub-kafka" in run(tools / "ingest", "schema", cwd=tmp_path)


@slow
def test_the_lowest_declared_versions_pass_the_core_tests(tmp_path, wheel):
    # The MCP SDK asks for a newer pydantic than we do, and would hide our own lowest.
    extras = (f"--extra={name}" for name in NEEDED_BY if name not in ("mcp", "hive-kerberos"))
    lowest = ["--resolution", "lowest-direct", *extras, "-r", PROJECT / "pyproject.toml"]
    tools = installed(tmp_path, "3.11", *lowest)
    for_tests = ["pytest", "pytest-xdist", "hypothesis", "playwright", "jsonschema", "lkml", "uv"]
    uv("pip", "install", "--python", tools.parent, wheel, *for_tests)
    assert "pydantic==2.10." in uv("pip", "freeze", "--python", tools.parent)
    # PostgreSQL's user has to reach the temporary folder.
    variables = {key: value for key, value in os.environ.items() if key != "TMPDIR"}
    tests = [f"tests/{name}" for name in CORE_TESTS.split()]
    assert " passed" in run(
        tools / "pytest",
        "-q",
        "-n2",
        "--tb=short",
        "--dist",
        "loadgroup",
        *tests,
        cwd=PROJECT,
        env=variables,
    )
