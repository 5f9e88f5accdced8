"""Procedures and functions as jobs, with DataHub's URNs for them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ingest.api.builders import platform_aspect
from ingest.api.work_unit import WorkUnit
from ingest.lineage.engine import Engine
from ingest.lineage.routines.language import Language
from ingest.lineage.routines.summary import RoutineLineage, add_routine, trace_routine
from ingest.lineage.tables import Defaults
from ingest.lineage.tracer import Options
from ingest.lineage.views import Views
from ingest.model import Json
from ingest.model.urn import entity_type_of, guid, make_urn, split_urn
from ingest.relational.config import ProcedureConfig
from ingest.relational.job_lineage import input_output
from ingest.relational.reader import Reader
from ingest.relational.tables import Path, ReadError, Routine

_NOT_LISTED = "Procedures and functions cannot be listed"
_SUBTYPES = {"procedure": "Stored Procedure", "function": "Function"}


class _Job(NamedTuple):
    urn: str
    path: Path
    """Its container's, and its own name."""
    routine: Routine

    @property
    def defaults(self) -> Defaults:
        """What completes the names in its SQL."""
        database = self.path[0] if len(self.path) > 2 else None
        return Defaults(database, self.routine.search_path or (self.path[-2],))


class Jobs:
    """Lists a reader's routines, and traces them once all of its tables are known."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._ctx, self._namer = reader, reader.ctx, reader.namer
        config = reader.config
        self._config = config if isinstance(config, ProcedureConfig) else ProcedureConfig()
        self._has_routines = type(reader).routines is not Reader.routines
        self._jobs: list[_Job] = []
        self._unreadable_flows: set[str] = set()

    def units(self, path: Path, parent: str) -> Iterator[WorkUnit]:
        """Yield the routines of a schema or a database, and the flow that holds them."""
        if not (self._has_routines and self._config.include_stored_procedures):
            return
        name = ".".join([*path, "stored_procedures"])
        namer, pattern, jobs = self._namer, self._config.procedure_pattern, list[_Job]()
        flow_id = f"{namer.instance}.{name}" if namer.instance else name
        flow = make_urn("dataFlow", namer.platform, flow_id, namer.env.upper())
        try:
            routines = [*self._reader.routines(path)]
        except ReadError as error:
            # Some servers hide their routines from a login that may read all the tables.
            was_listed = self._ctx.catalog.aspect(flow, "dataFlowInfo") is not None
            if was_listed:
                self._ctx.unreadable(flow, _NOT_LISTED, error)
            else:
                self._ctx.warn(_NOT_LISTED, f"{'.'.join(path)}: {error}")
            self._unreadable_flows.add(flow)
            return
        for routine in routines:
            job = _Job(make_urn("dataJob", flow, _job_id(routine)), (*path, routine.name), routine)
            if pattern.allows(self._name(job)):
                jobs.append(job)
            else:
                self._ctx.filtered(job.urn, denied=pattern.denies(self._name(job)))
        if jobs:
            database = self._reader.container_unit(path[:1]).urn
            info = {"dataFlowInfo": {"name": name, "customProperties": {}}}
            aspects = info | self._placement("Procedures Container", database)
            # The flow is named after its schema, and so is renamed with it.
            home = self._reader.container_id(path)
            yield WorkUnit(flow, aspects, system_id=home and f"{home}/routines")
        yield from (self._unit(job, parent) for job in jobs)
        self._jobs += jobs

    def settle_missing(self) -> None:
        """Keep the earlier jobs that this run has not looked for, and their flows."""
        ctx, flows = self._ctx, dict[str, bool]()
        listed = {job.urn for job in self._jobs}
        for urn, parent in ctx.listed_earlier() if self._has_routines else ():
            if entity_type_of(urn) != "dataJob" or urn in listed:
                continue
            flow, container = split_urn(urn)[1][0], parent or ""
            mark = ctx.mark_of(urn) or ctx.mark_of(container)
            is_hidden = not ctx.container(container) and ctx.kept_parts(container)
            if mark == "denied":
                continue
            if mark == "kept" or flow in self._unreadable_flows:
                ctx.keep(urn)
                flows[flow] = True
            elif mark or is_hidden or not self._config.include_stored_procedures:
                ctx.filtered(urn)
                flows.setdefault(flow, False)
        for flow in flows.keys() - {split_urn(urn)[1][0] for urn in listed}:
            if flows[flow]:
                ctx.keep(flow)
            else:
                ctx.filtered(flow)

    def lineage(self, options: Options, views: Views) -> Iterator[WorkUnit]:
        """Yield a unit with what each job reads, writes and calls."""
        readable = [(job, sql) for job in self._jobs if (sql := job.routine.definition)]
        if not readable:
            return
        language = Engine(options, views.known, self._ctx._executor, self._ctx).language
        by_name: dict[str, list[str]] = defaultdict(list)
        for job in self._jobs:
            by_name[self._name(job).lower()].append(job.urn)
        for job, sql in readable:
            # Tracing meets the same fault, and reports it.
            with suppress(Exception):
                add_routine(language, sql, job.defaults)
        for job, sql in readable:
            statements = job.routine.triggers or [sql]
            traced = [_traced(language, each, job.defaults) for each in statements]
            needed = views.by_urn(job.routine.reads, job.path, self._reader.name_parts)
            traced.append(RoutineLineage(reads={urn: sorted(needed[urn]) for urn in needed}))
            self._report(job, traced)
            names = {".".join(call).lower() for each in traced for call in each.calls}
            # Of several with one name, it is not known which is called.
            called = {urns[0] for name in names if len(urns := by_name.get(name, [])) == 1}
            body = input_output(traced, self._completed(job, traced))
            body["inputDatajobs"] = sorted(called - {job.urn})
            yield WorkUnit(job.urn, {"dataJobInputOutput": body})

    def _name(self, job: _Job) -> str:
        return ".".join(job.path[-self._reader.name_parts :])

    def _unit(self, job: _Job, parent: str) -> WorkUnit:
        routine, subtype = job.routine, _SUBTYPES[job.routine.kind]
        info: Json = {"name": routine.name, "type": {"string": subtype}, "customProperties": {}}
        if routine.description:
            info["description"] = routine.description
        unit = WorkUnit(job.urn, {"dataJobInfo": info} | self._placement(subtype, parent))
        unit.system_id = routine.system_id
        if routine.definition:
            statement = {"value": routine.definition.strip(), "language": "SQL"}
            unit.aspects["dataTransformLogic"] = {"transforms": [{"queryStatement": statement}]}
        else:
            message = (
                "A procedure's SQL cannot be read; the login may lack a right, as SHOW_ROUTINE"
            )
            self._ctx.warn(message, self._name(job))
            for aspect in ("dataTransformLogic", "dataJobInputOutput"):
                self._ctx.keep(job.urn, aspect=aspect)
        return unit

    def _placement(self, subtype: str, parent: str) -> Json:
        return {
            "subTypes": {"typeNames": [subtype]},
            "container": {"container": parent},
            "dataPlatformInstance": platform_aspect(self._namer.platform, self._namer.instance),
        }

    def _report(self, job: _Job, traced: list[RoutineLineage]) -> None:
        problems = dict.fromkeys(problem for each in traced for problem in each.problems)
        untraced = dict.fromkeys(name for each in traced for name in each.untraced)
        for message, details in (
            ("Part of a procedure or function cannot be traced", problems),
            ("Some columns that a procedure writes cannot be traced for certain", untraced),
        ):
            if details:
                self._ctx.warn(message, f"{self._name(job)}: {'; '.join(details)}")

    def _completed(self, job: _Job, traced: list[RoutineLineage]) -> dict[str, str]:
        """Return the full URNs of tables that no schema on the search path has yet.

        The routine would make them in the first.
        """
        urn, first = self._namer.urn, (*job.path[:-2], job.defaults.schemas[0])
        names = {name for each in traced for name in each.incomplete_names}
        return {urn([name]): urn((*first, name)[-self._reader.name_parts :]) for name in names}


def _traced(language: Language, sql: str, defaults: Defaults) -> RoutineLineage:
    """Trace a routine. An unforeseen error costs only its lineage, and its text may quote SQL."""
    try:
        return trace_routine(language, sql, defaults)
    except Exception as error:
        return RoutineLineage(problems=[f"tracing ended in a {type(error).__name__}"])


def _job_id(routine: Routine) -> str:
    if not routine.signature:
        return routine.name
    return f"{routine.name}_{guid({'argument_signature': routine.signature})}"
