"""The history that a table or a job is judged by, oldest first. Times are in milliseconds."""

from typing import Literal, NamedTuple

import msgspec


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
