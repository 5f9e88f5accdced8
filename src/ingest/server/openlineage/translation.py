"""Turns one OpenLineage event into records, in view of what earlier events have said."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from typing import Any

from ingest.catalog import LocalCatalog, Origin, WriterState
from ingest.io.times import DAY
from ingest.model import Json
from ingest.model.record import Record
from ingest.model.urn import dataset_name
from ingest.server.errors import HttpError
from ingest.server.openlineage.checking import GivenDatasets
from ingest.server.openlineage.columns import ColumnsUsed, columns_used
from ingest.server.openlineage.datasets import Datasets, aspects_from
from ingest.server.openlineage.events import (
    MAX_DATASETS,
    Job,
    LineageEvent,
    job_info,
    ownership,
    place_of,
    task_order,
)
from ingest.server.openlineage.flows import ENDS, INPUTS, LIFETIME, OUTPUTS, Edge, Flows
from ingest.server.openlineage.renames import real_renames
from ingest.server.pushes import PushBuilder
from ingest.server.settings import OpenLineage

_USUAL_RUN = 3 * DAY
_MAX_TASKS = 10_000
_STATUS, _OPERATION, _FLOWS = "runStatus", "operation", "dataJobInputOutput"
_PRESENT, _REMOVED = {"status": {"removed": False}}, {"status": {"removed": True}}
_CHANGES, _RENAMES = "lifecycleStateChanges", "renames"
"""In a stored event: each dataset's change, and each renamed one's former URN."""


class Translation:
    """Translates one event."""

    def __init__(
        self,
        catalog: LocalCatalog,
        settings: OpenLineage,
        origin: Origin,
        event: LineageEvent,
        time: int,
    ) -> None:
        self._catalog, self._origin, self._event, self._time = catalog, origin, event, time
        types, find = catalog.types(), cache(catalog.find_dataset)
        self._given = GivenDatasets(event, Datasets(settings, find, ()), types)
        self.warnings = self._given.skipped
        self._names = Datasets(settings, find, self._given.all)
        self._builder = PushBuilder(types)
        self._standing: dict[str, WriterState] = {}
        self._task = place_of(event, event.job).task() if event.job else None
        self._has_ended = event.eventType == "COMPLETE" or event.run is None

    def translate(self) -> PushBuilder:
        self._datasets()
        if self._event.job:
            self._job(self._event.job)
        if self._has_ended and self._run[_RENAMES]:
            self._follow_renames()
            self._state_renames()
        return self._builder

    @cached_property
    def _lifecycle(self) -> tuple[dict[str, str], dict[str, str]]:
        """Each dataset's change as this event states it, and each renamed one's former URN."""
        urn, changes, renames = self._names.urn, dict[str, str](), dict[str, str]()
        for dataset in self._given.all:
            if facet := dataset.facets and dataset.facets.lifecycleStateChange:
                change = changes[urn(dataset)] = facet.lifecycleStateChange.upper()
                former = facet.previousIdentifier and urn(facet.previousIdentifier)
                if change == "RENAME" and former and former != urn(dataset):
                    renames[urn(dataset)] = former
        return changes, renames

    @cached_property
    def _summary(self) -> Json:
        """What this event says of datasets, in the form that its run's status keeps."""
        given, urn = self._given, self._names.urn
        changes, renames = self._lifecycle
        # A name that one table gives up and another takes is still there.
        changes = dict.fromkeys(renames.values(), "DROP") | {
            name: change
            for name, change in changes.items()
            if name in renames or name not in renames.values()
        }
        summary = {
            INPUTS: sorted({*map(urn, given.inputs)} | self._columns.dependencies.keys()),
            OUTPUTS: sorted(u for u in {*map(urn, given.outputs)} if changes.get(u) != "DROP"),
            _CHANGES: changes,
            _RENAMES: renames,
        }
        return {key: value for key, value in summary.items() if value}

    @cached_property
    def _earlier(self) -> list[Json]:
        """The summaries of the run's earlier events, oldest first, if this event completes it."""
        return self._earlier_events(self._task)[::-1] if self._task and self._has_ended else []

    @cached_property
    def _run(self) -> Json:
        """The same for the whole run if this event completes it, and else for the event alone."""
        run: Json = {INPUTS: set(), OUTPUTS: set(), _CHANGES: {}, _RENAMES: {}}
        for event in (*self._earlier, self._summary):
            for key, value in run.items():
                value.update(event.get(key, ()))
        return run

    @cached_property
    def _dropped(self) -> set[str]:
        return {urn for urn, change in self._run[_CHANGES].items() if change == "DROP"}

    @cached_property
    def _columns(self) -> ColumnsUsed:
        return columns_used(self._given, self._names)

    def _datasets(self) -> None:
        """Describe the datasets that no source does, and remove those of them that are dropped."""
        described: dict[str, Json] = defaultdict(dict)
        for given in self._given.all:
            described[self._names.urn(given)] |= aspects_from(self._names.urn(given), given.facets)
        self._load_standing({*described, *self._run[_CHANGES]})
        for urn in sorted({*described, *self._run[_CHANGES]}):
            standing = self._standing[urn]
            was_dropped = standing.own.get("status") == _REMOVED["status"]
            if standing.described_by_others:
                # A source knows the table better than a job that used it.
                taken_back = (Record(name, None, "DELETE") for name in standing.own)
                self._builder.add(self._origin, urn, taken_back)
            elif urn in self._dropped:
                # Until the run completes, it may yet fail.
                if self._has_ended and not self._happened_since(urn, "CREATE"):
                    self._builder.add(self._origin, urn, [Record("status", _REMOVED["status"])])
                    self._note_operation(urn, "DROP")
            elif not was_dropped or self._shows_again(urn):
                self._add(urn, self._inherited(urn) | described.get(urn, {}))
                is_made = self._run[_CHANGES].get(urn) in ("CREATE", "RENAME")
                if was_dropped or (is_made and self._has_ended):
                    self._note_operation(urn, "CREATE")

    def _shows_again(self, urn: str) -> bool:
        """Return whether the event shows that a dropped dataset is back."""
        has_failed = self._event.eventType in ("FAIL", "ABORT")
        is_written = not has_failed and urn in self._run[OUTPUTS]
        return (self._has_ended or is_written) and not self._happened_since(urn, "DROP")

    def _happened_since(self, urn: str, operation: str) -> bool:
        later = self._catalog.series(urn, _OPERATION, self._time + 1)
        return any(value["operationType"] == operation for value in later)

    def _note_operation(self, urn: str, operation: str) -> None:
        times = dict.fromkeys(("timestampMillis", "lastUpdatedTimestamp"), self._time)
        record = Record(_OPERATION, times | {"operationType": operation})
        self._builder.add(self._origin, urn, [record])

    def _inherited(self, urn: str) -> Json:
        """Return the columns and the description that a renamed dataset had by its former name."""
        if not (former := self._has_ended and self._run[_RENAMES].get(urn)):
            return {}
        own = self._standing[former].own
        aspects: Json = {
            name: own[name] for name in ("schemaMetadata", "datasetProperties") if name in own
        }
        if "schemaMetadata" in aspects:
            aspects["schemaMetadata"] = own["schemaMetadata"] | {"schemaName": dataset_name(urn)}
        return aspects

    def _follow_renames(self) -> None:
        """Let the other tasks that wrote a renamed dataset feed its new name."""
        renames, writers = self._run[_RENAMES], set[str]()
        for former in self._catalog.rows([*renames.values()]):
            found = self._catalog.related(former, True, ["Produces"], 0, MAX_DATASETS)
            writers.update(each.urn for each in found.entities)
        writers.discard(self._task or "")
        self._load_standing(writers)
        for task in sorted(writers):
            if before := self._standing[task].own.get(_FLOWS):
                flows = Flows(before)
                flows.follow_renames(renames, self._time)
                self._add(task, {_FLOWS: flows.as_aspect()})

    def _state_renames(self) -> None:
        """Tell the catalog of the real renames, so that curation follows them."""
        earlier = [(event.get(_CHANGES, {}), event.get(_RENAMES, {})) for event in self._earlier]
        for urn, former in real_renames([*earlier, self._lifecycle]).items():
            # A late event may be about names that have changed hands again.
            if not (self._happened_since(former, "CREATE") or self._happened_since(urn, "DROP")):
                self._builder.add_rename(self._origin, urn, former)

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
        has_data = self._given.inputs or self._given.outputs
        is_task = not place.is_pipeline or has_data or self._standing[own_task].own
        for urn, name in names.items():
            if name not in order and not is_task:
                continue
            own, more = self._standing[urn].own, dict[str, Any]()
            info = own.get("dataJobInfo", {}) | {"name": name, "type": {"string": "COMMAND"}}
            flows = {end: [] for end in ENDS} | own.get(_FLOWS, {})
            if name in order:
                flows["inputDatajobs"] = sorted({*map(place.task, order[name])})
            if urn == own_task and is_task:
                info, more = info | job_info(event), ownership(event)
                flows = self._data_flows(urn, flows)
            self._add(urn, {"dataJobInfo": info, _FLOWS: flows, **more})

    def _data_flows(self, task: str, before: Json) -> Json:
        """Return the task's `dataJobInputOutput` after this event."""
        self._note_status(task, self._summary)
        flows, run = Flows(before), self._run
        named = {(end, urn) for end in ENDS for urn in run[end]}
        if completed_at := self._later_completion(task):
            # A late event, such as a backfill's, only fills in what newer ones have not named.
            new = named - flows.edges
            if new and completed_at - self._time <= LIFETIME:
                flows.keep_until_expiry(dict.fromkeys(new, self._time))
                flows.add_columns(self._columns)
            return flows.as_aspect()
        flows.add(named)
        if named and self._event.run is None:
            # A job event declares all that the job uses.
            flows.remove(flows.edges - named)
        elif named and self._has_ended:
            unnamed = flows.edges - named - flows.last_seen.keys()
            last_seen = self._last_seen(task, unnamed)
            flows.remove(unnamed - last_seen.keys())
            flows.keep_until_expiry(last_seen)
            flows.expire(self._time)
        if self._has_ended or self._columns.outputs:
            flows.restate_columns(self._columns)
        if self._has_ended:
            flows.follow_renames(run[_RENAMES], self._time)
            flows.remove((OUTPUTS, urn) for urn in self._dropped)
        return flows.as_aspect()

    def _later_completion(self, task: str) -> int | None:
        """Return when another run that named datasets completed, if that was after this event."""
        own = self._event.run and self._event.run.runId
        for value in self._catalog.series(task, _STATUS, self._time + 1):
            if value["status"] == "COMPLETE" and value["runId"] != own and value.keys() & {*ENDS}:
                return int(value["timestampMillis"])
        return None

    def _last_seen(self, task: str, edges: set[Edge]) -> dict[Edge, int]:
        """Return the time of the last event that named each edge, unless that has expired."""
        found: dict[Edge, int] = {}
        recent = self._time - _USUAL_RUN
        # Most are found in the recent events, which spares loading the rest.
        for start, end in (recent, None), (self._time - LIFETIME, recent):
            if len(found) == len(edges):
                break
            for value in self._catalog.series(task, _STATUS, start, end):
                for edge in edges.intersection((e, u) for e in ENDS for u in value.get(e, ())):
                    found.setdefault(edge, value["timestampMillis"])
        return found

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

    def _load_standing(self, urns: Iterable[str]) -> None:
        self._standing |= self._catalog.writer_states(self._origin, [*urns])

    def _add(self, urn: str, aspects: Json) -> None:
        standing = self._standing[urn]
        new = (
            Record(name, body)
            for name, body in (_PRESENT | aspects).items()
            if standing.removed or name not in standing.in_run or standing.own.get(name) != body
        )
        self._builder.add(self._origin, urn, new)
