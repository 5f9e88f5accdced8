"""The exit code and the report are true, whatever becomes of the output or the process."""

import os
import pty
import signal
import subprocess
from contextlib import contextmanager

import pytest

from ingest.catalog.store.sqlite import SqliteDatabase
from tests.support.workspace import Workspace, entry, step, urn

BREAKS = ["full", "pipe", "closed", "terminal"]
ENTRIES = [entry(urn("größe"), "datasetProperties", {"description": "x"})]
SOURCE = step("file", path="in.json")
PRINTING_SINK = """
import sys
from ingest import Sink

class Printing(Sink):
    def write(self, batch):
        sys.stdout.write("data")
"""


@pytest.fixture(autouse=True)
def source_file(work):
    work.write("in.json", ENTRIES)


@contextmanager
def broken(how):
    if how in ("full", "closed"):
        descriptor = os.open("/dev/full", os.O_WRONLY)
    else:
        other_end, descriptor = os.pipe() if how == "pipe" else pty.openpty()
        os.close(other_end)
    yield descriptor
    os.close(descriptor)


def exit_code(work, how, *arguments, streams=("stdout", "stderr")):
    def close():
        for name in streams if how == "closed" else ():
            os.close({"stdout": 1, "stderr": 2}[name])

    with broken(how) as descriptor:
        given = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        given |= dict.fromkeys(streams, descriptor)
        return work.spawn(*arguments, preexec_fn=close, **given).wait()


@pytest.mark.parametrize("how", BREAKS)
def test_a_published_run_exits_with_0(work, how):
    assert exit_code(work, how, "run", "-c", work.recipe(SOURCE), "--report-to", "r.json") == 0
    assert work.read_json("r.json")["exit_code"] == 0
    assert work.urns() == {urn("größe")}


@pytest.mark.parametrize("how", BREAKS)
def test_a_bad_recipe_exits_with_2(work, how):
    assert exit_code(work, how, "run", "-c", work.recipe(step("nothing"))) == 2


@pytest.mark.parametrize("how", BREAKS)
def test_a_lost_export_exits_with_1(work, how):
    work.run(SOURCE)
    assert exit_code(work, how, "export", streams=["stdout"]) == 1


@pytest.mark.parametrize("words", ["get größe", "plan -c main.yml", "list-runs --json", "--help"])
def test_a_lost_result_exits_with_1_and_says_so(work, words):
    work.run(SOURCE)
    with broken("full") as full:
        process = work.spawn(*words.split(), stdout=full, stderr=subprocess.PIPE)
    said = process.communicate()[1]
    assert process.returncode == 1
    assert "Cannot write to standard output: No space" in said
    assert "Traceback" not in said


def test_a_result_does_not_need_standard_error(work):
    assert exit_code(work, "full", "plan", "-c", work.recipe(SOURCE), streams=["stderr"]) == 0


@pytest.mark.parametrize(
    ("sink", "flags", "code"), [("console", [], 1), ("printing", [], 3), ("catalog", ["-n"], 1)]
)
def test_a_run_whose_result_is_its_output_reports_the_loss(work, sink, flags, code):
    work.write("plugins/printing.py", PRINTING_SINK)
    recipe = work.recipe(SOURCE, sink=step(sink))
    assert exit_code(work, "closed", "run", "-c", recipe, "--report-to", "r.json", *flags) == code
    assert work.read_json("r.json")["exit_code"] == code


@pytest.mark.parametrize(
    ("words", "is_made"),
    [
        ("rollback --run-id first --yes", True),
        ("edit größe --add-tag pii", True),
        ("delete größe --yes --json", True),
        ("delete größe --yes", False),
        ("prune --yes", True),
        ("model add model.json", True),
    ],
)
def test_a_change_exits_with_0_just_if_it_was_made(work, words, is_made):
    work.run(SOURCE, run_id="first")
    work.write("model.json", {"entity": "service", "key": ["name"], "aspects": {}})
    assert exit_code(work, "full", *words.split()) == (0 if is_made else 1)
    assert len(work.runs("--all")) == 1 + is_made


def test_a_change_through_a_server_exits_with_0(work, api):
    work.run(SOURCE)
    remote = Workspace(work.folder, api.url)
    assert exit_code(remote, "full", "edit", "größe", "--add-tag", "pii") == 0
    assert work.tags("größe") == ["pii"]


def test_a_copy_exits_with_0(work):
    work.run(SOURCE)
    assert exit_code(work, "full", "catalog", "copy", work.catalog, "copy.db") == 0


def test_a_token_that_cannot_be_shown_is_not_made(work):
    assert exit_code(work, "full", "token", "create", "ann") == 1
    assert work.json("token", "list") == []


def test_a_failure_after_the_commit_says_that_the_change_was_made(work, monkeypatch):
    work.run(SOURCE)
    monkeypatch.setattr(SqliteDatabase, "vacuum", lambda _: 1 / 0)
    assert "The change was made" in work.cli("prune", "--yes", code=3).output


def test_a_name_that_the_encoding_lacks_is_escaped(work):
    recipe = work.recipe(SOURCE, name="注文")
    process = work.spawn("run", "-c", recipe, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert r"\u6ce8\u6587" in process.communicate()[0]
    assert process.returncode == 0


@contextmanager
def reading_a_pipe(work, hangup):
    """A run that waits for its input, after one that succeeded."""
    work.run(SOURCE)
    (path := work.folder / "in.json").unlink()
    os.mkfifo(path)
    words = "run", "-c", "main.yml", "--report-to", "report.json"
    process = work.spawn(*words, preexec_fn=lambda: signal.signal(signal.SIGHUP, hangup))
    with path.open("w") as pipe:
        yield process, pipe
    process.communicate()


@pytest.mark.parametrize("name", ["SIGHUP", "SIGUSR1", "SIGXCPU"])
def test_an_ending_signal_is_reported(work, name):
    with reading_a_pipe(work, signal.SIG_DFL) as (process, _):
        process.send_signal(signal.Signals[name])
        assert process.wait() == 1
    assert f"Stopped by {name}" in work.read_json("report.json")["error"]
    assert work.runs()[0]["status"] == "failed"


def test_under_nohup_a_hangup_is_ignored(work):
    with reading_a_pipe(work, signal.SIG_IGN) as (process, pipe):
        process.send_signal(signal.SIGHUP)
        pipe.write("[]")
    assert process.returncode == 0


def test_after_a_kill_the_earlier_report_is_gone(work):
    with reading_a_pipe(work, signal.SIG_DFL) as (process, _):
        process.kill()
    assert work.read_json("report.json")["status"] == "running"


@pytest.mark.parametrize(
    "words",
    [
        "run -qc main.yml --report-to a.json --report-to=b.json",
        "serve -c a.yml -c b.yml",
        "consume -c a.yml -c b.yml",
        "rollback --run-id a --run-id b",
        "token create ann --role reader --role admin",
        "--catalog other.db list-runs",
    ],
)
def test_an_option_that_takes_one_value_cannot_be_repeated(work, words):
    work.recipe(SOURCE)
    work.recipe(SOURCE, name="other")
    assert "is given 2 times" in work.cli(*words.split(), code=2).output
    assert not work.catalog.exists()


def test_the_short_flag_for_help_works_after_the_search_for_repeats(work):
    assert work.spawn("token", "create", "-h").wait() == 0
