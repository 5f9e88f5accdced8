"""Kinds from values. The numbers are made up, with check digits that are worked out."""

import random

import pytest
from stdnum import luhn

from ingest.classification.values import CHECKS, passed_checks, texts_of


def kind(values, named=None):
    checks = passed_checks(texts_of(values), named)
    return CHECKS[checks[0]].kind if checks else checks


@pytest.mark.parametrize(
    ("expected", "values"),
    [
        ("email", ["ann@example.com", None, "", "N/A", " jörg+a@bücher.example "]),
        ("phone", ["+49 30 901820", "+1 (202) 555-0143", "+442079460958"]),
        ("phone", ["(202) 555-0143", "202-555-0178 x12"]),
        ("phone", ["020 7946 0958", "01 42 68 53 00"]),
        ("card", [4111111111111111, "5555 5555 5555 4444", "3782-822463-10005"]),
        ("iban", ["DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432"]),
        ("national_id", ["536-90-4399", "412-55-1234"]),
        ("national_id", ["390.533.447-05", "52998224725", "111.444.777-35"]),
        ("national_id", ["54362315K", "12345678Z", "X2482300W", "00000000T", "X1234567L"]),
        ("ip_address", ["192.0.2.1", "198.51.100.7", "203.0.113.9"]),
    ],
)
def test_values_of_each_kind(expected, values):
    assert kind(values) == expected


def with_luhn(start):
    return [f"{n}{luhn.calc_check_digit(str(n))}" for n in range(start, start + 50)]


@pytest.mark.parametrize(
    "values",
    [
        range(100_000_000, 100_000_100),
        range(4_000_000_000_000_000, 4_000_000_000_000_100),
        range(1_700_000_000_000, 1_700_000_000_100),
        with_luhn(10**14),
        with_luhn(10**7),
        [f"2024-01-{day:02}" for day in range(1, 29)],
        [f"{day:02}/01/2024 10" for day in range(1, 29)],
        [f"+{n}1234567.50" for n in range(1, 9)],
        [f"1.2.{n}.0" for n in range(20)],
        [f"lib{n}@1.2.3" for n in range(20)],
        [f"DE00 3704 0044 0532 0130 {n:02}" for n in range(20)],
    ],
)
def test_values_that_only_look_alike(values):
    assert kind(values) == []


def test_random_numbers_of_any_length_are_nothing():
    chance = random.Random(1)
    for digits in range(6, 20):
        for size in (5, 10, 50):
            assert kind(chance.randrange(10**digits) for _ in range(size)) == []


def test_bare_digits_only_confirm_a_name():
    numbers = [f"20255501{n:02}" for n in range(10)]
    assert kind(numbers) == []
    assert kind(numbers, "phone") == "phone"


def test_too_few_values_cannot_tell():
    assert kind([None, "", "x"]) is None
