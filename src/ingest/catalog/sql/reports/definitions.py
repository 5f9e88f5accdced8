"""Names the reports, and fills their settings into their SQL."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files
from string import Template
from typing import NamedTuple

from ingest.api.errors import ConfigError, did_you_mean
from ingest.catalog.read.similar import COMMONPLACE, MIN_OVERLAP
from ingest.catalog.sql.rows import ReportRequest

_RESULT, _TABLES = "-- Result\n", "-- From shapes to tables\n"
_MIN_DAYS = 7
_LATEST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


class Report(NamedTuple):
    """Describes a report, whose query is the file `NAME.sql`."""

    description: str
    settings: Sequence[str] = ()
    """The fields of a request that it takes, besides the limit and the filters."""
    days: int = 0
    """How far it looks back by default."""
    has_notes: bool = False
    """`NAME_notes.sql` gives its notes, from the same `WITH` clause."""


REPORTS = {
    "unowned": Report("Datasets with no owner, the most used first."),
    "undocumented": Report("Datasets with no description, the most used first."),
    "stale": Report(
        "Tables that are no longer written, those still read first.", ["since"], 30, has_notes=True
    ),
    "sensitive": Report(
        "Datasets with sensitive columns, with their owners and use.", has_notes=True
    ),
    "unused": Report(
        "Datasets that a log covers and that nothing uses, even downstream.",
        ["since", "until", "min_days"],
        90,
        has_notes=True,
    ),
    "similar": Report("Copies and near copies, by their columns and profiles.", ["dataset"]),
}


def checked_report(request: ReportRequest) -> Report:
    """Return the report that is asked for, or raise `ConfigError` if the request does not fit."""
    if not (report := REPORTS.get(request.name)):
        hint = did_you_mean(request.name, REPORTS) or f" There are {', '.join(REPORTS)}."
        raise ConfigError(f"There is no report `{request.name}`.{hint}")
    for setting in ("since", "until", "min_days", "dataset"):
        if getattr(request, setting) is not None and setting not in report.settings:
            takers = " and ".join(n for n, each in REPORTS.items() if setting in each.settings)
            raise ConfigError(f"`{setting}` is for {takers}, and not for {request.name}.")
    end = datetime.now(UTC).timestamp() * 1000 if request.until is None else request.until
    if request.since is not None and request.since > end:
        raise ConfigError(
            f"`since` is {'in the future' if request.until is None else 'after `until`'}."
        )
    return report


def report_sql(request: ReportRequest) -> str:
    """Return a report's query, ready to run. The request's dataset has to be a URN."""
    days = checked_report(request).days
    until = "now()" if request.until is None else _time(request.until)
    return Template(_read(request.name)).substitute(
        since=f"{until} - INTERVAL {days} DAY" if request.since is None else _time(request.since),
        until=until,
        min_overlap=MIN_OVERLAP,
        commonplace=sorted(COMMONPLACE),
        min_days=_MIN_DAYS if request.min_days is None else int(request.min_days),
        dataset="NULL" if request.dataset is None else _text(request.dataset),
    )


def notes_sql(request: ReportRequest) -> str:
    """Return the query for a report's notes."""
    return report_sql(request).partition(_RESULT)[0] + _read(f"{request.name}_notes")


def similar_scope_sql(request: ReportRequest) -> str:
    """Return the query for the URNs of the datasets that `similar` has to look at closely."""
    return report_sql(request).rpartition(_TABLES)[0] + _read("similar_scope")


def _read(name: str) -> str:
    return files("ingest.catalog.sql.reports").joinpath(f"{name}.sql").read_text(encoding="utf-8")


def _time(milliseconds: int) -> str:
    time = datetime.fromtimestamp(min(max(milliseconds / 1000, 0), _LATEST), UTC)
    return f"TIMESTAMPTZ '{time.isoformat(' ', 'seconds')}'"


def _text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
