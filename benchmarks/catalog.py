"""The catalog at 100,000 datasets, on both databases: python -m benchmarks.catalog"""

import argparse
import gc
import hashlib
import os
import resource
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from random import Random

from benchmarks import estate, servers
from benchmarks.environments import CACHE
from ingest.api.config import StatefulIngestion
from ingest.catalog import LocalCatalog
from ingest.catalog.curate.copy import copy_catalog
from ingest.catalog.curate.delete import DeleteRequest
from ingest.catalog.curate.edit import EditRequest
from ingest.catalog.index import entries
from ingest.catalog.store import tables
from ingest.catalog.store.location import catalog_location
from ingest.catalog.store.opening import open_database
from ingest.pipeline.recipe import Recipe, Step
from ingest.pipeline.report import Report
from ingest.pipeline.runner import Runner
from ingest.sinks.catalog import CatalogSink, CatalogSinkConfig

KINDS = ("SQLite", "PostgreSQL")
SAMPLES, RERUNS = 300, 30
SMALL_RUN, UNCHANGED_RUN, LARGE_RUN = 1000, 2000, 100_000
Row = tuple[str, str, str, bool | None]
"""What was measured, the figure, the target, and whether it was met."""


def ingest(location: str, writer: str, **config: int) -> Report:
    return run_source(location, writer, estate.Estate(estate.EstateConfig(**config)))


def run_source(location: str, writer: str, tables: estate.Estate) -> Report:
    source = Step("source", "estate", tables)
    sink = Step("sink", "catalog", CatalogSink(CatalogSinkConfig(url=location)))
    report, stateful = Report(), StatefulIngestion(enabled=True)
    Runner(Recipe(source, [], sink, writer, None, True, None, stateful, []), report).run()
    if report.exit_code:
        raise RuntimeError(report.traceback or report.as_json())
    return report


def fill(location: str, size: int) -> None:
    """Load the estate in runs of 100,000 at most. The first thousand tables get five versions."""
    for start in range(0, size, LARGE_RUN):
        first, count = max(start, SMALL_RUN), min(start + LARGE_RUN, size) - max(start, SMALL_RUN)
        started = time.process_time()
        ingest(location, f"rest{start or ''}", start=first, count=count)
        took = time.process_time() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{count:,} datasets onto {start:,}: {took:.0f} CPU s, {peak:.0f} MB.", flush=True)
    for revision in range(5):
        ingest(location, "first", count=SMALL_RUN, revision=revision)


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def search_text(rng: Random, size: int) -> str:
    """Common and rare words, table names, prefixes and slips."""
    one, two = estate.words(rng, 2)
    name = estate.table_name(rng.randrange(size)).rpartition(".")[2]
    return rng.choice([one, f"{one} {two}", f"{one} {two[:3]}", name, f"{one[:2]}x{one[2:]}"])


def latencies(catalog: LocalCatalog, size: int) -> Iterator[Row]:
    rng = Random(0)
    questions: dict[str, Callable[[], object]] = {
        "Search, with facets": lambda: catalog.search(search_text(rng, size)),
        "Autocomplete": lambda: catalog.autocomplete(search_text(rng, size)[: rng.randint(1, 12)]),
        "Get": lambda: catalog.get(estate.table_urn(rng.randrange(size))),
        "Timeline of 5 versions": lambda: catalog.timeline(
            estate.table_urn(rng.randrange(SMALL_RUN))
        ),
        "Lineage, 3 hops both ways": lambda: catalog.lineage(
            estate.table_urn(rng.randrange(size)), depth=3
        ),
        "The same for a column": lambda: catalog.lineage(
            estate.table_urn(rng.randrange(size)), "id", depth=3
        ),
    }
    for name, ask in questions.items():
        yield slow_row(name, [timed(ask) for _ in range(SAMPLES)])
    # A connection keeps the facets' sets only until the next write.
    times, edited = [], estate.table_urn(size - 1)
    for number in range(SAMPLES):
        catalog.edit("benchmark", edited, [EditRequest("description", f"Edit {number}.")])
        times.append(timed(questions["Search, with facets"]))
    yield slow_row("The first search after a write", times)


