"""Routes that judge the catalog."""

from typing import Annotated

from msgspec import Meta

from ingest.catalog import MONITOR_PIPELINE, Judgement, MonitorRequest
from ingest.model import Json
from ingest.server.limits import Text
from ingest.server.rest.parameters import PREFIX, Moment, moment
from ingest.server.routing import Call, Routes, Strict

routes = Routes(PREFIX, "Monitors")


class Monitoring(Strict):
    project: Annotated[Text, Meta(description="Whose `settings` these are.")] | None = None
    settings: Annotated[Json, Meta(description="A project's `monitor` section.")] = {}
    at: Moment | None = None
    dry_run: bool = False
    project_run: Annotated[Text, Meta(description="The run that this is a part of.")] | None = None


@routes.add("POST /monitor", "editor", "long")
def monitor(call: Call, body: Monitoring) -> Judgement:
    """Find what is late, short or against a rule, and open or close an incident for each."""
    if not body.dry_run:
        call.require_pipeline(MONITOR_PIPELINE)
    request = MonitorRequest(
        project=body.project,
        settings=body.settings,
        at=moment(body.at, "at"),
        dry_run=body.dry_run,
        project_run=body.project_run,
    )
    return call.catalog.monitor(call.person, request)
