"""Runs of whole projects, with each recipe in a real process."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from ingest.pipeline.project.report import ProjectReport, RecipeResult
from ingest.pipeline.report import Report
from tests.support.served import wait_until
from tests.support.workspace import Workspace, step

SQLITE = "source: {type: sqlite, config: {path: shop.db}}\n"
TAGGED = "transformers: [{type: add_tags, config: {tags: [shared]}}]\n"
OWNED = "monitor: {rules: [{name: owned, match: {entity_types: dataset}, has: [owner]}]}\n"
# It leaves its process id in a file, and then waits for another file, or dies.
PLUGIN = """
import os, time
from pathlib import Path
from ingest import Config, Source

class Options(Config):
    until: str = "never"
    dies: bool = False

class Waiting(Source):
    config: Options

    def read(self, ctx):
        Path(f"{ctx.pipeline}.tmp").write_text(str(os.getpid()))
        Path(f"{ctx.pipeline}.tmp").rename(f"{ctx.pipeline}.pid")
        if self.config.dies:
            os.kill(os.getpid(), 9)
        end = time.monotonic() + 90
        while not Path(self.config.until).exists():
            assert time.monotonic() < end
            time.sleep(0.02)
        return []
"""


@pytest.fixture(autouse=True)
def shop(work):
    work.sql("CREATE TABLE orders (id INT)")
    work.write("p/plugins/waiting.py", PLUGIN)


def waiting(work, name, after=(), **config):
    recipe = {"pipeline_name": name, "source": step("waiting", **config), "after": [*after]}
    work.write(f"p/{name}.json", recipe)


def run(work, *flags, code=0):
    return work.run(Path("p"), flags=flags, code=code)


def statuses(report):
    return {recipe["name"]: recipe["status"] for recipe in report["recipes"]}


def is_alive(pid):
    try:
        return ") Z" not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def test_a_night_is_ordered_judged_told_and_undone_as_one(work):
    notifications = "notifications: {channels: {screen: {terminal: true}}}"
    work.write("p/ingest.yml", TAGGED + OWNED + notifications)
    work.write("p/z.yml", SQLITE)
    work.write("p/notes.yml", "tables: {orders: {description: Sold.}}")
    work.write("p/a.yml", "source: {type: yaml-enricher, config: {path: p/notes.yml}}")
    report = run(work)
    assert statuses(report) == {"z": "succeeded", "a": "succeeded"}
    assert report["recipes"][1]["report"]["warnings"] == []
    assert work.tags("orders") == ["shared"]
    assert len(report["monitor"]["opened"]) == 1
    assert len(report["notifications"]["sent"]) == 1
    assert f"ingest rollback --run-id {report['run_id']}" in report["output"]

    alone = work.run(work.folder / "p/z.yml")
    assert alone["pipeline"] == report["recipes"][0]["report"]["pipeline"]
    assert alone["changes"]["changed"] == 0
    work.rollback(alone)
    work.rollback(report)
    assert {each["status"] for each in work.runs()} == {"rolled_back"}


def test_a_failure_or_a_kill_skips_only_those_that_name_it(work):
    waiting(work, "dies", dies=True)
    waiting(work, "second", after=["dies"])
    waiting(work, "third", after=["second"])
    work.write("p/broken.yml", "pipeline_name: broken\nsource: {type: sqlite")
    work.write("p/good.yml", SQLITE)
    report = run(work, "--quiet", code=3)
    assert statuses(report) == {
        "broken": "failed",
        "dies": "failed",
        "second": "skipped",
        "third": "skipped",
        "good": "succeeded",
    }
    assert "killed by signal 9" in report["output"]
    recorded = [(each["pipeline"], each["status"], each["project_run"]) for each in work.runs()]
    assert sorted(recorded) == [
        ("broken", "failed", report["run_id"]),
        ("dies", "failed", report["run_id"]),
        ("sqlite:good", "succeeded", report["run_id"]),
    ]


def test_recipes_run_side_by_side_and_quiet_prints_a_warning_once(work):
    waiting(work, "a", until="b.pid")
    waiting(work, "b", until="a.pid")
    assert "New: The run has no entities" in run(work, "--quiet")["output"]
    assert run(work, "--quiet", "--only", "a")["output"] == ""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process(work, number):
    for name in "abc":
        waiting(work, name)
    work.write("p/ingest.yml", "max_parallel: 2")
    with work.spawn("run", "-c", "p", "--report-to", "report.json") as process:
        files = [work.folder / f"{name}.pid" for name in "ab"]
        wait_until(lambda: all(file.exists() for file in files))
        if number == signal.SIGTERM:
            busy = work.cli("run", "-c", "p", "--only", "a", code=5)
            assert "1 busy" in busy.output
        os.kill(process.pid, number)
        process.communicate()
    wait_until(lambda: not any(is_alive(file.read_text()) for file in files))
    assert not (work.folder / "c.pid").exists()
    if number == signal.SIGTERM:
        report = work.read_json("report.json")
        assert process.returncode == report["exit_code"] == 1
        assert statuses(report) == {"a": "failed", "b": "failed", "c": "skipped"}


def test_a_recipe_that_cannot_find_its_project_refuses_to_withdraw_its_tags(work):
    recipe = work.write("p/a.yml", SQLITE)
    night = work.write("night.yml", f"recipes: [p]\nmonitor: false\n{TAGGED}")
    assert work.run(night)["monitor"] is None
    assert "--only a.yml" in work.run(recipe, code=2)["error"]
    assert work.tags("orders") == ["shared"]
    work.run(recipe, flags=["--allow-removals"])
    work.run(recipe)
    assert work.tags("orders") == []


def test_a_dry_run_writes_nothing_and_needs_no_notifications(work):
    waiting(work, "a", until="shop.db")
    work.write("p/ingest.yml", "notifications: {channels: {a: {url: '${NOT_SET}'}}}")
    report = run(work, "--dry-run", "--strict-warnings", code=3)
    assert "Undo" not in report["output"]
    assert not work.catalog.exists()


def test_a_bad_project_file_runs_nothing_and_has_a_report(work):
    work.write("p/a.yml", SQLITE)
    work.write("p/ingest.yml", "monitor: {rulez: []}")
    report = run(work, code=2)
    assert (report["status"], report["recipes"]) == ("failed", [])
    assert "ingest.yml:1" in report["error"]
    assert [(r["pipeline"], r["status"]) for r in work.runs()] == [("sqlite:a", "failed")]


@pytest.mark.parametrize("name", ["p/a.yml", "p/ingest.yml", "in.json"])
def test_the_report_replaces_no_input(work, name):
    work.write("in.json", [])
    work.write("p/a.yml", "source: {type: file, config: {path: in.json}}")
    work.write("p/ingest.yml", "project_name: a")
    before = Path(name).read_bytes()
    assert "would be lost" in work.cli("run", "-c", "p", "--report-to", name, code=2).output
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ([0, 0], 0),
        ([0, 5], 3),
        ([3], 3),
        ([1, 2], 1),
        ([2, 2, None], 2),
        ([5, None], 5),
        ([5, 1], 1),
    ],
)
def test_the_exit_code(codes, expected):
    status = {0: "succeeded", 1: "failed", 2: "failed", 3: "partial", 5: "busy", None: "skipped"}
    results = [RecipeResult("a", status[code], {"exit_code": code}) for code in codes]
    assert ProjectReport(Report(), results=results).exit_code == expected


def test_through_a_server_a_dead_webhook_changes_no_exit_code(work, api):
    hook = f"{{webhook: '{api.url}/no-such-hook?key=hush-hush', secret: whsec_{'A' * 44}}}"
    work.write("p/ingest.yml", f"{OWNED}notifications: {{channels: {{hook: {hook}}}}}")
    work.write("p/a.yml", SQLITE)
    report = run(Workspace(work.folder, api.url), "--quiet")
    assert report["notifications"]["waiting"] == 1
    assert "Failed: hook" in report["output"]
    assert "hush-hush" not in str(report)
    assert f"--run-id {report['run_id']} --catalog {api.url}" in report["output"]


def test_recipes_that_start_together_create_one_catalog(work, new_catalog):
    work.catalog = new_catalog()
    for name in "abc":
        work.write(
            f"p/{name}.json", {"source": step("sqlite", path="shop.db", platform_instance=name)}
        )
    run(work)
    assert len(work.urns()) == 3


def test_a_datahub_server_gets_no_monitors_and_an_undo_for_each_recipe(work, gms):
    work.write("p/a.yml", SQLITE)
    work.write("p/ingest.yml", {"sink": step("datahub-rest", server=gms.url)})
    report = run(work)
    assert report["monitor"] is None
    assert f"--run-id {report['recipes'][0]['report']['run_id']}" in report["output"]


def test_a_killed_fork_server_costs_only_the_recipes_that_are_running(work):
    waiting(work, "first")
    work.write("p/z.yml", SQLITE)
    process = work.spawn("run", "-c", "p", "--max-parallel", "1", "--report-to", "report.json")
    wait_until(Path("first.pid").exists)
    pid = int(Path("first.pid").read_text())
    os.kill(int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]), 9)
    process.communicate(timeout=60)
    assert statuses(work.read_json("report.json")) == {"first": "failed", "z": "succeeded"}
    assert not is_alive(pid)


def test_recipes_take_turns_at_the_console_and_may_have_workers(work):
    work.sql("CREATE VIEW ids AS SELECT id FROM orders")
    work.write("p/ingest.yml", "sink: {type: console}\nexecutor: {type: processes, workers: 1}")
    for name in "ab":
        work.write(f"p/{name}.yml", f"pipeline_name: {name}\n{SQLITE}")
    process = work.spawn("run", "-c", "p", "--report-to", "report.json", stderr=subprocess.PIPE)
    output, errors = process.communicate(timeout=90)
    assert process.returncode == 0, errors
    urns = [json.loads(line)["entityUrn"] for line in output.splitlines()]
    assert urns[: len(urns) // 2] == urns[len(urns) // 2 :]
    traced = [each["report"]["traced"] for each in work.read_json("report.json")["recipes"]]
    assert [each["by_workers"] for each in traced] == [1, 1]
