"""When a pipeline's next run is due, by its past ones."""

import random
from datetime import UTC, datetime

import pytest

from ingest.catalog.read.schedule import MINUTE, next_due
from ingest.io.times import DAY, HOUR

MONDAY = int(datetime(2026, 3, 2, tzinfo=UTC).timestamp() * 1000)


def at(day, hour=0.0):
    return MONDAY + day * DAY + int(hour * HOUR)


def runs(days, *hours):
    return [at(day, hour) for day in days for hour in hours]


def weekdays(end):
    return [day for day in range(end) if day % 7 < 5]


BY_HAND = [at(9, 14) + n * 3 * MINUTE for n in range(14)]
CASES = {
    "three nights": (runs(range(3), 2), at(3, 2)),
    "nightly, into a weekend": (runs(range(12), 2), at(12, 2)),
    "nightly, and then by hand": (runs(range(10), 2) + BY_HAND, at(10, 2)),
    "nightly, after one miss": (runs([*range(8), 9], 2), at(10, 2)),
    "nightly, after the clocks change": (runs(range(9), 2) + runs([9], 1), at(10, 1)),
    "twice a day": (runs(range(4), 2, 18) + runs([4], 2), at(4, 18)),
    "weekdays, on a Friday": (runs(weekdays(12), 6), at(14, 6)),
    "weekdays, on the first Friday": (runs(weekdays(5), 6), at(7, 6)),
    "weekdays, on a Monday": (runs(weekdays(15), 6), at(15, 6)),
    "weekdays far east": (runs([day - 1 for day in weekdays(12)], 20), at(13, 20)),
    "hourly": (runs([0], *range(6)), at(0, 6)),
    "hourly for weeks": (runs(range(20), *range(24)), at(20)),
    "office hours, in the evening": (runs(weekdays(10), *range(9, 18)), at(10, 9)),
    "office hours, on a Friday": (runs(weekdays(12), *range(9, 18)), at(14, 9)),
    "office hours, in the morning": (
        runs(weekdays(10), *range(9, 18)) + runs([10], 9),
        at(10, 10),
    ),
    "every five minutes": ([at(0) + n * 5 * MINUTE for n in range(576)], at(2)),
    "weekly": (runs([0, 7, 14], 3), at(21, 3)),
    "three days a week": (runs([d for d in range(19) if d % 7 in (0, 2, 4)], 3), at(21, 3)),
    "hourly, and now nightly": (runs(range(3), *range(24)) + runs(range(3, 11), 2), at(11, 2)),
}


@pytest.mark.parametrize(("times", "expected"), CASES.values(), ids=CASES)
def test_the_next_run_is_due_on_the_beat(times, expected):
    jitter = random.Random(1)
    due = next_due([time + jitter.randrange(20_000) for time in times])
    assert abs(due.time - expected) < MINUTE
    assert expected < due.missing_after < expected + 3 * HOUR


@pytest.mark.parametrize(
    "times",
    [BY_HAND, [at(0)], runs([0, 1], 2), runs([0], 10, 12, 14), [at(0, 9), at(1, 15), at(2, 11)]],
)
def test_runs_by_hand_are_no_schedule(times):
    assert next_due(times) is None
