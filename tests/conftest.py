import gc
import os
import secrets
import tempfile

import pytest

from tests.support import gms as datahub_standin
from tests.support.bigquery import bigquery_server, cloud
from tests.support.served import api, serve
from tests.support.servers import (
    mariadb,
    mariadb_server,
    mysql9,
    mysql9_server,
    postgres,
    postgres18,
    postgres18_server,
    postgres_server,
)
from tests.support.shortcuts import shortcuts
from tests.support.workspace import Workspace

__all__ = [
    "api",
    "bigquery_server",
    "cloud",
    "mariadb",
    "mariadb_server",
    "mysql9",
    "mysql9_server",
    "postgres",
    "postgres18",
    "postgres18_server",
    "postgres_server",
    "serve",
    "shortcuts",
]

_CHOSEN_BY_PARAMETER = ("firefox", "mariadb", "mysql9", "postgres18")

# As in the program itself. With the default, Python searches all tests and modules for cycles.
gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def no_outside_catalog(monkeypatch, tmp_path):
    for name in [
        name
        for name in os.environ
        if name.startswith(("INGEST_", "DATAHUB_", "GOOGLE_", "BIGQUERY_"))
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DATAHUB_SKIP_CONFIG", "true")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data-home"))


@pytest.fixture(scope="session")
def temporary_folders(tmp_path_factory):
    return tmp_path_factory.mktemp("tmp")


@pytest.fixture(autouse=True)
def own_locks(monkeypatch, temporary_folders):
    """Locks live in the temporary folder, and tests that run side by side reuse pipeline names."""
    folder = tempfile.mkdtemp(prefix="", dir=temporary_folders)
    monkeypatch.setenv("TMPDIR", folder)
    monkeypatch.setattr(tempfile, "tempdir", folder)


@pytest.fixture(params=["sqlite", "postgres"])
def new_catalog(request, tmp_path):
    """Makes the location of a catalog that does not exist yet, on each database in turn."""
    if request.param == "sqlite":
        return lambda: tmp_path / f"catalog-{secrets.token_hex(3)}.db"
    return request.getfixturevalue("postgres_server").new_schema


@pytest.fixture
def example_secrets(monkeypatch):
    for name in ("DB_PASSWORD", "KAFKA_PASSWORD", "LOOKER_CLIENT_ID", "LOOKER_CLIENT_SECRET"):
        monkeypatch.setenv(name, "example")


@pytest.fixture
def gms():
    with datahub_standin.serving() as standin:
        yield standin


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Workspace(tmp_path)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker for each server, so that it starts once."""
    for item in items:
        for name in item.fixturenames:
            if name.endswith("_server"):
                item.add_marker(pytest.mark.xdist_group(name))
        if hasattr(item, "callspec") and not item.get_closest_marker("xdist_group"):
            for name in _CHOSEN_BY_PARAMETER:
                if name in item.callspec.id.split("-"):
                    item.add_marker(pytest.mark.xdist_group(f"{name}_server"))


def pytest_collection_finish():
    """What exists by now lives to the end, so the collector need not look at it again."""
    gc.freeze()
