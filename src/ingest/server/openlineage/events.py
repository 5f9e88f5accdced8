"""The parts of an OpenLineage event that are read, and the pipeline and task that it is about.

Anything else in an event is passed over.
"""

import re
from collections import defaultdict
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from ingest.model import Json
from ingest.model.urn import escape, make_urn

Name = Annotated[str, Meta(min_length=1, max_length=1500, pattern=r"^[^\x00]*$")]
MAX_DATASETS = 1000
_Unchecked = Annotated[
    list[Any],
    Meta(
        max_length=MAX_DATASETS,
        description="Each has a `namespace`, a `name` and `facets`. A bad one is skipped.",
    ),
]
_PIPELINES = ("DAG", "APPLICATION")
_PRODUCER = re.compile(r"/integration/(\w+)|(airflow)", re.IGNORECASE)


class Identifier(Struct):
    namespace: Name
    name: Name


class Symlink(Identifier):
    type: str | None = None


class Symlinks(Struct):
    identifiers: list[Symlink] | None = None


class SchemaField(Struct):
    name: Name
    type: str | None = None
    description: str | None = None
    fields: "list[SchemaField] | None" = None


class Schema(Struct):
    fields: list[SchemaField] | None = None


class Transformation(Struct):
    type: str | None = None
    subtype: str | None = None
    masking: bool | None = None


class InputField(Identifier):
    field: Name
    transformations: list[Transformation] | None = None


class ColumnSources(Struct):
    inputFields: list[InputField] = []
    transformationType: str | None = None


class ColumnLineage(Struct):
    fields: dict[Name, ColumnSources] = {}
    dataset: list[InputField] | None = None
    """The columns that bear on the whole output, such as a filter's."""


class Lifecycle(Struct):
    lifecycleStateChange: Name
    previousIdentifier: Identifier | None = None


class Documentation(Struct):
    description: str | None = None


class DatasetFacets(Struct):
    schema: Schema | None = None
    symlinks: Symlinks | None = None
    columnLineage: ColumnLineage | None = None
    lifecycleStateChange: Lifecycle | None = None
    documentation: Documentation | None = None


class Dataset(Identifier):
    facets: DatasetFacets | None = None


class JobType(Struct):
    integration: str | None = None
    jobType: str | None = None


class Owner(Struct):
    name: str = ""


class Ownership(Struct):
    owners: list[Owner] | None = None


class Location(Struct):
    url: str | None = None


class AirflowTask(Struct):
    downstream_task_ids: list[Name] = []


class AirflowDag(Struct):
    tasks: dict[Name, AirflowTask] = {}


class JobFacets(Struct):
    jobType: JobType | None = None
    documentation: Documentation | None = None
    ownership: Ownership | None = None
    sourceCodeLocation: Location | None = None
    airflow: AirflowDag | None = None


class Job(Identifier):
    facets: JobFacets | None = None


class RunId(Struct):
    runId: Annotated[str, Meta(pattern=r"^[\w.:-]{1,100}$")]


class Root(Struct):
    run: RunId


class Parent(Root):
    job: Identifier
    root: Root | None = None


class AirflowRun(Struct):
    dag: dict[str, Any] | None = None
    task: dict[str, Any] | None = None


class RunFacets(Struct):
    parent: Parent | None = None
    airflow: AirflowRun | None = None


class LineageRun(RunId):
    facets: RunFacets | None = None


class LineageEvent(Struct):
    """A run event, a job event (without `run`) or a dataset event (with `dataset` alone)."""

    eventTime: Annotated[str, Meta(examples=["2026-01-31T09:00:00Z"])]
    producer: str = ""
    eventType: Literal["START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER"] | None = None
    run: LineageRun | None = None
    job: Job | None = None
    inputs: _Unchecked | None = None
    outputs: _Unchecked | None = None
    dataset: Annotated[Json, Meta(description="A `namespace`, a `name` and `facets`.")] | None = (
        None
    )

    @property
    def job_facets(self) -> JobFacets:
        return (self.job and self.job.facets) or JobFacets()

    @property
    def run_facets(self) -> RunFacets:
        return (self.run and self.run.facets) or RunFacets()


class Place(NamedTuple):
    flow: str
    flow_name: str
    task_name: str
    is_pipeline: bool
    """The event is about the whole pipeline. What that reads and writes goes to a task like it."""

    def task(self, name: str | None = None) -> str:
        """Return the URN of one of the pipeline's tasks, by default the event's own."""
        # A name is escaped even if it looks like a URN.
        return make_urn("dataJob", self.flow, escape(name or self.task_name))


def place_of(event: LineageEvent, job: Job) -> Place:
    """Return the pipeline and the task that an event is about."""
    kind = event.job_facets.jobType
    parent, airflow = event.run_facets.parent, event.run_facets.airflow
    producer = _PRODUCER.search(event.producer)
    tool = (kind and kind.integration) or (producer and (producer[1] or producer[2]))
    dag = airflow and airflow.dag and airflow.dag.get("dag_id")
    namespace, name, is_pipeline = job.namespace, job.name, False
    if kind and (kind.jobType or "").upper() in _PIPELINES:
        is_pipeline = True
    elif isinstance(dag, str) and job.name.startswith(f"{dag}."):
        # Its parent may be a task of another DAG.
        name = dag
    elif parent:
        namespace, name = parent.job.namespace, parent.job.name
    else:
        is_pipeline = True
    flow = make_urn("dataFlow", *map(escape, ((tool or "openlineage").lower(), name, namespace)))
    return Place(flow, name, job.name.removeprefix(f"{name}.") or job.name, is_pipeline)


def job_info(event: LineageEvent) -> Json:
    """Return the event's fields for `dataFlowInfo` and `dataJobInfo`."""
    facets = event.job_facets
    fields = {
        "description": facets.documentation and facets.documentation.description,
        "externalUrl": facets.sourceCodeLocation and _without_login(facets.sourceCodeLocation.url),
    }
    return {name: value for name, value in fields.items() if value}


def ownership(event: LineageEvent) -> Json:
    """Return the aspect by its name, if the event names owners."""
    given, urns = event.job_facets.ownership, []
    for owner in (given and given.owners) or ():
        kind, _, name = owner.name.rpartition(":")
        if name.strip():
            entity_type = "corpGroup" if kind in ("team", "group") else "corpuser"
            urns.append(make_urn(entity_type, name.strip()))
    owners = [{"owner": urn, "type": "TECHNICAL_OWNER"} for urn in dict.fromkeys(urns)]
    return {"ownership": {"owners": owners}} if owners else {}


def task_order(event: LineageEvent, place: Place) -> dict[str, list[str]]:
    """Return tasks, each with all those that come directly before it."""
    before: dict[str, list[str]] = defaultdict(list)
    if place.is_pipeline and (dag := event.job_facets.airflow):
        for name, task in dag.tasks.items():
            before.setdefault(name, [])
            for later in task.downstream_task_ids:
                before[later].append(name)
    elif (run := event.run_facets.airflow) and run.task and "upstream_task_ids" in run.task:
        # A list, or in most releases the text of one.
        before[place.task_name] = re.findall(r"'([^']+)'", str(run.task["upstream_task_ids"]))
    return dict(before)


def _without_login(url: str | None) -> str | None:
    return url and re.sub(r"(?<=://)[^/]*@", "", url)
