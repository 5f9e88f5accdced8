"""Finds a load that is short or doubled, and a table that has lost or doubled its rows."""

from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import NamedTuple

from ingest.catalog.monitor.finding import Finding
from ingest.catalog.monitor.learned.forecast import Forecast, Limits, forecast, median
from ingest.catalog.monitor.learned.loads import Count, counts_after_loads
from ingest.catalog.monitor.learned.rhythm import deadline
from ingest.catalog.monitor.learned.units import DAY, HOUR, WEEK, rows
from ingest.catalog.monitor.learned.verdict import Verdict
from ingest.catalog.monitor.readings import TableReadings
from ingest.catalog.store.runs import iso_time

LOAD = Limits(low=0.7, high=1.55, slack=3, counted=True)
SIZE = Limits(low=0.8, high=1.45, slack=10)
FEWEST_COUNTS = 7
FEWEST_WEEKLY_COUNTS = 4
MOST_COUNTS = 42


class Range(NamedTuple):
    """Holds what is normal for one count, or for the rows that its load added."""

    usual: float
    low: float
    high: float
    base: int | None = None
    """The count before the load, if the range is of the rows added."""
    excused: bool = False
    """Whether the count is normal for a reason that the range does not show."""

    def bounds(self, count: int) -> tuple[int, int | None]:
        """Return the least and the most rows that are normal. There may be no most."""
        low, high = (max(0, (self.base or 0) + end) for end in (self.low, self.high))
        if self.excused:
            low, high = min(low, count), max(high, count)
        return round(low), round(high) if high < float("inf") else None

    def side(self, count: int) -> int:
        """Return -1 if the count is too low, 1 if it is too high, and otherwise 0."""
        value = count - (self.base or 0)
        return 0 if self.excused else (value > self.high) - (value < self.low)


def judge_volume(urn: str, name: str, readings: TableReadings, at: int) -> Verdict:
    """Find whether the newest count is far from what the earlier ones lead one to expect."""
    counts = counts_after_loads(readings, at)
    if not counts:
        return Verdict([], False)
    if _clearly_normal(counts):
        return Verdict([], True)
    history = Counts(counts, readings)
    end = len(counts) - 1
    time, count = counts[end]
    normal = history.range_of(end)
    if normal is None:
        return Verdict([], history.observations(at) >= FEWEST_COUNTS)
    side = normal.side(count)
    # A size that nothing has changed for a week and three turns is the new normal.
    turn = history.interval if end >= FEWEST_WEEKLY_COUNTS else 0
    lasted = count > 0 and at - time > max(WEEK, 3 * turn)
    if not side or lasted:
        return Verdict([], True)
    while end and (earlier := history.range_of(end - 1)):
        if earlier.side(counts[end - 1][1]) != side:
            break
        end -= 1
    expected, seen, state = _describe(normal, count, side, bool(readings.rows))
    finding = Finding(
        urn=urn,
        check="volume",
        direction="low" if side < 0 else "high",
        message=f"{name} {state}: expected {expected}, but saw {seen}.",
        expected=expected,
        seen=seen,
        since=iso_time(counts[end][0]),
    )
    return Verdict([finding], True)


def _clearly_normal(counts: list[Count]) -> bool:
    """Tell cheaply that the newest count is normal. False means unknown.

    It is if it is like that of a week before, and like the last few or that of two weeks before.
    """
    if len(counts) <= FEWEST_COUNTS + 1:
        return False
    time, count = counts[-1]
    sizes = [size for _, size in counts[-22:]]
    week, fortnight = (
        min(max(1, bisect_left(counts, (time - ago - 4 * HOUR, 0))), len(counts) - 2)
        for ago in (WEEK, 2 * WEEK)
    )
    added = [after - before for before, after in pairwise(sizes[-7:])]
    if min(added) > 0 or _grows(sizes[:-1]):
        if min(added[-3:]) <= 0 or max(added[-3:]) > (SIZE.high - 1) * sizes[-4]:
            return False
        value, usual, low, high = added[-1], sorted(added[:-1])[2], 0.72, 1.45
        earlier = [counts[index][1] - counts[index - 1][1] for index in (week, fortnight)]
    else:
        value, usual, low, high = count, sorted(sizes[-6:-1])[2], 0.82, 1.35
        earlier = [counts[week][1], counts[fortnight][1]]
    alike = [low * other <= value <= high * other for other in (*earlier, usual)]
    return count > 0 and alike[0] and (alike[2] or (alike[1] and fortnight < week))


def _grows(counts: list[int]) -> bool:
    added = [after - before for before, after in pairwise(counts)]
    rises, falls = sum([rows > 0 for rows in added]), sum([rows < 0 for rows in added])
    # A few values of a rewritten table often rise by chance.
    return rises >= 0.6 * len(added) and falls <= (0.2 * len(added) if len(added) > 7 else 0)


