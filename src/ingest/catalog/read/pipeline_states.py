"""Says how each pipeline is doing, from its runs alone."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from ingest.api.errors import NotFoundError, did_you_mean
from ingest.api.provenance import INTO
from ingest.catalog.read.pipelines import pipeline_names
from ingest.catalog.read.stopped import Stopped, last_runs, stopped_pipelines
from ingest.catalog.store.database import Database
from ingest.catalog.store.runs import RunRecord, list_runs, now
from ingest.catalog.store.succession import ending_of, of_pipeline
from ingest.catalog.store.tables import run

_RUNS = 20


class PipelineState(NamedTuple):
    """Describes a pipeline, with its recent runs."""

    name: str
    state: str
    """`retired`, `renamed`, a `Stopped`'s state, or else the status of its last run."""
    reason: str | None
    """Why it has stopped."""
    renamed_to: str | None
    runs: list[RunRecord]
    """Newest first."""


def pipeline_states(
    database: Database, part: slice = slice(None), name: str | None = None
) -> tuple[int, list[PipelineState]]:
    """Return the number of pipelines and some of them, the stopped first, or only the named one."""
    with database.reading() as connection:
        names = pipeline_names(connection)
        if name is not None:
            if (name := name.partition(INTO)[0]) not in names:
                raise NotFoundError(f"There is no pipeline `{name}`.{did_you_mean(name, names)}")
            names = [name]
        at = now()
        newest = [
            row for row in last_runs(connection, at) if row.writer.partition(INTO)[0] in names
        ]
        found = stopped_pipelines(connection, at, database, newest)
        stopped = {each.pipeline.partition(INTO)[0]: each for each in found}
        names.sort(key=lambda each: each not in stopped)
        return len(names), [_state(database, connection, n, stopped.get(n)) for n in names[part]]


def _state(
    database: Database, connection: Connection, name: str, stopped: Stopped | None
) -> PipelineState:
    writers = connection.scalars(select(run.c.writer).where(of_pipeline(name)).distinct()).all()
    runs = [each for w in writers for each in list_runs(database, writer=w, limit=_RUNS)]
    runs = sorted(runs, key=lambda each: each.started_at, reverse=True)[:_RUNS]
    if ending := ending_of(connection, name):
        renamed_to = ending.writer if ending.former_writer else None
        return PipelineState(name, "renamed" if renamed_to else "retired", None, renamed_to, runs)
    if stopped:
        return PipelineState(name, stopped.state, stopped.reason, None, runs)
    return PipelineState(name, runs[0].status if runs else "no runs", None, None, runs)
