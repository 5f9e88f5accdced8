"""A run that has lost its lock publishes only if nobody has taken its pipeline since."""

import json
import os
import shutil
import time
from contextlib import contextmanager

import pytest

from ingest.catalog.store.location import catalog_location
from ingest.catalog.store.opening import open_database
from tests.support.served import wait_until
from tests.support.shop import described
from tests.support.workspace import Workspace, step, urn

A = urn("a")
END_LOCKS = """
    SELECT pg_terminate_backend(pid, 5000) FROM pg_locks
    WHERE locktype = 'advisory' AND pid <> pg_backend_pid()
"""


@contextmanager
def slow_run(work, text):
    """A run that is reading its source until the block ends."""
    os.mkfifo(work.folder / "slow.json")
    recipe = work.recipe(step("file", path="slow.json"), run_id="slow")
    process = work.spawn("run", "-c", recipe.rename(work.folder / "slow.yml"))
    try:
        with (work.folder / "slow.json").open("w") as source:
            yield process
            json.dump([described(A, text)], source)
    finally:
        process.output = process.communicate(timeout=120)[0]


def lose_locks(work):
    if isinstance(work.catalog, str):
        work.query(END_LOCKS)
    else:
        shutil.rmtree(f"{work.catalog}-locks")


def description(work):
    return work.get(A)["datasetProperties"]["description"]


def statuses(work):
    return {run["run_id"]: run["status"] for run in work.runs()}


def test_it_does_not_overwrite_the_run_that_took_its_place(work):
    work.replay([described(A, "first")])
    with slow_run(work, "slow") as slow:
        lose_locks(work)
        work.replay([described(A, "next")])
    assert slow.returncode == 1
    assert "lost its lock" in slow.output
    assert description(work) == "next"
    assert statuses(work)["slow"] == "failed"
    work.replay([described(A, "later")])
    assert description(work) == "later"


@pytest.mark.parametrize("command", ["rollback --run-id first", "pipeline retire main"])
def test_it_does_not_undo_a_command_on_its_pipeline(work, command):
    work.replay([described(A, "first")], run_id="first")
    with slow_run(work, "slow") as slow:
        lose_locks(work)
        work.cli(*command.split(), "--yes")
    assert slow.returncode == 1
    assert work.urns() == set()


def test_it_keeps_its_work_if_nobody_came(work):
    with slow_run(work, "slow") as slow:
        lose_locks(work)
    assert slow.returncode == 0, slow.output
    assert description(work) == "slow"
    assert statuses(work) == {"slow": "succeeded"}


def test_one_that_started_behind_a_long_publication_is_fenced_too(work):
    work.replay([described(A, "first")])
    with work.open() as catalog:
        publication = catalog.database.writing()
        publication.__enter__()
        with slow_run(work, "slow") as slow:
            publication.__exit__(None, None, None)
            assert "slow" not in statuses(work)
            lose_locks(work)
            work.replay([described(A, "next")])
    assert slow.returncode == 1
    assert description(work) == "next"
    assert statuses(work)["slow"] == "failed"


def test_the_lock_outlasts_an_idle_time_out_of_postgres(postgres, tmp_path):
    location = postgres.new_schema()
    postgres.sql(f"ALTER DATABASE {postgres.database} SET idle_session_timeout = '2s'")
    work = Workspace(tmp_path, location)
    with open_database(catalog_location(work.catalog), create=True) as database:
        with database.lock("main"):
            time.sleep(3)
            assert database.lock("main").is_held()
        assert not database.lock("main").is_held()


def test_a_lost_connection_takes_the_lock_again(postgres_server, monkeypatch):
    monkeypatch.setattr("ingest.catalog.store.postgres._HEARTBEAT_SECONDS", 0.2)
    location = catalog_location(postgres_server.new_schema())
    with open_database(location, create=True) as database, database.lock("main"):
        postgres_server.sql(END_LOCKS)
        assert wait_until(database.lock("main").is_held)
