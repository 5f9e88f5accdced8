"""Checks of what a column's values are. Only the checks' names come out, and never a value."""

import ipaddress
import re
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

EXTRA = "classify"
_MOST_VALUES = 100
_SHARE = 0.8
_ENOUGH_TO_DENY = 5
_EMAIL = r"[\w.!#$%&'*+=?^`{|}~-]{1,64}@(?:[^\W_][\w-]{0,62}\.){1,8}[^\W\d_]{2,24}"
_BLANKS = frozenset(("", "-", "0", "n/a", "na", "none", "null", "unknown"))
_REGIONS = ("US", "GB", "DE", "FR", "ES", "PT", "BR", "MX", "IT", "NL", "RU", "CN", "JP", "IN")
# The prefixes and lengths of the card networks, since other numbers end in a Luhn digit too.
_CARD = re.compile(
    r"4\d{15}(\d{3})?|(5[0-8]|2[2-7]|35|6\d)\d{14}|62\d{15,17}|3[47]\d{13}|3[068]\d{12}"
)
# Bare digits may be any number, so these have a country's code or a phone number's punctuation.
_WRITTEN_AS_PHONE = r"""(?x)
    (?: \+[\d ()/-]{8,22} | \+\d+(?:\.\d+){2,5}
      | (?:1[ -])? (?:\(\d{3}\)[ ]?|\d{3}[ .-]) \d{3}[.-]\d{4}
      | (?=(?:\D*\d){10}) (?:\(\d{2,5}\)[ ]?|0\d{1,4}[ /]) [\d -]{6,14}
    ) (?:[ ]?(?:x|ext\.?)[ ]?\d{1,5})?"""


class Check(NamedTuple):
    """One thing that values may be."""

    kind: str
    plural: str
    shape: str
    """A regex for a whole value. It spares most values the test."""
    test: Callable[[str], bool]
    alone: int
    """How many distinct values show the kind without the name's help. With 0, none do."""
    needs_extra: bool = True


def _stdnum(module: str) -> Callable[[str], bool]:
    return lambda text: bool(import_module(f"stdnum.{module}").is_valid(text))


def _is_card(text: str) -> bool:
    digits = re.sub("[ -]", "", text)
    return bool(_CARD.fullmatch(digits)) and _stdnum("luhn")(digits)


def _is_iban(text: str) -> bool:
    return bool(import_module("stdnum.iban").is_valid(text, check_country=False))


def _is_phone(text: str) -> bool:
    import phonenumbers

    for region in (None,) if text.startswith("+") else _REGIONS:
        try:
            if phonenumbers.is_valid_number(phonenumbers.parse(text, region)):
                return True
        except phonenumbers.NumberParseException:
            continue
    return False


def _is_ip(text: str) -> bool:
    try:
        ipaddress.ip_interface(text)
    except ValueError:
        return False
    return True


def _national(module: str, plural: str, shape: str, alone: int) -> Check:
    return Check("national_id", plural, shape, _stdnum(module), alone)