class Counts:
    """Works out what was normal for each of a table's counts, from those before it."""

    def __init__(self, counts: list[Count], readings: TableReadings) -> None:
        self.times = [time for time, _ in counts]
        self.rows = [rows for _, rows in counts]
        self.readings = readings
        gaps = [after - before for before, after in pairwise(self.times[-30:])]
        self.interval = median(gaps) if gaps else 0

    def observations(self, before: int) -> int:
        """Return how often the table was counted or looked at before a time."""
        looks = self.readings.looks
        looked = bisect_left(looks, before) - bisect_left(looks, self.times[0] - HOUR)
        return max(looked, bisect_left(self.readings.rows, (before, 0)))

    def range_of(self, end: int) -> Range | None:
        """Return what is normal for the count at an index, or None with too little history."""
        sized = bool(self.readings.rows)
        if sized and not self.rows[end] and (emptied := self._emptied(end)):
            return emptied
        peers = self._peers(end)
        fewest = FEWEST_WEEKLY_COUNTS if self.interval > 6 * DAY else FEWEST_COUNTS
        if len(peers) < fewest:
            return self._rough_size(end) if sized else None
        if not sized or _grows(self.rows[max(0, end - 21) : end]):
            added = self._added(end, [peer for peer in peers if peer])
            if not sized:
                return added
            if added:
                return self._still_off(end) or added
        times, sizes = [self.times[i] for i in peers], [self.rows[i] for i in peers]
        size = forecast(times, sizes, self.times[end], SIZE)
        return Range(size.value, size.low, size.high, None, size.has_precedent(self.rows[end]))

    def _peers(self, end: int) -> list[int]:
        """Return the earlier counts to compare with: of several a day, that of the same hour."""
        if self.interval > 18 * HOUR:
            return list(range(max(0, end - MOST_COUNTS), end))
        found = (self._nearest(self.times[end] - days * DAY) for days in range(MOST_COUNTS, 0, -1))
        return [index for index in found if index is not None and index < end]

    def _nearest(self, moment: int) -> int | None:
        reach = min(self.interval / 2, 12 * HOUR)
        index = bisect_left(self.times, moment - reach)
        return index if index < len(self.times) and self.times[index] < moment + reach else None

    def _emptied(self, end: int) -> Range | None:
        """Return the size of a table that is now empty, if it hardly ever was before."""
        while end and not self.rows[end - 1]:
            end -= 1
        earlier = self.rows[max(0, end - MOST_COUNTS) : end]
        if not earlier or self.observations(self.times[end]) < FEWEST_COUNTS:
            return None
        usual = median([rows for rows in earlier if rows][-5:])
        emptyings = sum(before > after == 0 for before, after in pairwise(earlier))
        if emptyings > max(1, len(earlier) // 15) or earlier.count(0) > len(earlier) / 2:
            return None
        if usual < 5 and len(set(earlier[-7:])) > 2:
            return None
        return Range(usual, 1, float("inf"))

    def _rough_size(self, end: int) -> Range | None:
        """Return a wide range for a table that has had few loads but has kept its size."""
        if not end or self.observations(self.times[end]) < FEWEST_COUNTS:
            return None
        earlier = self.rows[max(0, end - 7) : end]
        usual = median(earlier)
        if not usual:
            return None
        if len(earlier) >= 3:
            if sum(abs(rows - usual) > 0.1 * usual for rows in earlier) > (len(earlier) - 1) // 3:
                return None
        elif max(earlier) > 1.05 * min(earlier):
            return None
        # A single count says nothing of how much the loads of a busy table vary.
        if end == 1 and bisect_right(self.readings.updates, self.times[0]) > 1:
            return None
        # It could also be the first load of a weekly table, which may be of any size.
        if end == 1 and self.times[1] - self.times[0] <= 10 * DAY:
            return None
        returned = any(abs(self.rows[end] - rows) <= 0.1 * rows for rows in earlier[:1])
        return Range(usual, 0.6 * usual - SIZE.slack, 1.8 * usual + SIZE.slack, None, returned)

    def _span(self, index: int) -> int:
        """Return the stretch of time whose rows a load added."""
        start, end = self.times[index - 1], self.times[index]
        updates = self.readings.updates
        first, last = bisect_right(updates, start), bisect_right(updates, end)
        return updates[last - 1] - updates[first - 1] if 0 < first < last else end - start

    def _added(self, end: int, peers: list[int]) -> Range | None:
        """Return the range of the rows added, or None if loads are too uneven to have one."""
        added = [self.rows[i] - self.rows[i - 1] for i in peers]
        load = forecast([self.times[i] for i in peers], added, self.times[end], LOAD)
        if load.spread > 0.6:
            return None
        base, value = self.rows[end - 1], self.rows[end] - self.rows[end - 1]

        # After a missed load or look, the rows of the whole stretch may come at once.
        weekly = (self._nearest(self.times[end] - weeks * WEEK) for weeks in (1, 2, 3))
        same_day = [index for index in weekly if index]
        spans = [self._span(index) for index in same_day or peers[-7:]]
        stretch = self._span(end) / max(1, median(spans))
        longest = self._span(end) / max(1, sorted(spans)[(len(spans) - 1) // 2])
        low, high = load.low * min(1, stretch), load.high
        if longest > 1.15:
            high *= max(1, *load.weights[-7:]) * longest
        # A write out of turn, such as one by hand, need not add anything.
        is_early = self._span(end) < 0.85 * sorted(spans)[len(spans) // 4]
        if low <= 0 or is_early or (value < low and self._between_turns(end, load.value)):
            purged = [self.rows[i] / max(1, self.rows[i - 1]) for i in same_day]
            low = (SIZE.low * min([1, *purged]) - 1) * base - SIZE.slack
        error = self.readings.rows_error * base
        low, high = low - error, high + error
        excused = not low <= value <= high and (
            load.has_precedent(value)
            or (load.value < LOAD.low * load.former and high < value < 8 * load.former)
            or self._makes_up(end, value, load, dict(zip(peers, load.weights, strict=True)))
            or self._clocks_changed(end, value)
        )
        return Range(load.value, low, high, base, excused)

    def _between_turns(self, end: int, usual: float) -> bool:
        """Tell whether a write came well before the next full load was due."""
        updates = self.readings.updates

        def written(index: int) -> int:
            before = bisect_right(updates, self.times[index])
            return updates[before - 1] if before else self.times[index]

        full = [written(i) for i in range(1, end) if self.rows[i] - self.rows[i - 1] > usual / 5]
        turn = deadline(full) if self.interval > 1.5 * DAY else None
        return turn is not None and turn.steady and written(end) < turn.due - 6 * HOUR

    def _makes_up(self, end: int, value: int, load: Forecast, weights: dict[int, float]) -> bool:
        """Tell whether a load supplies what recent ones lacked, or removes their surplus."""
        tolerance = max(0.3, 2 * load.spread)
        for usual in (load.value, load.former):
            owed, good_loads = 0.0, 0
            for index in range(max(1, end - 20), end):
                expected = usual * weights.get(index, 1)
                surplus = self.rows[index] - self.rows[index - 1] - expected
                if abs(surplus) <= tolerance * expected:
                    good_loads += 1
                    # Only a large loss or surplus is still put right after several good loads.
                    if good_loads > 2 and abs(owed) < 3 * usual:
                        owed = 0
                    continue
                settled = abs(surplus - owed) <= tolerance * expected + 0.1 * abs(owed)
                unrelated = good_loads > 0 or surplus * owed > 0
                owed = 0 if settled else -surplus if unrelated else owed - surplus
                good_loads = 0
            margin = 1.5 * tolerance * usual + 0.15 * abs(owed)
            if (value - usual) * owed > 0 and abs(value - usual - owed) <= margin:
                return True
        return False

    def _clocks_changed(self, end: int, value: int) -> bool:
        """Tell whether a load is like those of an hour earlier or later, on two other days."""
        if self.interval > 3 * HOUR:
            return False
        for shift in (-HOUR, HOUR):
            found = (self._nearest(self.times[end] - days * DAY + shift) for days in (7, 14))
            added = [self.rows[index] - self.rows[index - 1] for index in found if index]
            if added and all(0.7 * rows <= value <= 1.4 * rows for rows in added):
                return True
        return False

    def _still_off(self, end: int) -> Range | None:
        """Return the size of a growing table that lost or doubled its rows a load or two ago."""
        for jump in (end - 1, end - 2):
            before = self.rows[jump - 1]
            size = Range(before, SIZE.low * before - SIZE.slack, SIZE.high * before + SIZE.slack)
            side = size.side(self.rows[jump])
            peers = [peer for peer in self._peers(jump) if peer] if side else []
            if len(peers) >= 3 and (load := self._added(jump, peers)):
                grown = load.usual * (end - jump + 1)
                size = Range(before + grown, size.low + grown, size.high + grown)
                if load.side(self.rows[jump]) == side == size.side(self.rows[end]):
                    return size
        return None


def _describe(normal: Range, count: int, side: int, sized: bool) -> tuple[str, str, str]:
    """Return what was expected, what was seen, and what that makes of the table."""
    base, usual = normal.base, max(0, normal.usual)
    if sized and not count:
        return f"about {rows(usual + (base or 0))}", "no rows", "is empty"
    if base is None:
        state = "is short" if side < 0 else f"has {_excess(count, usual)}"
        return f"about {rows(usual)}", rows(count), state
    added, verb = count - base, "added" if sized else "written"
    expected = f"about {rows(usual)} {verb}"
    seen = f"{rows(abs(added))} {verb if added >= 0 else 'removed'}"
    if sized:
        seen += f" (from {base:,} to {count:,})"
    if side < 0:
        return expected, seen, "has lost rows" if added < 0 else "had a short load"
    if sized and added > 3 * usual and count > SIZE.high * base:
        return expected, seen, f"has {_excess(count, base + usual)}"
    return expected, seen, f"had a load that {_excess(added, usual, 'was too large')}"


def _excess(value: float, usual: float, otherwise: str = "too many rows") -> str:
    return "doubled" if 1.7 * usual <= value <= 2.4 * usual else otherwise
