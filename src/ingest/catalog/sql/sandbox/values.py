"""Turns DuckDB's values into JSON's, so that a result is the same directly and through a server."""

import math
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import msgspec

_AS_THEY_ARE = (str, int, bool, type(None))


def plain(value: Any) -> Any:
    """Return a value as JSON can hold it. What has no exact form there becomes text."""
    if type(value) in _AS_THEY_ARE:
        return value
    match value:
        case float():
            return value if math.isfinite(value) else _not_finite(value)
        case Decimal():
            if value == value.to_integral_value():
                return int(value)
            return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"
        case list() | tuple():
            return [*map(plain, value)]
        case dict():
            return {_key(key): plain(item) for key, item in value.items()}
        case datetime():
            moment = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
            precision = "microseconds" if value.microsecond % 1000 else "milliseconds"
            return f"{moment.isoformat(timespec=precision)}Z"
        case date() | time():
            return value.isoformat()
        case timedelta():
            return msgspec.to_builtins(value)
        case bytes():
            return f"\\x{value.hex()}"
    return str(value)


def distinct_names(names: Iterable[str]) -> list[str]:
    """Return a result's column names, with a number after each that repeats an earlier one."""
    given = [*names]
    reserved, distinct = {*given}, dict[str, None]()
    for name in given:
        own, number = name, 1
        while own in distinct or (own != name and own in reserved):
            number += 1
            own = f"{name}_{number}"
        distinct[own] = None
    return [*distinct]


def _not_finite(value: float) -> str:
    if math.isnan(value):
        return "NaN"
    return "Infinity" if value > 0 else "-Infinity"


def _key(key: object) -> str:
    value = plain(key)
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
