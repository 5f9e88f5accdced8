"""Predicts the next value of a series from its recent level and its days of the week.

It works on logarithms and medians, so noise is relative and an outlier moves nothing.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from math import exp, log, sqrt
from typing import NamedTuple

from ingest.catalog.monitor.learned.units import DAY

SPREADS = 2.8
"""How many standard deviations from the prediction are still normal, given a long history."""
SPREADS_IF_TWOFOLD = 2.3
"""The same for a value that is about doubled or halved, as faults are and chance seldom is."""
TWOFOLD = 1.8
RECENT = 5
"""The level is the median of so many values, so three that agree make a new one."""


class Limits(NamedTuple):
    """Gives the smallest departures that matter, however steady a series is."""

    low: float
    high: float
    slack: float
    """An amount that is always allowed, on top of those ratios."""
    counted: bool = False
    """Whether the values count events, and so vary by their square root at least."""


class Forecast(NamedTuple):
    """Holds a prediction, and the range around it that is normal."""

    value: float
    low: float
    high: float
    spread: float
    precedents: list[float]
    """Values that are normal for another reason, such as the level before a recent change."""
    weights: list[float]
    """For each earlier value, the size of its day of the week as a ratio to today's."""
    former: float
    """The prediction by the last three weeks, which a recent change has not yet moved."""

    def has_precedent(self, value: float) -> bool:
        """Tell whether a value is close to one of the precedents."""
        ratio = 1.1 + min(1.5 * self.spread, 0.3)
        return any(
            1 / ratio <= value / known <= ratio if known else not value for known in self.precedents
        )


def median(values: Sequence[float]) -> float:
    """Return the median. This is several times faster than the standard library's."""
    ordered = sorted(values)
    middle = len(ordered) // 2
    return (ordered[middle] + ordered[~middle]) / 2


def forecast(times: Sequence[int], values: Sequence[float], at: int, limits: Limits) -> Forecast:
    """Predict the value at a time from at least three earlier ones."""
    offset = 1 + 0.03 * max(0, median(values))
    logs = [log(value + offset if value > 0 else offset) for value in values]
    days = [(at - time + DAY // 2) // DAY % 7 for time in times]
    effects, today = [0.0] * len(logs), 0.0
    errors = _errors(logs)
    if len(logs) >= 7 and len(set(days)) > 1:
        for own, effect in _weekly_patterns(logs, days):
            tried = _errors([value - part for value, part in zip(logs, own, strict=True)])
            if _cost(tried) < 0.95 * _cost(errors):
                effects, today, errors = own, effect, tried
    levels = [value - part for value, part in zip(logs, effects, strict=True)]

    spread = _spread(errors)
    level, longer = median(levels[-RECENT:]), median(levels[-14:])
    if abs(level - longer) < spread:
        level = (level + 2 * longer) / 3
    middle = exp(level + today)
    if limits.counted:
        spread = max(spread, 1 / sqrt(middle))
    unit = (1 + 3 / len(errors)) * spread
    # A value can fall to nothing, so on this scale falls reach further than rises.
    fall = _reach(unit * (1 + 1.5 * spread), [-error for error in errors])
    low, high = min(exp(-fall), limits.low), max(exp(_reach(unit, errors)), limits.high)

    former = exp(median(levels[-21:]) + today) - offset
    precedents = [former]
    same_day = [value for value, day in zip(values, days, strict=True) if day == 0]
    if len(same_day) < len(values):
        if len(same_day) <= 2:
            precedents += same_day
        elif abs(same_day[-1] - same_day[-2]) <= 0.3 * max(map(abs, same_day[-2:])):
            precedents += same_day[-2:]
    return Forecast(
        middle - offset,
        middle * low - offset - limits.slack,
        middle * high - offset + limits.slack,
        spread,
        precedents,
        [exp(effect - today) for effect in effects],
        former,
    )


def _reach(deviation: float, errors: list[float]) -> float:
    """Return the largest error in the positive direction that is still normal."""
    reach = min(SPREADS * deviation, max(SPREADS_IF_TWOFOLD * deviation, log(TWOFOLD)), 10)
    # What has happened several times is normal, though the spread leaves it out.
    # A fault that lasted for several values has happened once.
    peaks = [max(run) for beyond, run in groupby(errors, lambda e: 1.2 * e > reach) if beyond]
    rare = max(3, len(errors) // 8)
    return 1.2 * sorted(peaks)[~rare] if len(peaks) > rare else reach


def _errors(levels: list[float]) -> list[float]:
    """Return how far each value lay from the median of those before it, or at first around it."""
    start = levels[: RECENT + 1]
    first = [value - median(start[:i] + start[i + 1 :]) for i, value in enumerate(start[:RECENT])]
    return first + [
        levels[end] - sorted(levels[end - RECENT : end])[RECENT // 2]
        for end in range(RECENT, len(levels))
    ]


def _cost(errors: list[float]) -> float:
    return sum([size if size < 0.7 else 0.7 for size in map(abs, errors)])


def _spread(errors: list[float]) -> float:
    """Return the standard deviation of the errors, without their outliers."""
    bound = 5 * median([*map(abs, errors)])
    squares = [error * error for error in errors if -bound <= error <= bound]
    return sqrt(sum(squares) / len(squares))


def _weekly_patterns(logs: list[float], days: list[int]) -> list[tuple[list[float], float]]:
    """Return the effects on each value and on today of a weekend, and of each day of the week."""
    last = len(logs) - 7
    trend = [sorted(logs[start : start + 7])[3] for start in range(last + 1)]
    trend = [trend[0]] * 3 + trend + [trend[-1]] * 3
    departures = [value - level for value, level in zip(logs, trend, strict=True)]
    by_day = _grouped(departures, days)
    sizes = {day: median(group) for day, group in by_day.items()}
    first = max(range(7), key=lambda day: abs(sizes.get(day, 0) + sizes.get((day + 1) % 7, 0)))
    weekend = (first, (first + 1) % 7)
    kinds = [int(day in weekend) for day in days]
    return [_effects(departures, kinds, int(0 in weekend)), _effects(departures, days, 0)]


def _grouped(values: list[float], keys: list[int]) -> dict[int, list[float]]:
    groups = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return groups


def _effects(departures: list[float], keys: list[int], today: int) -> tuple[list[float], float]:
    """Return for each value the median of the others of its kind, and the median of today's.

    A value that had a say in its own effect would make the pattern look better than it is.
    """
    groups = _grouped(departures, keys)
    choices = {}
    for key, group in groups.items():
        group.sort()
        others = (median(group[1:]), median(group[:-1])) if len(group) > 1 else (0.0, 0.0)
        choices[key] = (median(group), *others)
    effects = []
    for key, value in zip(keys, departures, strict=True):
        middle, without_low, without_high = choices[key]
        if value == middle:
            effects.append((without_low + without_high) / 2)
        else:
            effects.append(without_low if value < middle else without_high)
    return effects, choices[today][0] if today in choices else 0.0
