"""A simulated table, and what a catalog would know of it on each day."""

from bisect import bisect_right
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from ingest.catalog.monitor.learned import FEWEST_VALUES, HISTORY_DAYS, MOST_VALUES
from ingest.catalog.monitor.learned.units import DAY
from ingest.catalog.monitor.readings import TableReadings

NEW_YEAR = 1_767_225_600_000
JUDGED_DAYS = 14
ZONES = (
    *("UTC", "America/Los_Angeles", "America/New_York", "Europe/Berlin", "Asia/Kolkata"),
    *("Asia/Tokyo", "Australia/Sydney"),
)
CHECKS = {
    "late": "freshness",
    "short": "volume",
    "adds nothing": "volume",
    "emptied": "volume",
    "load doubled": "volume",
    "table doubled": "volume",
    "newly null": "nulls",
}


class Write(NamedTuple):
    time: int
    rows: int
    """The rows in the table afterwards."""
    nulls: float


class Fault(NamedTuple):
    kind: str
    start: int
    end: int
    """When the first good load after it has come."""


@dataclass
class Table:
    rhythm: str
    size: str
    noise: float
    writes: list[Write]
    looks: list[int]
    """When it is counted and judged: once a day."""
    logged: bool
    """Whether a log gives every write. Otherwise each look gives only the last."""
    fault: Fault | None = None
    """The fault that is to be found. Earlier ones are only history."""
    unscored: list[tuple[int, int]] = field(default_factory=list)
    """The stretches in which an earlier fault lasts."""
    judged_days: int = JUDGED_DAYS

    def observe(self, random: Random, wobble: float = 0) -> TableReadings:
        """Return all that the looks see. With `wobble`, counts are estimates."""
        times = [write.time for write in self.writes]
        seen = [(at, self.writes[i - 1]) for at in self.looks if (i := bisect_right(times, at))]
        error = {write: random.gauss(1, wobble) for _, write in seen}
        return TableReadings(
            updates=sorted({*times} if self.logged else {write.time for _, write in seen}),
            rows=[(at, round(write.rows * error[write])) for at, write in seen],
            nulls={"email": [(at, write.nulls) for at, write in seen]},
            looks=self.looks,
        )


def known_at(readings: TableReadings, at: int) -> TableReadings:
    """Return the history that a monitor is given right after the look at this time."""

    def recent(values: list, key=lambda value: value[0]) -> list:
        end = bisect_right(values, at, key=key)
        start = bisect_right(values, at - HISTORY_DAYS * DAY, key=key)
        return values[max(0, end - MOST_VALUES, min(start, end - FEWEST_VALUES)) : end]

    return TableReadings(
        updates=recent(readings.updates, int),
        rows=recent(readings.rows),
        nulls={column: recent(shares) for column, shares in readings.nulls.items()},
        looks=recent(readings.looks, int),
        known_until=at,
    )
