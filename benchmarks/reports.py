"""Each report at 100,000 datasets: python -m benchmarks.reports"""

import argparse
import gc
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import estate
from benchmarks.catalog import run_source
from ingest import Context, Record, WorkUnit, column, dataset
from ingest.catalog import REPORTS, EditRequest, LocalCatalog, ReportRequest
from ingest.catalog.store.location import catalog_location
from ingest.io import DAY

LOGGED_DAYS = 30


class UntidyEstate(estate.Estate):
    """Gives each report something to find.

    Every table has a write and a row count, a tenth have a month of daily reads, a fifth have no
    owner and a fifth no description. A tenth are shards of one table, and 2% are near copies.
    """

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        today, number, previous = int(time.time() * 1000) // DAY * DAY, 0, []
        shard = dataset("hive", "shard", columns=[column(f"field_{n}") for n in range(20)])
        for unit in super().read(ctx):
            if schema := unit.aspects.get("schemaMetadata"):
                number += 1
                if number % 10 == 3:
                    schema["fields"] = shard.aspects["schemaMetadata"]["fields"]
                elif number % 50 == 7:
                    schema["fields"] = [*previous[:-1], column("copied_at")]
                previous = schema["fields"]
                if number % 5 == 1:
                    del unit.aspects["ownership"]
                elif number % 5 == 2:
                    del unit.aspects["datasetProperties"]["description"]
                for record in _history(number, today):
                    unit.add(record)
            yield unit


def _history(number: int, today: int) -> Iterator[Record]:
    written = today - number % 60 * DAY
    times = {"timestampMillis": written, "lastUpdatedTimestamp": written}
    yield Record("operation", times | {"operationType": "INSERT"})
    yield Record("datasetProfile", {"timestampMillis": written, "rowCount": number})
    for day in range(LOGGED_DAYS if number % 10 == 0 else 0):
        figures = {"timestampMillis": today - day * DAY, "totalSqlQueries": number % 97 + day}
        yield Record("datasetUsageStatistics", figures)


def build(path: Path, size: int) -> None:
    run_source(str(path), "all", UntidyEstate(estate.EstateConfig(count=size)))
    with LocalCatalog.open(catalog_location(str(path))) as catalog:
        # Lineage carries this column on, so it marks the tables of the later layers too.
        for number in range(0, size, 1000):
            catalog.edit("benchmark", estate.table_urn(number), [EditRequest("tag", "pii")], "id")
        catalog.edit("benchmark", "urn:li:tag:pii", [EditRequest("propagation", "sensitive")])


def measure(path: Path) -> None:
    requests = {name: ReportRequest(name=name, limit=2**31) for name in REPORTS}
    print("| Report | Rows | Time | CPU time |\n|---|---|---|---|")
    with LocalCatalog.open(catalog_location(str(path))) as catalog:
        one = catalog.sql("SELECT min(urn) FROM datasets", 1).rows[0][0]
        requests["similar DATASET"] = ReportRequest(name="similar", dataset=one)
        for name, request in requests.items():
            before, started = os.times(), time.perf_counter()
            count = len(catalog.report(request).rows)
            took = time.perf_counter() - started
            cpu = sum(os.times()[:4]) - sum(before[:4])  # With that of child processes.
            print(f"| `{name}` | {count:,} | {took:.1f} s | {cpu:.1f} s |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, metavar="FILE", help="build here once, and reuse it")
    arguments = parser.parse_args()
    gc.set_threshold(100_000)  # As the command does.
    with tempfile.TemporaryDirectory() as folder:
        path = arguments.keep or Path(folder, "catalog.db")
        if not path.exists():
            build(path, arguments.size)
        measure(path)


if __name__ == "__main__":
    main()