def slow_row(name: str, seconds: list[float]) -> Row:
    slow = 1000 * statistics.quantiles(seconds, n=20)[-1]
    return f"{name}, 95th percentile", f"{slow:.0f} ms", "50 ms", slow < 50


def changes(catalog: LocalCatalog, location: str) -> Iterator[Row]:
    report = ingest(location, "first", count=SMALL_RUN, revision=99)
    ran, undone = report.seconds, timed(lambda: catalog.switch(report.run_id, live=False))
    figure = f"{undone:.2f} s, {undone / ran:.2f} of the run"
    yield f"Rolling back a run that changed {SMALL_RUN:,}", figure, "1.0", undone <= ran

    request, started = DeleteRequest([estate.COMMON_TAG], hard=True), time.perf_counter()
    doomed = catalog.preview_delete(request)
    done = catalog.delete("benchmark", request, doomed)
    took = time.perf_counter() - started
    yield (
        f"Hard-deleting a tag with {doomed.references:,} references",
        f"{took:.2f} s",
        "2 s",
        took < 2,
    )
    catalog.switch(done.run_id, live=False)


def growth(location: str, size: int) -> Iterator[Row]:
    ingest(location, "all", count=size)
    with open_database(catalog_location(location)) as database:
        before = database.size()
        for _ in range(RERUNS):
            ingest(location, "all", count=size)
        share = 100 * (database.size() / before - 1)
    yield f"Growth in {RERUNS} unchanged runs of {size:,}", f"{share:.2f}%", "1%", share < 1


def filled(size: int) -> Path:
    """Loading takes minutes, so the file is kept until the stored format or the estate changes."""
    sources = (Path(module.__file__).read_bytes() for module in (estate, tables, entries))
    path = CACHE / f"estate-{size}-{hashlib.sha256(b''.join(sources)).hexdigest()[:8]}.db"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            took = timed(lambda: fill(f"{folder}/new.db", size))
            Path(folder, "new.db").rename(path)
        print(f"Loaded {size:,} datasets into {path} in {took:.0f} s.", flush=True)
    return path


def copy_of(source: Path, location: str) -> str:
    if "://" not in location:
        # As it lies after its runs: a copy by rows would be more tightly packed.
        shutil.copyfile(source, location)
        return location
    with open_database(source) as database:
        copy_catalog(database, catalog_location(location))
    return location


def measure(new_location: Callable[[str], str], size: int) -> Iterator[Row]:
    location = copy_of(filled(size), new_location("large"))
    os.sync()
    with LocalCatalog(open_database(catalog_location(location))) as catalog:
        yield "Size on disk", f"{catalog.database.size() / 1e6:,.0f} MB", "", None
        yield from latencies(catalog, size)
        yield from changes(catalog, location)
    yield from growth(new_location("small"), min(size, UNCHANGED_RUN))


@contextmanager
def locations(kind: str) -> Iterator[Callable[[str], str]]:
    """Gives the location of a new catalog with a name."""
    if kind == "SQLite":
        with tempfile.TemporaryDirectory() as folder:
            yield lambda name: str(Path(folder, f"{name}.db"))
        return
    import psycopg

    with servers.postgresql("benchmark") as port:
        server = f"postgresql://admin:benchmark@127.0.0.1:{port}"

        def new_database(name: str) -> str:
            with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"{server}/{name}"

        yield new_database


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--database", choices=KINDS)
    arguments = parser.parse_args()
    gc.set_threshold(100_000)  # As the command does.
    kinds, columns = [arguments.database] if arguments.database else KINDS, []
    for kind in kinds:
        with locations(kind) as new_location:
            columns.append([*measure(new_location, arguments.size)])
    print_rows(columns, kinds)


def print_rows(columns: list[list[Row]], kinds: Sequence[str] = KINDS) -> None:
    print(f"| Measure | {' | '.join(kinds)} | Target | Met |\n{'|---' * (len(kinds) + 3)}|")
    for rows in zip(*columns, strict=True):
        name, _, target, verdict = rows[0]
        met = "" if verdict is None else "yes" if all(row[3] for row in rows) else "**no**"
        print(f"| {name} | {' | '.join(row[1] for row in rows)} | {target} | {met} |")


if __name__ == "__main__":
    main()
