"""Run ingest and DataHub side by side, and print the ratios: python -m benchmarks.run"""

import argparse
import compileall
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import ingest
from benchmarks import agreement
from benchmarks.environments import datahub_command, scratch_home
from benchmarks.kafka import kafka_standin
from benchmarks.standin import standin

HERE = Path(__file__).parent
INGEST = str(Path(sys.executable).with_name("ingest"))


@dataclass(frozen=True)
class Row:
    name: str
    size: int
    times_less: float | None
    """The target. Without one, DataHub is not run: the row is there for memory."""
    megabytes: int
    workload: str | None = "events"
    facts: Callable[[Path], agreement.Facts] | None = agreement.file_facts
    """None compares what was sent to the server or the broker."""
    peer_recipe: str | None = None
    unchanged: bool = False
    grows_from: int | None = None
    """The size of the row that its time is compared with."""

    @property
    def label(self) -> str:
        return self.name + ", unchanged" * self.unchanged


_CATALOG = {"facts": agreement.store_facts, "peer_recipe": "events-lite"}


def _and_larger(row: Row, megabytes: int | None = None) -> list[Row]:
    larger = {"size": 10 * row.size, "megabytes": megabytes or row.megabytes}
    return [row, replace(row, times_less=None, grows_from=row.size, **larger)]


ROWS = [
    Row("--help", 0, 15, 25, workload=None, facts=None),
    Row("events-transform-file", 1, 8, 50),
    *_and_larger(Row("events-transform-file", 5000, 35, 80), 100),
    *_and_larger(Row("events-rest", 5000, 35, 80, facts=None)),
    *_and_larger(Row("events-kafka", 5000, 10, 100, facts=None)),
    *_and_larger(Row("events-catalog", 1000, 22, 90, **_CATALOG), 150),
    Row("events-catalog", 50_000, None, 150, grows_from=1000),
    *_and_larger(Row("events-catalog", 1000, 22, 90, **_CATALOG, unchanged=True), 150),
    *_and_larger(Row("sqlite-file", 1000, 18, 160, "sqlite", agreement.sqlite_lineage_facts), 200),
    *_and_larger(Row("dbt-file", 200, 15, 120, "dbt", agreement.lineage_facts), 160),
    *_and_larger(Row("queries-file", 300, 30, 100, "queries", agreement.lineage_facts), 150),
    Row("queries-file", 30_000, None, 150, "queries", grows_from=300),
]


class Side:
    """One program on one row."""

    def __init__(self, row: Row, folder: Path, name: str, command: list[str], recipe: str) -> None:
        self.output = folder / f"{name}.out"
        self._row = row
        self._variables = scratch_home(folder) | {"IN": str(folder), "OUT": str(self.output)}
        recipe_path = str(HERE / "recipes" / f"{recipe}.yml")
        self._command = [*command, "-c", recipe_path] if row.workload else [*command[:-1], "--help"]
        self.sent: agreement.Facts = set()
        self._samples: list[tuple[float, float]] = []
        if row.unchanged:
            self._run()

    def _run(self) -> tuple[float, float]:
        measure = [sys.executable, "-S", str(HERE / "measure.py"), *self._command]
        done = subprocess.run(measure, env=self._variables, capture_output=True, text=True)
        seconds, megabytes, code = done.stdout.split()
        if code != "0":
            sys.exit(f"{' '.join(self._command)} exited with {code}:\n{done.stderr[-2000:]}")
        return float(seconds), float(megabytes)

    def sample(self) -> None:
        if not self._row.unchanged:
            for stale in self.output.parent.glob(f"{self.output.name}*"):
                if stale.is_file():
                    stale.unlink()
        with standin() as (server, batches), kafka_standin() as kafka:
            self._variables |= {
                "SERVER": server,
                "BROKER": kafka.bootstrap,
                "REGISTRY": kafka.registry,
            }
            with (
                kafka.reading()
                if "kafka" in self._row.name and self._row.times_less
                else nullcontext([]) as messages
            ):
                self._samples.append(self._run())
        if not self._row.times_less:
            return
        posted = (proposal for batch in batches for proposal in json.loads(batch)["proposals"])
        self.sent = agreement.sent_facts([*posted, *map(kafka.decoded, messages)])

    @property
    def seconds(self) -> float:
        return statistics.median(seconds for seconds, _ in self._samples)

    @property
    def megabytes(self) -> float:
        return max(megabytes for _, megabytes in self._samples)


def measure(
    row: Row,
    folder: Path,
    repeats: int,
    seconds: dict[tuple[str, int | None], float],
    *,
    alone: bool,
) -> tuple[list[str], bool]:
    if row.workload:
        generate = [sys.executable, HERE / "workloads.py", row.workload, str(row.size), folder]
        subprocess.run(generate, check=True)
    ours, peer = Side(row, folder, "ours", [INGEST, "run"], row.name), None
    if row.times_less and not alone:
        peer = Side(
            row, folder, "peer", [*datahub_command(), "ingest"], row.peer_recipe or row.name
        )
    # In turns, so that a busy spell on the machine falls on both.
    for _ in range(repeats if row.times_less else 1):
        for side in filter(None, (ours, peer)):
            side.sample()

    met = ours.megabytes <= row.megabytes
    peer_seconds = ratio = peer_megabytes = agree = growth = ""
    seconds[row.label, row.size] = ours.seconds
    if row.grows_from and (smaller := seconds.get((row.label, row.grows_from))):
        most = 1.1 * row.size / row.grows_from
        met &= ours.seconds / smaller <= most
        growth = f"{ours.seconds / smaller:.1f}x ({most:.0f}x)"
    if peer and row.times_less:
        met &= peer.seconds / ours.seconds >= row.times_less
        peer_seconds, peer_megabytes = f"{peer.seconds:.2f}", f"{peer.megabytes:.0f}"
        ratio = f"{peer.seconds / ours.seconds:.1f}x ({row.times_less}x)"
        if row.workload:
            mine, theirs = (row.facts(s.output) if row.facts else s.sent for s in (ours, peer))
            met &= bool(mine) and mine == theirs
            agree = "yes" if mine == theirs else f"+{len(mine - theirs)} -{len(theirs - mine)}"
    memory = f"{ours.megabytes:.0f} ({row.megabytes})"
    cells = [
        f"`{row.label}`",
        f"{row.size:,}" * bool(row.size),
        f"{ours.seconds:.2f}",
        peer_seconds,
    ]
    return [*cells, ratio, growth, memory, peer_megabytes, agree, "yes" if met else "NO"], met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="rows whose label, or LABEL:SIZE, holds this text")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="do not run DataHub")
    arguments = parser.parse_args()
    # pip has compiled DataHub, but not an editable install.
    compileall.compile_dir(Path(ingest.__file__).parent, quiet=1)

    print("| Workload | Size | CPU s | Peer | Ratio (target) | Growth (most) ", end="")
    print("| MB (most) | Peer | Same | Met |", "|---" * 10 + "|", sep="\n")
    all_met, seconds = True, {}
    for row in ROWS:
        if any(text in f"{row.label}:{row.size}:" for text in arguments.only or [""]):
            with tempfile.TemporaryDirectory() as folder:
                cells, met = measure(
                    row, Path(folder), arguments.repeats, seconds, alone=arguments.alone
                )
            print(f"| {' | '.join(cells)} |", flush=True)
            all_met &= met
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
