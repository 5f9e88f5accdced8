"""Records the failed run of a recipe that did not load, from what can still be read of it."""

from contextlib import suppress
from pathlib import Path

from ingest.pipeline.outline import UNREADABLE, Outline, outline_of
from ingest.pipeline.project.file import ProjectFile, project_around
from ingest.pipeline.recipe import sink_section, unnamed_pipeline
from ingest.pipeline.records import RunRecords, records_behind
from ingest.pipeline.report import Report
from ingest.pipeline.runner import new_run_id

_UNKNOWN_TYPE = "unknown"


def record_failed_load(
    location: str,
    text: str,
    report: Report,
    catalog: str | None,
    *,
    project: ProjectFile | None = None,
    project_run: str | None = None,
) -> None:
    """Record the report where the recipe would have written, if that tracks runs.

    It never raises: the recipe's own error is the one to tell. `text` is empty for a missing file.
    """
    from ingest.pipeline.project.salvage import salvage_project_file

    with suppress(Exception):
        path = None if location == "-" else Path(location).absolute()
        project = project or project_around(path, salvage_project_file)
        catalog = catalog or (project.catalog() if project else None)
        outline = outline_of(text, location, project)
        if outline.sections.get("sink") is UNREADABLE:
            return
        sink = sink_section(outline.sections.get("sink"), catalog)
        report.redact.learn([outline.sections, outline.document.secrets, sink])
        if records := records_behind(sink, catalog):
            _record(records, outline, path, report, project_run)


def _record(
    records: RunRecords,
    outline: Outline,
    path: Path | None,
    report: Report,
    project_run: str | None,
) -> None:
    source_type, name = outline.source_type, outline.pipeline_name
    pipeline = name or unnamed_pipeline(source_type or _UNKNOWN_TYPE, path)
    run_id = new_run_id(source_type or _UNKNOWN_TYPE)
    failure = report.as_json() | {"run_id": run_id, "pipeline": pipeline, "source": source_type}
    failure |= {"project_run": project_run} if project_run else {}
    is_unnamed = source_type and "pipeline_name" not in outline.sections
    name_prefix = None if name else f"{source_type}:" if is_unnamed else ""
    report.run_id, report.pipeline = records.add_failed_load(failure, name_prefix=name_prefix)
