"""Receives OpenLineage events. Each becomes a push of what its run has not said yet."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec

from ingest.api.errors import ConfigError
from ingest.catalog import LocalCatalog, Origin, WriterState
from ingest.io.times import DAY, milliseconds
from ingest.model import Json
from ingest.model.links import COLUMN_EDGES, holder_of
from ingest.model.record import Record
from ingest.server.errors import HttpError
from ingest.server.openlineage.datasets import Datasets, aspects_from
from ingest.server.openlineage.events import (
    Job,
    LineageEvent,
    job_info,
    ownership,
    place_of,
    task_order,
)
from ingest.server.pushes import PushBuilder
from ingest.server.rest.parameters import PREFIX
from ingest.server.routing import Call, Routes
from ingest.server.settings import OpenLineage

routes = Routes(PREFIX, "OpenLineage")

_USUAL_RUN = 3 * DAY
# Not the token's name: what a job said under an earlier one could never be replaced.
_WRITER = "openlineage"
_MAX_TASKS = 10_000
_STATUS = "runStatus"
_PRESENT = {"status": {"removed": False}}
_ENDS = ("inputDatasets", "outputDatasets")


class Received(msgspec.Struct):
    run_id: str | None
    """None if the event said nothing new."""


@routes.add("POST /lineage", "editor", "write")
def receive_event(call: Call, body: LineageEvent) -> Received:
    """Take an OpenLineage event."""
    if not body.job and not body.dataset:
        raise ConfigError("An event needs a `job` or a `dataset`.")
    try:
        time = milliseconds(body.eventTime)
    except (ValueError, OverflowError) as error:
        raise ConfigError(f"`eventTime`: {error}.") from None
    parent = body.run_facets.parent
    outermost = (parent.root or parent).run if parent else body.run
    run_id = f"openlineage-{outermost.runId}" if outermost else None
    origin = call.origin("OpenLineage", _WRITER, run_id)
    # It adds to what earlier events said, so none may come between its reading and its writing.
    with call.catalog.transaction() as catalog:
        translation = _Translation(catalog, call.settings.openlineage, origin, body, time)
        results = catalog.push(translation.translate().pushes())
    return Received(results[0].run_id if results else None)


class _Translation:
    """Turns one event into records, in view of what earlier events have said."""

    def __init__(
        self,
        catalog: LocalCatalog,
        settings: OpenLineage,
        origin: Origin,
        event: LineageEvent,
        time: int,
    ) -> None:
        self._catalog, self._origin, self._event, self._time = catalog, origin, event, time
        self._inputs, self._outputs = event.inputs or [], event.outputs or []
        self._given = [*self._inputs, *self._outputs, *filter(None, [event.dataset])]
        self._names = Datasets(settings, cache(catalog.find_dataset), self._given)
        self._builder = PushBuilder(catalog.types())
        self._standing: dict[str, WriterState] = {}

    def translate(self) -> PushBuilder:
        described: dict[str, Json] = defaultdict(dict)
        for given in self._given:
            described[self._names.urn(given)] |= aspects_from(self._names.urn(given), given.facets)
        self._load_standing(described)
        for urn, aspects in described.items():
            if self._standing[urn].described_by_others:
                # A source knows the table better than a job that used it.
                taken_back = (Record(name, None, "DELETE") for name in self._standing[urn].own)
                self._builder.add(self._origin, urn, taken_back)
            else:
                self._add(urn, aspects)
        if self._event.job:
            self._job(self._event.job)
        return self._builder

    def _job(self, job: Job) -> None:
        event, place = self._event, place_of(self._event, job)
        order, own_task = task_order(event, place), place.task()
        if len(order) > _MAX_TASKS:
            raise HttpError(
                413, f"A DAG may have {_MAX_TASKS:,} tasks; this one has {len(order):,}."
            )
        names = {place.task(name): name for name in [*order, place.task_name]}
        self._load_standing([place.flow, *names])
        info = self._standing[place.flow].own.get("dataFlowInfo", {}) | {"name": place.flow_name}
        if place.is_pipeline:
            self._add(place.flow, {"dataFlowInfo": info | job_info(event), **ownership(event)})
            self._note_status(place.flow, {})
            if order:
                self._drop_tasks(place.flow, {*names})
        else:
            self._add(place.flow, {"dataFlowInfo": info})
        has_data = self._inputs or self._outputs
        is_task = not place.is_pipeline or has_data or self._standing[own_task].own
        for urn, name in names.items():
            if name not in order and not is_task:
                continue
            own, more = self._standing[urn].own, dict[str, Any]()
            info = own.get("dataJobInfo", {}) | {"name": name, "type": {"string": "COMMAND"}}
            flows = {end: [] for end in _ENDS} | own.get("dataJobInputOutput", {})
            if name in order:
                flows["inputDatajobs"] = sorted({*map(place.task, order[name])})
            if urn == own_task and is_task:
                info, more = info | job_info(event), ownership(event)
                flows |= self._data_flows(urn, flows)
            self._add(urn, {"dataJobInfo": info, "dataJobInputOutput": flows, **more})

    def _data_flows(self, task: str, before: Json) -> Json:
        """Return the task's inputs, outputs and column edges after this event.

        Events add up, and a run that completes has the last word on what its task uses.
        """
        given = {"inputDatasets": self._inputs, "outputDatasets": self._outputs}
        now = {end: sorted({*map(self._names.urn, given[end])}) for end in _ENDS}
        self._note_status(task, {end: urns for end, urns in now.items() if urns})
        if self._is_outdated(task):
            return before
        edges = [*self._column_edges()]
        has_ended = self._event.eventType == "COMPLETE" or self._event.run is None
        events = [now, *self._earlier_events(task)] if has_ended else []
        if not any(each.get(end) for each in events for end in _ENDS):
            events = [now, before]
        flows = {end: sorted({u for each in events for u in each.get(end, ())}) for end in _ENDS}
        restated = {holder_of(edge["downstreams"][0]) for edge in edges}
        used = {*flows["inputDatasets"], *flows["outputDatasets"]}
        for edge in before.get(COLUMN_EDGES, ()):
            tables = {*map(holder_of, [*edge.get("upstreams", ()), *edge.get("downstreams", ())])}
            if tables <= used and restated.isdisjoint(map(holder_of, edge.get("downstreams", ()))):
                edges.append(edge)
        return flows | {COLUMN_EDGES: sorted(edges, key=lambda edge: edge.get("downstreams", []))}

    def _is_outdated(self, task: str) -> bool:
        """Return whether another run has completed since, as when a backfill's events are late."""
        later = self._catalog.series(task, _STATUS, self._time + 1)
        own = self._event.run and self._event.run.runId
        return any(
            value["status"] == "COMPLETE" and value["runId"] != own and value.keys() & {*_ENDS}
            for value in later
        )

    def _earlier_events(self, task: str) -> list[Json]:
        """Return the stored events of this event's run."""
        if self._event.run is None:
            return []
        run_id, since = self._event.run.runId, self._time - _USUAL_RUN
        recent = self._catalog.series(task, _STATUS, since)
        own = [v for v in recent if v["runId"] == run_id]
        if any(value["status"] == "START" for value in own):
            return own
        # A longer run, such as a stream's, goes back to where another completed.
        older = self._catalog.series(task, _STATUS, None, since)
        for value in older:
            if value["runId"] == run_id:
                own.append(value)
            elif value["status"] == "COMPLETE":
                break
        return own

    def _column_edges(self) -> Iterator[Json]:
        for output in self._outputs:
            lineage = output.facets and output.facets.columnLineage
            for name, sources in lineage.fields.items() if lineage else ():
                # A column that only filters, joins or sorts gives no value.
                upstreams = {
                    self._names.column(each, each.field)
                    for each in sources.inputFields
                    if {how.type for how in each.transformations or ()} != {"INDIRECT"}
                }
                if upstreams:
                    yield {
                        "upstreamType": "FIELD_SET",
                        "upstreams": sorted(upstreams),
                        "downstreamType": "FIELD",
                        "downstreams": [self._names.column(output, name)],
                    }

    def _note_status(self, urn: str, more: Json) -> None:
        if run := self._event.run:
            status = self._event.eventType or "OTHER"
            value = {"timestampMillis": self._time, "runId": run.runId, "status": status} | more
            self._builder.add(self._origin, urn, [Record(_STATUS, value)])

    def _drop_tasks(self, flow: str, listed: set[str]) -> None:
        """Soft-delete the tasks that the pipeline no longer lists."""
        gone = [urn for urn in self._catalog.children(flow) if urn not in listed]
        self._load_standing(gone)
        for urn in (urn for urn in gone if self._standing[urn].own):
            self._builder.add(self._origin, urn, [Record("status", {"removed": True})])

    def _load_standing(self, urns: Any) -> None:
        self._standing |= self._catalog.writer_states(self._origin, [*urns])

    def _add(self, urn: str, aspects: Json) -> None:
        standing = self._standing[urn]
        new = (
            Record(name, body)
            for name, body in (_PRESENT | aspects).items()
            if standing.removed or name not in standing.in_run or standing.own.get(name) != body
        )
        self._builder.add(self._origin, urn, new)
