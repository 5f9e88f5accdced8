"""Lays a series out in a box of 100 by 100, for a template to draw."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ingest.catalog import Reading
from ingest.io.numbers import number
from ingest.io.times import DAY
from ingest.server.portal.text import utc


class Mark(NamedTuple):
    """Places one value."""

    x: float
    y: float
    label: str
    is_off: bool


class Band(NamedTuple):
    """Places the range that was expected of one value."""

    x: float
    y: float
    width: float
    height: float


class Chart(NamedTuple):
    """Holds a series' marks, and the labels of its axes."""

    title: str
    marks: list[Mark]
    bands: list[Band]
    top: str
    bottom: str
    first: str
    last: str
    latest: str


def chart(
    title: str, readings: Sequence[Reading], in_words: Callable[[float], str] = number
) -> Chart:
    """Lay out one reading or more, oldest first."""
    values = [each.value for each in readings]
    # A generous bound would flatten the series, so it may leave the box.
    bounds = [min(each.high, 2 * max(values)) for each in readings if each.high is not None]
    low, high = min(0, *values), _round_above(max(values + bounds))
    start, span = readings[0].time, readings[-1].time - readings[0].time
    xs = [round(100 * (each.time - start) / span, 2) if span else 50 for each in readings]
    pattern = "%d %b %Y" if span > 3 * DAY or start % DAY == 0 == span % DAY else "%d %b %H:%M UTC"

    def y_of(value: float) -> float:
        return round(min(100, max(0, 100 - 100 * (value - low) / (high - low))), 2)

    def when(reading: Reading) -> str:
        return utc(reading.time, pattern).lstrip("0")

    marks, bands = [], []
    for before, x, after, each in zip([xs[0], *xs], xs, [*xs[1:], xs[-1]], readings, strict=False):
        label = f"{when(each)}: {in_words(each.value)}"
        if each.low is not None:
            label += f", expected {_range(each.low, each.high, in_words)}"
            top, left = y_of(high if each.high is None else each.high), (before + x) / 2
            size = round((after - before) / 2, 2), round(y_of(each.low) - top, 2)
            bands.append(Band(round(left, 2), top, *size))
        marks.append(Mark(x, y_of(each.value), label, each.is_off))
    ends = when(readings[0]), when(readings[-1])
    return Chart(title, marks, bands, in_words(high), in_words(low), *ends, in_words(values[-1]))


def _range(low: float, high: float | None, in_words: Callable[[float], str]) -> str:
    if high is None:
        return f"at least {in_words(low)}"
    return f"{in_words(low)} to {in_words(high)}" if low else f"at most {in_words(high)}"


def _round_above(value: float) -> float:
    if value < 1e-9:
        return 1
    unit = 10.0 ** math.floor(math.log10(value))
    return math.ceil(value / unit) * unit
