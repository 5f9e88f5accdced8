"""The portal's pages at 100,000 datasets, on both databases: python -m benchmarks.portal"""

import argparse
import gc
import http.client
import os
import shutil
import statistics
import subprocess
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
from benchmarks.portal_catalog import HUB, PERSON, READERS, WIDE, furnish, watched
from benchmarks.server import ingest as command, serving
from ingest.catalog import REPORTS, LocalCatalog, ThreadFilter
from ingest.catalog.read.names import resolve
from ingest.catalog.store.location import catalog_location
from ingest.catalog.store.runs import list_runs

DATABASES, WARM_UPS, TARGET = ("SQLite", "PostgreSQL"), 2, 200
TABS = (
    *("", "/lineage", "/graph", "/usage", "/tests", "/monitors", "/incidents", "/discussion"),
    *("/history", "/authors", "/properties", "/joins", "/related"),
)
Pages = list[Callable[[], str]]
"""Each gives a page's address, which may be another one each time."""
BROWSER_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


def at(path: str, **query: object) -> str:
    return f"{path}?{urlencode(query)}"


def fixed(*paths: str) -> Pages:
    return [path.__str__ for path in paths]


def pages(location: str, size: int) -> dict[str, Pages]:
    rng, wide, troubled = Random(0), estate.table_urn(size), watched(size)[0]
    with LocalCatalog.open(catalog_location(location)) as catalog:
        runs = [run.id for run in list_runs(catalog.database) if run.kind == "run"]
        longest = catalog.threads(ThreadFilter(), 0, 1).threads[0].id
        suggestion = catalog.suggestions(None, "open", 0, 1).items[0].id
        with catalog.database.reading() as connection:
            schema = resolve(connection, estate.table_name(0).split(".")[1], "urn:li:container:")

    def any_table(path: str, **query: str) -> Callable[[], str]:
        return lambda: at(path, urn=estate.table_urn(rng.randrange(size)), **query)

    def tabs(urn: str) -> Pages:
        return fixed(*(at(f"/entity{tab}", urn=urn) for tab in TABS))

    return {
        "Home, and the page of problems": fixed("/", "/problems"),
        "Their problems, which follow them": fixed(
            "/?wait=true", *(f"/problems?wait=true&{part}" for part in ("page=1", "mine=true"))
        ),
        "Search, completions and long facets": [
            lambda: at("/search", q=search_text(rng, size)),
            lambda: at("/completions", q=search_text(rng, size)[: rng.randint(1, 12)]),
            *fixed("/search?more=owner&values=1000", "/search?filter=health%3Dfailing"),
        ],
        "Browse, and a container": fixed(
            "/browse", "/browse?path=postgres", at("/entity", urn=schema)
        ),
        "A table's tabs": [any_table(f"/entity{tab}") for tab in TABS],
        "The tabs of a table with series and a finding": tabs(troubled),
        "A column, and its lineage": [
            any_table(f"/entity/{tab}", column="id") for tab in ("column", "lineage", "graph")
        ],
        "Glossary, and a tag on 15% of the tables": fixed(
            "/glossary",
            at("/entity", urn=estate.COMMON_TAG),
            at("/entity/related", urn=estate.COMMON_TAG, incoming="true"),
        ),
        "Monitors, incidents and analytics": fixed("/monitors", "/incidents", "/analytics"),
        "Threads and suggestions": fixed(
            *("/discussions", "/discussions?show=waiting", "/discussions?q=customer"),
            *(at("/thread", id=longest), "/following", "/mentions?q=us"),
            *("/suggestions", "/suggestions?mine=true", at("/suggestion", id=suggestion)),
        ),
        "Pipelines, runs, and the largest run": fixed(
            *("/pipelines", "/pipeline?name=first", "/runs"),
            *(at("/run", id=id) for id in runs[-2:]),
        ),
        "Reports and sensitive columns": fixed(
            "/reports", *(at("/report", name=name) for name in REPORTS), "/sensitive"
        ),
        "The API's reference and GraphQL's": fixed("/api/docs", "/api/graphql/schema"),
        f"The tabs of a table of {WIDE:,} columns": tabs(wide),
        "The tabs of the hub": [
            *tabs(HUB),
            *fixed(at("/entity/related", urn=HUB, incoming="true")),
        ],
        "The hub's lineage with a column, a search or both": fixed(
            *(at(f"/entity/{tab}", urn=HUB, column="id") for tab in ("column", "lineage")),
            at("/entity/graph", urn=HUB, column="id"),
            at("/entity/graph", urn=HUB, find="copy_7"),
            at("/entity/graph", urn=HUB, column="id", find="copy_7"),
        ),
    }


