"""Finds a table that has not been updated when it usually is."""

from bisect import bisect_left, bisect_right
from itertools import pairwise

from ingest.catalog.monitor.finding import Finding
from ingest.catalog.monitor.learned.forecast import median
from ingest.catalog.monitor.learned.rhythm import Deadline, clearly_on_time, deadline, quantile
from ingest.catalog.monitor.learned.units import DAY, HOUR, WEEK, clock, duration
from ingest.catalog.monitor.learned.verdict import Verdict
from ingest.catalog.monitor.readings import TableReadings
from ingest.catalog.store.runs import iso_time


def update_times(readings: TableReadings) -> list[int]:
    """Return when the table was updated or, if no source says, when its count changed."""
    return readings.updates or [
        time for (_, before), (time, count) in pairwise(readings.rows) if count != before
    ]


def judge_freshness(urn: str, name: str, readings: TableReadings, at: int) -> Verdict:
    """Find whether the table is late, or is overdue but has not been looked at since."""
    times = update_times(readings)
    stopped = _stopped_between_looks(readings)
    if readings.updates and not stopped and clearly_on_time(times, at):
        return Verdict([], True)
    limit = deadline(times)
    if limit is None:
        return Verdict([], False)
    known, last = min(readings.known_until, at), times[-1]
    if stopped and stopped < known:
        late, limit = True, limit._replace(due=stopped)
    elif readings.updates:
        late = known > limit.late_after
    elif _counts_show_loads(readings):
        known = min(known, max([readings.rows[-1][0], *readings.looks[-1:]]))
        late = known > limit.late_after or _missed_its_count(readings, limit, known, last)
    else:
        return Verdict([], False)
    if not late and at <= limit.late_after:
        return Verdict([], True)

    expected = f"an update by about {clock(limit.due)}"
    if late:
        what = "update" if readings.updates else "change in its row count"
        seen = f"no {what} since {clock(last)}"
        silence = duration(known - last)
        message = f"{name} is late: expected {expected}, but saw {seen} ({silence})."
    else:
        seen = f"no news of it since {clock(max(known, last))}"
        message = f"{name} has not been looked at: expected {expected}, but there is {seen}."
    finding = Finding(
        urn=urn,
        check="freshness" if late else "ingestion",
        message=message,
        expected=expected,
        seen=seen,
        since=iso_time(min(limit.due, at)),
    )
    return Verdict([finding], True)


def _stopped_between_looks(readings: TableReadings) -> int | None:
    """Return when an update was due, if looks find a table just updated but the last did not.

    A nightly listing shows an hourly table's outage only by the age of its last update.
    """
    times, looks = readings.updates, readings.looks
    first = bisect_left(looks, times[-1]) if times else 0
    if not 7 <= first < len(looks):
        return None
    look, age = looks[first], looks[first] - times[-1]

    def age_at(moment: int) -> int:
        index = bisect_right(times, moment)
        return moment - times[index - 1] if index else WEEK

    def unusual(other: float) -> bool:
        return age > 3 * other + 2 * HOUR

    if not unusual(0) or not unusual(min(age_at(looks[first - 1]), age_at(looks[first - 2]))):
        return None
    earlier = looks[max(0, first - 21) : first]
    ages = [*map(age_at, earlier)]
    same_day = [age_at(then) for then in earlier if (look - then + DAY // 2) % WEEK < DAY]
    usual = quantile(ages, 0.6)
    if not same_day or not unusual(max(usual, median(same_day))):
        return None
    # Several like it are a habit, or a schedule that has moved.
    alike = sum(abs(other - age) < 0.3 * age for other in ages[-10:])
    return look - usual if alike < 2 and usual < 4 * HOUR else None


def _counts_show_loads(readings: TableReadings) -> bool:
    """Tell whether each load would change the count. In a tiny table it often does not."""
    counts = [count for _, count in readings.rows]
    changes = [abs(after - before) for before, after in pairwise(counts) if after != before]
    return median(changes) >= 10


def _missed_its_count(readings: TableReadings, limit: Deadline, known: int, last: int) -> bool:
    """Tell whether the very look that usually finds a new count has found the old one."""
    looks = readings.looks[-15:] or [time for time, _ in readings.rows[-15:]]
    if not limit.steady or len(looks) < 3:
        return False
    interval = median([after - before for before, after in pairwise(looks)])
    return interval > 12 * HOUR and known > max(last + interval / 2, limit.due - 2 * HOUR)
