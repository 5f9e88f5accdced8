"""Rules as people type them."""

import json
from textwrap import indent

import pytest

from ingest import ConfigError
from ingest.catalog.monitor.settings import MonitorSettings
from ingest.config.document import parse
from ingest.config.options import OptionChecker


def read(text, name="rules.yml"):
    document = parse(text, name, "project")
    settings = OptionChecker(document).build(MonitorSettings, document.data, ())
    document.raise_errors()
    sent = json.loads(settings.model_dump_json())
    assert MonitorSettings.model_validate(sent).model_dump() == sent
    return sent


def rule(text):
    return read("rules:\n  - name: r\n" + indent(text, "    "))["rules"][0]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((f"min_rows: {n}", 1000) for n in ("1000", "1,000", "1_000", "1 000", "1\xa0000")),
        ("min_rows: 1.000.000", 1_000_000),
        ("min_rows: 010", 10),
        ("max_rows: 0", 0),
        *((f"described_columns: {n}", "5%") for n in ("5%", "5 %", "0.05", ".05", "0,05", "5.0%")),
        ("described_columns: 100%", "100%"),
        (
            "max_nulls: {email: 0, phone: 0.07, fax: 0.5%}",
            {"email": "0%", "phone": "7%", "fax": "0.5%"},
        ),
        *((f"max_age: {n}", "90 minutes") for n in ("90m", "1.5 hours", "1h 30min", "90 Minutes")),
        ("max_age: 48h", "2 days"),
        ("columns: id", {"id": ""}),
        ("columns: [id, on, 2024]", {"id": "", "on": "", "2024": ""}),
        ("columns:\n  id:\n  total: numeric(10, 2)", {"id": "", "total": "numeric(10, 2)"}),
        ("columns:\n  - id\n  - total: int", {"id": "", "total": "int"}),
        ("has: [Owners, description]", ["owner", "description"]),
    ],
)
def test_values_are_read_as_meant(text, value):
    assert rule(text)[text.partition(":")[0]] == value


@pytest.mark.parametrize(
    ("text", "by", "zone", "days"),
    [
        ("by 07:00 Europe/Berlin on weekdays", "07:00", "Europe/Berlin", ["weekdays"]),
        ("7:30 utc", "07:30", "UTC", ["daily"]),
        ("7:30 PM america/new_york every day", "19:30", "America/New_York", ["daily"]),
        ("12am UTC on Mondays and Thu", "00:00", "UTC", ["monday", "thursday"]),
        ("24:00 UTC, Sat - Mon", "24:00", "UTC", ["monday", "saturday", "sunday"]),
        ("{by: 7:30, time_zone: UTC, days: mon-fri}", "07:30", "UTC", ["weekdays"]),
        ("{by: 17:00:00, time_zone: UTC, days: [sun, sat]}", "17:00", "UTC", ["weekends"]),
    ],
)
def test_deadlines_are_read_as_meant(text, by, zone, days):
    expected = {"by": by, "time_zone": zone, "days": days, "after": "00:00"}
    assert rule(f"deadline: {text}")["deadline"] == expected


def test_toml_has_its_own_times_and_numbers():
    text = "[[rules]]\nname='r'\nmin_rows=1_000\ndeadline={by=07:30:00, time_zone='UTC'}"
    (found,) = read(text, "rules.toml")["rules"]
    assert (found["min_rows"], found["deadline"]["by"]) == (1000, "07:30")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("min_rows: 1.000", "may be in thousands"),
        ("min_rows: 1,5", "not a number of rows"),
        ("min_rows: -1", "not a number of rows"),
        ("min_rows: true", "not a number of rows"),
        ("min_rows:\nhas: owner", "it is blank"),
        ("match:\nhas: owner", "it is blank"),
        ("min_rows: 5\nmax_rows: 4", "less than `min_rows`"),
        ("max_nulls: {email: 5}", "write 5%"),
        ("max_nulls: {email: 1}", "write 1%, or 100%"),
        ("max_nulls: {email: 101%}", "more than 100%"),
        ("max_nulls: {email: 0,5%}", "a comma ends a value"),
        ("max_nulls: {email: }", "has no share"),
        ("max_age: 26", "not a span of time"),
        ("max_age: 1 month", "not a span of time"),
        ("max_age: 1M", "minutes or months"),
        ("max_age: 0h", "at least a minute"),
        ("deadline: 07:00", "a time and its zone"),
        ("deadline: 07:00 on weekdays", "a time and its zone"),
        ("deadline: 07:00 EST", "not a time zone"),
        ("deadline: 07:00 Berlin", "Europe/Berlin`"),
        ("deadline: 7.30 UTC", "not a time of day"),
        ("deadline: 24:30 UTC", "not a time of day"),
        ("deadline: 07:00 UTC on workdays", "not a day"),
        ("deadline: {by: 450, time_zone: UTC}", "not a time of day"),
        ("deadline: {by: 07:00, time_zone: UTC, days: mon, thu}", "unknown key `thu`"),
        ("columns: {total: numeric(10,2)}", "a comma ends a value"),
        ("columns: id, email", "several names"),
        ("columns: [id, id]", "twice"),
        ("match: {entity_types: chart}\nmax_age: 1d", "only for datasets"),
        ("severity: warning", "checks nothing"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(text, cause):
    with pytest.raises(ConfigError, match=cause):
        rule(text)


def test_a_number_that_yaml_splits_is_not_read_as_its_start():
    with pytest.raises(ConfigError, match="`000` is the end of a number"):
        read("rules: [{name: r, min_rows: 1,000}]")


def test_all_errors_come_at_once_with_their_lines():
    text = """\
rules:
  - name: a
    min_rows: 1.000
    deadline: 07:00 Mars/Olympus
  - name: a
    min_rows: 2
    max_rows: 1
    max_null: {x: 1%}
do_not_learn:
  - checks: [size]
"""
    with pytest.raises(ConfigError) as caught:
        read(text)
    lines = [line.split(":")[1] for line in str(caught.value).splitlines()]
    assert lines == ["3", "4", "5", "7", "8", "10"]