# A bare number passes one check digit by chance once in ten, so those take more values. Those with
# no check digit, or with one that companies' numbers share, only confirm a name.
CHECKS = {
    "email": Check("email", "e-mail addresses", _EMAIL, bool, 1, needs_extra=False),
    "iban": Check("iban", "IBANs", r"[A-Za-z]{2}\d\d[ A-Za-z\d-]{11,40}", _is_iban, 1),
    "card": Check("card", "card numbers", r"\d[\d -]{12,22}", _is_card, 3),
    "phone": Check("phone", "phone numbers", _WRITTEN_AS_PHONE, _is_phone, 2),
    "local phone": Check("phone", "phone numbers", r"[\d ()./+-]{7,22}", _is_phone, 0),
    "ssn": _national("us.ssn", "US Social Security numbers", r"\d{3}-\d\d-\d{4}", 2),
    "bare ssn": _national("us.ssn", "US Social Security numbers", r"\d{9}", 0),
    "sin": _national("ca.sin", "Canadian SINs", r"\d{3}[ -]?\d{3}[ -]?\d{3}", 0),
    "nhs": _national("gb.nhs", "NHS numbers", r"\d{3}[ -]?\d{3}[ -]?\d{4}", 0),
    "idnr": _national("de.idnr", "German tax ids", r"\d[\d ]{10,13}", 4),
    "nir": _national("fr.nir", "French NIRs", r"[12][\dAB ]{14,20}", 3),
    "dni": _national("es.dni", "Spanish DNIs", r"\d{8}-?[A-Za-z]", 3),
    "nie": _national("es.nie", "Spanish NIEs", r"[XYZ]-?\d{7}-?[A-Z]", 3),
    "nif": _national("pt.nif", "Portuguese NIFs", r"[123]\d{8}", 0),
    "cpf": _national("br.cpf", "Brazilian CPFs", r"\d{3}\.?\d{3}\.?\d{3}-?\d\d", 3),
    "curp": _national("mx.curp", "Mexican CURPs", r"[A-Z]{4}\d{6}[A-Z\d]{8}", 1),
    "cf": _national("it.codicefiscale", "Italian fiscal codes", r"[A-Za-z]{6}\w{10}", 1),
    "bsn": _national("nl.bsn", "Dutch BSNs", r"\d{9}", 8),
    "nn": _national("be.nn", "Belgian national numbers", r"\d[\d. -]{10,14}", 4),
    "ahv": _national("ch.ssn", "Swiss AHV numbers", r"756\.\d{4}\.\d{4}\.\d\d", 1),
    "pesel": _national("pl.pesel", "Polish PESELs", r"\d{11}", 6),
    "personnummer": _national("se.personnummer", "Swedish personal ids", r"\d{6,8}-\d{4}", 4),
    "inn": _national("ru.inn", "Russian INNs", r"\d{12}", 4),
    "ric": _national("cn.ric", "Chinese resident ids", r"\d{17}[\dXx]", 3),
    "aadhaar": _national("in_.aadhaar", "Aadhaar numbers", r"\d{4} ?\d{4} ?\d{4}", 8),
    "my number": _national("jp.in_", "Japanese individual numbers", r"\d{4} ?\d{4} ?\d{4}", 8),
    # A version such as 1.2.0.3 is an address too.
    "ipv4": Check("ip_address", "IPv4 addresses", r"\d{2,3}\.[\d./]{5,15}", _is_ip, 3, False),
    "ipv6": Check("ip_address", "IPv6 addresses", r"[\da-fA-F]{4}:[\da-fA-F:/]+", _is_ip, 2, False),
}


@cache
def has_extra() -> bool:
    """Return whether the libraries that most checks need are installed."""
    return all(map(find_spec, ("stdnum", "phonenumbers")))


def texts_of(values: Iterable[object]) -> list[str]:
    """Return values as text, without nulls and what people type for them."""
    decoded = (v.decode(errors="replace") if isinstance(v, bytes) else v for v in values)
    texts = (str(value).strip() for value in decoded if value is not None)
    return [text for text in texts if text.lower() not in _BLANKS]


def passed_checks(sample: list[str], named: str | None) -> list[str] | None:
    """Return the checks that show what a column holds, or None if its values cannot tell.

    `named` is the kind that its name shows.
    """
    passed, texts = [], [*dict.fromkeys(sample)][:_MOST_VALUES]
    for name, check in CHECKS.items():
        needed = 1 if check.kind == named else check.alone
        if needed and len(texts) >= needed and _most_pass(check, texts):
            passed.append(name)
    if not passed and len(texts) >= _ENOUGH_TO_DENY:
        # A column may mix the ids of several countries, or the two versions of IP.
        for first, second in (("dni", "nie"), ("ipv4", "ipv6")):
            either = (_passes(CHECKS[first], t) or _passes(CHECKS[second], t) for t in texts)
            passed += [first] * (sum(either) >= _SHARE * len(texts))
    if passed:
        return sorted(passed, key=lambda name: CHECKS[name].kind != named)
    return [] if len(sample) >= _ENOUGH_TO_DENY and has_extra() else None


def holds_personal_value(texts: list[str]) -> bool:
    """Return whether even one value is plainly personal, or has an e-mail address in it."""
    plain = [CHECKS[name] for name in ("iban", "card", "phone", "ssn", "cf", "curp")]
    return any(
        ("@" in text and re.search(_EMAIL, text)) or any(_passes(check, text) for check in plain)
        # A loader may have stored card numbers as floats.
        for text in {text.removesuffix(".0") for text in texts}
    )


def _most_pass(check: Check, texts: list[str]) -> bool:
    misses = 0
    for text in texts:
        misses += not _passes(check, text)
        if len(texts) - misses < _SHARE * len(texts):
            return False
    return True


def _passes(check: Check, text: str) -> bool:
    if (check.needs_extra and not has_extra()) or not re.fullmatch(check.shape, text):
        return False
    try:
        return check.test(text)
    except Exception:
        # A library's error may quote the value.
        return False
