"""Learns the rhythm and size of each table and job from its history, and finds what is off."""

from typing import NamedTuple

from ingest.catalog.monitor.finding import Finding
from ingest.catalog.monitor.learned.freshness import judge_freshness, update_times
from ingest.catalog.monitor.learned.jobs import judge_job
from ingest.catalog.monitor.learned.loads import counts_after_loads
from ingest.catalog.monitor.learned.nulls import judge_nulls
from ingest.catalog.monitor.learned.rhythm import deadline
from ingest.catalog.monitor.learned.verdict import Verdict
from ingest.catalog.monitor.learned.volume import Counts, judge_volume
from ingest.catalog.monitor.readings import TableReadings

__all__ = ["Expected", "Verdict", "assess_table", "expected_at", "judge_job", "judge_table"]

HISTORY_DAYS = 43
"""Give every value of so many days, but no more than the newest `MOST_VALUES` of a series."""
MOST_VALUES = 2500
FEWEST_VALUES = 40
"""Give at least so many of a series, however old, or a monthly table has no history."""
JOB_RUNS = 60


class Expected(NamedTuple):
    """Holds what is normal for a table. What there is too little history for is None."""

    due: int | None
    """When its next update is expected."""
    rows_low: int | None
    rows_high: int | None


def assess_table(urn: str, name: str, readings: TableReadings, at: int) -> Verdict:
    """Judge a table by its own history."""
    findings: list[Finding] = []
    judged = False
    for check in (judge_freshness, judge_volume, judge_nulls):
        verdict = check(urn, name, readings, at)
        findings += verdict.findings
        judged |= verdict.judged
    return Verdict(findings, judged)


def judge_table(urn: str, name: str, readings: TableReadings, at: int) -> list[Finding]:
    """Return what is late, short, doubled or newly null in a table."""
    return assess_table(urn, name, readings, at).findings


def expected_at(readings: TableReadings, at: int) -> Expected:
    """Return, by the readings up to a time, when an update is due and the last count's range."""
    known = TableReadings(
        updates=[time for time in readings.updates if time <= at],
        rows=[count for count in readings.rows if count[0] <= at],
        looks=[time for time in readings.looks if time <= at],
    )
    limit = deadline(update_times(known))
    due = limit.due if limit else None
    counts = counts_after_loads(known, at)
    normal = Counts(counts, known).range_of(len(counts) - 1) if counts else None
    if normal is None:
        return Expected(due, None, None)
    return Expected(due, *normal.bounds(counts[-1][1]))
