"""Runs a report, and narrows its rows."""

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.api.errors import ConfigError
from ingest.catalog.index.current import by_id
from ingest.catalog.index.postings import sets_starting, union
from ingest.catalog.read.assets import members_of, representatives
from ingest.catalog.read.filters import Filters, filtered
from ingest.catalog.read.health import covered
from ingest.catalog.read.names import find
from ingest.catalog.sql.flat.estate import Estate
from ingest.catalog.sql.query import REPORT_LIMITS, Session
from ingest.catalog.sql.reports.definitions import (
    checked_report,
    notes_sql,
    report_sql,
    similar_scope_sql,
)
from ingest.catalog.sql.rows import ReportRequest, Rows
from ingest.catalog.sql.sandbox.parent import Sandbox
from ingest.catalog.store.database import Database
from ingest.model.urn import entity_type_of

_ALL = 2**31
_MAX_NOTES = 20
_DATASET_COLUMNS = ("urn", "other_urn")


def run_report(database: Database, request: ReportRequest) -> Rows:
    """Return a report's first rows, and its notes."""
    report = checked_report(request)
    with Sandbox(REPORT_LIMITS) as sandbox, database.reading() as connection:
        estate = Estate(database, connection)
        estate.listed &= _concerned(estate, request.name)
        if request.dataset is not None:
            urn = _asset_named(connection, request.dataset)
            request = msgspec.structs.replace(request, dataset=urn)
        if request.name == "similar":
            scope = Session(estate, sandbox).query(similar_scope_sql(request), _ALL)
            if not scope.truncated:
                estate.datasets = BitMap(estate.ids[urn] for (urn,) in scope.rows)
        session = Session(estate, sandbox)
        # A filter narrows only the result: what a table feeds or resembles may lie anywhere.
        if request.filters:
            wanted = _passing(connection, request.filters)
            result = _narrowed(session.query(report_sql(request), _ALL), wanted, request.limit)
        else:
            result = session.query(report_sql(request), request.limit)
        if report.has_notes:
            notes = session.query(notes_sql(request), _MAX_NOTES)
            result.notes += [note for (note,) in notes.rows]
            if notes.truncated:
                result.notes.append("More notes of this kind are left out.")
        return result


def _concerned(estate: Estate, report: str) -> BitMap:
    """Return the entities that can bear on a report, so that no others are read for it."""
    if report in ("unowned", "undocumented"):
        datasets, owned, described = covered(estate.connection)
        return datasets - (owned if report == "unowned" else described)
    if report == "sensitive":
        labels = sets_starting(estate.connection, "tag") | sets_starting(estate.connection, "term")
        return union(ids for urn, ids in labels.items() if estate.is_sensitive(urn))
    return estate.listed


def _asset_named(connection: Connection, name: str) -> str:
    """Return the URN under which the flat tables have a dataset."""
    row = find(connection, name)
    if entity_type_of(row.urn) != "dataset":
        raise ConfigError(f"{row.urn} is not a dataset.")
    if row.removed:
        raise ConfigError(f"{row.urn} is deleted.")
    return members_of(connection, [row])[row.urn][0].urn


def _passing(connection: Connection, filters: Filters) -> set[str]:
    each = (representatives(connection, ids) for ids in filtered(connection, filters).values())
    return {row.urn for row in by_id(connection, BitMap.intersection(*each)).values()}


def _narrowed(result: Rows, wanted: set[str], limit: int) -> Rows:
    places = [place for place, name in enumerate(result.columns) if name in _DATASET_COLUMNS]
    rows = [row for row in result.rows if any(row[place] in wanted for place in places)]
    return Rows(result.columns, rows[:limit], result.truncated or len(rows) > limit, result.notes)
