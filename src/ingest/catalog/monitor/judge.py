"""Runs every check, and brings the incidents into line with the findings."""

from ingest.catalog.monitor.finding import Judgement, MonitorRequest
from ingest.catalog.store.database import Database


def monitor(database: Database, person: str, request: MonitorRequest) -> Judgement:
    """Judge the catalog, open an incident for each new finding, and close those that are over."""
    raise NotImplementedError
