"""Runs a user's query."""

from ingest.catalog.sql.rows import Rows
from ingest.catalog.store.database import Database


def run_query(database: Database, query: str, limit: int) -> Rows:
    """Return the first rows of a read-only query over the flat tables."""
    raise NotImplementedError
