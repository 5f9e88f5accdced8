"""What only real processes show: signals, kills, locks and full disks."""

import json
import os
import pty
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest

from tests.support.forks import forking
from tests.support.workspace import Workspace, entry, step, urn

WAITING_SOURCE = """
import pathlib, time
from ingest import Source, dataset

class Waiting(Source):
    def read(self, ctx):
        yield dataset("sqlite", "early")
        pathlib.Path("started").touch()
        while not pathlib.Path("go").exists():
            time.sleep(0.02)
"""
# Dies by SIGKILL just before the catalog's Nth statement, or its commit.
DYING_SOURCE = """
import os, signal, itertools
from sqlalchemy import Engine, event
from ingest import Source, dataset

steps = itertools.count(1)

def die(*_):
    if next(steps) == int(os.environ["DIE_AT"]):
        os.kill(os.getpid(), signal.SIGKILL)

for name in ("before_cursor_execute", "commit", "close"):
    event.listen(Engine, name, die)

class Dying(Source):
    def read(self, ctx):
        return (dataset("sqlite", f"t{i}", description="new") for i in range(2, 12))
"""


def many(count, text="x"):
    return [
        entry(urn(f"t{i}"), "datasetProperties", {"description": f"{text} {i}" * 40})
        for i in range(count)
    ]


@pytest.fixture
def waiting(work):
    work.write("plugins/waiting.py", WAITING_SOURCE)
    processes = []

    def start(**top):
        recipe = work.recipe(step("waiting"), **top)
        processes.append(process := work.spawn("run", "-c", recipe, "--report-to", "waiting.json"))
        while not (work.folder / "started").exists():
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.02)
        return process

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_stops_the_run_cleanly(work, waiting, name):
    process = waiting()
    process.send_signal(signal.Signals[name])
    output = process.communicate()[0]
    assert process.returncode == 1 and f"Stopped by {name}" in output and "Traceback" not in output
    assert json.loads((work.folder / "waiting.json").read_text())["status"] == "failed"
    assert work.export() == b"[]\n" and work.runs()[0]["status"] == "failed"


def test_a_stopped_run_leaves_the_output_file_as_it_was(work, waiting):
    work.write("out/metadata.json", "before")
    process = waiting(sink=step("file", filename="out/metadata.json"))
    process.terminate()
    process.wait()
    assert [path.read_text() for path in (work.folder / "out").iterdir()] == ["before"]


def test_runs_of_one_pipeline_never_overlap_but_others_go_on(work, waiting):
    earlier = work.replay(many(1))
    process = waiting()
    assert work.replay(many(1), code=5)["exit_code"] == 5
    work.cli("rollback", "--run-id", earlier["run_id"], "--yes", code=5)
    work.replay(many(2), name="other")
    assert [run["status"] for run in work.runs()] == ["succeeded", "running", "succeeded"]
    work.write("go", "")
    assert process.wait() == 0 and urn("early") in work.urns()


def test_the_lock_holds_for_other_sinks_too(work, waiting):
    sink = step("file", filename="out.json")
    waiting(sink=sink)
    assert "under way" in work.replay(many(1), sink=sink, code=5)["error"]
    same_file = step("file", filename=str(work.folder / "out.json"))
    assert "under way" in work.replay(many(1), sink=same_file, code=5)["error"]


def test_a_file_of_the_same_name_in_another_folder_has_its_own_lock(work, waiting, monkeypatch):
    sink = step("file", filename="out.json")
    waiting(sink=sink)
    other = Workspace(work.write("other/in.json", "").parent)
    monkeypatch.chdir(other.folder)
    assert other.replay(many(1), sink=sink)["entities"] == 1


def test_a_killed_run_reads_as_abandoned_and_frees_the_lock(work, waiting):
    process = waiting()
    process.kill()
    process.wait()
    assert [run["status"] for run in work.runs()] == ["abandoned"]
    work.replay(many(1))
    assert [run["status"] for run in work.runs()] == ["succeeded", "abandoned"]


@pytest.fixture
def fork():
    modules = ("ingest.cli.run", "ingest.catalog.service.local", "ingest.sinks.catalog")
    with forking(sys.executable, modules) as run:
        yield run


def test_a_kill_before_any_statement_leaves_the_catalog_unchanged_or_complete(work, fork):
    work.write("plugins/dying.py", DYING_SOURCE)
    stateful = {"stateful_ingestion": {"enabled": True}}
    work.run(step("file", path=str(work.write("in.json", many(5))), **stateful))
    before, recipe = work.export(), work.recipe(step("dying", **stateful))
    shutil.copy(work.catalog, "start.db")
    command = ["-c", "import ingest.__main__", "--catalog", work.catalog, "run", "-c", recipe]
    seen = []
    for moment in range(1, 200):
        for file in work.folder.glob("catalog.db*"):
            if file.is_file():
                file.unlink()
        shutil.copy("start.db", work.catalog)
        process = fork(command, work.folder, os.environ | {"DIE_AT": str(moment)})
        seen.append(work.export())
        if process.returncode != -signal.SIGKILL:
            break
    assert process.returncode == 0 and len(seen) > 20
    assert set(seen[:-1]) == {before, seen[-1]} and before != seen[-1]


