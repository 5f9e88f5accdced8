"""The history that a table or a job is judged by, oldest first. Times are in milliseconds."""

from typing import Literal, NamedTuple

import msgspec

from ingest.catalog.monitor.finding import Check


class TableReadings(msgspec.Struct, gc=False):
    """Holds what the catalog knows of a table up to the moment of judging."""

    updates: list[int] = []
    """When its rows changed. A log gives every write, a listing only the last before each run."""
    rows: list[tuple[int, int]] = []
    """Its row count, at each time. A count that has not changed may not be repeated."""
    written: list[tuple[int, int]] = []
    """The rows that each write affected, where a log says so."""
    nulls: dict[str, list[tuple[int, float]]] = {}
    """By column, the share of nulls in each profile."""
    looks: list[int] = []
    """When its sources ran. Empty if its events are pushed as they happen."""
    known_until: int = 0
    """An update before this time would be in `updates`. Of later ones nothing is known."""
    rows_error: float = 0
    """By what share of the table its newest counts may differ through estimation alone."""


class JobRun(NamedTuple):
    """One run of a job. One that is under way has no end."""

    id: str
    start: int | None
    end: int | None
    status: Literal["running", "succeeded", "failed", "other"]


class Reading(NamedTuple):
    """Holds one value of a series, and what was expected of it by the ones before."""

    time: int
    value: float
    low: float | None = None
    """None if there was too little history, or the check is off."""
    high: float | None = None
    """None also if there is no upper bound."""
    is_off: bool = False


class Curve(NamedTuple):
    """Holds the last values of one measure of a table, oldest first."""

    check: Check
    measure: Literal["hours", "rows", "added rows", "nulls"]
    readings: list[Reading]
    column: str | None = None
    due: int | None = None
    """For `hours`, the time since the update before: when the next update is expected."""
    is_learned: bool = True
    """False if a project has turned the check off, or a rule takes its place."""
