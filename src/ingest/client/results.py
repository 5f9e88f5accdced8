"""The results that the client has of its own. The others are the service's."""

from collections.abc import Iterable

import msgspec

from ingest.api.errors import IngestError
from ingest.catalog import (
    Breakage,
    DeletePreview,
    EntityChange,
    Rows,
    RunSummary as RunSummary,
)
from ingest.model import Json


class TooManyRowsError(IngestError):
    """Says that a query or a report has more rows than can be given at once."""


class RowList(list[Json]):
    """Holds the rows of a query or a report, each as a dict."""

    columns: list[str]
    """Their names, also if there are no rows."""
    truncated: bool
    """There are more rows than the `limit` that was asked for."""
    notes: list[str]
    """What a reader has to know of a report, such as the period that it has evidence for."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows.as_objects())
        self.columns, self.truncated, self.notes = rows.columns, rows.truncated, rows.notes


class Entity(msgspec.Struct):
    """Holds an entity as it is stored."""

    urn: str
    aspects: Json
    series: Json
    """The newest value of each time series."""


class RunDetails(RunSummary):
    """Describes a run, with its report and all that it changed."""

    report: Json
    entities: list[EntityChange]


class Deleted(DeletePreview, kw_only=True):
    """Says what a delete has taken, or would take: `urns`, `references` and `series_values`."""

    run_id: str | None
    """None for a dry run, and if there was nothing to delete."""


class Switched(msgspec.Struct):
    """Says what a rollback or a restore has done, or would do."""

    run_id: str | None
    """Its own. None for a dry run, and if there was nothing to do."""
    runs: list[RunSummary]
    """Those that it rolls back or restores."""
    changes: dict[str, int]
    """How many entities it adds, changes and removes."""
    entities: list[EntityChange]
    """The first 1,000 of them."""
    breaking: list[Breakage]
    """In a dry run, what the changes to those would break."""
    fingerprint: str = ""
    """Given as `expect`, it allows just what this dry run shows."""


def with_events(changes: Iterable[EntityChange]) -> list[EntityChange]:
    """Return changes as a server gives them: each with a list of events, be it empty."""
    return [change._replace(events=change.events or []) for change in changes]
