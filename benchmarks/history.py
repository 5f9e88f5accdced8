"""The cost of a write and of its rollback after a long history: python -m benchmarks.history"""

import argparse
import gc
import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.catalog import ingest, locations
from ingest import Record, WorkUnit
from ingest.catalog import LocalCatalog
from ingest.catalog.store.location import as_given, catalog_location
from ingest.catalog.store.opening import open_database
from ingest.catalog.write.push import Origin, prepare_push
from ingest.config.redaction import Redactor
from ingest.model.urn import dataset_urn
from ingest.pipeline.recipe import load_recipe
from ingest.pipeline.report import Report
from ingest.pipeline.runner import Runner
from ingest.server.listen import Server
from ingest.server.settings import Settings

TABLES, SAMPLES, TARGET = 20, 12, 1.5
_START = datetime(2020, 1, 1, tzinfo=UTC)

Write = Callable[[int], str]
"""Makes the write with that number, and returns its run id."""
Workload = Callable[[LocalCatalog], AbstractContextManager[Write]]


@contextmanager
def pushes(catalog: LocalCatalog, *, changing: bool, run_id: str | None = None) -> Iterator[Write]:
    """Push the same tables again and again. Another pipeline has described them too."""

    def push(writer: str, text: str) -> str:
        units = [WorkUnit(dataset_urn("hive", f"t{table}")) for table in range(TABLES)]
        for unit in units:
            unit.add(Record("datasetProperties", {"description": text}))
        origin = Origin(writer, run_id, None, "a benchmark")
        return catalog.push([prepare_push(origin, units, catalog.types())])[0].run_id

    push("other", "Described")
    yield lambda number: push("job", f"Revision {number if changing else 0}")


@contextmanager
def hourly_job(catalog: LocalCatalog) -> Iterator[Write]:
    """Send the two OpenLineage events of a job's run to a server in this process."""
    server = Server(catalog, Settings(), "127.0.0.1", 0, workers=0)
    ready = threading.Event()
    server.on_ready = ready.set
    (thread := threading.Thread(target=server.run_until_stopped)).start()

    def write(number: int) -> str:
        tables = [{"namespace": "postgres://db:5432", "name": f"shop.s.t{n}"} for n in range(6)]
        with closing(HTTPConnection(server.url.removeprefix("http://"))) as client:
            for minute, kind in enumerate(("START", "COMPLETE")):
                event = {
                    "eventType": kind,
                    "eventTime": (_START + timedelta(hours=number, minutes=minute)).isoformat(),
                    "run": {"runId": str(uuid.UUID(int=number))},
                    "job": {"namespace": "prod", "name": "load"},
                    "inputs": tables[1:],
                    "outputs": tables[:1],
                }
                headers = {"Content-Type": "application/json"}
                client.request("POST", "/api/v1/lineage", json.dumps(event), headers)
                run_id = json.load(client.getresponse())["run_id"]
        return str(run_id)

    try:
        ready.wait(60)
        yield write
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def nightly_log(catalog: LocalCatalog) -> Iterator[Write]:
    """Read a day's queries: those of every night, and one that never comes again."""

    def write(number: int) -> str:
        queries = [f"insert into t{n + 1} select a, b from t{n}" for n in range(TABLES)]
        queries.append(f"insert into t1 select a{number} as a from t0")
        when = (_START + timedelta(days=number)).isoformat()
        entries = [{"query": query, "timestamp": when, "user": "etl"} for query in queries]
        log = Path(folder, "log.json")
        log.write_text(json.dumps(entries))
        config = {"query_file": str(log), "platform": "postgres"}
        text = json.dumps(
            {"pipeline_name": "log", "source": {"type": "sql-queries", "config": config}}
        )
        report, location = Report(), as_given(catalog.database.location)
        Runner(load_recipe("-", Redactor(), catalog=location, text=text), report).run()
        if report.exit_code:
            raise RuntimeError(report.traceback or report.as_json())
        return str(report.run_id)

    with TemporaryDirectory() as folder:
        yield write


@contextmanager
def nightly_run(catalog: LocalCatalog) -> Iterator[Write]:
    """List a database in which every table has changed."""
    location = as_given(catalog.database.location)
    yield lambda n: str(ingest(location, "db", count=TABLES, columns=5, revision=n).run_id)


WORKLOADS: dict[str, tuple[Workload, int]] = {
    "identical pushes": (partial(pushes, changing=False), 10_000),
    "pushes that change a value": (partial(pushes, changing=True), 10_000),
    "hours of an OpenLineage job": (hourly_job, 2_400),
    "nightly logs": (nightly_log, 365),
    "nightly runs that change every table": (nightly_run, 365),
}


def growth(
    new_location: Callable[[str], str],
    workload: Workload,
    lengths: tuple[int, int],
    meter: Callable[[], float] = time.process_time,
) -> tuple[float, float]:
    """Return the cost of a write and of a rollback after the longer history, over the shorter's.

    The two catalogs take turns, so that a busy machine slows both alike.
    """
    writing, undoing = [0.0, 0.0], [0.0, 0.0]
    with ExitStack() as stack:
        sides = []
        for length in lengths:
            location = catalog_location(new_location(f"history{uuid.uuid4().hex}"))
            catalog = stack.enter_context(LocalCatalog(open_database(location, create=True)))
            write = stack.enter_context(workload(catalog))
            for number in range(length):
                write(number)
            sides.append((catalog, write, length))
        for sample in range(2 * SAMPLES):
            for side, (catalog, write, length) in enumerate(sides):
                started = meter()
                run_id = write(length + sample)
                if sample < SAMPLES:
                    writing[side] += meter() - started
                    continue
                started = meter()
                catalog.switch(run_id, live=False)
                undoing[side] += meter() - started
                catalog.switch(run_id, live=True)
    return writing[1] / writing[0], undoing[1] / undoing[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of each history's length")
    parser.add_argument("--only", default="", help="part of a workload's name")
    parser.add_argument("--database", choices=["SQLite", "PostgreSQL"], default="SQLite")
    arguments = parser.parse_args()
    gc.set_threshold(100_000)  # As the command does.
    print("| After | A write | Its rollback | Target | Met |\n|---|---|---|---|---|")
    with locations(arguments.database) as new_location:
        for name in (name for name in WORKLOADS if arguments.only in name):
            workload, length = WORKLOADS[name][0], round(WORKLOADS[name][1] * arguments.share)
            write, undo = growth(new_location, workload, (1, length))
            met = "yes" if max(write, undo) <= TARGET else "**no**"
            print(f"| {length:,} {name} | {write:.2f}x | {undo:.2f}x | {TARGET}x | {met} |")


if __name__ == "__main__":
    main()
