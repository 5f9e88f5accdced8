"""Judges a table's updates, rows and nulls by a rule. Pure."""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from ingest.catalog.monitor.readings import TableReadings
from ingest.catalog.monitor.rules.breach import Breach, Unknown, listed
from ingest.catalog.monitor.rules.deadline import clock_text
from ingest.catalog.monitor.rules.options import fraction, length_of
from ingest.catalog.monitor.settings import Rule

# Shares are stored as binary fractions, and one that equals its bound must keep it.
_ROUNDING = 1e-12


def check_series(rule: Rule, readings: TableReadings, at: int) -> Iterator[Breach | Unknown]:
    """Yield how a table breaks the rule's deadline and bounds, and what cannot be judged."""
    if rule.bounds_age:
        yield from _freshness(rule, readings, at)
    if rule.bounds_rows:
        yield from _volume(rule, readings.rows)
    for column, bound in rule.max_nulls.items():
        alike = (name for name in readings.nulls if name.lower() == column.lower())
        name = column if column in readings.nulls else next(alike, column)
        yield from _nulls(name, bound, readings.nulls.get(name, []))


def _freshness(rule: Rule, readings: TableReadings, at: int) -> Iterator[Breach | Unknown]:
    if not readings.updates:
        yield Unknown("time of an update")
        return
    last, limits = readings.updates[-1], dict[str, int]()
    if deadline := rule.deadline:
        limits[str(deadline)] = deadline.first_missed(last)
    if rule.max_age:
        limits[f"at least every {rule.max_age.removeprefix('1 ')}"] = last + length_of(rule.max_age)
    due, zone = min(limits.values()), deadline.time_zone if deadline else "UTC"
    if due <= min(at, readings.known_until):
        seen = f"none since {clock_text(last, zone)}"
        yield Breach("freshness", f"an update {listed([*limits])}", seen, due)
    elif due <= at:
        yield Unknown("run of its source since the update was due", "not yet read")


def _volume(rule: Rule, counts: Sequence[tuple[int, int]]) -> Iterator[Breach | Unknown]:
    if not counts:
        yield Unknown("row count")
        return
    low, high, last = rule.min_rows or 0, rule.max_rows, counts[-1][1]
    since = _outside_since(counts, lambda rows: rows < low or (high is not None and rows > high))
    if since is None:
        return
    if high is None:
        expected = f"at least {_rows(low)}"
    elif low in (0, high):
        expected = f"{'exactly' if low == high else 'at most'} {_rows(high)}"
    else:
        expected = f"{low:,} to {_rows(high)}"
    yield Breach("volume", expected, _rows(last), since, direction="low" if last < low else "high")


def _nulls(
    column: str, bound: str, shares: Sequence[tuple[int, float]]
) -> Iterator[Breach | Unknown]:
    most = fraction(bound)
    if not shares:
        yield Unknown(f"profile of {column}")
    elif (since := _outside_since(shares, lambda share: share > most + _ROUNDING)) is not None:
        expected = f"at most {bound} nulls in {column}" if most else f"no nulls in {column}"
        yield Breach("nulls", expected, f"{_percentage(shares[-1][1], most)} nulls", since, column)


def _outside_since(
    values: Sequence[tuple[int, float]], is_outside: Callable[[float], bool]
) -> int | None:
    """Return the time from which every value has been out of bounds, if the last one is."""
    outside = [*takewhile(lambda value: is_outside(value[1]), reversed(values))]
    return outside[-1][0] if outside else None


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _percentage(share: float, bound: float) -> str:
    """Return a share with enough digits to show that it is over its bound."""
    digits = next((n for n in range(1, 10) if round(share * 100, n) > round(bound * 100, 10)), 10)
    return f"{share * 100:.{digits}f}".rstrip("0").removesuffix(".") + "%"
