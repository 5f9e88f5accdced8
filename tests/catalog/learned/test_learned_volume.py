"""Row counts and shares of nulls are judged by the table's own history."""

from itertools import accumulate
from random import Random

import pytest

from ingest.catalog.monitor.learned import expected_at, judge_table
from ingest.catalog.monitor.learned.units import DAY, HOUR, MINUTE
from ingest.catalog.monitor.readings import TableReadings

MONDAY = 1_767_571_200_000  # 2026-01-05


def noisy(size, days=28, noise=0.04, weekend=1):
    random = Random(days)
    return [
        round(size * random.gauss(1, noise) * (weekend if day % 7 > 4 else 1))
        for day in range(days)
    ]


def grown(loads):
    return list(accumulate(loads, initial=500_000))[1:]


def table(counts, step=DAY):
    looks = [MONDAY + n * step for n in range(len(counts))]
    updates = [look - step // 6 for look in looks]
    rows = list(zip(looks, counts, strict=True))
    return TableReadings(updates, rows, looks=looks, known_until=looks[-1])


def judged(readings):
    return judge_table("u", "orders", readings, readings.known_until)


def alarms(counts, step=DAY, start=1):
    """Return the indexes of the counts that give a finding."""
    return [n for n in range(start, len(counts)) if judged(table(counts[: n + 1], step))]


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        (
            grown([1000] * 20 + [400]),
            "had a short load: expected about 1,000 rows added, "
            "but saw 400 rows added (from 520,000 to 520,400).",
        ),
        (grown([1000] * 20 + [0]), "had a short load: expected about 1,000 rows added, but saw no"),
        (grown([1000] * 20 + [2000]), "had a load that doubled: expected about 1,000 rows added"),
        (grown([1000] * 20 + [520_000]), "has doubled"),
        (grown([1000] * 20 + [-90_000]), "has lost rows"),
        ([5000] * 20 + [2000], "is short: expected about 5,000 rows, but saw 2,000 rows."),
        ([5000] * 20 + [10_000], "has doubled: expected about 5,000 rows, but saw 10,000 rows."),
        ([3] * 20 + [0], "is empty: expected about 3 rows, but saw no rows."),
    ],
)
def test_messages(counts, message):
    [finding] = judged(table(counts))
    assert finding.message.startswith(f"orders {message}")
    assert finding.direction == ("high" if "doubled" in message else "low")


@pytest.mark.parametrize("shape", [grown, list])
@pytest.mark.parametrize("factor", [0, 0.4, 2])
@pytest.mark.parametrize("day", [28, 30, 33, 34])
def test_a_fault_is_found_on_its_day_only_despite_small_weekends(shape, factor, day):
    sizes = noisy(9000, 42, weekend=0.3)
    sizes[day] = round(sizes[day] * factor)
    assert alarms(shape(sizes)) == [day]


