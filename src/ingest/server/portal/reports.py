"""The pages of the reports, and of sensitive data."""

from collections.abc import Iterator

import msgspec

from ingest.api.errors import IngestError, NotFoundError
from ingest.catalog import REPORTS, SensitiveRow, require_duckdb, short_name
from ingest.model import Json
from ingest.server.errors import HttpError
from ingest.server.limits import Text
from ingest.server.portal.kept_reports import KeptReport, current_report, kept_report
from ingest.server.portal.rendering import PageNumber, Pager, render
from ingest.server.portal.spreadsheet import csv_reply
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_ROWS = 50
_SENSITIVE_HEADINGS = (
    *("dataset", "platform", "column", "label", "inherited_from", "inherited_from_column"),
    *("owners", "uses", "urn"),
)


class OneReport(msgspec.Struct):
    name: Text
    page: PageNumber = 1


class Sensitive(msgspec.Struct):
    label: Text = ""
    """The URN of a tag or a term."""
    after: Text = ""


@routes.add("GET /reports", "reader")
def list_reports(call: Call) -> Reply:
    """Show which reports there are."""
    return render(call, "reports", "Reports", reports=REPORTS, obstacle=_obstacle())


@routes.add("GET /report", "reader")
def show_report(call: Call, query: OneReport) -> Reply:
    """Show a report at once. Unless its rows are kept, they follow from `/report/rows`."""
    return _report_page(call, query, kept_report(call, _checked(query.name)))


@routes.add("GET /report/rows", "reader", "sql")
def report_with_rows(call: Call, query: OneReport) -> Reply:
    """Show a report once it has run."""
    name = _checked(query.name)
    return _report_page(call, query, None if _obstacle() else current_report(call, name))


@routes.add("GET /report.csv", "reader", "sql")
def report_file(call: Call, query: OneReport) -> Reply:
    """Return a whole report as a CSV file."""
    if obstacle := _obstacle():
        raise HttpError(501, obstacle)
    report = current_report(call, _checked(query.name))
    if report.truncated:
        raise HttpError(413, "The report is too large for one file. Narrow it in `ingest report`.")
    return csv_reply(query.name, report.columns, report.rows())


@routes.add("GET /sensitive", "reader")
def sensitive(call: Call, query: Sensitive) -> Reply:
    """Show the columns that have a sensitive label."""
    rows, after = call.catalog.sensitive_columns(query.label, query.after or None, _ROWS)
    values = {"rows": rows, "after": after, "labels": call.catalog.sensitive_labels()}
    return render(call, "sensitive", "Reports", query=query, short_name=short_name, **values)


@routes.add("GET /sensitive.csv", "reader", "sql")
def sensitive_file(call: Call, query: Sensitive) -> Reply:
    """Return the sensitive columns as a CSV file, with a row for each label of each."""
    rows, _ = call.catalog.sensitive_columns(query.label)
    lines = (line for row in rows for line in _lines(row))
    return csv_reply("sensitive-columns", _SENSITIVE_HEADINGS, lines)


def _lines(row: SensitiveRow) -> Iterator[tuple[object, ...]]:
    column, owners = row.column, [*map(short_name, row.owners)]
    place = column.name, column.platform, column.column
    for mark in row.labels:
        origin = (mark.origin.dataset, mark.origin.column) if mark.inherited else ("", "")
        yield *place, mark.name, *origin, owners, row.uses, column.dataset


def _checked(name: str) -> str:
    if name not in REPORTS:
        raise NotFoundError(f"There is no such report. There are {', '.join(REPORTS)}.")
    return name


def _obstacle() -> str | None:
    """Say why this server cannot run reports, if it cannot."""
    try:
        require_duckdb()
    except IngestError as error:
        return f"Reports need DuckDB on the server. {error}"
    return None


def _report_page(call: Call, query: OneReport, report: KeptReport | None) -> Reply:
    values: Json = {"query": query, "reports": REPORTS, "report": report, "obstacle": _obstacle()}
    if report:
        values["pager"] = pager = Pager(query.page, _ROWS, len(report.encoded_rows))
        rows = [dict(zip(report.columns, row, strict=True)) for row in report.rows(pager.part)]
        figures = {name for row in rows for name in row if type(row[name]) in (int, float)}
        values |= {"rows": rows, "figures": figures}
    return render(call, "report", "Reports", **values)
