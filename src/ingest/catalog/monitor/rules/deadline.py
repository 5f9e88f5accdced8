"""A time of day by which a table must be updated, on some days of the week."""

import re
from datetime import date, datetime, time, timedelta
from functools import cache, lru_cache
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ingest.api.config import OneOrMany
from ingest.api.errors import did_you_mean
from ingest.catalog.monitor.rules.options import Filled, plain

_DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_GROUPS = {"daily": _DAYS, "weekdays": _DAYS[:5], "weekends": _DAYS[5:]}
_CLOCK = re.compile(r"(\d\d?)(?::([0-5]\d)(?::00)?)? ?([ap]m)?", re.IGNORECASE)
_SENTENCE = re.compile(
    r"(?:by )?(?P<by>\d\S*(?: [ap]m\b)?) (?!on |daily|every )(?P<time_zone>[^\s,]+)"
    r"(?:,? (?:on )?(?P<days>.+))?",
    re.IGNORECASE,
)


def _clock(value: object) -> str:
    text = plain(value)
    spelt = _CLOCK.fullmatch(text)
    if spelt and (spelt[2] or spelt[3]):
        hour, minute, half = int(spelt[1]), int(spelt[2] or 0), (spelt[3] or "").lower()
        if half and 1 <= hour <= 12:
            return f"{hour % 12 + 12 * (half == 'pm'):02}:{minute:02}"
        if not half and (hour, minute) <= (24, 0):
            return f"{hour:02}:{minute:02}"
    raise ValueError(f"{text!r} is not a time of day; write one such as 07:00 or 19:30")


@cache
def _zones() -> dict[str, str]:
    # An abbreviation such as EST stands for several zones, or has no daylight saving.
    return {n.lower(): n for n in available_timezones() if "/" in n or n in ("UTC", "GMT")}


def _zone(text: str) -> str:
    typed = plain(text).lower().replace(" ", "_")
    if typed in _zones():
        return _zones()[typed]
    cities = sorted(name for key, name in _zones().items() if key.endswith(f"/{typed}"))
    hint = f" Did you mean `{cities[0]}`?" if cities else did_you_mean(text, _zones().values())
    raise ValueError(
        f"{text!r} is not a time zone such as Europe/Berlin or UTC.{hint}".rstrip(".?")
    )


def _day(word: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(word) >= 3 and f"{name}s".startswith(word):
            return number
    raise ValueError(f"{word!r} is not a day; write daily, weekdays, weekends, monday or mon-fri")


def _days(texts: list[str]) -> list[str]:
    """Return the named days in the order of the week, or the one word for them all."""
    text = plain(",".join(texts)).lower().replace("every day", "daily")
    chosen = set[str]()
    for part in re.split(r"(?:[, ]|\band\b)+", re.sub(r" ?[-\u2013] ?| to ", "-", text)):
        if group := _GROUPS.get(part) or _GROUPS.get(f"{part}s"):
            chosen.update(group)
        else:
            first, is_range, last = part.partition("-")
            start, end = _day(first), _day(last if is_range else first)
            chosen.update(_DAYS[(start + step) % 7] for step in range((end - start) % 7 + 1))
    days = [day for day in _DAYS if day in chosen]
    return next(([name] for name, group in _GROUPS.items() if group == days), days)


class Deadline(Filled):
    """Says by when a table must have had its update of the day."""

    by: Annotated[str, BeforeValidator(_clock)] = Field(description="A time of day, such as 07:00.")
    time_zone: Annotated[str, AfterValidator(_zone)] = Field(
        description="Such as Europe/Berlin or UTC."
    )
    days: Annotated[OneOrMany[str], AfterValidator(_days)] = Field(
        default=["daily"],
        description="`daily`, `weekdays`, `weekends`, or days such as `[mon, thu]` or `tue-sat`.",
    )
    after: Annotated[str, BeforeValidator(_clock)] = Field(
        default="00:00",
        description="An earlier update does not count. If this is not before `by`, it is on the "
        "day before.",
    )

    @model_validator(mode="before")
    @classmethod
    def _from_sentence(cls, data: Any) -> Any:
        if isinstance(data, dict | list | Deadline):
            return data
        if not (spelt := _SENTENCE.fullmatch(plain(data))):
            raise ValueError("write a time and its zone, such as 07:00 Europe/Berlin on weekdays")
        return {key: text for key, text in spelt.groupdict().items() if text}

    def __str__(self) -> str:
        days = ", ".join(day if day in _GROUPS else f"{day.title()}s" for day in self.days)
        hours = f"by {self.by}" if self.after == "00:00" else f"between {self.after} and {self.by}"
        return f"{hours} {self.time_zone} {'every day' if days == 'daily' else f'on {days}'}"

    def first_missed(self, update: int) -> int:
        """Return the first deadline that an update is too early to count for."""
        day = datetime.fromtimestamp(update / 1000, ZoneInfo(self.time_zone)).date()
        days = _GROUPS.get(self.days[0], self.days)
        while True:
            start, end = _window(day, self.after, self.by, self.time_zone)
            if start > update and _DAYS[day.weekday()] in days:
                return end
            day += timedelta(days=1)


@lru_cache(maxsize=1024)
def _window(day: date, after: str, by: str, zone: str) -> tuple[int, int]:
    """Return from when to when a day's update is due.

    A time that the clocks skip or repeat has two readings, and the more lenient one counts.
    """
    first_day = day - timedelta(days=after >= by)
    return min(_moments(first_day, after, zone)), max(_moments(day, by, zone))


def _moments(day: date, clock: str, zone: str) -> list[int]:
    since_midnight = timedelta(hours=int(clock[:2]), minutes=int(clock[3:]))
    local = datetime.combine(day, time(), ZoneInfo(zone)) + since_midnight
    return [int(local.replace(fold=fold).timestamp()) * 1000 for fold in (0, 1)]


def clock_text(moment: int, zone: str = "UTC") -> str:
    """Return a moment as the clocks of a zone show it."""
    return f"{datetime.fromtimestamp(moment / 1000, ZoneInfo(zone)):%Y-%m-%d %H:%M %Z}"
