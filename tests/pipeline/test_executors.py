"""Every executor gives the same bytes, whatever becomes of its workers."""

import itertools
import os
import re
import socket
from contextlib import closing
from random import Random

import psutil
import pytest

from benchmarks import audit, workloads
from benchmarks.cluster import dask_cluster
from benchmarks.executors import without_run_and_time
from ingest.api.findings import Problems
from ingest.pipeline import executor, pools
from tests.support.served import wait_until
from tests.support.workspace import messages, step

PROCESSES = {"type": "processes", "workers": 2}
PLUGIN = """
import os, time
from ingest import Source, dataset

def work(number):
    {body}

class Mapping(Source):
    def read(self, ctx):
        yield from (dataset("file", name) for name in ctx.map(work, range(9)))
"""


@pytest.fixture(scope="module")
def dask_server():
    with dask_cluster() as cluster:
        yield cluster


def on(cluster, **more):
    return {"type": "dask", "address": cluster.address, **more}


def query_log(work):
    workloads.write_queries(Random(0), 2500, work.folder)
    return step("sql-queries", query_file="queries.jsonl", platform="bigquery")


def audit_log(work):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(audit, "SHAPES", 150)
        audit.write_log(400, work.folder)
    return step("bigquery-audit", path="audit.json")


def dbt_project(work):
    workloads.write_dbt(Random(0), 100, work.folder)
    paths = {"manifest_path": "manifest.json", "catalog_path": "catalog.json"}
    return step("dbt", target_platform="bigquery", **paths)


def views(work):
    workloads.write_sqlite(Random(0), 250, work.folder)
    return step("sqlite", path="warehouse.db")


def outcome(work, source, chosen):
    report = work.run(source, sink=step("file", filename="out.json"), executor=chosen)
    return without_run_and_time(work.folder / "out.json"), report


def at_third_task(monkeypatch, pool, action):
    submit, count = pool.submit, itertools.count(1)

    def submitting(self, *arguments):
        wait = submit(self, *arguments)
        if next(count) == 3:
            action(self)
        return wait

    monkeypatch.setattr(pool, "submit", submitting)


@pytest.mark.parametrize("prepare", [query_log, audit_log, dbt_project, views])
def test_workers_trace_most_statements_and_give_the_same_bytes(work, dask_server, prepare):
    source = prepare(work)
    expected, inline = outcome(work, source, {"type": "inline"})
    assert b"fineGrainedLineages" in expected and not inline["traced"]["by_workers"]
    for chosen in (PROCESSES, on(dask_server)):
        written, report = outcome(work, source, chosen)
        assert written == expected and messages(report) == messages(inline)
        assert report["traced"]["by_workers"] > 4 * report["traced"]["inline"]


def test_a_small_job_stays_inline_and_a_large_one_moves_to_processes(work, monkeypatch):
    source = query_log(work)
    monkeypatch.setattr(executor, "SECONDS_BEFORE_SPREADING", 3600)
    expected, small = outcome(work, source, None)
    monkeypatch.setattr(executor, "SECONDS_BEFORE_SPREADING", 1e-9)
    written, large = outcome(work, source, {"workers": 1})
    assert small["traced"]["by_workers"] == 0
    assert written == expected and all(large["traced"].values())


def test_a_killed_process_is_replaced(work, monkeypatch):
    source = query_log(work)
    expected, _ = outcome(work, source, {"type": "inline"})
    at_third_task(monkeypatch, pools.LocalPool, lambda p: os.kill(min(p._processes._processes), 9))
    written, report = outcome(work, source, PROCESSES)
    assert written == expected and report["traced"]["by_workers"]
    assert "The executor failed, so its work was done inline" in messages(report)


