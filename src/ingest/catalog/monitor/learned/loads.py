"""Reduces a table's row counts to one for each load."""

from bisect import bisect_left, bisect_right
from itertools import accumulate, pairwise
from operator import sub

from ingest.catalog.monitor.learned.rhythm import burst_length
from ingest.catalog.monitor.learned.units import HOUR, MINUTE
from ingest.catalog.monitor.readings import TableReadings

Count = tuple[int, int]
"""A time, and the rows that there were."""


def counts_after_loads(readings: TableReadings, at: int) -> list[Count]:
    """Return the count that each finished load left, or else the running total of rows written.

    A count that no update came before, and that has not changed, says nothing of a load.
    """
    updates = readings.updates
    rows = [count for count in readings.rows if count[1] >= 0]  # PostgreSQL's -1 is "unknown".
    if not rows and readings.written:
        times, written = zip(*readings.written, strict=True)
        rows = list(zip(times, accumulate(written), strict=True))
    elif rows and updates and updates[-1] > rows[-1][0]:
        if _taken_during_load(rows, updates):
            rows.pop()
        else:
            rows += _unrepeated(rows, updates, readings.looks)
    counts = rows[:1] + [
        after
        for before, after in pairwise(rows)
        if after[1] != before[1]
        or bisect_right(updates, before[0]) != bisect_right(updates, after[0])
    ]
    return _without_bursts(counts, at) if len(counts) > 3 else counts


def _taken_during_load(rows: list[Count], updates: list[int]) -> bool:
    """Tell whether a write came on the heels of the newest count, as it seldom does."""

    def followed(time: int) -> bool:
        return bisect_right(updates, time) != bisect_right(updates, time + HOUR)

    return followed(rows[-1][0]) and sum(followed(time) for time, _ in rows[-9:-1]) < 4


def _unrepeated(rows: list[Count], updates: list[int], looks: list[int]) -> list[Count]:
    """Return the counts that later looks left out as unchanged, if every look takes one."""
    recent = rows[-12:]
    last, count = rows[-1]
    looks = looks[bisect_left(looks, recent[0][0] - 30 * MINUTE) :]
    seen = [bisect_right(updates, look) for look in looks]
    useful = [looks[i] for i in range(1, len(looks)) if seen[i] != seen[i - 1]]
    first_unseen = updates[bisect_right(updates, last)]
    later = [look for look in useful if look >= first_unseen]
    if len(useful) - len(later) > len(recent) - 1:
        return []
    return [(look, count) for look in later]


def _without_bursts(counts: list[Count], at: int) -> list[Count]:
    """Keep the last count of each burst, but not of one that may still be going on."""
    times = [time for time, _ in counts]
    gaps = list(map(sub, times[1:], times))
    burst = burst_length(gaps)
    if min(gaps) > burst:
        return counts
    kept = [count for count, gap in zip(counts, gaps, strict=False) if gap > burst]
    within = [gap for gap in gaps if gap <= burst]
    if len(within) < len(kept) / 2 or at - times[-1] > min(burst, 2 * max(within)):
        kept.append(counts[-1])
    return kept
