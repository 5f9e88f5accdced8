"""Tasks, pipes and procedures as jobs, with DataHub's URNs for them and their SQL's lineage."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from ingest import (
    Context,
    Json,
    KnownDataset,
    Namer,
    WorkUnit,
    entity_type_of,
    guid,
    make_urn,
    platform_aspect,
    split_urn,
)
from ingest.lineage import RoutineLineage, SqlTracer, Write, upstream_lineage
from ingest.relational import ReadError
from ingest.sources.snowflake.config import SnowflakeConfig
from ingest.sources.snowflake.listing import Listing
from ingest.sources.snowflake.sql import Path, Row, literal, quoted, split_name
from ingest.sources.snowflake.stages import Stages


class _Kind(NamedTuple):
    noun: str
    """As in the options `include_NOUNs` and `NOUN_pattern`."""
    flow: str
    """Ends the id of a schema's flow."""
    flow_subtype: str
    subtype: str


_TASK = _Kind("task", "tasks", "Snowflake Task Group", "Snowflake Task")
_PIPE = _Kind("pipe", "pipes", "Snowflake Pipe Group", "Snowflake Pipe")
_PROCEDURE = _Kind("procedure", "stored_procedures", "Procedures Container", "Stored Procedure")
_PROPERTIES = ("state", "warehouse", "schedule", "condition", "signature", "language")


class _Job(NamedTuple):
    kind: _Kind
    schema: Path
    row: Row

    @property
    def name(self) -> str:
        return ".".join((*self.schema, self.row["name"]))

    @property
    def is_sql(self) -> bool:
        return bool(self.row.get("language", "SQL") == "SQL")


