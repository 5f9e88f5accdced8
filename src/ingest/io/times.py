"""Moments as logs and recipes spell them."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

HOUR = 3_600_000
DAY = 24 * HOUR
"""A day in milliseconds."""

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": HOUR // 60}
_AGO = re.compile(r"-\s*(\d{1,6})\s*(w(?:eeks?)?|d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?)")
_NUMBER = re.compile(r"\d+(\.\d*)?([eE]\+?\d{1,2})?")
_LIKE_A_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6}|\d{9})?(\.\d*)?")
_ROUNDED = re.compile(r"\d\.\d{1,5}E\+\d\d")
# As Windows PowerShell's ConvertTo-Json writes a time.
_DOT_NET = re.compile(r"/Date\((\d{1,14})(?:[+-]\d{4})?\)/")
_USUAL = re.compile(
    r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?) ?(?:Z|UTC|([+-]\d\d(?::?[0-5]\d)?))?"
)
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d")
_YEAR_FIRST = re.compile(
    r"""(\d{4}) [-/.] (\d\d?) [-/.] (\d\d?)
    (?: (?: [T_] | \s+ | -(?=\d\d\.) ) (\d\d?)
        (?: [:.]? (\d\d) (?: [:.]? (\d\d) (?: [.,] (?P<fraction>\d+) )? )? )?
        \s* (?P<half>[ap]m\b)?
    )? (?!\d)
    (?: \s* (?:utc|gmt)? (?P<sign>[+-]) (?P<hours>\d\d?) (?: :? (?P<minutes>[0-5]\d) )? )?
    (?: \s* \[? (?P<zone>(?![ap]m\b)[a-z][\w/+-]*) \]? )?""",
    re.IGNORECASE | re.VERBOSE,
)
# Between these lie years, a spreadsheet's day numbers and dates without dashes. As seconds, they
# would all be before 1974.
_YEARS_FROM, _COUNTS_FROM = 1900, 1e8
# In seconds, this is the year 5138; in milliseconds, 1973.
_FINER_UNIT_FROM = 1e11


def moment(text: str, end: int | None) -> int:
    """Read a time, or a span such as `-7 days` before `end` or now, as milliseconds."""
    if ago := _AGO.fullmatch(text.strip().lower()):
        return (end or int(time.time() * 1000)) - int(ago[1]) * _UNITS[ago[2][0]]
    return milliseconds(text)


def milliseconds(given: object) -> int:
    """Read a date with the year first, in UTC unless it says otherwise, or a count since 1970."""
    text = str(given).strip()
    if usual := _USUAL.fullmatch(text):
        # Most logs are spelt so, and this is a fifth of the cost.
        with suppress(ValueError):
            return (datetime.fromisoformat(usual[1] + (usual[2] or "Z")) - _EPOCH) // _MILLISECOND
    if _NUMBER.fullmatch(text) and len(text) < 30:
        return _counted(text)
    if wrapped := _DOT_NET.fullmatch(text):
        return int(wrapped[1])
    spelt = _YEAR_FIRST.fullmatch(text) if len(text) < 100 else None
    try:
        parsed = _on_the_clock(spelt) if spelt else _other_iso(text)
    except ValueError:
        cause = ", as the day or the month may come first" if _YEAR_LAST.match(text) else ""
        raise ValueError(
            f"{text[:40]!r} is not a time{cause}; write 2026-01-31T09:30:00Z, or seconds since 1970"
        ) from None
    if spelt and spelt["zone"] and not parsed.tzinfo:
        parsed = _in_zone(parsed, spelt["zone"])
    return (parsed.replace(tzinfo=parsed.tzinfo or UTC) - _EPOCH) // _MILLISECOND


def _counted(text: str) -> int:
    seconds = float(text)
    if _LIKE_A_DATE.fullmatch(text) or _YEARS_FROM <= seconds < _COUNTS_FROM:
        raise ValueError(f"{text} may be a date or a count since 1970; write a date with dashes")
    if _ROUNDED.fullmatch(text):
        raise ValueError(f"{text} was rounded by a spreadsheet; export it with all its digits")
    while seconds >= _FINER_UNIT_FROM:
        seconds /= 1000
    return round(seconds * 1_000_000) // 1000


def _on_the_clock(spelt: re.Match[str]) -> datetime:
    year, month, day, hour, minute, second = (int(part or 0) for part in spelt.groups()[:6])
    if half := spelt["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (half.lower() == "pm")
    zone = None
    if spelt["sign"]:
        offset = timedelta(hours=int(spelt["hours"]), minutes=int(spelt["minutes"] or 0))
        zone = timezone(-offset if spelt["sign"] == "-" else offset)
    microsecond = int((spelt["fraction"] or "").ljust(6, "0")[:6])
    return datetime(year, month, day, hour, minute, second, microsecond, zone)


def _other_iso(text: str) -> datetime:
    # `fromisoformat` alone takes any character for the T, and so an offset for the time of day.
    if not re.match(r"\d{8}[T ]|\d{4}-?W", text):
        raise ValueError
    return datetime.fromisoformat(text.removesuffix(" UTC"))


def _in_zone(clock: datetime, name: str) -> datetime:
    if name.upper() in ("Z", "UTC", "GMT"):
        return clock
    from zoneinfo import ZoneInfo

    zone = None
    # An abbreviation such as CST or IST stands for several zones.
    if "/" in name:
        with suppress(KeyError, ValueError, OSError):
            zone = ZoneInfo(name)
    if zone is None:
        raise ValueError(
            f"the time zone {name!r} is not known for sure; write an offset such as +01:00, or a "
            "name such as Europe/Paris"
        )
    local = clock.replace(tzinfo=zone)
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        raise ValueError(f"the clocks change around {clock} in {name}; write an offset")
    return local
