"""Judges simulated tables day by day, and counts the faults found and the false alarms."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from benchmarks.monitors import zscore
from benchmarks.monitors.world import CHECKS, Table, known_at
from ingest.catalog.monitor.learned import judge_table
from ingest.catalog.monitor.readings import TableReadings

Simulator = Callable[[Random], tuple[Table, TableReadings]]
METHODS = ("ours", "z-score", "z-score without today")
ALL = ("", "all")


@dataclass
class Score:
    faults: int = 0
    healthy_days: int = 0
    found: Counter[str] = field(default_factory=Counter)
    alarms: Counter[str] = field(default_factory=Counter)

    def recall(self, method: str) -> float:
        return self.found[method] / self.faults

    def false_alarms(self, method: str) -> float:
        return self.alarms[method] / self.healthy_days


def measure(simulate: Simulator, seed: int, tables: int) -> dict[tuple[str, str], Score]:
    """Return the scores of all tables, and by rhythm, size, noise and fault.

    A fault is found if the right check fires while it lasts. Every other day is healthy, those
    after a recovery too, and any finding on one is a false alarm.
    """
    scores: dict[tuple[str, str], Score] = defaultdict(Score)
    for number in range(tables):
        table, readings = simulate(Random(f"{seed} {number}"))
        noise = int(table.noise * 20) * 5
        keys = [ALL, ("rhythm", table.rhythm), ("size", table.size)]
        groups = [scores[key] for key in (*keys, ("noise", f"{noise:2} to {noise + 5}%"))]
        series = zscore.metrics(readings, table.size == "growing")
        fault, found, showed = table.fault, set(), False
        for at in table.looks[-table.judged_days :]:
            if any(start <= at < end for start, end in table.unscored):
                continue
            ours = {finding.check for finding in judge_table("", "", known_at(readings, at), at)}
            theirs = [zscore.alarms(series, at, with_today) for with_today in (True, False)]
            failed = dict(zip(METHODS, [ours, *theirs], strict=True))
            if fault and fault.start <= at < fault.end:
                showed = True
                found |= {method for method in METHODS if CHECKS[fault.kind] in failed[method]}
                continue
            for score in groups:
                score.healthy_days += 1
                score.alarms.update(method for method in METHODS if failed[method])
        if fault and showed:
            for score in (*groups, scores["fault", fault.kind]):
                score.faults += 1
                score.found.update(found)
    return scores


def show(scores: dict[tuple[str, str], Score]) -> None:
    """Print the share of faults found, and of healthy days with an alarm, for each method."""
    names = "".join(f"{method:>23}" for method in METHODS)
    print(f"{'':26}{'faults':>7}{'days':>8}{names}\n{'':41}{'found   alarms':>23}" + (
        f"{'found   alarms':>23}" * 2))
    for (group, name), score in sorted(scores.items()):
        line = f"{group:8}{name:18}{score.faults:7}{score.healthy_days or '':>8}"
        for method in METHODS:
            recall = f"{score.recall(method):.1%}" if score.faults else ""
            alarms = f"{score.false_alarms(method):.2%}" if score.healthy_days else ""
            line += f"{recall:>14}{alarms:>9}"
        print(line.rstrip())
