"""The reports, each a query over the flat tables."""

from ingest.catalog.sql.rows import ReportRequest, Rows
from ingest.catalog.store.database import Database


def run_report(database: Database, request: ReportRequest) -> Rows:
    """Return a report's first rows."""
    raise NotImplementedError