class Jobs:
    """Lists the jobs of each schema, and traces them once all tables are known."""

    def __init__(self, config: SnowflakeConfig, ctx: Context, stages: Stages) -> None:
        self._config, self._ctx, self._stages = config, ctx, stages
        self._jobs: dict[str, _Job] = {}
        """Those that the recipe takes, by URN."""
        self._procedures: dict[str, _Job] = {}
        """All that a job may call."""

    def read(self, listing: Listing, schema: str) -> None:
        """Take note of a schema's jobs."""
        config, ctx, path = self._config, self._ctx, (listing.database, schema)
        for kind in (_TASK, _PIPE, _PROCEDURE):
            flow, pattern = self._flow_urn(kind, path), getattr(config, f"{kind.noun}_pattern")
            is_included = getattr(config, f"include_{kind.noun}s")
            if not (is_included or (kind is _PROCEDURE and config.include_tasks)):
                continue
            try:
                rows = listing.objects(f"{kind.noun.upper()}S", schema)
            except ReadError as error:
                message = f"A schema's {kind.noun}s cannot be listed"
                ctx.unreadable(flow, message, f"{'.'.join(path)}: {error}")
                continue
            jobs = {self._urn(job): job for job in (_Job(kind, path, row) for row in rows)}
            if kind is _PROCEDURE:
                self._procedures |= jobs
            taken = {urn: job for urn, job in jobs.items() if pattern.allows(job.name)}
            if not is_included:
                taken = {}
            self._jobs |= taken
            for urn in jobs.keys() - taken.keys():
                ctx.filtered(urn, denied=pattern.denies(jobs[urn].name))
            if jobs and not taken:
                ctx.filtered(flow, denied=all(pattern.denies(job.name) for job in jobs.values()))

    def units(
        self,
        namer: Namer,
        find: Callable[[str], KnownDataset | None],
        container_urn: Callable[[Path], str],
    ) -> Iterator[WorkUnit]:
        """Yield the jobs, and a flow for those of each kind and schema."""
        self._keep_unlisted()
        if not self._jobs:
            return
        remotes = self._config.connection_to_platform_map
        tracer = SqlTracer(self._ctx, namer, find=find, remotes=remotes)
        for job in self._procedures.values():
            if job.is_sql and job.row["definition"]:
                # Tracing meets the same fault, and reports it.
                with suppress(Exception):
                    tracer.add_routine(self._sql(job), database=job.schema[0], schema=job.schema[1])
        for kind, schema in sorted({(job.kind, job.schema) for job in self._jobs.values()}):
            info = {"name": f"{'.'.join(schema)} {kind.noun.title()}s", "customProperties": {}}
            placement = self._placement(kind.flow_subtype, container_urn(schema))
            yield WorkUnit(self._flow_urn(kind, schema), {"dataFlowInfo": info} | placement)
        for urn, job in self._jobs.items():
            yield self._unit(urn, job, tracer, container_urn(job.schema))

    def _keep_unlisted(self) -> None:
        """Keep the earlier jobs whose list cannot be read, or whose schema is hidden."""
        ctx = self._ctx
        for urn, parent in ctx.listed_earlier():
            if (entity_type := entity_type_of(urn)) not in ("dataFlow", "dataJob"):
                continue
            flow = split_urn(urn)[1][0] if entity_type == "dataJob" else urn
            is_hidden = parent and not ctx.container(parent) and ctx.kept_parts(parent)
            if is_hidden or ctx.mark_of(flow) == "kept":
                ctx.keep(urn)

    def _unit(self, urn: str, job: _Job, tracer: SqlTracer, parent: str) -> WorkUnit:
        row, kind = job.row, job.kind
        info: Json = {
            "name": row["name"],
            "type": {"string": kind.subtype if kind is _PROCEDURE else "COMMAND"},
            "customProperties": {key: str(row[key]) for key in _PROPERTIES if row.get(key)},
        }
        if row["comment"]:
            info["description"] = row["comment"]
        aspects = {"dataJobInfo": info} | self._placement(kind.subtype, parent)
        if not job.is_sql:
            self._ctx.warn("A procedure is not written in SQL, so it is not traced", job.name)
        elif not row["definition"]:
            self._ctx.warn(f"A {kind.noun}'s SQL is hidden from the role", job.name)
            for aspect in ("dataTransformLogic", "dataJobInputOutput"):
                self._ctx.keep(urn, aspect=aspect)
        else:
            statement = {"value": row["definition"].strip(), "language": "SQL"}
            aspects["dataTransformLogic"] = {"transforms": [{"queryStatement": statement}]}
            earlier = (job._replace(row={"name": name}) for name in _predecessors(row))
            aspects["dataJobInputOutput"] = _input_output(self._traced(job, tracer)) | {
                "inputDatajobs": sorted(map(self._urn, earlier))
            }
        return WorkUnit(urn, aspects)

    def _sql(self, job: _Job) -> str:
        """Return the SQL to trace. Snowflake gives a procedure's body without its header."""
        body = self._stages.resolved(job.row["definition"].strip(), job.schema)
        if job.kind is not _PROCEDURE:
            return body
        header = f"{quoted(*job.schema, job.row['name'])}{job.row['signature']}"
        text = literal(body) if "$$" in body else f"$${body}$$"
        return f"CREATE PROCEDURE {header} RETURNS VARCHAR LANGUAGE SQL AS {text}"

    def _traced(self, job: _Job, tracer: SqlTracer) -> RoutineLineage:
        sql, noun = self._sql(job), job.kind.noun
        try:
            traced = tracer.trace_routine(sql, database=job.schema[0], schema=job.schema[1])
        except Exception as error:
            # Its text may quote the SQL.
            traced = RoutineLineage(problems=[f"tracing ended in a {type(error).__name__}"])
        for message, details in (
            (f"Part of a {noun} cannot be traced", traced.problems),
            (f"Some columns that a {noun} writes cannot be traced for certain", traced.untraced),
        ):
            if details:
                self._ctx.warn(message, f"{job.name}: {'; '.join(details)}")
        return traced

    def _placement(self, subtype: str, parent: str) -> Json:
        return {
            "subTypes": {"typeNames": [subtype]},
            "container": {"container": parent},
            "dataPlatformInstance": platform_aspect("snowflake", self._config.platform_instance),
        }

    def _flow_urn(self, kind: _Kind, schema: Path) -> str:
        config = self._config
        name = config.folded(".".join((*schema, kind.flow)))
        flow = f"{config.platform_instance}.{name}" if config.platform_instance else name
        return make_urn("dataFlow", "snowflake", flow, config.env)

    def _urn(self, job: _Job) -> str:
        name = job.row["name"]
        if job.kind is _PROCEDURE:
            name += f"_{guid({'argument_signature': job.row['signature']})}"
        else:
            name = self._config.folded(name)
        return make_urn("dataJob", self._flow_urn(job.kind, job.schema), name)


def _predecessors(row: Row) -> list[str]:
    """Return the bare names of the tasks that come before one. They are always in its schema."""
    given = row.get("predecessors") or "[]"
    names = json.loads(given) if given.startswith("[") else [given]
    return [split_name(name)[-1] for name in names]


def _input_output(traced: RoutineLineage) -> Json:
    writes = traced.writes
    edges = [e for write in writes for e in upstream_lineage(write).get("fineGrainedLineages", ())]
    inputs = sorted({*traced.reads, *(urn for w in writes for urn in w.upstreams)})
    joining = upstream_lineage(Write("", "UNKNOWN", tuple(inputs), joins=traced.joins))
    joins = [
        {"destinationUrn": edge["dataset"], "properties": edge["properties"]}
        for edge in joining["upstreams"]
        if "properties" in edge
    ]
    return {
        "inputDatasets": inputs,
        **({"inputDatasetEdges": joins} if joins else {}),
        "outputDatasets": sorted({write.table for write in writes}),
        **({"fineGrainedLineages": edges} if edges else {}),
    }
