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
