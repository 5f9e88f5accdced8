"""Lengths of time in milliseconds, and the words for them."""

from datetime import UTC, datetime

from ingest.io.times import DAY, HOUR

__all__ = ["DAY", "HOUR", "MINUTE", "WEEK", "clock", "duration", "rows"]

MINUTE = HOUR // 60
WEEK = 7 * DAY


def duration(length: float) -> str:
    """Return a length of time in round words, such as "26 hours"."""
    for unit, noun in ((DAY, "days"), (HOUR, "hours"), (MINUTE, "minutes")):
        if length >= 2 * unit:
            return f"{round(length / unit, 1 if length < 10 * unit else 0):g} {noun}"
    seconds = round(length / 1000)
    return "1 second" if seconds == 1 else f"{seconds} seconds"


def clock(moment: int) -> str:
    """Return a time to the minute, in UTC."""
    return datetime.fromtimestamp(moment // 1000, UTC).strftime("%Y-%m-%d %H:%M UTC")


def rows(count: float) -> str:
    """Return a number of rows in words."""
    whole = round(count)
    return {0: "no rows", 1: "1 row"}.get(whole, f"{whole:,} rows")
