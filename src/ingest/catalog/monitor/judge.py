"""Runs every check, and brings the incidents into line with the findings."""

from ingest.catalog.monitor.finding import Judgement, MonitorRequest
from ingest.catalog.store.database import Database


def monitor(database: Database, person: str, request: MonitorRequest) -> Judgement:
    """Judge the catalog, open an incident for each new finding, and close those that are over."""
    # The checks and their settings are slow to load, and few commands need them.
    from ingest.catalog.monitor.call import judge_and_store

    return judge_and_store(database, person, request)
