"""No history, however odd, stops the judging or gives two findings of one kind."""

from random import Random

from ingest.catalog.monitor.learned import expected_at, judge_job, judge_table
from ingest.catalog.monitor.learned.units import DAY, HOUR
from ingest.catalog.monitor.readings import JobRun, TableReadings


def times(random):
    gaps = random.sample([0, 1, HOUR, DAY, DAY, 7 * DAY, 40 * DAY], random.randint(1, 3))
    moments = [1_767_571_200_000]
    for _ in range(random.randrange(40)):
        moments.append(moments[-1] + random.choice(gaps))
    return moments[1:]


def series(random, values):
    some, total, grows = random.sample(values, random.randint(1, 3)), 0, random.random() < 0.4
    return [(time, total := total * grows + random.choice(some)) for time in times(random)]


def test_odd_histories(seeds=400):
    for seed in range(seeds):
        random, sizes = Random(seed), [-1, 0, 1, 900, 1000, 2**62]
        readings = TableReadings(
            sorted({*times(random)}),
            series(random, sizes) * random.choice([0, 1, 1]),
            series(random, sizes),
            {"a": [(time, random.choice([0, 0, 0.5, 1])) for time in times(random)]},
            times(random),
        )
        at = readings.known_until = 1_767_571_200_000 + random.choice([40, 300, 1700]) * DAY
        checks = [finding.check for finding in judge_table("u", "t", readings, at)]
        assert len(checks) == len(set(checks))
        _, low, high = expected_at(readings, at)
        assert low is None or high is None or low <= high
        runs = [
            JobRun(
                "",
                random.choice([None, *[time] * 9]),
                random.choice([None, time - 5, time, time + HOUR, time + DAY]),
                random.choice(["running", "failed", "other", *["succeeded"] * 9]),
            )
            for time in times(random)
        ]
        assert len(judge_job("u", "j", runs, at)) <= 1