class Visitor:
    """Asks for pages as an admin who owns some tables."""

    def __init__(self, port: int, token: str, samples: int) -> None:
        self.port, self.samples = port, samples
        self.headers = {"Authorization": f"Bearer {token}", "Accept": "text/html"}
        self._connection = http.client.HTTPConnection("127.0.0.1", port)

    def time(self, path: str) -> float:
        """Return the milliseconds that a page takes."""

        def fetch() -> None:
            self._connection.request("GET", path, headers=self.headers)
            with self._connection.getresponse() as reply:
                reply.read()
                assert reply.status == 200, (path, reply.status)

        return 1000 * timed(fetch)

    def slowest(self, name: str, group: Pages) -> Row:
        """Return the 95th percentile of a group's slowest page."""
        slow, path = max((self._slow_time(page), page()) for page in group)
        if slow >= TARGET:
            print(f"{slow:.0f} ms: {path}", flush=True)
        return name, f"{slow:.0f} ms", f"{TARGET} ms", slow < TARGET

    def once(self, name: str, path: str) -> Row:
        """Return the time of one request, which has no target."""
        return name, f"{self.time(path):,.0f} ms", "", None

    def _slow_time(self, page: Callable[[], str]) -> float:
        times = [self.time(page()) for _ in range(WARM_UPS + self.samples)][WARM_UPS:]
        return statistics.quantiles(times, n=20, method="inclusive")[-1]


def in_browser(visitor: Visitor, urn: str) -> Row:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=BROWSER_FLAGS
        )
        page = browser.new_page(extra_http_headers=visitor.headers)
        url = f"http://127.0.0.1:{visitor.port}{at('/entity', urn=urn)}"
        load = 1000 * statistics.median(timed(lambda: page.goto(url)) for _ in range(9))
    return f"The table of {WIDE:,} columns in Chromium, median", f"{load:.0f} ms", "", None


def measure(location: str, size: int, samples: int, readers: int) -> Iterator[Row]:
    furnish(location, size, readers)
    groups = pages(location, size)
    creating = command("token", "create", PERSON, "--role", "admin", "--catalog", location)
    token = subprocess.check_output(creating, text=True).strip()
    os.sync()
    with serving(location) as port:
        visitor = Visitor(port, token, samples)
        yield visitor.once("The server's first page, Home, once", "/")
        for name, group in groups.items():
            yield visitor.slowest(name, group)
        yield visitor.once("A report's rows, which follow it, once", "/report/rows?name=unowned")
        yield visitor.slowest("That report, kept", fixed("/report?name=unowned"))
        ingest(location, "first", count=1000, revision=99)
        yield Visitor(port, token, samples).slowest("Home after 1,000 tables broke", fixed("/"))
        yield Visitor(port, token, 1).once("Its problems, which follow it, once", "/?wait=true")
        yield in_browser(visitor, estate.table_urn(size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="Datasets, at least 2,000.")
    parser.add_argument("--database", choices=DATABASES, help="Only this one.")
    parser.add_argument("--samples", type=int, default=40, help="Of each page, at least 2.")
    parser.add_argument("--readers", type=int, default=READERS, help="Of the hub.")
    gc.set_threshold(100_000)  # As the command does.
    given, columns = parser.parse_args(), []
    kinds = [given.database] if given.database else DATABASES
    for kind in kinds:
        with locations(kind) as new_location:
            location = copy_of(filled(given.size), new_location("portal"))
            columns.append([*measure(location, given.size, given.samples, given.readers)])
    print_rows(columns, kinds)


if __name__ == "__main__":
    main()
