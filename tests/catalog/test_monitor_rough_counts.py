"""What the monitor makes of row counts that a server only estimates."""

import pytest

from tests.support.monitored import at, count, found, table, when
from tests.support.workspace import step


@pytest.mark.parametrize(
    ("origin", "last", "expected"),
    [
        ("exact", 95_000, [("volume", "orders")]),
        ("rough-count", 95_000, []),
        ("rough-count", 110_000, []),
        ("rough-count", 50_000, [("volume", "orders")]),
        ("rough-count", 200_000, [("volume", "orders")]),
    ],
)
def test_a_new_estimate_is_no_load(work, origin, last, expected):
    sizes = {day: 101_000 + 1000 * day for day in range(-30, 0)} | {0: last}
    counts = [count("orders", when(day, 2), rows, messageId=origin) for day, rows in sizes.items()]
    work.run(step("file", path=str(work.write("counts.json", table("orders") + counts))))
    assert found(work, *at(0, 12)) == expected
