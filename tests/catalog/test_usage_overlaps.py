"""Figures for overlapping periods count once, and alike in `describe` and in SQL."""

import pytest

from tests.support.shop import DAY, TIME, described
from tests.support.workspace import entry, urn

A = urn("a")


@pytest.mark.parametrize(
    ("figures", "uses"),
    [
        ([("WEEK", 0, 9), ("DAY", 1, 4), ("DAY", 2, 5)], 9),
        ([("WEEK", 0, 9), ("DAY", 0, 0)], 9),
        ([("WEEK", 0, 9), ("DAY", 7, 2), ("HOUR", 7, 2)], 11),
    ],
)
def test_overlapping_figures(work, figures, uses):
    def figure(unit, day, queries):
        size = {"eventGranularity": {"unit": unit, "multiple": 1}}
        body = {"timestampMillis": TIME // DAY * DAY + day * DAY, "totalSqlQueries": queries}
        body["userCounts"] = [{"user": "urn:li:corpuser:ann", "count": queries}] * bool(queries)
        return entry(A, "datasetUsageStatistics", body | size)

    work.replay([described(A), *(figure(*each) for each in figures)])
    assert work.json("sql", "SELECT sum(uses) AS n FROM usage") == [{"n": uses}]
    assert work.json("describe", A)["usage"]["count"] == uses
