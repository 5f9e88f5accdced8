"""Loads the runs of jobs: OpenLineage's and dbt's events, and DataHub's process instances."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import msgspec

from ingest.catalog.index.current import by_urn
from ingest.catalog.monitor.learned import HISTORY_DAYS, JOB_RUNS
from ingest.catalog.monitor.readings import JobRun
from ingest.catalog.monitor.subjects import Subject, each_subject, subjects_of
from ingest.catalog.monitor.suppliers import Arrival
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.instances import InstanceEvent
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.series_scan import Given, Series, SeriesScanner, Time, Window
from ingest.io.times import DAY
from ingest.model.links import Column
from ingest.model.registry import values_at
from ingest.model.urn import entity_type_of

_Status = Literal["running", "succeeded", "failed", "other"]
_STATUS, _INSTANCE = "runStatus", "dataProcessInstance"
_PARENT, _OUTPUT = f"{_INSTANCE}Relationships", f"{_INSTANCE}Output"
_WINDOW = Window(HISTORY_DAYS * DAY, fewest=3 * JOB_RUNS, most=10_000)
_ENDS: dict[str, _Status] = {"COMPLETE": "succeeded", "FAIL": "failed", "ABORT": "other"}
_RESULTS = {"SUCCESS": "COMPLETE", "FAILURE": "FAIL"}


class _Event(msgspec.Struct, gc=False, rename="camel"):
    timestamp_millis: Time
    run_id: str
    status: str
    output_datasets: list[str] = []


class JobHistory:
    """Reads each job's runs, and notes on the way which tables they have written.

    With `among`, it reads only those jobs and process instances.
    """

    def __init__(self, scanner: SeriesScanner, among: Sequence[str] | None = None) -> None:
        self._scanner, self._among = scanner, among
        self.writes: dict[str, list[Arrival]] = defaultdict(list)
        """By table, the ends of the good runs that had it as an output."""

    def read(self) -> Iterator[tuple[Subject, list[JobRun], list[Arrival]]]:
        """Yield each job with its newest runs, and with how their events arrived."""
        scanner, of_instances = self._scanner, self._instances()
        kinds = ("dataFlow", "dataJob", "dataset")
        urns = {*of_instances}.union(*(self._names(kind, _STATUS) for kind in kinds))
        for subjects in each_subject(scanner.connection, sorted(urns)):
            members = [urn for subject in subjects for urn in subject.members]
            found = scanner.read(members, _STATUS, _Event, _WINDOW)
            for subject in subjects:
                both = (each.get(u, ()) for each in (found, of_instances) for u in subject.members)
                if events := sorted((event for own in both for event in own), key=_order):
                    arrivals = [(seq, writer, e.timestamp_millis) for seq, writer, e in events]
                    yield subject, self._runs(events)[-JOB_RUNS:], arrivals

    def _names(self, kind: str, aspect: str | None = None) -> list[str]:
        if self._among is None:
            return self._scanner.names(kind, aspect)
        return [urn for urn in self._among if entity_type_of(urn) == kind]

    def _runs(self, events: Iterable[Given[_Event]]) -> list[JobRun]:
        runs: dict[str, JobRun] = {}
        outputs: dict[str, set[str]] = defaultdict(set)
        for seq, writer, event in events:
            id, time = event.run_id, event.timestamp_millis
            outputs[id].update(event.output_datasets)
            if event.status == "START":
                # Another try of a run starts it anew.
                start = runs[id].start if id in runs and runs[id].end is None else time
                runs[id] = JobRun(id, start, None, "running")
            elif status := _ENDS.get(event.status):
                runs[id] = JobRun(id, runs[id].start if id in runs else None, time, status)
                for urn in outputs.pop(id) if status == "succeeded" else ():
                    table = self._scanner.moves.follow(Column(urn, ""), seq).urn
                    self.writes[table].append((seq, writer, time))
        return sorted(runs.values(), key=lambda run: run.end or run.start or 0)

    def _instances(self) -> dict[str, list[Given[_Event]]]:
        """Return the events of DataHub's process instances as those of their jobs."""
        scanner, connection = self._scanner, self._scanner.connection
        found: dict[str, list[Given[_Event]]] = defaultdict(list)
        for urns in chunks(self._names(_INSTANCE)):
            live = [*subjects_of(connection, urns)]
            events = scanner.read(live, f"{_INSTANCE}RunEvent", InstanceEvent, _WINDOW)
            rows = by_urn(connection, events).values()
            for urn, aspects in bodies_of(connection, rows, [_PARENT, _OUTPUT]).items():
                paths = (f"{_OUTPUT}.outputs", f"{_OUTPUT}.outputEdges.destinationUrn")
                outputs = [str(each) for path in paths for each in values_at(aspects, path)]
                for job in map(str, values_at(aspects, f"{_PARENT}.parentTemplate")):
                    found[job] += _as_events(urn, events[urn], outputs)
                    if len(found[job]) > 2 * _WINDOW.most:
                        found[job] = sorted(found[job], key=_order)[-_WINDOW.most :]
        return found


def _as_events(
    urn: str, events: Series[InstanceEvent], outputs: list[str]
) -> Iterator[Given[_Event]]:
    has_start = any(event.status == "STARTED" for _, _, event in events)
    for seq, writer, event in events:
        time = event.timestamp_millis
        if event.status == "STARTED":
            yield seq, writer, _Event(time, urn, "START")
        elif event.status == "COMPLETE":
            if event.duration_millis and not has_start:
                yield seq, writer, _Event(time - event.duration_millis, urn, "START")
            yield seq, writer, _Event(time, urn, _RESULTS.get(event.result.type, "ABORT"), outputs)


def _order(given: Given[_Event]) -> tuple[int, bool, int]:
    seq, _, event = given
    return event.timestamp_millis, event.status in _ENDS, seq
