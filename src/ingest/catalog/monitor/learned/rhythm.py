"""Learns from the times of past events when the next is due.

No time zone is needed: a moment is compared with the same moment of earlier days and weeks.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from operator import sub
from typing import NamedTuple

from ingest.catalog.monitor.learned.units import DAY, HOUR, MINUTE, WEEK

FEWEST_LOADS = 7
FEWEST_WEEKLY_LOADS = 4
FEWEST_IRREGULAR_LOADS = 10
SHORTEST_HISTORY = 2 * DAY


class Deadline(NamedTuple):
    """Says when the next event is expected, and when it would be late."""

    due: int
    late_after: int
    steady: bool
    """Whether the events keep to a schedule, and seldom skip a turn."""


class _Pauses(NamedTuple):
    """Describes the gaps that are longer than usual."""

    recur: bool
    """Whether some come back each day or week, as nights and weekends do."""
    jitter: int
    """By how much the length of those varies."""
    unexplained: list[int]
    """The longest of the others, in falling order."""


def quantile(values: Sequence[int], share: float) -> int:
    """Return the value that this share of the others lie below."""
    return sorted(values)[int(share * (len(values) - 1) + 0.5)]


def burst_length(gaps: Sequence[int]) -> int:
    """Return the gap below which two writes belong to one load.

    A burst has most of the gaps but takes little of the time, so gaps are weighed by length.
    """
    ordered = sorted(gaps)
    elapsed = list(accumulate(ordered[:-1] or ordered))  # The longest may be an outage.
    return ordered[bisect_left(elapsed, 0.12 * elapsed[-1])] // 3


def clearly_on_time(times: Sequence[int], at: int) -> bool:
    """Tell cheaply that there is a deadline and that it has not passed. False means unknown."""
    if len(times) < FEWEST_IRREGULAR_LOADS or times[-1] - times[0] < WEEK:
        return False
    fourth, third, second, last = times[-4:]
    return at - last <= min(last - second, second - third, third - fourth)


def deadline(times: Sequence[int]) -> Deadline | None:
    """Return when the event after these sorted times is due, or None with too little history."""
    if len(times) < FEWEST_WEEKLY_LOADS or times[-1] - times[0] < SHORTEST_HISTORY:
        return None
    last = times[-1]
    times = times[min(bisect_left(times, last - 6 * WEEK - DAY), max(0, len(times) - 12)) :]
    gaps = list(map(sub, times[1:], times))
    burst = burst_length(gaps)
    loads = [index for index, gap in enumerate(gaps) if gap > burst]
    usual = quantile([gaps[index] for index in loads], 0.49)
    jitter = _jitter(times, gaps, loads[-40:], usual)
    regular = jitter <= 0.25 * usual
    fewest = FEWEST_LOADS if regular else FEWEST_IRREGULAR_LOADS
    if usual > 6 * DAY and jitter <= 0.11 * usual:
        fewest = FEWEST_WEEKLY_LOADS
    if len(loads) + 1 < fewest:
        return None

    outages = max(2, min(last - times[0], 6 * WEEK) // (8 * DAY)) if regular else 1
    pauses = _pauses(times, gaps, [i for i in loads if gaps[i] > 1.2 * usual], outages + 1)
    common = pauses.unexplained[outages] if len(pauses.unexplained) > outages else 0
    # A silence of this length is no surprise at any time of the week.
    patience = common * 5 // 4 if regular else max(3 * common, 8 * usual)
    if not regular and not (pauses.recur and usual < 4 * HOUR):
        patience = max(patience, 3 * sorted(gaps)[-2])

    early = gaps[loads[-1]] < 0.75 * usual
    wait = usual
    # Look past the load that has just come, which on other days may have come later.
    skip = burst
    if pauses.recur:
        skip += HOUR + 2 * pauses.jitter + (patience if usual < 4 * HOUR else 0)
    if usual < 1.5 * DAY or pauses.recur:
        wait = _wait(times, skip, early) or usual
    if (slower := min(gaps[index] for index in loads[-3:])) > 1.5 * usual:
        wait = max(wait, slower)

    if wait > 2 * usual:
        jitter = max(jitter, pauses.jitter)
    # Two hours allow for a change to or from daylight-saving time.
    grace = max(30 * MINUTE, min(wait * 3 // 2, 2 * HOUR), usual // 12) + 2 * jitter
    grace += 3 * max(0, min(jitter, usual // 2) - usual // 10)
    if usual > 27 * DAY:
        grace = max(grace, 5 * DAY)  # Months differ in length, and may begin with a weekend.
    late_after = last + max(wait, patience) + grace
    if last - times[0] < WEEK:
        late_after = _past_weekend(last + wait, late_after, grace)
    due = last + (usual if wait <= skip + usual and usual < skip else wait)
    return Deadline(due, late_after, regular and common < 1.5 * usual)


def _gap_around(times: Sequence[int], moment: int) -> tuple[int, int] | None:
    index = bisect_right(times, moment)
    return (times[index - 1], times[index]) if 0 < index < len(times) else None


def _jitter(times: Sequence[int], gaps: list[int], loads: list[int], usual: int) -> int:
    """Return how far gaps commonly stray from the usual one, or from a day or a week earlier."""
    jitter = quantile([abs(gaps[index] - usual) for index in loads], 0.7)
    for cycle in (DAY, WEEK):
        if jitter <= usual // 20 or usual > cycle // 2:
            continue
        errors = [
            abs(gaps[index] - earlier[1] + earlier[0])
            for index in loads
            if (earlier := _gap_around(times, times[index] + gaps[index] // 2 - cycle))
        ]
        if len(errors) >= 4:
            jitter = min(jitter, quantile(errors, 0.7))
    return jitter


def _pauses(times: Sequence[int], gaps: list[int], long: list[int], enough: int) -> _Pauses:
    errors: list[int] = []
    unexplained: list[int] = []
    for index in sorted(long, key=gaps.__getitem__, reverse=True)[:80]:
        gap = gaps[index]
        for shift in (-WEEK, WEEK, -DAY, DAY):
            other = _gap_around(times, times[index] + gap // 2 + shift)
            if other and other[0] != times[index]:
                error = abs(other[1] - other[0] - gap)
                if error < gap // 4:
                    errors.append(error)
                    break
        else:
            unexplained.append(gap)
            if len(unexplained) == enough:
                break
    return _Pauses(bool(errors), quantile(errors, 0.6) if errors else 0, unexplained)


def _wait(times: Sequence[int], skip: int, early: bool) -> int:
    """Return how long the next event took from this moment of earlier weeks and days, or 0."""
    last = times[-1]
    weekly = []
    for moment in range(last - WEEK, last - 6 * WEEK, -WEEK):
        if gap := _gap_around(times, moment + skip):
            # After a load that came late, the schedule may have moved.
            weekly.append(gap[1] - (moment if early else min(moment, gap[0])))
    days = {
        gap[1]: gap[1] - moment
        for moment in (last - DAY, last - 2 * DAY, last - 3 * DAY)
        if (gap := _gap_around(times, moment + skip))
    }
    lately = min(days.values()) if len(days) == 3 or (days and not weekly) else 0
    if not weekly:
        return lately
    latest = weekly[:2]
    if min(latest) > 0.8 * max(latest):
        wait = max(latest)
    elif len(weekly) == 2 and not _in_weekend(last + min(latest)):
        wait = min(latest)
    else:
        wait = quantile(weekly, 0.5)
    return max(wait, lately)


def _since_weekend(moment: int) -> int:
    """Return the time since Friday noon in UTC, when Saturday begins in the far east."""
    return (moment - DAY - 12 * HOUR) % WEEK


def _in_weekend(moment: int) -> bool:
    return _since_weekend(moment) < 3 * DAY


def _past_weekend(due: int, late_after: int, grace: int) -> int:
    """Put off a deadline that falls in the first weekend, which may turn out to be quiet."""
    if not _in_weekend(due):
        return late_after
    return max(late_after, due + 3 * DAY - _since_weekend(due) + 12 * HOUR + grace)
