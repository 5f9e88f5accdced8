"""The portal's pages at 100,000 datasets, on both databases: python -m benchmarks.portal"""

import argparse
import http.client
import shutil
import statistics
from collections.abc import Callable, Iterator
from random import Random
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright

from benchmarks import estate
from benchmarks.catalog import (
    Row,
    copy_of,
    filled,
    ingest,
    locations,
    print_rows,
    search_text,
    timed,
)
from benchmarks.server import request, serving
from ingest.catalog.curate.incidents import INCIDENT_KINDS, raise_incident
from ingest.catalog.read.names import resolve
from ingest.catalog.store.location import catalog_location
from ingest.catalog.store.opening import open_database
from ingest.catalog.store.runs import list_runs

SAMPLES, WARM_UPS, WIDE, INCIDENTS = 40, 4, 2000, 20
TABS = (
    "",
    "/lineage",
    "/graph",
    "/usage",
    "/tests",
    "/incidents",
    "/history",
    "/authors",
    "/properties",
)
BROWSER_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


def at(path: str, **query: object) -> str:
    return f"{path}?{urlencode(query)}"


def pages(location: str, size: int) -> dict[str, list[Callable[[], str]]]:
    rng, wide = Random(0), estate.table_urn(size)
    with open_database(catalog_location(location)) as database:
        runs = [run.id for run in list_runs(database) if run.kind == "run"]
        with database.writing() as connection:
            schema = resolve(connection, estate.table_name(0).split(".")[1], "urn:li:container:")
            for _ in range(INCIDENTS):
                troubled = estate.table_urn(rng.randrange(size))
                raise_incident(connection, "benchmark", troubled, "Late", "", INCIDENT_KINDS[0])

    def any_table(path: str, **query: str) -> Callable[[], str]:
        return lambda: at(path, urn=estate.table_urn(rng.randrange(size)), **query)

    def fixed(*paths: str) -> list[Callable[[], str]]:
        return [path.__str__ for path in paths]

    return {
        "Home": fixed("/"),
        "Search": [lambda: at("/search", q=search_text(rng, size))],
        "Browse, and a container": fixed("/browse", "/browse?path=hive", at("/entity", urn=schema)),
        "A table's tabs": [any_table(f"/entity{tab}") for tab in TABS],
        "A column, and its lineage": [
            any_table(f"/entity/{tab}", column="id") for tab in ("column", "lineage", "graph")
        ],
        "Glossary, and a tag on 15% of the tables": fixed(
            "/glossary", at("/entity", urn=estate.COMMON_TAG)
        ),
        "Incidents and analytics": fixed("/incidents", "/analytics"),
        "Runs, and the largest run": fixed("/runs", *(at("/run", id=id) for id in runs[-2:])),
        f"The tabs of a table of {WIDE:,} columns": fixed(
            *(at(f"/entity{t}", urn=wide) for t in TABS)
        ),
    }


def slow_time(connection: http.client.HTTPConnection, path: Callable[[], str]) -> float:
    def fetch() -> None:
        assert request(connection, asked := path()) == 200, asked

    # Each worker compiles a template at its first use.
    for _ in range(WARM_UPS):
        fetch()
    return 1000 * statistics.quantiles([timed(fetch) for _ in range(SAMPLES)], n=20)[-1]


def in_browser(port: int, urn: str) -> Row:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=BROWSER_FLAGS
        )
        page, url = browser.new_page(), f"http://127.0.0.1:{port}"
        loads = [timed(lambda: page.goto(url + at("/entity", urn=urn))) for _ in range(9)]
    return (
        "That table, loaded in Chromium, median",
        f"{1000 * statistics.median(loads):.0f} ms",
        "",
        None,
    )


def measure(location: str, size: int) -> Iterator[Row]:
    for revision in range(3):
        ingest(location, "wide", start=size, count=1, columns=WIDE, revision=revision)
    groups = pages(location, size)
    with serving(location) as port:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        for name, paths in groups.items():
            slowest = max(slow_time(connection, path) for path in paths)
            yield name, f"{slowest:.0f} ms", "200 ms", slowest < 200
        yield in_browser(port, estate.table_urn(size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    size, columns = parser.parse_args().size, []
    for kind in ("SQLite", "PostgreSQL"):
        with locations(kind) as new_location:
            columns.append([*measure(copy_of(filled(size), new_location("portal")), size)])
    print_rows(columns)


if __name__ == "__main__":
    main()