def test_readers_do_not_wait_for_a_writer(work):
    work.replay(many(1))
    before = work.export()
    with closing(sqlite3.connect(work.catalog, isolation_level=None)) as writer:
        writer.executescript("BEGIN IMMEDIATE; DELETE FROM entity")
        assert work.export() == before and len(work.runs()) == 1


def test_writers_that_start_at_once_on_a_new_catalog_lose_nothing(work):
    source = step("file", path=str(work.write("in.json", many(200))))
    names = [f"w{number}" for number in range(5)]
    recipes = [work.recipe(source, step("add_tags", tags=[name]), name=name) for name in names]
    for process in [work.spawn("run", "-c", recipe) for recipe in recipes]:
        output = process.communicate()[0]
        assert process.returncode == 0, output
    assert work.tags(urn("t199")) == names


@pytest.mark.parametrize("sink", [step("catalog"), step("file", filename="out.json")])
def test_a_full_disk_is_named_and_loses_nothing(work, sink):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    work.replay(many(3), sink=sink)
    before = (
        work.export(),
        work.folder.joinpath("out.json").exists() and work.folder.joinpath("out.json").read_bytes(),
    )
    work.write("in.json", many(2000, "changed"))
    process = work.spawn("run", "-c", "main.yml", preexec_fn=limit_files)
    output = process.communicate()[0]
    assert process.returncode == 1 and "Traceback" not in output
    assert "full disk" in output or "Free some space" in output
    assert work.export() == before[0]
    assert not before[1] or work.folder.joinpath("out.json").read_bytes() == before[1]
    assert not list(work.folder.glob(".ingest-*"))


def test_a_terminal_gets_a_progress_bar_and_a_question(work):
    def on_terminal(*arguments, answer=b""):
        ours, theirs = pty.openpty()
        streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        process = work.spawn(*arguments, env=os.environ | {"TERM": "xterm"}, **streams)
        os.close(theirs)
        os.write(ours, answer)
        output = b""
        with suppress(OSError):
            while data := os.read(ours, 4096):
                output += data
        os.close(ours)
        return process.wait(), output.decode()

    recipe = work.recipe(step("file", path=str(work.write("in.json", many(3)))))
    assert "━" in on_terminal("run", "-c", recipe)[1]
    rollback = ("rollback", "--run-id", work.runs()[0]["run_id"])
    assert on_terminal(*rollback, answer=b"n\n")[0] == 1 and len(work.urns()) == 3
    assert on_terminal(*rollback, answer=b"y\n")[0] == 0 and not work.urns()


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (["--help"], "sqlalchemy sqlglot pydantic msgspec yaml rich psycopg pymysql"),
        (["run", "-c", "main.yml"], "sqlalchemy sqlglot alembic rich"),
    ],
)
def test_start_up_imports_only_what_is_needed(work, arguments, heavy):
    work.recipe(step("file", path=str(work.write("in.json", many(1)))), sink=step("blackhole"))
    command = [sys.executable, "-X", "importtime", "-m", "ingest", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("| ")[2].strip() for line in log.splitlines()}
    assert "click" in imported and not imported & set(heavy.split())


@pytest.mark.parametrize("command", ["search t", "browse", "describe t", "lineage t", "list-runs"])
def test_a_read_imports_nothing_that_writes_or_validates(work, command):
    work.replay([entry(urn("t"), "datasetProperties", {"name": "t"})], name="first")
    program = [sys.executable, "-X", "importtime", "-m", "ingest", "--catalog", work.catalog]
    log = subprocess.run([*program, *command.split()], capture_output=True, text=True, check=True)
    imported = {line.rpartition("| ")[2].strip() for line in log.stderr.splitlines()}
    assert "sqlalchemy" in imported
    assert not imported & {
        "pydantic",
        "sqlalchemy.dialects.postgresql",
        "ingest.catalog.write.push",
    }


def test_a_run_reads_while_another_publishes_and_can_be_stopped_in_the_queue(work, waiting):
    work.replay(many(1), name="first")
    with closing(sqlite3.connect(work.catalog, isolation_level=None)) as publisher:
        publisher.execute("BEGIN IMMEDIATE")
        process = waiting()
        (work.folder / "go").touch()
        time.sleep(0.5)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 1
    assert work.urns() == {urn("t0")}


def test_a_run_that_started_behind_another_is_still_recorded(work, waiting):
    work.replay(many(1), name="first")
    with closing(sqlite3.connect(work.catalog, isolation_level=None)) as publisher:
        publisher.execute("BEGIN IMMEDIATE")
        process = waiting()
    (work.folder / "go").touch()
    assert process.wait(60) == 0
    assert [run["status"] for run in work.runs()] == ["succeeded"] * 2
