"""The pipelines, and renaming or retiring one."""

from typing import Annotated

import msgspec
from msgspec import Meta

from ingest.catalog.curate.acts import Done
from ingest.catalog.curate.pipelines import Pipeline
from ingest.server.limits import Limit, Offset, Text
from ingest.server.rest.parameters import PREFIX, Change, Page, listed
from ingest.server.routing import Call, Routes, Strict

routes = Routes(PREFIX, "Pipelines")


class PipelinesQuery(Strict):
    offset: Offset = 0
    limit: Limit = 100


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


@routes.add("GET /pipelines", "reader")
def list_pipelines(call: Call, query: PipelinesQuery) -> Page[Pipeline]:
    """The pipelines by name, with the systems that they read."""
    found = call.catalog.pipelines()
    return Page(len(found), found[query.offset : query.offset + query.limit])


@routes.add("POST /pipelines/rename", "admin", "long")
def rename_pipeline(call: Call, body: Rename) -> PipelineChanged:
    """Hand all that a pipeline has said to another name."""
    rename = call.catalog.rename_pipeline
    return _reply(rename(call.person, body.old, body.new, dry_run=body.dry_run))


@routes.add("POST /pipelines/retire", "admin", "long")
def retire_pipeline(call: Call, body: Retirement) -> PipelineChanged:
    """Withdraw all that a pipeline has said, or what it listed from one system."""
    retire = call.catalog.retire_pipeline
    return _reply(retire(call.person, body.pipeline, body.system, dry_run=body.dry_run))


def _reply(done: Done) -> PipelineChanged:
    return PipelineChanged(done.run_id, done.summary, listed(done.changes))
