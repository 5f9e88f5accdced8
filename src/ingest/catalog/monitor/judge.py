"""Runs every check, and brings the incidents into line with the findings."""

from ingest.catalog.monitor.assertions import judge_tests
from ingest.catalog.monitor.finding import Judgement, MonitorRequest
from ingest.catalog.monitor.incidents import Changes, load_tracked, store
from ingest.catalog.store.database import Database
from ingest.catalog.store.runs import now
from ingest.catalog.store.series_scan import SeriesScanner


def monitor(database: Database, person: str, request: MonitorRequest) -> Judgement:
    """Judge the catalog, open an incident for each new finding, and close those that are over."""
    at = now() if request.at is None else request.at
    with database.reading() if request.dry_run else database.writing() as connection:
        findings, judged = judge_tests(SeriesScanner(connection, at))
        tracked = load_tracked(connection)
        changes = Changes(tracked, request, at)
        findings = changes.match(findings, {each.urn: "recovered" for each in tracked})
        result = Judgement(findings=findings, judged=judged)
        if changes.aspects and not request.dry_run:
            result.opened, result.closed = changes.opened, changes.closed
            result.run_id = store(connection, person, changes, project_run=request.project_run)
        return result