@pytest.mark.parametrize("killed", [1, 2])
def test_a_killed_dask_worker_changes_nothing(work, monkeypatch, killed):
    source = query_log(work)
    expected, _ = outcome(work, source, {"type": "inline"})
    with dask_cluster() as cluster:
        at_third_task(
            monkeypatch, pools.DaskPool, lambda _: [w.kill() for w in cluster.workers[:killed]]
        )
        written, report = outcome(work, source, on(cluster, timeout_seconds=[60, 3][killed - 1]))
    assert written == expected
    assert ("no worker of tcp://" in messages(report)) == (killed == 2)


def test_a_worker_of_another_release_is_not_trusted(work, dask_server, monkeypatch):
    monkeypatch.setattr(pools, "_releases", lambda: "ingest 0.0")
    _, report = outcome(work, views(work), on(dask_server))
    assert "this run has ingest 0.0" in messages(report) and not report["traced"]["by_workers"]


def test_a_cluster_that_is_away_fails_the_check_but_not_the_run(work):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        chosen = {"type": "dask", "address": address, "timeout_seconds": 1}
        _, report = outcome(work, views(work), chosen)
        checked = work.cli("check", "-c", "main.yml", "--connect", code=1).output
    assert address in messages(report) and "The Dask cluster cannot be used" in checked


@pytest.mark.parametrize(
    ("chosen", "cure"),
    [
        ({"type": "dask"}, "needs an `address`"),
        ({"address": "tcp://127.0.0.1:1"}, "only for `type: dask`"),
        ({"type": "inline", "workers": 2}, "has none"),
        ({"type": "dask", "address": "cluster"}, "tcp://HOST:PORT"),
        ({"type": "process"}, "processes"),
    ],
)
def test_a_wrong_executor_is_explained(work, chosen, cure):
    recipe = work.recipe(step("file", path="x"), executor=chosen)
    assert cure in work.cli("check", "-c", recipe, code=2).output


@pytest.mark.parametrize("kind", ["processes", "dask"])
def test_a_plugin_maps_its_own_work_and_sees_its_own_errors(work, dask_server, kind):
    chosen = on(dask_server) if kind == "dask" else PROCESSES
    work.write("plugins/mapping.py", PLUGIN.format(body="return f'{number}-{os.getpid()}'"))
    written, report = outcome(work, step("mapping"), chosen)
    names = [*dict.fromkeys(re.findall(r"file,(\d)-(\d+),", written.decode()))]
    assert [number for number, _ in names] == [*"012345678"] and not messages(report)
    assert str(os.getpid()) not in dict(names).values()
    work.write("plugins/failing.py", PLUGIN.format(body="return str(1 // number)"))
    assert "ZeroDivisionError" in work.run(step("failing"), executor=chosen, code=1)["error"]


@pytest.mark.parametrize("signal", [9, 15])
def test_no_worker_outlives_its_run(work, signal):
    body = "open('started', 'w').close(); time.sleep(600)"
    work.write("plugins/mapping.py", PLUGIN.format(body=body))
    with work.spawn("run", "-c", work.recipe(step("mapping"), executor=PROCESSES)) as run:
        wait_until((work.folder / "started").exists)
        children = psutil.Process(run.pid).children()
        run.send_signal(signal)
        # The pipe closes only when every process that shares it has ended.
        run.communicate(timeout=60)
    assert len(children) >= 2 and run.returncode == {9: -9, 15: 1}[signal]


@pytest.mark.parametrize("kind", ["inline", "processes"])
def test_mapping_bears_reused_items_a_failing_input_and_a_stray_module(work, kind):
    def batches():
        batch = []
        for number in range(5):
            batch[:] = number, number
            yield batch
        raise EOFError

    work.write("queue.py", "open('imported', 'w')")
    chosen = executor.SpreadingExecutor(executor.ExecutorConfig(type=kind), Problems())
    sums = []
    with closing(chosen), pytest.raises(EOFError):
        sums += chosen.map(sum, batches())
    assert sums == [0, 2, 4, 6, 8] and not (work.folder / "imported").exists()
