"""Deadlines and bounds, judged on readings alone."""

import pytest

from ingest.catalog.monitor.readings import TableReadings
from ingest.catalog.monitor.rules.breach import Breach, Unknown
from ingest.catalog.monitor.rules.series_checks import check_series
from ingest.catalog.monitor.settings import Rule
from ingest.io.times import milliseconds as ms

WEEKDAYS = {"deadline": "07:00 Europe/Berlin on weekdays"}
DAILY = {"deadline": "07:00 Europe/Berlin"}
NIGHT = {"deadline": {"by": "02:30", "time_zone": "Europe/Berlin", "after": "22:00"}}


def judge(options, at=0, **readings):
    return [*check_series(Rule(name="r", **options), TableReadings(**readings), at)]


@pytest.mark.parametrize(
    ("options", "update", "due"),
    [
        # 2026-01-09 is a Friday.
        (WEEKDAYS, "2026-01-08 05:00Z", "2026-01-09 06:00Z"),
        (WEEKDAYS, "2026-01-09 05:00Z", "2026-01-12 06:00Z"),
        (WEEKDAYS, "2026-01-11 22:59Z", "2026-01-12 06:00Z"),
        (WEEKDAYS, "2026-01-11 23:00Z", "2026-01-13 06:00Z"),
        # A late update ends that day's lateness, and does not count for the next day.
        (WEEKDAYS, "2026-01-12 09:00Z", "2026-01-13 06:00Z"),
        # Berlin's clocks change on 29 March and on 25 October.
        (DAILY, "2026-03-28 05:00Z", "2026-03-29 05:00Z"),
        (DAILY, "2026-10-24 04:00Z", "2026-10-25 06:00Z"),
        (NIGHT, "2026-03-27 22:00Z", "2026-03-29 01:30Z"),
        (NIGHT, "2026-10-23 21:00Z", "2026-10-25 01:30Z"),
        (NIGHT, "2026-01-08 20:59Z", "2026-01-09 01:30Z"),
        ({"deadline": "07:00 Pacific/Auckland on mon"}, "2026-01-05 00:00Z", "2026-01-11 18:00Z"),
        ({"deadline": "24:00 UTC on fri"}, "2026-01-08 23:00Z", "2026-01-10 00:00Z"),
        ({"deadline": "00:00 UTC"}, "2026-01-08 23:00Z", "2026-01-10 00:00Z"),
        ({"max_age": "26h"}, "2026-01-08 05:00Z", "2026-01-09 07:00Z"),
        (WEEKDAYS | {"max_age": "2d"}, "2026-01-09 05:00Z", "2026-01-11 05:00Z"),
    ],
)
def test_a_table_is_late_from_the_moment_that_it_was_due(options, update, due):
    due = ms(due)

    def at(moment):
        return judge(options, moment, updates=[ms(update)], known_until=moment)

    assert at(due - 1) == []
    assert [breach.since for breach in at(due)] == [due]
    assert at(due + 10**9) == at(due)


def test_lateness_is_told_in_the_zone_of_the_deadline():
    at = ms("2026-07-03 09:00Z")
    (breach,) = judge(WEEKDAYS, at, updates=[ms("2026-07-02 04:10Z")], known_until=at)
    assert breach.expected == "an update by 07:00 Europe/Berlin on weekdays"
    assert breach.seen == "none since 2026-07-02 06:10 CEST"


def test_a_table_is_not_late_before_the_catalog_could_know():
    readings = {"updates": [ms("2026-01-08 05:00Z")], "known_until": ms("2026-01-09 05:59Z")}
    (result,) = judge(WEEKDAYS, ms("2026-01-09 12:00Z"), **readings)
    assert result.cause == "not yet read"


@pytest.mark.parametrize(
    ("options", "counts", "expected"),
    [
        ({"min_rows": 10, "max_rows": 20}, [5, 10], []),
        ({"min_rows": 10, "max_rows": 20}, [20], []),
        ({"min_rows": 1000}, [5, 1000, 3, 0], [("at least 1,000 rows", "0 rows", 2, "low")]),
        ({"max_rows": 0}, [1], [("exactly 0 rows", "1 row", 0, "high")]),
        ({"max_rows": 5}, [5, 6], [("at most 5 rows", "6 rows", 1, "high")]),
        ({"min_rows": 10, "max_rows": 20}, [21], [("10 to 20 rows", "21 rows", 0, "high")]),
    ],
)
def test_bounds_on_rows(options, counts, expected):
    found = judge(options, rows=[*enumerate(counts)])
    assert [(each.expected, each.seen, each.since, each.direction) for each in found] == expected


def test_bounds_on_nulls_hold_at_the_bound_and_show_enough_digits():
    options = {"max_nulls": {"email": "7%", "id": 0}}
    assert judge(options, nulls={"EMAIL": [(1, 7 / 100)], "id": [(1, 0.0)]}) == []
    assert judge(options, nulls={"EMAIL": [(1, 0.07001)], "id": [(1, 0.0), (2, 1.0)]}) == [
        Breach("nulls", "at most 7% nulls in EMAIL", "7.001% nulls", 1, "EMAIL"),
        Breach("nulls", "no nulls in id", "100% nulls", 2, "id"),
    ]


def test_nothing_passes_for_want_of_data():
    assert judge({"max_age": "1d", "max_rows": 5, "max_nulls": {"id": 0}}) == [
        Unknown("time of an update"),
        Unknown("row count"),
        Unknown("profile of id"),
    ]
