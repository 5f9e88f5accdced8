"""Finds a table that has not been updated when it usually is."""

from bisect import bisect_left, bisect_right
from itertools import pairwise

from ingest.catalog.monitor.finding import Finding
from ingest.catalog.monitor.learned.forecast import median
from ingest.catalog.monitor.learned.rhythm import Deadline, clearly_on_time, deadline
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
    if readings.updates and clearly_on_time(times, at):
        return Verdict([], True)
    limit = deadline(times)
    if limit is None:
        return Verdict([], False)
    known, last = min(readings.known_until, at), times[-1]
    if readings.updates:
        late = known > limit.late_after or _stopped_between_looks(readings, limit, known)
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


def _stopped_between_looks(readings: TableReadings, limit: Deadline, known: int) -> bool:
    """Tell whether a table that every listing finds just updated has fallen silent halfway."""
    times, looks = readings.updates, readings.looks
    if not limit.early or known < limit.due - HOUR:
        return False
    ages = {
        look: look - times[index - 1]
        for look in looks[: bisect_left(looks, times[-1])][-21:]
        if (index := bisect_right(times, look))
    }
    if len(ages) < 7:
        return False
    same_day = [age for look, age in ages.items() if (known - look + DAY // 2) % WEEK < DAY]
    usual = max([median([*ages.values()]), *same_day[-2:]])
    return known - times[-1] > 3 * usual + 2 * HOUR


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
