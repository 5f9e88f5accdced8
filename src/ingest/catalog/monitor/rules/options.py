"""What rules are written with: counts, shares and spans of time, as people type them."""

import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BeforeValidator, field_validator, model_validator

from ingest.config.match import Sparse
from ingest.io.times import DAY, HOUR

_MINUTE = HOUR // 60
_UNITS = {"week": 7 * DAY, "day": DAY, "hour": HOUR, "minute": _MINUTE}
_SPAN_PART = re.compile(
    r"(\d{1,6}(?:\.\d{1,2})?) ?(w(?:eeks?)?|d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?) ?"
)
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '\u2019])\d{3}(\1\d{3}){0,5}")
_SHARE = re.compile(r"(\d{0,3}[.,]?\d{1,12}) ?(%?)")
COMMA_HINT = "inside { } or [ ], a comma ends a value, so put one that has a comma in quotes"


class Filled(Sparse):
    """A section in which a blank key is a mistake: it would check less, or match more."""

    @model_validator(mode="before")
    @classmethod
    def _empty_means_unset(cls, data: Any) -> Any:
        """Keep blank keys, unlike other configs, and catch a number that YAML has split."""
        for key in data if isinstance(data, dict) else ():
            if str(key).isdigit():
                raise ValueError(f"`{key}` is the end of a number; {COMMA_HINT}")
        return data

    @field_validator("*", mode="before")
    @classmethod
    def _is_not_blank(cls, value: Any) -> Any:
        if value is None or value == "":
            raise ValueError("it is blank; fill it or take it out")
        return value


def plain(value: object) -> str:
    """Return a value as text, with single plain spaces."""
    return " ".join(str(value).split())


def _count(value: object) -> int:
    text = plain(value)
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        raise ValueError(f"{text} may be in thousands; write it without a dot")
    if not (_GROUPED.fullmatch(text) or re.fullmatch(r"\d[\d_]{0,23}", text)):
        raise ValueError(f"{text!r} is not a number of rows; write one such as 1000 or 1,000")
    return int(re.sub(r"\D", "", text))


def _share(value: object) -> float:
    # A float's own text may have an exponent.
    text = f"{Decimal(str(value)):f}" if isinstance(value, float) else plain(value)
    if not (spelt := _SHARE.fullmatch(text)):
        raise ValueError(f"{text!r} is not a share; write one such as 5% or 0.05")
    number = Decimal(spelt[1].replace(",", "."))
    if number > 100:
        raise ValueError(f"{text} is more than 100%")
    if not spelt[2] and number >= 1:
        whole = ", or 100% for all" if number == 1 else ""
        raise ValueError(f"{text} needs its unit; write {text}%{whole}")
    return float(number / 100 if spelt[2] else number)


def _share_text(share: float) -> str:
    """Return a share as an exact percentage."""
    return f"{(Decimal(str(share)) * 100).normalize():f}%"


def _span(value: object) -> int:
    text = plain(value)
    if re.search(r"\d ?M\b", text):
        raise ValueError(f"{text!r} may be minutes or months; write minutes, or days")
    if not text or _SPAN_PART.sub("", text.lower()):
        raise ValueError(f"{text!r} is not a span of time; write 90 minutes, 26 hours or 2 days")
    lengths = {unit[0]: length for unit, length in _UNITS.items()}
    parts = _SPAN_PART.findall(text.lower())
    minutes = round(sum(Decimal(number) * lengths[unit[0]] for number, unit in parts) / _MINUTE)
    if not 0 < minutes < 1_000_000:
        raise ValueError("it must be at least a minute, and at most 99 weeks")
    return minutes * _MINUTE


def _span_text(span: int) -> str:
    """Return a span of whole minutes in the largest unit that divides it."""
    unit = next(unit for unit, length in _UNITS.items() if span % length == 0)
    count = span // _UNITS[unit]
    return f"{count} {unit}{'s' * (count != 1)}"


Count = Annotated[int, BeforeValidator(_count)]
"""A number of rows, such as `1,000`."""
Share = Annotated[str, BeforeValidator(lambda value: _share_text(_share(value)))]
"""A share such as `5%` or `0.05`, kept as a percentage. `fraction` reads it."""
Span = Annotated[str, BeforeValidator(lambda value: _span_text(_span(value)))]
"""A span of time, such as `26 hours`. `length_of` reads it."""


def fraction(share: Share) -> float:
    """Return a share as a number from 0 to 1."""
    return float(share.removesuffix("%")) / 100


def length_of(span: Span) -> int:
    """Return a span in milliseconds."""
    count, unit = span.split()
    return int(count) * _UNITS[unit.removesuffix("s")]
