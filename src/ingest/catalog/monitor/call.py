"""Judges in a snapshot, and then writes briefly what has become of the incidents."""

from msgspec.structs import replace
from pydantic import ValidationError

from ingest.api.errors import ConfigError
from ingest.catalog.monitor.finding import MONITOR, Judgement, MonitorRequest
from ingest.catalog.monitor.incidents import Changes, load_tracked, store
from ingest.catalog.monitor.settings import MonitorSettings
from ingest.catalog.monitor.survey import Survey
from ingest.catalog.read.stopped import stopped_pipelines
from ingest.catalog.store.bodies import canonical
from ingest.catalog.store.database import Database
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.runs import check_name, iso_time, now
from ingest.catalog.store.series_scan import LAST_TIME


def judge_and_store(database: Database, person: str, request: MonitorRequest) -> Judgement:
    """Carry out a call of the monitor. It starts again if an incident changes meanwhile."""
    settings = _checked(request)
    while True:
        if judgement := _attempt(database, person, request, settings):
            return judgement


def _checked(request: MonitorRequest) -> MonitorSettings:
    if request.project_run is not None:
        check_name(request.project_run, "A run id")
    if not 0 <= (request.at or 0) <= LAST_TIME:
        raise ConfigError("The time to judge must be between the years 1970 and 9000.")
    try:
        return MonitorSettings.model_validate(request.settings)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise ConfigError(f"The monitor's settings are wrong. {'; '.join(faults)}") from None


def _attempt(
    database: Database, person: str, request: MonitorRequest, settings: MonitorSettings
) -> Judgement | None:
    """Judge in a snapshot, and then write. Return None if an incident has changed in between."""
    with database.reading() as connection:
        own_runs = Timeline(connection)[MONITOR]
        present = now()
        at = present if request.at is None else request.at
        tracked = load_tracked(connection)
        # An incident may have come from another catalog, without the run that made it.
        times = (min(each.stored.judged_at, each.info["created"]["time"]) for each in tracked)
        latest = max([own_runs.newest_event, *times])
        if is_past := request.at is not None and at < latest:
            tracked = []
        survey = Survey(connection, request.project, settings, at, tracked)
        findings = survey.findings([*stopped_pipelines(connection, at, database)])
        changes = Changes(tracked, request.project, at)
        findings = changes.match(findings, survey.ending)
    result = Judgement(findings=findings, judged=survey.judged, warnings=survey.warnings)
    by_rules = {each.stored.project for each in tracked if each.is_active and each.stored.rule}
    result.warnings += (
        f"The rules of the project {name} have open incidents. Give it with -c to judge by them."
        for name in sorted(filter(None, by_rules - {request.project}))
        if request.project is None
    )
    if is_past and not request.dry_run:
        judged = iso_time(latest)
        result.warnings.append(f"No incident was changed, as they are from a later time, {judged}.")
    if is_past or request.dry_run:
        unopened = {*changes.opened}
        result.findings = [
            replace(f, incident=None) if f.incident in unopened else f for f in findings
        ]
    elif changes.aspects or (survey.exemptions.is_urgent and not database.is_empty):
        saved = survey.exemptions.to_save
        with database.writing() as connection:
            if Timeline(connection)[MONITOR] != own_runs or load_tracked(connection) != tracked:
                return None
            result.run_id = store(
                connection,
                person,
                changes,
                project_run=request.project_run,
                newest_event=min(at, present),
                state=None if saved is None else canonical(saved).decode(),
            )
        result.opened, result.closed = changes.opened, changes.closed
    return result
