"""Judging 100,000 tables: python -m benchmarks.monitors.speed"""

import argparse
import gc
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from random import Random

from sqlalchemy import update

from benchmarks import estate
from benchmarks.catalog import locations, run_source
from ingest.catalog import LocalCatalog, MonitorRequest, now
from ingest.catalog.store import runs, tables
from ingest.catalog.store.bodies import canonical, digest_of, save_bodies
from ingest.catalog.store.bulk import insert_rows
from ingest.catalog.store.location import catalog_location
from ingest.catalog.store.series import point_key
from ingest.io.times import DAY, HOUR
from ingest.model import Json

WRITER = "warehouse"
FAULTY = 200
"""One table in so many is late on the last day, and another is short."""


def values_on(day: int, midnight: int, size: int, is_last: bool) -> Iterator[tuple[str, str, Json]]:
    """Yield each table's write and row count on a day. Half of the tables grow."""
    rng = Random(day)
    for number in range(size):
        fault = number % FAULTY if is_last else None
        if fault == 0:
            continue
        moment = midnight + number % 5 * HOUR + rng.randrange(HOUR // 4)
        usual = 10_000 + number
        load = round(usual * rng.uniform(0.95, 1.05) * (0.1 if fault == 1 else 1))
        rows = load if number % 2 else usual * (day + 100) + load // 10
        urn, stamp = estate.table_urn(number), {"timestampMillis": moment}
        write = {"operationType": "INSERT", "sourceType": "DATA_PLATFORM"}
        yield urn, "operation", stamp | write | {"lastUpdatedTimestamp": moment}
        size_of = {"rowCount": rows, "columnCount": 3, "sizeInBytes": 50 * rows}
        yield urn, "datasetProfile", stamp | size_of


def fill(location: str, size: int, days: int, end: int) -> None:
    """List the tables, and store each day's values as a run at 06:00 would, but faster."""
    run_source(location, WRITER, estate.Estate(estate.EstateConfig(count=size, columns=3)))
    with LocalCatalog.open(catalog_location(location)) as catalog:
        database, types = catalog.database, catalog.types()
        for day in range(days):
            midnight, points, bodies = end - (days - 1 - day) * DAY, [], {}
            with database.writing() as connection:
                seq = runs.next_seq(connection)
                for urn, aspect, body in values_on(day, midnight, size, day == days - 1):
                    text = canonical(body)
                    bodies[digest := digest_of(text)] = text.decode()
                    key = point_key(urn, aspect, body, types)
                    points.append((*key, WRITER, seq, seq + 1, digest, False))
                save_bodies(connection, bodies.items())
                insert_rows(connection, tables.point, points)
                runs.record_whole_run(connection, seq, WRITER, "run", {}, live=True)
                times = dict.fromkeys(("started_at", "ended_at"), midnight + 6 * HOUR)
                # The listing counts as a part of the first day's run.
                own = tables.run.c.seq == seq if day else tables.run.c.seq <= seq
                connection.execute(update(tables.run).where(own).values(times))
        database.settle()


def measure(location: str, at: int) -> list[str]:
    """Judge twice, and return the rows of the table."""
    gc.set_threshold(100_000)  # As the command does.
    rows = []
    with LocalCatalog.open(catalog_location(location)) as catalog:
        for name in ("First call", "Second call"):
            started, cpu = time.perf_counter(), time.process_time()
            done = catalog.monitor("benchmark", MonitorRequest(at=at))
            took = f"{time.perf_counter() - started:.1f} s | {time.process_time() - cpu:.1f} s"
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            counts = f"{done.judged:,} | {len(done.findings):,} | {len(done.opened):,}"
            rows.append(f"| {name} | {counts} | {took} | {peak} MB |")
    return rows


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--days", type=int, default=35)
    parser.add_argument("--database", choices=["SQLite", "PostgreSQL"], default="SQLite")
    given, end = parser.parse_args(arguments), now() // DAY * DAY - DAY
    print(f"{given.size:,} tables on {given.database}, with {given.days} days of writes and counts")
    print("| Call | Judged | Findings | Opened | Time | CPU time | Peak memory |")
    print("|---|---|---|---|---|---|---|", flush=True)
    # Each step has a process of its own, so that the memory is the monitor's alone.
    with locations(given.database) as new, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        location = new("monitored")
        pool.submit(fill, location, given.size, given.days, end).result()
        print("\n".join(pool.submit(measure, location, end + 12 * HOUR).result()))


if __name__ == "__main__":
    main()
