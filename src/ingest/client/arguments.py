"""Turns a caller's plain Python values into the service's, alike for every kind of catalog."""

import re
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from typing import TypeVar

from ingest.api.errors import ConfigError
from ingest.io.moments import moment

Names = str | Iterable[str]
"""One string, or several."""
When = datetime | date | timedelta | str
"""A time, a day's start, an age, or text as the commands take it. Without a zone it is local."""

_S = TypeVar("_S", bound=str)
_UNSENDABLE = re.compile(r"[\x00\ud800-\udfff]")
_MOST = 2**31 - 1


def text(value: object, name: str) -> str:
    """Return an argument that must be a string."""
    if not isinstance(value, str):
        raise ConfigError(f"`{name}` takes a string, and not {type(value).__name__}.")
    if _UNSENDABLE.search(value):
        raise ConfigError(f"`{name}` has a NUL character, or is not valid Unicode.")
    return value


def optional_text(value: object, name: str) -> str | None:
    """Return an argument that must be a string or None."""
    return None if value is None else text(value, name)


def texts(values: Names, name: str) -> list[str]:
    """Return one string or several as a list."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        return [text(values, name)]
    return [text(value, name) for value in values]


def choice(value: str, name: str, choices: Collection[_S]) -> _S:
    """Return an argument that must be one of some words."""
    for each in choices:
        if each == value:
            return each
    raise ConfigError(f"`{name}` is one of {', '.join(choices)}, and not {value!r}.")


def number(value: int, name: str, least: int = 1, most: int = _MOST) -> int:
    """Return an argument that must be a whole number in a range."""
    if not isinstance(value, int) or not least <= value <= most:
        raise ConfigError(f"`{name}` is a whole number from {least} to {most:,}.")
    return value


def limit_or_all(limit: int | None) -> int:
    """Return a limit, for which None means all."""
    return _MOST if limit is None else number(limit, "limit")


def filters_from(given: Mapping[str, Names | None]) -> dict[str, list[str]]:
    """Return the filters of a read. One that is None is not set."""
    return {name: texts(values, name) for name, values in given.items() if values is not None}


def milliseconds(when: When | None, name: str) -> int | None:
    """Return a time as the service takes it."""
    match when:
        case None | str():
            return moment(when, f"`{name}`:")
        case timedelta():
            when = datetime.now(UTC) - abs(when)
        case datetime():
            pass
        case date():
            when = datetime.combine(when, time())
        case _:
            raise ConfigError(f"`{name}` takes a datetime, and not {type(when).__name__}.")
    return moment(when.isoformat(), f"`{name}`:")
