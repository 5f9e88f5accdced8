"""Comparing work units with a saved metadata file."""

import difflib
import json
import os
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from ingest.api.work_unit import WorkUnit
from ingest.io.times import DAY
from ingest.model.wire import proposal, read_entry, respelled

_UPDATE = "INGEST_UPDATE_GOLDEN"
_MAX_LINES = 60
_Field = tuple[str, str | None, str]
"""A URN, an aspect and one of its fields."""


def assert_golden(units: Iterable[WorkUnit], path: str | os.PathLike[str]) -> None:
    """Fail unless the units say what the DataHub metadata file at `path` says, in any order.

    A time series' fields that hold a time of the last day are taken for the clock's, and are not
    compared. With INGEST_UPDATE_GOLDEN=1 in the environment, write the file instead.
    """
    file, units = Path(path), [*units]
    if os.environ.get(_UPDATE) == "1":
        ordered = sorted(units, key=lambda unit: unit.urn)
        entries = [proposal(unit.urn, record) for unit in ordered for record in unit.records()]
        file.write_text(json.dumps(entries, indent=2, sort_keys=True) + "\n", "utf-8")
        return
    if not file.exists():
        raise AssertionError(f"{file} does not exist. Run once with {_UPDATE}=1 to write it.")
    expected: dict[str, WorkUnit] = {}
    for urn, records in map(read_entry, json.loads(file.read_text("utf-8-sig"))):
        for record in records:
            expected.setdefault(urn, WorkUnit(urn)).add(record)
    if found := differences(expected.values(), units):
        raise AssertionError(f"Not as in {file}; {_UPDATE}=1 accepts the change:\n{found}")


def differences(expected: Iterable[WorkUnit], actual: Iterable[WorkUnit]) -> str:
    """A diff under the name of each aspect that differs; empty if none does."""
    clocked = _clocked_fields(actual := [*actual])
    old, new = _by_aspect(expected, clocked), _by_aspect(actual, clocked)
    lines = []
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key):
            diff = difflib.unified_diff(old.get(key, []), new.get(key, []), lineterm="", n=2)
            lines += [key, *islice(diff, 2, None)]
    return "\n".join(lines[:_MAX_LINES])


def _clocked_fields(units: Iterable[WorkUnit]) -> set[_Field]:
    now = time.time() * 1000
    return {
        (unit.urn, record.aspect, field)
        for unit in units
        for record in unit.series
        for field, value in record.body.items()
        if isinstance(value, int) and now - DAY <= value <= now
    }


def _by_aspect(units: Iterable[WorkUnit], ignored: set[_Field]) -> dict[str, list[str]]:
    lines: dict[str, list[str]] = {}
    for unit in units:
        for record in unit.records():
            body = respelled(record.body)
            if ignored and isinstance(body, dict):
                body = {
                    k: v for k, v in body.items() if (unit.urn, record.aspect, k) not in ignored
                }
            text = json.dumps({record.change: body}, indent=2, sort_keys=True)
            lines.setdefault(f"{unit.urn} {record.aspect}", []).extend(text.splitlines())
    return lines
