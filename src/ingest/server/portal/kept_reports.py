"""Keeps each report's last result in a file, where any of the server's workers finds it."""

from pathlib import Path
from typing import Any

import msgspec

from ingest.catalog import ReportRequest, now, today
from ingest.io.files import AtomicFile
from ingest.server.routing import Call

_ALL = 2**31


class KeptReport(msgspec.Struct):
    """Holds a whole report. Its rows are decoded only as they are shown."""

    state: tuple[int, ...]
    made_at: int
    columns: list[str]
    encoded_rows: list[msgspec.Raw]
    notes: list[str]
    truncated: bool

    def rows(self, part: slice = slice(None)) -> list[list[Any]]:
        """Return some of the rows."""
        return [*map(msgspec.json.decode, self.encoded_rows[part])]


def kept_report(call: Call, name: str) -> KeptReport | None:
    """Return a report's last result, if it is today's and the catalog has not changed since."""
    try:
        kept = msgspec.json.decode(_path(call, name).read_bytes(), type=KeptReport)
    except FileNotFoundError:
        return None
    return kept if kept.state == _state(call) else None


def current_report(call: Call, name: str) -> KeptReport:
    """Return the kept result, or else run the report and keep that."""
    if kept := kept_report(call, name):
        return kept
    # Taken first, so that a change while the report runs outdates it.
    state = _state(call)
    result = call.catalog.report(ReportRequest(name=name, limit=_ALL))
    rows = [msgspec.Raw(msgspec.json.encode(row)) for row in result.rows]
    kept = KeptReport(state, now(), result.columns, rows, result.notes, result.truncated)
    # A cleaner of temporary files may have taken the folder from a server that has run for long.
    Path(call.request.scratch).mkdir(mode=0o700, exist_ok=True)
    file = AtomicFile(_path(call, name))
    try:
        file.write(msgspec.json.encode(kept))
        file.commit()
    finally:
        file.discard()
    return kept


def _state(call: Call) -> tuple[int, ...]:
    # What is stale or unused changes with the date too.
    return *call.catalog.mark(), today()


def _path(call: Call, name: str) -> Path:
    return Path(call.request.scratch, f"report-{name}.json")
