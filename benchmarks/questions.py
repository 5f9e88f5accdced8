"""Measures how well and how fast search answers questions. docs/guides/search.md has the method.

python -m benchmarks.questions quality FOLDER [--half first|second]
python -m benchmarks.questions speed [--catalog FILE] [--before CHECKOUT]
"""

import argparse
import json
import os
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from random import Random

from benchmarks import estate
from benchmarks.catalog import filled, run_source, search_text
from ingest import Context, WorkUnit, column, dataset
from ingest.catalog import LocalCatalog
from ingest.catalog.index.words import words_in
from ingest.catalog.store.opening import open_database

FIRST, SIZE, SAMPLES, ROUNDS = 10, 100_000, 200, 3
HALVES = ("first", "second")
_SENTENCES = (
    "Which table has each {}'s {} {}?",
    "How many {}s do we have?",
    "Where do we keep the {} {} of every {} by {}?",
    "What is the total {} amt and the average {} for each {}, and which {} had the most {}s?",
    "Show the {} and {} of all {}s whose {} is above that of any {} in Lisbon or Toronto.",
)
# It runs in another checkout too, so it uses only what each release has.
_TIMER = """
import json, sys, time
from pathlib import Path
from ingest.catalog import LocalCatalog
from ingest.catalog.store.opening import open_database
with open_database(Path(sys.argv[1])) as database:
    catalog = LocalCatalog(database)
    for line in sys.stdin:
        started = time.process_time()
        catalog.search(json.loads(line))
        print(1000 * (time.process_time() - started), flush=True)
"""


class Tables(estate.Estate):
    """Yields tables that have only their names and those of their columns."""

    tables: dict[str, list[str]]

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        for name, columns in self.tables.items():
            yield dataset("sqlite", name, columns=[*map(column, columns)])


def half_of(table: str) -> str:
    """Return the half of the questions that a table's database belongs to."""
    return HALVES[zlib.crc32(table.partition(".")[0].encode()) % 2]


def bm25(index: sqlite3.Connection, tables: dict[str, list[str]]) -> Callable[[str], list[str]]:
    """Return a search by FTS5, over names that are split into words as ours are."""
    index.execute("CREATE VIRTUAL TABLE t USING fts5(id UNINDEXED, name, columns, tokenize=porter)")
    for name, columns in tables.items():
        texts = (" ".join(words_in(text)) for text in (name, " ".join(columns)))
        index.execute("INSERT INTO t VALUES (?, ?, ?)", (name, *texts))

    def find(question: str) -> list[str]:
        any_word = " OR ".join(f'"{word}"' for word in {*re.findall(r"\w+", question.lower())})
        query = "SELECT id FROM t WHERE t MATCH ? ORDER BY rank, id LIMIT ?"
        return [name for (name,) in index.execute(query, (any_word, FIRST))]

    return find


def quality(folder: Path, halves: Sequence[str]) -> None:
    """Print the share of each question's right tables that are among the first results."""
    source = Tables(estate.EstateConfig(count=0))
    source.tables = json.loads((folder / "tables.json").read_text())
    questions = [*map(json.loads, (folder / "questions.jsonl").read_text().splitlines())]
    with tempfile.TemporaryDirectory() as scratch, closing(sqlite3.connect(":memory:")) as index:
        run_source(f"{scratch}/catalog.db", "tables", source)
        with open_database(Path(scratch, "catalog.db")) as database:
            catalog = LocalCatalog(database)

            def ours(text: str) -> list[str]:
                return [hit.name for hit in catalog.search(text, limit=FIRST, facets=False).hits]

            asked = [each for each in questions if half_of(each["tables"][0]) in halves]
            shares = [
                [len({*q["tables"]} & {*find(q["question"])}) / len({*q["tables"]}) for q in asked]
                for find in (ours, bm25(index, source.tables))
            ]
    print(f"Right tables in the first {FIRST}, among {len(source.tables)} tables")
    for chosen in [*([half] for half in halves), *[halves] * (len(halves) > 1)]:
        at = [n for n, each in enumerate(asked) if half_of(each["tables"][0]) in chosen]
        own, other = (100 * statistics.mean(each[n] for n in at) for each in shares)
        label = f"{' and '.join(chosen)} half, {len(at)} questions"
        print(f"  {label}: ingest {own:.1f}%, BM25 {other:.1f}%, {own - other:+.1f} points")


def question_text(rng: Random) -> str:
    """Return a question whose words are as common as they are in the estate."""
    return rng.choice(_SENTENCES).format(*estate.words(rng, 5))


def timings(catalog: Path, checkouts: Sequence[Path], texts: Sequence[str]) -> list[list[float]]:
    """Return each checkout's least CPU milliseconds for each text. They take turns."""
    command, pipe = [sys.executable, "-c", _TIMER, str(catalog)], subprocess.PIPE
    settings = (os.environ | {"PYTHONPATH": str(each / "src")} for each in checkouts)
    timers = [subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env) for env in settings]
    least = [[float("inf")] * len(texts) for _ in timers]
    for at, text in [*enumerate(texts)] * ROUNDS:
        for timer, times in zip(timers, least, strict=True):
            assert timer.stdin
            assert timer.stdout
            timer.stdin.write(f"{json.dumps(text)}\n".encode())
            timer.stdin.flush()
            times[at] = min(times[at], float(timer.stdout.readline()))
    for timer in timers:
        timer.communicate()
    return least


def speed(catalog: Path, before: Path | None, samples: int) -> None:
    """Print the times of questions, and of keyword searches beside those of another checkout."""
    rng, here = Random(0), Path(__file__).parents[1]
    [asked] = timings(catalog, [here], [question_text(rng) for _ in range(samples)])
    print(f"Question: {_summary(asked)}; the target is 100 ms")
    keywords = [search_text(rng, SIZE) for _ in range(samples)]
    with open_database(catalog) as database:
        search = LocalCatalog(database).search
        found = {t for t in keywords if search(t, {"match": ["full"]}, limit=0, facets=False).total}
    for label, is_found in (("Keywords", True), ("Keywords with no full match", False)):
        texts = [text for text in keywords if (text in found) == is_found]
        now, *earlier = timings(catalog, [here, *filter(None, [before])], texts)
        print(f"{label}, {len(texts)} searches: {_summary(now)}")
        for times in earlier:
            print(f"  before: {_summary(times)}; now {sum(now) / sum(times):.2f} times as long")


def _summary(times: Sequence[float]) -> str:
    slow = statistics.quantiles(times, n=20)[-1]
    return f"median {statistics.median(times):.1f} ms, 95th percentile {slow:.1f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    scoring, timing = commands.add_parser("quality"), commands.add_parser("speed")
    scoring.add_argument("folder", type=Path, help="With tables.json and questions.jsonl.")
    scoring.add_argument("--half", choices=HALVES)
    timing.add_argument("--catalog", type=Path, help="An estate that is loaded already.")
    timing.add_argument("--before", type=Path, help="A checkout to compare keyword searches with.")
    timing.add_argument("--samples", type=int, default=SAMPLES)
    given = parser.parse_args()
    if given.command == "quality":
        quality(given.folder, [given.half] if given.half else HALVES)
    else:
        speed(given.catalog or filled(SIZE), given.before, given.samples)


if __name__ == "__main__":
    main()