@pytest.mark.parametrize(
    "counts",
    [
        [10, 900, 20, 0],
        [2, 5, 0, 3, 9, 1, 0, 4] * 4,
        [round(9000 * 1.05**day) for day in range(40)],
        [round(9000 * 0.97**day) for day in range(40)],
        [round(9000 * 1.1 ** (day // 9)) for day in range(40)],
        [count + error for count, error in zip(grown([900] * 28), noisy(90_000), strict=True)],
        grown([1000 * (4 if day % 7 == 2 else 1) for day in range(40)]),
        [*noisy(9000), -1],
    ],
    ids=[
        *("too little history", "tiny", "fast growth", "decline"),
        *("estimate in steps", "estimate that wobbles", "big Wednesdays", "unknown"),
    ],
)
def test_healthy_shapes(counts):
    assert alarms(counts) == []


def test_a_weekly_purge_is_known_the_second_time():
    assert alarms([9000 + 3000 * (day % 7) for day in range(40)], start=10) == []


@pytest.mark.parametrize("shape", [grown, list])
@pytest.mark.parametrize("day", [14, 21, 25, 26])
def test_an_outlier_does_not_blind_it(shape, day):
    sizes = [*noisy(9000), 4000]
    sizes[day] = 300_000 if shape is list else 90_000
    assert alarms(shape(sizes)) == [day, 28]


@pytest.mark.parametrize("shape", [grown, list])
@pytest.mark.parametrize("size", [3000, 30_000])
def test_a_lasting_change_becomes_normal_and_is_then_guarded(shape, size):
    counts = shape([*noisy(9000), *noisy(size, 14), size // 8 if size > 9000 else size // 3])
    assert alarms(counts) == [28, 29, 30, 42]
    assert len({judged(table(counts[:end]))[0].since for end in (29, 30, 31)}) == 1


@pytest.mark.parametrize(
    ("loads", "expected"),
    [
        ([200, 1800], [20]),
        ([0, 0, 3000], [20, 21]),
        ([0, 0, 0, 0, 5000], [20, 21, 22]),
        ([300] * 6, [20, 21, 22]),
        ([2000, 0], [20]),
        ([-520_000, 522_000], [20]),
        ([-260_000, 1000, 263_000], [20, 21]),
        ([521_000, 1000, 1000, 1000, 1000, -519_000], [20, 21, 22]),
    ],
)
def test_putting_a_fault_right_is_no_fault(loads, expected):
    assert alarms(grown([1000] * 20 + loads + [1000] * 5)) == expected


def test_an_empty_table_stays_a_finding():
    counts = [*noisy(9000), *[0] * 10, 9000]
    assert alarms(counts) == list(range(28, 38))


def test_a_load_after_an_outage_may_hold_all_that_was_missed():
    readings = table(grown([1000] * 24))
    del readings.updates[21:23]
    readings.rows[21:23] = [(time, readings.rows[20][1]) for time in readings.looks[21:23]]
    assert judged(readings) == []


def test_a_count_in_the_middle_of_a_reload_is_passed_over():
    readings = table([*noisy(9000), 0])
    readings.updates.append(readings.known_until + 5 * MINUTE)
    readings.known_until += HOUR
    assert judged(readings) == []


def test_a_small_write_out_of_turn_is_no_short_load():
    readings = table(grown([1000] * 12), 7 * DAY)
    readings.known_until += 3 * DAY
    readings.updates.append(readings.known_until - HOUR)
    readings.rows.append((readings.known_until, 512_002))
    assert judged(readings) == []


def test_a_count_that_is_not_repeated():
    readings = table(grown([1000] * 20 + [0]))
    readings.rows.pop()
    assert [finding.seen for finding in judged(readings)] == [
        "no rows added (from 520,000 to 520,000)"
    ]


def test_a_static_table_that_loses_half_is_a_finding_for_a_week():
    looks = [MONDAY + day * DAY for day in range(30)]
    rows = [(looks[0], 800), (looks[20], 400)]
    found = [
        day
        for day in range(20, 30)
        if judged(TableReadings(rows=rows, looks=looks[: day + 1], known_until=looks[day]))
    ]
    assert found == list(range(20, 28))


def test_hourly_counts_are_compared_with_the_same_hour_despite_a_clock_change():
    busy = [9 <= (n + (n > 16 * 24)) % 24 < 18 for n in range(18 * 24)]
    loads = [size * (5 if busy[n] else 1) for n, size in enumerate(noisy(1000, len(busy)))]
    loads[17 * 24 + 13] //= 3
    assert alarms(grown(loads), HOUR, 15 * 24) == [17 * 24 + 13]


def test_rows_written_stand_in_for_counts():
    def written(sizes):
        parts = [(day * DAY + n * MINUTE, size // 3) for day, size in sizes for n in range(3)]
        return TableReadings(written=parts, known_until=parts[-1][0] + HOUR)

    assert judged(written(enumerate([900] * 20))) == []
    [finding] = judged(written(enumerate([900] * 20 + [300])))
    assert (finding.expected, finding.seen) == ("about 900 rows written", "300 rows written")


def test_the_expected_range_is_the_one_that_is_judged_by():
    counts = grown(noisy(9000))
    readings = table([*counts, 1, 2])
    _, low, high = expected_at(readings, readings.looks[28])
    tried = (low - 2, low + 2, high - 2, high + 2)
    assert [bool(judged(table([*counts, count]))) for count in tried] == [True, False, False, True]


def null_alarms(shares, rows=9000):
    series = [(MONDAY + day * DAY, share) for day, share in enumerate(shares)]
    return {
        day: found[0]
        for day, (time, _) in enumerate(series)
        if (
            found := judged(
                TableReadings(
                    rows=[(time, rows)], nulls={"email": series[: day + 1]}, known_until=time
                )
            )
        )
    }


def test_newly_null_until_it_is_the_new_normal():
    found = null_alarms([0] * 14 + [0.4] * 10)
    assert list(found) == [14, 15, 16, 17, 18]
    assert found[14].message == (
        "orders has new nulls in email: expected no nulls, but saw 40% nulls."
    )
    assert found[18] == found[14]


def test_nulls_are_judged_by_their_own_level_and_noise():
    shares = [size / 1000 for size in noisy(300, noise=0.1)]
    assert list(null_alarms([*shares, 0.9, 0.3, 0.3, 0.6, 0.3])) == [28, 31]
    assert null_alarms([0, 0, 1]) == {}
    assert null_alarms([0] * 14 + [0.1], rows=10) == {}
    assert null_alarms([0.5 if day % 7 > 4 else 0.1 for day in range(40)]).keys() <= {5, 6, 12, 13}


def test_two_earlier_outages_do_not_hide_a_doubling():
    counts = noisy(5000, 30)
    counts[6:9] = counts[17:20] = [0, 0, 0]
    assert judged(table([*counts, 10_000]))


def test_a_doubling_is_found_in_a_noisy_table():
    assert judged(table([*[4200, 5000, 6200, 4400, 6000] * 6, 10_000]))


def weekly(writes):
    """Readings from daily looks at a table that is written on these days, with these rows."""
    looks = [MONDAY + day * DAY + HOUR for day in range(max(writes) + 1)]
    totals = accumulate(writes.get(day, 0) for day in range(len(looks)))
    rows = [(look, 900_000 + total) for look, total in zip(looks, totals, strict=True)]
    updates = [MONDAY + day * DAY for day in sorted(writes)]
    return TableReadings(updates, rows, looks=looks, known_until=looks[-1])


def test_a_weekly_table_may_be_written_by_hand_on_any_day_but_its_own():
    writes = dict.fromkeys(range(0, 57, 7), 20_000) | {38: 2, 45: 1}
    assert not judged(weekly(writes | {62: 3}))
    assert judged(weekly(writes | {63: 3}))


def test_a_few_sizes_that_mostly_rose_are_not_growth():
    assert not judged(table([9000, 9195, 9370, 9044, 9231, 9548, 9451], 7 * DAY))


def test_one_earlier_load_is_too_little_history():
    assert not judged(weekly({0: 0, 7: -700_000}))
