"""Finds a column with many more nulls than it usually has."""

from bisect import bisect_left
from itertools import pairwise

from ingest.catalog.monitor.finding import Finding
from ingest.catalog.monitor.learned.forecast import median
from ingest.catalog.monitor.learned.units import DAY, WEEK
from ingest.catalog.monitor.learned.verdict import Verdict
from ingest.catalog.monitor.readings import TableReadings
from ingest.catalog.store.runs import iso_time
from ingest.io.numbers import percent

FEWEST_PROFILES = 5
SMALLEST_RISE = 0.04
FEWEST_NULLS = 3

Shares = list[tuple[int, float]]


def judge_nulls(urn: str, name: str, readings: TableReadings, at: int) -> Verdict:
    """Find the columns whose newest profile has a share of nulls far above the earlier ones."""
    findings, judged = [], False
    count = readings.rows[-1][1] if readings.rows else -1
    rise = max(SMALLEST_RISE, min(FEWEST_NULLS / count, 0.9)) if count > 0 else SMALLEST_RISE
    for column, shares in readings.nulls.items():
        end = len(shares) - 1
        if end < FEWEST_PROFILES or not count:
            continue
        judged = True
        usual = _exceeded(shares, end, rise)
        if usual is None:
            continue
        while end > FEWEST_PROFILES and _exceeded(shares, end - 1, rise) is not None:
            end -= 1
        expected = f"about {percent(usual)} nulls" if usual else "no nulls"
        seen = f"{percent(shares[-1][1])} nulls"
        findings.append(
            Finding(
                urn=urn,
                check="nulls",
                column=column,
                message=f"{name} has new nulls in {column}: expected {expected}, but saw {seen}.",
                expected=expected,
                seen=seen,
                since=iso_time(shares[end][0]),
            )
        )
    return Verdict(findings, judged)


def _exceeded(shares: Shares, end: int, rise: float) -> float | None:
    """Return the usual share if the one at this index is far above it."""
    time, share = shares[end]
    if share < rise:
        return None
    start = max(0, min(end - 9, bisect_left(shares, (time - 9 * DAY, 0))))
    usual = median([value for _, value in shares[start:end]])
    if share < usual + max(rise, 0.25 * min(usual, 1 - usual)):
        return None
    earlier = shares[max(0, min(start, end - 42)) : end]
    # Steps, unlike distances from the median, stay small after a lasting change.
    steps = [abs(after - before) for (_, before), (_, after) in pairwise(earlier)]
    # Profiles between two loads are alike, and say nothing of how much loads vary.
    if len(moves := [step for step in steps if step]) >= 4 and min(v for _, v in earlier) > 0:
        steps = moves
    if share < usual + min(4.5 * (1 + 4 / len(steps)) * median(steps), 0.9 * (1 - usual)):
        return None
    near = usual + 0.6 * (share - usual)
    spikes = sum(before < near <= after for (_, before), (_, after) in pairwise(earlier))
    same_day = [value for then, value in earlier if (time - then + DAY // 2) % WEEK < DAY]
    same_day = same_day[-2:] if time - earlier[0][0] > 6 * DAY else []
    if spikes >= 4 or (len(same_day) == 2 and min(same_day) >= near > earlier[-3][1]):
        return None
    return usual
