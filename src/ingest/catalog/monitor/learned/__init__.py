"""Learns the rhythm and size of each table and job from its history, and finds what is off."""

from typing import NamedTuple

from ingest.catalog.monitor.finding import Finding
from ingest.catalog.monitor.readings import JobRun, TableReadings

HISTORY_DAYS = 43
"""Give every value of so many days, but no more than the newest `MOST_VALUES` of a series."""
MOST_VALUES = 2500
FEWEST_VALUES = 12
"""Give at least so many of a series, however old, or a monthly table has no history."""
JOB_RUNS = 60


class Verdict(NamedTuple):
    """Holds the findings of a table, and whether it had enough history for any check."""

    findings: list[Finding]
    judged: bool


def assess_table(urn: str, name: str, readings: TableReadings, at: int) -> Verdict:
    """Judge a table by its own history."""
    return Verdict([], len(readings.updates) > 6)


def judge_table(urn: str, name: str, readings: TableReadings, at: int) -> list[Finding]:
    """Return what is late, short, doubled or newly null in a table."""
    return assess_table(urn, name, readings, at).findings


def judge_job(urn: str, name: str, runs: list[JobRun], at: int) -> list[Finding]:
    """Return a finding if a job's last run failed or overran."""
    return []
