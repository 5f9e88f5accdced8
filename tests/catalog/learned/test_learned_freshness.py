"""A table is late when its own rhythm says so."""

from datetime import datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest

from ingest.catalog.monitor.learned import assess_table, expected_at, judge_table
from ingest.catalog.monitor.learned.units import DAY, HOUR, MINUTE, WEEK
from ingest.catalog.monitor.readings import TableReadings

MONDAY = 1_767_571_200_000  # 2026-01-05
ZONES = ["UTC", "America/Los_Angeles", "Europe/Berlin", "Australia/Sydney"]
RHYTHMS = {
    "every ten minutes": (lambda day: True, [n / 6 for n in range(144)], 2.5),
    "hourly": (lambda day: True, range(24), 2.5),
    "business hours": (lambda day: day.weekday() < 5, range(9, 18), 5),
    "uneven": (lambda day: True, [6, 12, 22], 4),
    "daily": (lambda day: True, [4], 4),
    "daily burst": (lambda day: True, [4, 4.1, 4.3, 4.4, 4.8], 4),
    "weekday evenings": (lambda day: day.weekday() < 5, [20], 4),
    "thrice a week": (lambda day: day.weekday() in (0, 2, 4), [7], 7),
    "every third day": (lambda day: day.toordinal() % 3 == 0, [7], 9),
    "weekly": (lambda day: day.weekday() == 6, [7], 17),
}


def schedule(runs_on, hours, zone="UTC", days=70, first=datetime(2026, 2, 2)):
    random, start = Random(1), first.replace(tzinfo=ZoneInfo(zone))
    return sorted(
        int((day + timedelta(hours=hour)).timestamp() * 1000) + random.randrange(5 * MINUTE)
        for day in (start + timedelta(n) for n in range(days))
        if runs_on(day)
        for hour in hours
    )


def daily(days, hour=2):
    return [MONDAY + day * DAY + hour * HOUR for day in days]


def findings(updates, at, **more):
    known = [time for time in updates if time <= at]
    return judge_table("u", "orders", TableReadings(known, **{"known_until": at, **more}), at)


def checks(updates, at, **more):
    return [finding.check for finding in findings(updates, at, **more)]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("rhythm", RHYTHMS)
def test_no_alarm_across_weekends_and_clock_changes(rhythm, zone):
    times = schedule(*RHYTHMS[rhythm][:2], zone)
    assert [time for time in times[1 :: len(times) // 70 + 1] if checks(times, time - 1)] == []


@pytest.mark.parametrize("zone", ZONES[1::2])
@pytest.mark.parametrize("rhythm", RHYTHMS)
def test_a_missed_load_is_found_within_hours(rhythm, zone):
    runs_on, hours, within = RHYTHMS[rhythm]
    times = schedule(runs_on, hours, zone, 49, datetime(2026, 5, 4))
    days = {(time - times[0] + HOUR) // DAY: time for time in reversed(times)}
    for missed in sorted(days.values())[-2 if rhythm == "weekly" else -5 :]:
        before = [time for time in times if time < missed]
        assert checks(before, missed + int(within * HOUR)) == ["freshness"]


def test_the_finding_says_what_was_expected_and_stays_the_same():
    first, later = (findings(daily(range(20)), MONDAY + d * DAY + 8 * HOUR) for d in (20, 50))
    assert first[0].message == (
        "orders is late: expected an update by about 2026-01-25 02:00 UTC, "
        "but saw no update since 2026-01-24 02:00 UTC."
    )
    assert first[0].since == "2026-01-25T02:00:00.000Z"
    assert later == first


def test_monthly():
    times = schedule(lambda day: day.day == 1, [6], days=300)
    assert [time for time in times if checks(times, time - 1)] == []
    assert checks(times, times[-1] + 38 * DAY) == ["freshness"]


@pytest.mark.parametrize("times", [[], daily(range(4)), [MONDAY + n * MINUTE for n in range(99)]])
def test_too_little_history(times):
    at = MONDAY + 30 * DAY
    assert assess_table("u", "t", TableReadings(times, known_until=at), at) == ([], False)


def test_the_first_weekend_is_waited_out():
    hourly = [MONDAY + n * HOUR for n in range(5 * 24)]
    assert checks(hourly, MONDAY + WEEK) == []
    assert checks(hourly[:72], MONDAY + 3 * DAY + 4 * HOUR) == ["freshness"]


def test_an_irregular_table_is_late_only_after_an_extreme_silence():
    random = Random(3)
    times = sorted(MONDAY + random.randrange(42 * DAY) for _ in range(30))
    assert [time for time in times if checks(times, time - 1)] == []
    assert checks(times, times[-1] + 5 * DAY) == []
    assert checks(times, times[-1] + 30 * DAY) == ["freshness"]


@pytest.mark.parametrize("outage", [[23], [12, 23], [20, 21, 22, 23, 24], [26, 27, 28]])
def test_an_earlier_outage_does_not_blind_it(outage):
    times = daily(day for day in range(30) if day not in outage)
    assert checks(times, MONDAY + 30 * DAY + 7 * HOUR) == ["freshness"]


def test_recovery_ends_it():
    times = [*daily(range(20)), *daily([20], 15), *daily(range(21, 25))]
    late = [hour for hour in range(20 * 24, 25 * 24) if checks(times, MONDAY + hour * HOUR)]
    assert late == list(range(20 * 24 + 5, 20 * 24 + 15))


@pytest.mark.parametrize(
    ("before", "after", "learned"),
    [
        (daily(range(28)), daily(range(28, 60), 11), 1),
        (daily(range(28)), daily(range(28, 90, 7)), 3),
        (daily(range(28)), daily(day for day in range(28, 70) if day % 7 < 5), 11),
        ([MONDAY + n * HOUR for n in range(28 * 24)], daily(range(28, 60)), 4),
    ],
)
def test_a_new_schedule_becomes_normal(before, after, learned):
    assert [time for time in after[learned:] if checks(before + after, time - 1)] == []
    assert checks(before + after, after[-1] + 9 * DAY) == ["freshness"]


def test_a_table_that_nobody_has_looked_at_is_not_called_late():
    times = daily(range(20))
    assert checks(times, MONDAY + 23 * DAY, known_until=times[-1] + HOUR) == ["ingestion"]


def test_an_hourly_table_that_is_listed_nightly():
    looks = daily(range(22))
    seen = [look - 20 * MINUTE for look in looks[:20]]
    assert checks(seen, looks[19] + 20 * HOUR, known_until=looks[19], looks=looks[:20]) == []
    stopped = [*seen, seen[-1] + 11 * HOUR]
    first, second = (findings(stopped, looks[n], looks=looks[: n + 1]) for n in (20, 21))
    assert [finding.check for finding in first] == ["freshness"]
    assert second == first


def test_counts_stand_in_for_updates():
    looks = daily(range(21))
    rows = [(look, 9000 + 500 * day) for day, look in enumerate(looks[:20])]
    assert checks([], looks[19] + HOUR, rows=rows, looks=looks[:20], known_until=looks[19]) == []
    assert checks([], looks[20], rows=rows, looks=looks) == ["freshness"]


def test_the_next_update_is_due_after_the_weekend():
    readings = TableReadings(daily(day for day in range(40) if day % 7 < 5))
    assert expected_at(readings, MONDAY + 26 * DAY).due == MONDAY + 28 * DAY + 2 * HOUR
