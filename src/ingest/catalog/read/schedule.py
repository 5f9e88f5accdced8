"""Works out from a pipeline's past runs when its next one is due.

A schedule is a beat: a regular gap of under a day, the same times each day, or the same times each
week. Runs by hand fall between the beats and do not count. Beats that earlier weeks or days have
skipped, such as weekends, are skipped again.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import ceil
from statistics import median
from typing import NamedTuple

from ingest.io.times import DAY, HOUR

WEEK, MINUTE = 7 * DAY, HOUR // 60
HISTORY = 3 * WEEK + DAY
"""How far before the last run the others matter."""

_MAX_DRIFT = 90 * MINUTE  # Daylight saving moves a run by an hour.
_MIN_GRACE, _MAX_GRACE = 30 * MINUTE, 2 * HOUR
_MIN_SPAN = 3 * HOUR
_RECENT_RUNS = 25
_MISSES_THAT_END_IT = 3
_WEEKEND = (2, 3)  # 1 January 1970 was a Thursday.


class Due(NamedTuple):
    """Says when the next run should start, and from when it counts as missing."""

    time: int
    missing_after: int
    every: int


def next_due(times: Sequence[int]) -> Due | None:
    """Return when the run after these is due, or None without a schedule. Oldest first."""
    gaps = [later - earlier for earlier, later in pairwise(times[-_RECENT_RUNS:])]
    usual = round(median(gaps) / MINUTE) * MINUTE if gaps else 0
    for step in (usual, DAY, WEEK) if 0 < usual < DAY - 2 * _MAX_DRIFT else (DAY, WEEK):
        if due := _Beat(times, step).next():
            return Due(due, due + min(max(step, _MIN_GRACE), _MAX_GRACE), step)
    return None


class _Beat:
    """Tests whether runs follow each other by one step."""

    def __init__(self, times: Sequence[int], step: int) -> None:
        self._times, self._step, self._drift = times, step, min(step // 4, _MAX_DRIFT)

    def next(self) -> int | None:
        """Return the first beat after the last run, unless the runs do not keep this one."""
        beats = sorted(beat for start in self._last_round() for beat in self._beats_after(start))
        missed = 0
        for beat in beats:
            if self._run_near(beat, self._drift) is not None:
                continue
            if beat > self._times[-1]:
                return beat
            missed += 1
            if missed == _MISSES_THAT_END_IT:
                break
        return None

    def _last_round(self) -> list[int]:
        """Return the newest run that is on the beat, and the others within a step before it."""
        found: list[int] = []
        for time in reversed(self._times):
            if time <= (found[0] + self._drift if found else self._times[-1] - WEEK) - self._step:
                break
            if (not found or found[-1] - time > self._drift) and self._is_on_beat(time):
                found.append(time)
        return found

    def _is_on_beat(self, time: int) -> bool:
        needed = 2 if self._step >= DAY else max(4, ceil(_MIN_SPAN / self._step))
        for _ in range(needed):
            if (earlier := self._run_near(time - self._step, self._drift)) is None:
                return False
            time = earlier
        return True

    def _beats_after(self, start: int) -> Iterator[int]:
        """Yield the beats that are not skipped, up to the first that is well after the last run."""
        last = self._times[-1]
        for beat in range(start + self._step, last + 2 * WEEK, self._step):
            if not self._is_skipped(beat):
                yield beat
                if beat > last + self._drift:
                    return

    def _is_skipped(self, beat: int) -> bool:
        """Return whether earlier weeks, or else days, mostly had no run at this time."""
        if self._step == WEEK:
            return False
        if ran := self._ran_before(beat, WEEK):
            return 2 * sum(ran) <= len(ran)
        if _is_weekend(beat) and not any(map(_is_weekend, self._times)):
            return True
        ran = self._ran_before(beat, DAY) if self._step < DAY else []
        return bool(ran) and 2 * sum(ran) <= len(ran)

    def _ran_before(self, beat: int, period: int) -> list[bool]:
        """Return whether there was a run at this point of each of the last three periods."""
        # A short step need not divide a day, so its runs may lie anywhere between two beats.
        slack = self._drift if self._step == DAY else self._step * 6 // 10
        first, last = self._times[0] - slack, self._times[-1] + slack
        earlier = [time for time in range(beat - period, first, -period) if time <= last]
        return [self._run_near(time, slack) is not None for time in earlier[:3]]

    def _run_near(self, time: int, slack: int) -> int | None:
        place = bisect_left(self._times, time)
        near = min(self._times[max(place - 1, 0) : place + 1], key=lambda each: abs(each - time))
        return near if abs(near - time) <= slack else None


def _is_weekend(time: int) -> bool:
    return time // DAY % 7 in _WEEKEND
