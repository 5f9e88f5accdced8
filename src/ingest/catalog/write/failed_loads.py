"""The failed runs of recipes that did not load."""

import msgspec
from sqlalchemy import Connection, func, select

from ingest.catalog.store import runs
from ingest.catalog.store.tables import run, upload
from ingest.catalog.write import uploads
from ingest.model import Json


def add_failed_load(
    connection: Connection, report: Json, *, name_prefix: str | None
) -> tuple[str, str]:
    """Record the run, and return its id and its pipeline.

    `name_prefix` is None if the recipe names its pipeline. Otherwise the report's is a guess, and
    gives way to the one that the same file last ran as, provided that its name starts so.
    If that pipeline is still running for the same run of a project, its process was killed, and the
    report ends that run.
    """
    if name_prefix is not None:
        known = _pipelines_by_recipe(connection).get(report["recipe"])
        if known and known.startswith(name_prefix):
            report = report | {"pipeline": known}
    writer, project_run = report["pipeline"], report.get("project_run")
    running = select(run.c.id).filter_by(writer=writer, status="running", project_run=project_run)
    if project_run and (killed := connection.scalar(running)):
        runs.end_run(connection, killed, report | {"run_id": killed})
        uploads.discard(connection, upload.c.run_id == killed)
        return killed, writer
    return runs.record_failure(connection, report), writer


def mended_since(connection: Connection) -> set[str]:
    """Return the pipelines that never published, and whose recipe now runs under another name."""
    current = _pipelines_by_recipe(connection)
    published = set(
        connection.scalars(select(run.c.writer).where(run.c.seq.is_not(None)).distinct())
    )
    return {
        writer
        for writer, recipe in _last_recipes(connection)
        if writer not in published and current[recipe] != writer
    }


def _pipelines_by_recipe(connection: Connection) -> dict[str, str]:
    return {recipe: writer for writer, recipe in _last_recipes(connection)}


def _last_recipes(connection: Connection) -> list[tuple[str, str]]:
    """Return each pipeline with the recipe file of its last reported run, oldest first."""
    reported = (run.c.kind == "run") & run.c.report.is_not(None)
    newest = select(func.max(run.c.number)).where(reported).group_by(run.c.writer)
    query = select(run.c.writer, run.c.report).where(run.c.number.in_(newest))
    return [
        (writer, recipe)
        for writer, report in connection.execute(query.order_by(run.c.number))
        if (recipe := msgspec.json.decode(report).get("recipe"))
    ]
