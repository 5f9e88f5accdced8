"""The baseline: a z-score of 3 over 14 daily buckets, as Elementary's documentation describes it.

Its metrics are the longest time without an update (rises only), the rows, and the share of nulls.
Where Elementary must be configured, the baseline is given the right choice for each table: the
rows added in a day for one that grows, and otherwise its total. Buckets end at the moment of
judging, so none is waited for.
"""

from bisect import bisect_right
from itertools import pairwise
from math import sqrt

from ingest.catalog.monitor.readings import TableReadings

DAYS = 14
THRESHOLD = 3


def metrics(readings: TableReadings, grows: bool) -> dict[str, list[tuple[int, float]]]:
    """Return each check's value for each day."""
    silences, updates = [], readings.updates
    for start, end in pairwise(readings.looks):
        first, last = bisect_right(updates, start), bisect_right(updates, end)
        if last:
            moments = [*updates[max(0, first - 1) : last], end]
            silences.append((end, max(after - before for before, after in pairwise(moments))))
    added = [(at, after - before) for (_, before), (at, after) in pairwise(readings.rows)]
    return {
        "freshness": silences,
        "volume": added if grows else readings.rows,
        "nulls": readings.nulls["email"],
    }


def alarms(series: dict[str, list[tuple[int, float]]], at: int, with_today: bool) -> set[str]:
    """Return the checks that fail. Elementary's 14 days include the day that is judged."""
    failed = set()
    for check, points in series.items():
        end = bisect_right(points, at, key=lambda point: point[0])
        values = [value for _, value in points[max(0, end - DAYS - 1) : end]]
        training = values[-DAYS:] if with_today else values[:-1]
        if len(training) < 7:
            continue
        mean = sum(training) / len(training)
        deviation = sqrt(sum((value - mean) ** 2 for value in training) / (len(training) - 1))
        distance = values[-1] - mean if check == "freshness" else abs(values[-1] - mean)
        if distance > THRESHOLD * deviation + 1e-9:
            failed.add(check)
    return failed
