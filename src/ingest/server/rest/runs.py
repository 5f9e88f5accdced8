"""Runs, and undoing them."""

from typing import Annotated

import msgspec
from msgspec import Meta

from ingest.catalog.read.impact import Breakage
from ingest.catalog.store.runs import RunRecord
from ingest.model import Json
from ingest.server.limits import Limit, Offset, Text
from ingest.server.rest.parameters import PREFIX, Change, Page, listed
from ingest.server.routing import Call, Routes, Strict

routes = Routes(PREFIX, "Runs")


class RunSummary(msgspec.Struct):
    run_id: str
    pipeline: str
    status: str
    kind: str
    started_at: str
    ended_at: str | None
    changes: dict[str, int] | None
    summary: str | None
    by: str | None
    can_undo: bool


def _summary(record: RunRecord) -> RunSummary:
    return RunSummary(**record.as_json())


class RunsQuery(Strict):
    pipeline: Text | None = None
    all: Annotated[bool, Meta(description="Rollbacks and restores too.")] = False
    offset: Offset = 0
    limit: Limit = 30


@routes.add("GET /runs", "reader")
def list_runs(call: Call, query: RunsQuery) -> Page[RunSummary]:
    """Runs, pushes, edits and deletes, newest first."""
    which = {"writer": query.pipeline, "switches": query.all}
    found = (
        call.catalog.runs(offset=query.offset, limit=query.limit, **which) if query.limit else []
    )
    return Page(call.catalog.count_runs(**which), [*map(_summary, found)])


class RunQuery(Strict):
    run_id: Text
    offset: Offset = 0
    limit: Limit = 100


class RunDetails(msgspec.Struct):
    run: RunSummary
    report: Json
    entities: Page[Change]


@routes.add("GET /run", "reader")
def get_run(call: Call, query: RunQuery) -> RunDetails:
    """A run's report, and what it changed."""
    record, changes = call.catalog.run(query.run_id, query.offset, query.limit)
    entities = Page(call.catalog.count_changed(record.id), listed(changes))
    return RunDetails(_summary(record), record.report, entities)


class Restore(Strict):
    run_id: Text
    dry_run: bool = False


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


@routes.add("POST /rollback", "admin", "long")
def rollback(call: Call, query: ListedEntities, body: Rollback) -> Switched:
    """Undo a run."""
    return _switch(call, query, body, live=False, and_later=body.and_later)


@routes.add("POST /restore", "admin", "long")
def restore(call: Call, query: ListedEntities, body: Restore) -> Switched:
    """Undo a rollback."""
    return _switch(call, query, body, live=True)


def _switch(call: Call, page: ListedEntities, body: Restore, **how: bool) -> Switched:
    end = page.offset + page.limit
    result = call.catalog.switch(body.run_id, dry_run=body.dry_run, detailed=end, by=call.by, **how)
    shown = result.changes[page.offset : end]
    return Switched(
        result.id,
        [*map(_summary, result.runs)],
        result.live,
        body.dry_run,
        result.counts | {"series_values": result.series_values},
        result.repeated,
        result.later_runs,
        Page(len(result.changes), listed(shown)),
        call.catalog.breakages(shown) if body.dry_run else [],
    )
