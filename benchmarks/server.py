"""`ingest serve` under load, on both databases: python -m benchmarks.server"""

import argparse
import http.client
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from random import Random
from urllib.parse import urlencode

import msgspec

from benchmarks import estate
from benchmarks.catalog import Row, copy_of, filled, locations, print_rows, search_text, timed
from benchmarks.servers import free_port
from ingest.api.context import Context
from ingest.api.run import Run
from ingest.catalog.store.bulk import chunks
from ingest.model.wire import proposals

READERS, SENDERS, BATCH = 16, 15, 100
"""The last two are the defaults of DataHub's sink."""


def ingest(*words: object) -> list[str]:
    return [sys.executable, "-m", "ingest", *map(str, words)]


@contextmanager
def serving(location: str) -> Iterator[int]:
    port = free_port()
    process = subprocess.Popen(
        ingest("serve", "--catalog", location, "--port", port), stderr=subprocess.PIPE
    )
    try:
        assert process.stderr and b"Serving" in process.stderr.readline()
        errors = (line for line in process.stderr if b"no tokens" not in line)
        threading.Thread(target=sys.stderr.buffer.writelines, args=[errors], daemon=True).start()
        yield port
    finally:
        process.terminate()
        process.wait()


def entries(start: int, count: int, *, as_text: bool) -> list[dict[str, object]]:
    units = estate.Estate(estate.EstateConfig(start=start, count=count)).read(Context(Run("", "")))
    records = ((unit.urn, record) for unit in units for record in unit.records())
    return [*proposals(records, f"from-{start}", as_text=as_text, pipeline="load")]


def request(connection: http.client.HTTPConnection, path: str, body: bytes | None = None) -> int:
    connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
    with connection.getresponse() as reply:
        reply.read()
        return reply.status


def pushing(port: int, start: int, count: int) -> Callable[[], None]:
    """The requests are made beforehand, as if the client had a machine of its own."""
    batches = chunks(entries(start, count, as_text=True), BATCH)
    bodies = [msgspec.json.encode({"proposals": batch}) for batch in batches]

    def send(first: int) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        for body in bodies[first::SENDERS]:
            assert request(connection, "/aspects?action=ingestProposalBatch", body) == 200

    def send_all() -> None:
        with ThreadPoolExecutor(SENDERS) as pool:
            list(pool.map(send, range(SENDERS)))

    return send_all


def running(folder: Path, location: str, start: int, count: int) -> Callable[[], object]:
    data, recipe = folder / f"{start}.json", folder / f"from-{start}.json"
    data.write_bytes(msgspec.json.encode(entries(start, count, as_text=False)))
    recipe.write_bytes(
        msgspec.json.encode({"source": {"type": "file", "config": {"path": str(data)}}})
    )
    command = ingest("run", "--quiet", "-c", recipe, "--catalog", location)
    return lambda: subprocess.run(command, check=True)


def read_path(rng: Random, size: int) -> str:
    urn, text = estate.table_urn(rng.randrange(size)), search_text(rng, size)
    route, query = rng.choice(
        [
            ("search", {"q": text}),
            ("autocomplete", {"q": text[: rng.randint(1, 12)]}),
            ("entity", {"urn": urn}),
            ("lineage", {"urn": urn, "depth": 3}),
            ("timeline", {"urn": urn}),
        ]
    )
    return f"/api/v1/{route}?{urlencode(query)}"


def reading_during(
    port: int, size: int, write: Callable[[], object], pause: float
) -> tuple[float, float, int]:
    """The 95th percentile in milliseconds, the reads in a second, and the errors."""
    ended, times, statuses = threading.Event(), list[float](), list[int]()

    def read(seed: int) -> None:
        rng, connection = Random(seed), http.client.HTTPConnection("127.0.0.1", port)
        while not ended.wait(pause * 2 * rng.random()):
            path, started = read_path(rng, size), time.perf_counter()
            statuses.append(request(connection, path))
            times.append(time.perf_counter() - started)

    with ThreadPoolExecutor(READERS) as pool:
        readers = [pool.submit(read, seed) for seed in range(READERS)]
        try:
            took = timed(write)
        finally:
            ended.set()
    for reader in readers:
        reader.result()
    errors = sum(status != 200 for status in statuses)
    return 1000 * statistics.quantiles(times, n=20)[-1], len(times) / took, errors


def measure(location: str, size: int, count: int) -> Iterator[Row]:
    starts = iter(range(size, 2**31, count))
    with tempfile.TemporaryDirectory() as name, serving(location) as port:
        folder, url = Path(name), f"http://127.0.0.1:{port}"
        direct = count / timed(running(folder, location, next(starts), count))
        yield "Datasets a second, straight into the catalog", f"{direct:,.0f}", "", None
        for way, write in (
            ("in batches of DataHub's protocol", pushing(port, next(starts), count)),
            ("as a staged run of our REST sink", running(folder, url, next(starts), count)),
        ):
            rate = count / timed(write)
            yield (
                f"The same {way}",
                f"{rate:,.0f}, {rate / direct:.2f}x",
                "0.5x",
                rate >= direct / 2,
            )
        for way, write in (
            ("batches", pushing(port, next(starts), count)),
            ("a staged run", running(folder, url, next(starts), count)),
        ):
            slow, rate, errors = reading_during(port, size, write, 0)
            figure = f"{slow:.0f} ms at {rate:.0f} a second, {errors} errors"
            yield (
                f"{READERS} readers during {way}, 95th percentile",
                figure,
                "200 ms",
                slow < 200 and not errors,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--count", type=int, default=5000, help="Datasets in each ingest.")
    options, columns = parser.parse_args(), []
    for kind in ("SQLite", "PostgreSQL"):
        with locations(kind) as new_location:
            location = copy_of(filled(options.size), new_location("served"))
            os.sync()
            columns.append([*measure(location, options.size, options.count)])
    print_rows(columns)


if __name__ == "__main__":
    main()
