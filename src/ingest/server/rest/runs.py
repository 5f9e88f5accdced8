"""Routes for runs and undoing them, and for the pipelines that make them."""

from typing import Annotated

import msgspec
from msgspec import Meta

from ingest.catalog import Breakage, Pipeline, RunGroup, RunResult, RunStatus, RunSummary
from ingest.model import Json
from ingest.server import undoing
from ingest.server.limits import Limit, Offset, Text
from ingest.server.rest.parameters import PREFIX, Change, Moment, Page, Paged, listed, moment
from ingest.server.routing import Call, Routes, Strict

routes, pipeline_routes = Routes(PREFIX, "Runs"), Routes(PREFIX, "Pipelines")


class RunsQuery(Strict):
    pipeline: Text | None = None
    all: Annotated[bool, Meta(description="Rollbacks and restores too.")] = False
    only: Annotated[RunGroup, Meta(description="Comments are listed only so.")] | None = None
    status: list[RunStatus] = []
    start: Moment | None = None
    end: Moment | None = None
    project_run: Text | None = None
    offset: Offset = 0
    limit: Limit = 30


@routes.add("GET /runs", "reader")
def list_runs(call: Call, query: RunsQuery) -> Page[RunSummary]:
    """Runs, pushes, edits and deletes, newest first."""
    which: Json = {"writer": query.pipeline, "switches": query.all, "only": query.only}
    which |= {"statuses": query.status, "project_run": query.project_run}
    which |= {"start": moment(query.start, "start"), "end": moment(query.end, "end")}
    found = query.limit and call.catalog.runs(offset=query.offset, limit=query.limit, **which)
    return Page(call.catalog.count_runs(**which), [*map(RunSummary.of, found or ())])


class RunQuery(Paged):
    run_id: Text


class RunDetails(msgspec.Struct):
    run: RunSummary
    report: Json
    entities: Page[Change]


@routes.add("GET /run", "reader")
def get_run(call: Call, query: RunQuery) -> RunDetails:
    """A run's report, and what it changed."""
    record, changes = call.catalog.run(query.run_id, query.offset, query.limit)
    entities = Page(call.catalog.count_changed(record.id), listed(changes))
    return RunDetails(RunSummary.of(record), record.report, entities)


class Restore(Strict):
    run_id: Text
    dry_run: bool = False
    expect: Annotated[Text, Meta(description="A dry run's `fingerprint`.")] | None = None


class Rollback(Restore):
    and_later: Annotated[bool, Meta(description="The pipeline's later runs too.")] = False


class ListedEntities(Strict):
    """These page the reply's `entities`."""

    offset: Annotated[int, Meta(ge=0, le=100_000)] = 0
    limit: Limit = 100


class Switched(msgspec.Struct):
    run_id: Annotated[str, Meta(description="Of the rollback or restore itself.")] | None
    runs: Annotated[list[RunSummary], Meta(description="Empty if the run is already as asked.")]
    restores: Annotated[bool, Meta(description="Rolling back a rollback restores.")]
    dry_run: bool
    changes: dict[str, int]
    repeated: Annotated[int, Meta(description="Values that stay, as later runs repeated them.")]
    later_runs: int
    entities: Page[Change]
    breaking: Annotated[list[Breakage], Meta(description="In a dry run, of the listed entities.")]
    renames: list[Json]
    fingerprint: Annotated[str, Meta(description="As `expect`, it allows just this, or gets 409.")]


@routes.add("POST /rollback", "editor", "long")
def rollback(call: Call, query: ListedEntities, body: Rollback) -> Switched:
    """Undo a run, or all the runs of a project's run. An editor may undo their own edits."""
    return _switch(call, query, body, live=False, and_later=body.and_later)


@routes.add("POST /restore", "editor", "long")
def restore(call: Call, query: ListedEntities, body: Restore) -> Switched:
    """Undo a rollback."""
    return _switch(call, query, body, live=True)


def _switch(call: Call, page: ListedEntities, body: Restore, **how: bool) -> Switched:
    end = page.offset + page.limit
    if body.dry_run:
        result, breaking = undoing.preview(call, body.run_id, end, page.offset, **how)
    else:
        result, breaking = undoing.switch(call, body.run_id, body.expect, end, **how), []
    return Switched(
        result.id,
        [*map(RunSummary.of, result.runs)],
        result.live,
        body.dry_run,
        result.counts | {"series_values": result.series_values},
        result.repeated,
        result.later_runs,
        Page(len(result.changes), listed(result.changes[page.offset : end])),
        breaking,
        result.renames,
        result.fingerprint,
    )


class Rename(Strict):
    old: Text
    new: Text
    dry_run: bool = False


class Retirement(Strict):
    pipeline: Text
    system: Annotated[Text, Meta(description="The id of one of its systems.")] | None = None
    dry_run: bool = False


class PipelineChanged(msgspec.Struct):
    run_id: str | None
    summary: str
    entities: list[Change]


@pipeline_routes.add("GET /pipelines", "reader")
def list_pipelines(call: Call, query: Paged) -> Page[Pipeline]:
    """The pipelines by name, with the systems that they read."""
    return query.page_of(call.catalog.pipelines())


@pipeline_routes.add("POST /pipelines/rename", "admin", "long")
def rename_pipeline(call: Call, body: Rename) -> PipelineChanged:
    """Hand all that a pipeline has said to another name."""
    rename = call.catalog.rename_pipeline
    return _reply(rename(call.person, body.old, body.new, dry_run=body.dry_run))


@pipeline_routes.add("POST /pipelines/retire", "admin", "long")
def retire_pipeline(call: Call, body: Retirement) -> PipelineChanged:
    """Withdraw all that a pipeline has said, or what it listed from one system."""
    retire = call.catalog.retire_pipeline
    return _reply(retire(call.person, body.pipeline, body.system, dry_run=body.dry_run))


def _reply(done: RunResult) -> PipelineChanged:
    return PipelineChanged(done.run_id, done.summary, listed(done.changes))
