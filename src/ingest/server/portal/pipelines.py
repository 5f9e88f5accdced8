"""The pipelines, with their recent runs."""

import msgspec

from ingest.server.limits import Text
from ingest.server.portal.rendering import PageNumber, Pager, render
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_PIPELINES = 25


class Listed(msgspec.Struct):
    page: PageNumber = 1
    wait: bool = False
    """Judge the pipelines even if that is slow. Otherwise they then follow the page."""


class One(msgspec.Struct):
    name: Text


@routes.add("GET /pipelines", "reader")
def list_pipelines(call: Call, query: Listed) -> Reply:
    """Show each pipeline's state and recent runs."""
    if not query.wait and call.catalog.has_many_runs():
        return render(call, "pipelines", "Pipelines", page=query.page)
    start = (query.page - 1) * _PIPELINES
    total, pipelines = call.catalog.pipeline_states(slice(start, start + _PIPELINES))
    pager = Pager(query.page, _PIPELINES, total)
    return render(call, "pipelines", "Pipelines", pipelines=pipelines, pager=pager)


@routes.add("GET /pipeline", "reader")
def show_pipeline(call: Call, query: One) -> Reply:
    """Show one pipeline."""
    _, (pipeline,) = call.catalog.pipeline_states(name=query.name)
    return render(call, "pipeline", "Pipelines", pipeline=pipeline)
