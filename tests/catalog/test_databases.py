"""What must hold on both databases with many processes, and moving between them."""

import signal
import subprocess
import sys

import pytest

from tests.support.servers import PASSWORD
from tests.support.shop import RAW, described, profiled, shop, tagged
from tests.support.workspace import Workspace, step, urn

# Forks for each moment in turn, and the child dies just before that statement, or its commit.
KILLER = """
import itertools, os, signal, sys
from sqlalchemy import Engine, event
from ingest.catalog.read.entities import export_records
from ingest.cli import main
from ingest.catalog.store.opening import open_database
from ingest.catalog.store.location import catalog_location

def state():
    with open_database(catalog_location(sys.argv[2])) as database, database.writing() as connection:
        count = connection.exec_driver_sql("SELECT count(*) FROM run").scalar()
        return hash(repr([count, *export_records(connection)]))

print(before := state())
for moment in itertools.count(1):
    if not os.fork():
        steps = itertools.count(1)
        die = lambda *_: next(steps) == moment and os.kill(os.getpid(), signal.SIGKILL)
        for name in ("before_cursor_execute", "commit", "close"):
            event.listen(Engine, name, die)
        sys.stdout = open(os.devnull, "w")
        main(sys.argv[1:], standalone_mode=False)
        os._exit(0)
    status = os.wait()[1]
    print(now := state(), flush=True)
    if now != before or not os.WIFSIGNALED(status):
        break
"""
WRITER = """
import sys
from ingest.cli import main

catalog, name = sys.argv[1:3]
for words in (["run", "-c", f"{name}.yml"], ["edit", sys.argv[3], "--add-tag", f"{name}-edit"]):
    assert not main(["--catalog", catalog, *words], standalone_mode=False)
"""


def python(script, *arguments):
    command = [sys.executable, "-u", "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_eight_processes_that_write_at_once_lose_nothing(work):
    tables, names = [urn(f"t{n}") for n in range(100)], [f"w{n}" for n in range(8)]
    source = step("file", path=str(work.write("in.json", [described(t) for t in tables])))
    for name in names:
        work.recipe(source, step("add_tags", tags=[name]), name=name)
    for process in [python(WRITER, work.catalog, name, tables[0]) for name in names]:
        output = process.communicate()[0]
        assert process.returncode == 0, output
    assert work.tags(tables[-1]) == names and len(work.runs()) == 16
    assert work.tags(tables[0]) == sorted([*names, *(f"{name}-edit" for name in names)])
    assert [work.json("search", "--tag", name)["total"] for name in names] == [100] * 8


@pytest.mark.parametrize("command", ["delete", "rollback"])
def test_a_kill_at_any_statement_leaves_all_or_nothing(work, command):
    work.replay(shop())
    before = work.export()
    run_id = work.replay([tagged(RAW, "a"), profiled(RAW, 1)], name="second")["run_id"]
    words = {"delete": [RAW, "--hard"], "rollback": ["--run-id", run_id]}[command]
    states = python(KILLER, "--catalog", work.catalog, command, *words, "--yes").communicate()[0]
    *unchanged, done = states.split()
    assert len(unchanged) > 20 and len({*unchanged}) == 1 and done != unchanged[0], states
    # The first state that differs is the whole change.
    assert work.export() == before if command == "rollback" else b"raw_orders" not in work.export()
    assert (
        work.runs("--all")[0]["kind"] == command and work.json("search", "--tag", "a")["total"] == 0
    )


def test_a_killed_run_frees_its_lock(work):
    plugin = (
        "import os\nfrom ingest import Source\n\nclass Dies(Source):\n    def read(self, ctx):\n"
    )
    work.write("plugins/dies.py", f"{plugin}        os.kill(os.getpid(), 9)\n")
    assert work.spawn("run", "-c", work.recipe(step("dies"))).wait() == -signal.SIGKILL
    work.replay(shop())
    assert [run["status"] for run in work.runs()] == ["succeeded", "abandoned"]


def test_a_copy_has_the_history_on_either_database(work, postgres_server):
    work.replay([*shop(), profiled(RAW, 1)])
    undone = work.replay([tagged(RAW, "a")], name="second")
    work.cli("edit", RAW, "--description", "Ours")
    work.rollback(undone)
    there = Workspace(work.folder, postgres_server.new_schema())
    back = Workspace(work.folder, work.folder / "back.db")
    assert (
        "Copied 7 entities and 4 runs"
        in work.cli("catalog", "copy", work.catalog, there.catalog).output
    )
    work.cli("catalog", "copy", there.catalog, back.catalog)
    for each in (work, there, back):
        each.restore(undone)
    for copy in (there, back):
        assert copy.export() == work.export() and copy.runs() == work.runs()
        assert copy.json("search", "ours") == work.json("search", "ours")
        assert copy.json("timeline", RAW)[:-1] == work.json("timeline", RAW)[:-1]
    assert "not touched" in work.cli("catalog", "copy", work.catalog, back.catalog, code=1).output


@pytest.mark.parametrize("form", ["admin:{}@{}/postgres", "admin@{}/postgres?password={}"])
def test_the_password_of_a_catalog_is_never_shown(tmp_path, monkeypatch, postgres_server, form):
    monkeypatch.chdir(tmp_path)
    parts = ("not-the-s3cret", f"127.0.0.1:{postgres_server.port}")
    url = f"postgresql://{form.format(*(parts[::-1] if '?' in form else parts))}"
    wrong, right = Workspace(tmp_path, url), Workspace(tmp_path, postgres_server.new_schema())
    outputs = [
        wrong.cli("--debug", "search", code=1).output,
        wrong.cli("catalog", "copy", url, "copy.db", code=1).output,
        str(wrong.replay(shop(), code=1)),
    ]
    assert all("authentication failed" in text and "s3cret" not in text for text in outputs)
    shown = [right.replay(shop()), right.cli("edit", RAW, "--add-tag", "a").output]
    stored = right.query("SELECT report FROM run")
    assert "Undo" in shown[1] and PASSWORD not in str([shown, stored])
