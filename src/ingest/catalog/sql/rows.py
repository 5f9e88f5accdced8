"""What a query or a report is asked, and what it gives."""

from typing import Any

import msgspec

from ingest.model import Json


class Rows(msgspec.Struct):
    """Holds a result. Its values are those of JSON, so that they are the same through a server."""

    columns: list[str]
    rows: list[list[Any]]
    truncated: bool = False
    """There were more rows than the limit."""
    notes: list[str] = []
    """What a reader has to know of a report, such as the period that it has evidence for."""

    def as_objects(self) -> list[Json]:
        """Return each row as a dict, by the names of the columns."""
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


class ReportRequest(msgspec.Struct, kw_only=True):
    """Names a report, and narrows it."""

    name: str
    limit: int = 100
    filters: dict[str, list[str]] = {}
    """Those of a search. A pair of `similar` passes if either of its datasets does."""
    since: int | None = None
    """For `stale` and `unused`: when the time without a write or a use starts, in milliseconds."""
    until: int | None = None
    """For `unused`: the time up to which a log has to reach, if not now."""
    min_days: int | None = None
    """For `unused`: the fewest days of log that count as evidence."""
    dataset: str | None = None
    """For `similar`: the name or URN of the one dataset to compare with all others."""
