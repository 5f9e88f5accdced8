"""Judging 100,000 tables: python -m benchmarks.monitors.speed"""

import argparse
import gc
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine, func, select, text, update

from benchmarks import estate
from benchmarks.catalog import locations, run_source
from ingest.catalog import LocalCatalog, MonitorRequest, now
from ingest.catalog.store import runs, tables
from ingest.catalog.store.location import catalog_location
from ingest.io.times import DAY, HOUR

WRITER = "warehouse"
FAULTY = 200
"""One table in so many is late on the last day, and another is short."""


# A table's write and row count on a day. Half of the tables grow.
_VALUES = f"""
    WITH drawn AS (
        SELECT *, (number * 7919 + :day) * (number + :day * 907 + 1) % 1000003 AS chance,
               CASE WHEN :is_last THEN number % {FAULTY} ELSE -1 END AS fault
        FROM numbered
    ), loaded AS (
        SELECT *, :midnight + number % 5 * {HOUR} + chance * 911 % {HOUR // 4} AS moment,
               (10000 + number) * (950 + chance % 101)
                   / CASE fault WHEN 1 THEN 10000 ELSE 1000 END AS load
        FROM drawn WHERE fault <> 0
    ), counted AS (
        SELECT *, CASE number % 2 WHEN 1 THEN load
                  ELSE (10000 + number) * (:day + 100) + load / 10 END AS total
        FROM loaded
    )
    SELECT urn, aspect, moment,
        CASE kind WHEN 0 THEN '{{"columnCount": 3,"rowCount": ' || total
            || ',"sizeInBytes": ' || (50 * total)
        ELSE '{{"lastUpdatedTimestamp": ' || moment
            || ',"operationType":"INSERT","sourceType":"DATA_PLATFORM"'
        END || ',"timestampMillis": ' || moment || '}}' AS json
    FROM counted CROSS JOIN kinds
"""
_INSERT = f"""
    INSERT INTO point SELECT urn, aspect, moment, '0123456789abcdef', '{WRITER}',
    :seq, :seq + 1, json, false FROM ({_VALUES}) v
"""


@contextmanager
def bulk_load(location: str) -> Iterator[Connection]:
    """Give one transaction. On SQLite it has no log, and builds the indexes at its end."""
    if "://" in location:
        with LocalCatalog.open(catalog_location(location)) as catalog:
            with catalog.database.writing() as connection:
                yield connection
            catalog.database.settle()
        return
    with create_engine(f"sqlite:///{location}", poolclass=NullPool).connect() as connection:
        run = connection.exec_driver_sql
        for setting in ("journal_mode=OFF", "synchronous=OFF", "threads=2"):
            run(f"PRAGMA {setting}")
        # A primary key cannot be dropped or added, but a unique index is stored in the same way.
        run("CREATE TABLE bare AS SELECT * FROM point")
        run("DROP TABLE point")
        run("ALTER TABLE bare RENAME TO point")
        yield connection
        key = ", ".join(tables.point.primary_key.columns.keys())
        run(f"CREATE UNIQUE INDEX point_key ON point ({key})")
        for index in tables.point.indexes:
            index.create(connection)
        connection.commit()
        run("PRAGMA journal_mode=WAL")


def fill(location: str, size: int, days: int) -> None:
    """List the tables, and give them their history."""
    run_source(location, WRITER, estate.Estate(estate.EstateConfig(count=size, columns=3)))
    add_history(location, size, days)


def add_history(location: str, size: int, days: int) -> None:
    """Store each day's values as a run at 06:00 would, up to yesterday.

    Rows go in day by day, so a table's values lie as far apart on disk as after real runs.
    Only SQLite's indexes are more tightly packed.
    """
    today = now() // DAY * DAY
    with bulk_load(location) as connection:
        run = connection.exec_driver_sql
        run("CREATE TEMP TABLE numbered (urn TEXT, number BIGINT)")
        run("CREATE TEMP TABLE kinds (kind INTEGER, aspect TEXT)")
        run("INSERT INTO kinds VALUES (0, 'datasetProfile'), (1, 'operation')")
        numbered = sorted((estate.table_urn(number), number) for number in range(size))
        connection.execute(
            text("INSERT INTO numbered VALUES (:urn, :number)"),
            [{"urn": urn, "number": number} for urn, number in numbered],
        )
        for day in range(days):
            midnight, seq = today - (days - day) * DAY, runs.next_seq(connection)
            given = {"day": day, "midnight": midnight, "seq": seq, "is_last": day == days - 1}
            connection.execute(text(_INSERT), given)
            runs.record_whole_run(connection, seq, WRITER, "run", {}, live=True)
            times = dict.fromkeys(("started_at", "ended_at"), midnight + 6 * HOUR)
            # The listing counts as a part of the first day's run.
            own = tables.run.c.seq == seq if day else tables.run.c.seq <= seq
            connection.execute(update(tables.run).where(own).values(times))


def measure(location: str) -> list[str]:
    """Judge twice, six hours after the last run, and return the rows of the table."""
    gc.set_threshold(100_000)  # As the command does.
    rows = []
    with LocalCatalog.open(catalog_location(location)) as catalog:
        with catalog.database.reading() as connection:
            last = select(func.max(tables.run.c.started_at)).filter_by(writer=WRITER)
            at = connection.execute(last).scalar_one() + 6 * HOUR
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
    parser.add_argument("--keep", help="A SQLite file to fill, or to use again if it is there.")
    given = parser.parse_args(arguments)
    print(f"Tables on {given.database}, each with a write and a row count a day")
    print("| Call | Judged | Findings | Opened | Time | CPU time | Peak memory |")
    print("|---|---|---|---|---|---|---|", flush=True)
    # Each step has a process of its own, so that the memory is the monitor's alone.
    with locations(given.database) as new, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        location = given.keep or new("monitored")
        if not Path(location).exists():
            pool.submit(fill, location, given.size, given.days).result()
        print("\n".join(pool.submit(measure, location).result()))


if __name__ == "__main__":
    main()
