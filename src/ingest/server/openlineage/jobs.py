"""Which pipeline and task an event is about, and what it says of them. Pure."""

import re
from collections import defaultdict
from typing import NamedTuple

from ingest.model import Json
from ingest.model.urn import escape, make_urn
from ingest.server.openlineage.events import Job, LineageEvent

_PIPELINES = ("DAG", "APPLICATION")
_PRODUCER = re.compile(r"/integration/(\w+)|(airflow)", re.IGNORECASE)


class Place(NamedTuple):
    flow: str
    flow_name: str
    task_name: str
    is_pipeline: bool
    """The event is about the whole pipeline. What that reads and writes goes to a task like it."""

    def task(self, name: str | None = None) -> str:
        # A name is escaped even if it looks like a URN.
        return make_urn("dataJob", self.flow, escape(name or self.task_name))


def place_of(event: LineageEvent, job: Job) -> Place:
    kind = event.job_facets.jobType
    parent, airflow = event.run_facets.parent, event.run_facets.airflow
    producer = _PRODUCER.search(event.producer)
    tool = (
        (kind and kind.integration) or (producer and (producer[1] or producer[2])) or "openlineage"
    )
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
    flow = make_urn("dataFlow", *map(escape, (tool.lower(), name, namespace)))
    return Place(flow, name, job.name.removeprefix(f"{name}.") or job.name, is_pipeline)


def described(event: LineageEvent) -> Json:
    """Fields of `dataFlowInfo` and `dataJobInfo`."""
    facets = event.job_facets
    fields = {
        "description": facets.documentation and facets.documentation.description,
        "externalUrl": facets.sourceCodeLocation and _without_login(facets.sourceCodeLocation.url),
    }
    return {name: value for name, value in fields.items() if value}


def ownership(event: LineageEvent) -> Json:
    """The aspect by its name, if the event names owners."""
    given, urns = event.job_facets.ownership, []
    for owner in (given and given.owners) or ():
        kind, _, name = owner.name.rpartition(":")
        if name.strip():
            urns.append(
                make_urn("corpGroup" if kind in ("team", "group") else "corpuser", name.strip())
            )
    owners = [{"owner": urn, "type": "TECHNICAL_OWNER"} for urn in dict.fromkeys(urns)]
    return {"ownership": {"owners": owners}} if owners else {}


def task_order(event: LineageEvent, place: Place) -> dict[str, list[str]]:
    """Tasks, each with all those that come directly before it."""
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
