"""Following jobs through the SQL engine, and falling back on what BigQuery says that they read."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property, lru_cache

from ingest import Context, KnownDataset, WorkUnit, dataset_name, make_urn
from ingest.lineage.effects import Destination, Operation
from ingest.lineage.engine import Engine
from ingest.lineage.lineage import Lineage, Write
from ingest.lineage.log.connections import Connections, defaults_of
from ingest.lineage.log.executions import Execution
from ingest.lineage.log.recorder import Recorder
from ingest.lineage.log.units import Output
from ingest.lineage.settle import lasting
from ingest.lineage.tables import UNSEEN_TEMPORARY, Connection, Defaults, Path, table_of
from ingest.lineage.text import Statements
from ingest.lineage.tracer import Question
from ingest.lineage.values import OPAQUE, Table
from ingest.model.naming import shard_family
from ingest.sources.bigquery.access import quoted
from ingest.sources.bigquery.audit.job import Job, split_table
from ingest.sources.bigquery.audit.journal import Journal
from ingest.sources.bigquery.audit.temporaries import Temporaries, connection_of
from ingest.sources.bigquery.config import SharedConfig
from ingest.sources.bigquery.storage import storage_urns

_OPERATIONS: dict[str, Operation] = {
    **dict.fromkeys(("SELECT", "INSERT", "LOAD"), "INSERT"),
    **dict.fromkeys(("UPDATE", "MERGE"), "UPDATE"),
    **dict.fromkeys(("DELETE", "TRUNCATE"), "DELETE"),
    "CREATE": "CREATE",
    "ALTER": "ALTER",
    "DROP": "DROP",
}
_CUT_OFF = Lineage(problem="the log has only the start of it")
_NO_SQL = Lineage(problem="the log does not have it")
_THROUGH_FUNCTION = Lineage(problem="it reads its tables through a function")
_LOAD = Lineage()
_FALLING_BACK = "A job's SQL cannot be traced, so the tables that BigQuery lists for it are used"


def job_units(
    jobs: Iterable[Job],
    config: SharedConfig,
    find: Callable[[str], KnownDataset | None],
    was_taken: Callable[[str], bool | None],
    ctx: Context,
    *,
    views: bool = True,
) -> Iterator[WorkUnit]:
    """`was_taken` overrules the recipe's patterns for a table of which the kind is known.

    Without `views`, their lineage is left to their definitions.
    """
    journal = Journal(jobs, ctx)
    replay = _Replay(journal, config, find, was_taken, ctx, views)
    with closing(replay.recorder):
        replay.follow_all()
        yield from replay.recorder.units()
    # An input that failed has not moved its mark, and no other failure so far concerns the marks.
    ctx.checkpoint()


@lru_cache(10_000)
def _user(email: str) -> str:
    """As DataHub names the users in BigQuery's jobs."""
    return make_urn("corpuser", email.partition("@")[0].strip() or email)


@lru_cache(10_000)
def _lasting_destination(name: str, replaces: bool) -> Destination:
    return Destination(split_table(name), replaces)


class _Replay:
    def __init__(
        self,
        journal: Journal,
        config: SharedConfig,
        find: Callable[[str], KnownDataset | None],
        was_taken: Callable[[str], bool | None],
        ctx: Context,
        views: bool,
    ) -> None:
        self._journal, self._config, self._ctx = journal, config, ctx
        self._known, self._was_taken = find, was_taken
        self._temporaries = Temporaries(config.temp_table_dataset_prefix)
        self._engine = Engine(
            config.namer,
            self._find,
            temporary_names=[rf".*\.{re.escape(config.temp_table_dataset_prefix)}[^.]*\.[^.]*$"],
            mask=True,
            lowercase_columns=config.convert_column_urns_to_lowercase,
            executor=ctx._executor,
        )
        included: dict[Output, bool] = {
            "lineage": config.include_table_lineage,
            "view_lineage": views,
            "usage": config.include_usage_statistics,
            "queries": config.include_queries,
            "query_usage": config.include_query_usage_statistics,
        }
        omit = [output for output, wanted in included.items() if not wanted]
        self._connections = Connections()
        self.recorder = Recorder(
            self._engine, config.namer, config, ctx, self._wants, omit, self._denies
        )

    def follow_all(self) -> None:
        split = self._engine.lexer.statements
        scripts = (
            (job, split(job.sql) if job.kind == "query" and not job.truncated else [])
            for job in self._journal
        )
        for job, statements in self._engine.ahead(scripts, self._questions):
            self._follow(job, statements)

    def _questions(self, script: tuple[Job, Statements]) -> Iterator[Question]:
        job, statements = script
        defaults = defaults_of(*_default_place(job))
        return self.recorder.questions(statements, defaults, self._destination(job))

    def _follow(self, job: Job, statements: Statements) -> None:
        temporaries = self._temporaries.of(job)
        session = connection_of(job, temporaries)
        execution = Execution(
            job.sql,
            job.place,
            job.end,
            job.user and _user(job.user),
            session,
            None,
            *_default_place(job),
        )
        execution.login = job.user
        connection = self._connections.of(execution, job.end)
        for name in temporaries:
            # One that was made before the log starts must not pass for a table of the same name.
            connection.temporary.setdefault(("", split_table(name)[2].lower()), UNSEEN_TEMPORARY)
        if job.files:
            connection = self._with_files(job, connection)
        if job.kind == "query":
            readings = self._query(job, statements, execution, connection)
        else:
            readings = [self._transfer(job, execution, connection)]
        for number, reading in enumerate(readings):
            if reading:
                self.recorder.add_event(
                    reading, f"{job.project}:{job.id}:{number}", execution, job.end
                )

    def _with_files(self, job: Job, connection: Connection) -> Connection:
        """A job may define tables over files, for itself alone."""
        tables = {
            ("", name.lower()): Table("", content=OPAQUE, sources=self._files(uris))
            for name, uris in job.files
        }
        return replace(connection, temporary=connection.temporary | tables)

    def _files(self, uris: Iterable[str]) -> frozenset[Table]:
        return frozenset(map(Table, storage_urns(uris, self._config)))

    def _query(
        self, job: Job, statements: Statements, execution: Execution, connection: Connection
    ) -> list[int | None]:
        if job.truncated or not job.sql:
            lineage, shape = _CUT_OFF if job.sql else _NO_SQL, self._engine.lexer.shape(job.sql)
            return [self._fall_back(job, execution, connection, lineage, job.sql, shape)]
        if not statements:
            return []
        *earlier, (sql, shape) = statements
        readings = []
        for each in earlier:
            traced = self.recorder.trace(*each, connection)
            readings.append(self.recorder.reading(traced, *each, execution))
        into = self._destination(job)
        lineage = self.recorder.trace(sql, shape, connection, into)
        if lineage.incomplete_names and (defaults := _defaults_for(lineage, job)):
            given, connection.defaults = connection.defaults, defaults
            lineage = self.recorder.trace(sql, shape, connection, into)
            connection.defaults = given
        if not (lineage.reads or lineage.problem) and self._has_unseen_inputs(job, lineage):
            lineage = _THROUGH_FUNCTION
        if (lineage.problem or lineage.incomplete_names) and not earlier:
            return [self._fall_back(job, execution, connection, lineage, sql, shape)]
        return [*readings, self.recorder.reading(lineage, sql, shape, execution)]

    def _has_unseen_inputs(self, job: Job, lineage: Lineage) -> bool:
        if job.statement_type not in ("SELECT", "INSERT", "CREATE_TABLE_AS_SELECT"):
            return False
        written = {write.table for write in lineage.writes}
        names = (name for name in job.inputs if not self._temporaries.is_hidden(name))
        tables = (self._engine.tables.lookup_lasting(split_table(n), Defaults()) for n in names)
        unseen = any(table.content is None and table.urn not in written for table in tables)
        has_effect = bool(written) or job.statement_type == "SELECT"
        return unseen and has_effect and not any(write.upstreams for write in lineage.writes)

    def _destination(self, job: Job) -> Destination | None:
        """Where a SELECT's rows go. A table of anonymous results counts only if a job reads it."""
        name = job.destination
        if not name or (self._temporaries.is_hidden(name) and name not in self._journal.inputs):
            return None
        if "._" not in name:
            return _lasting_destination(name, job.replaces)
        return Destination(self._temporaries.path(name, job), job.replaces)

    def _fall_back(
        self,
        job: Job,
        execution: Execution,
        connection: Connection,
        failed: Lineage,
        sql: str,
        shape: str,
    ) -> int | None:
        tables = self._engine.tables
        inputs = [tables.lookup(self._temporaries.path(n, job), connection) for n in job.inputs]
        verb = job.statement_type.partition("_")[0] or "SELECT"
        operation = (
            "CREATE" if verb == "SELECT" and job.replaces else _OPERATIONS.get(verb, "UNKNOWN")
        )
        sources = frozenset() if operation in ("DELETE", "DROP") else lasting(inputs)
        into = self._destination(job)
        writes = self._write(into.name, operation, sources, connection) if into else []
        reads = [table.urn for table in inputs if table.content is None]

        def listed() -> Lineage:
            cause = failed.problem or f"no dataset is given for {failed.incomplete_names[0]}"
            self._ctx.warn(_FALLING_BACK, f"{job.place}: {cause}")
            return Lineage(writes, {urn: [] for urn in reads})

        variant = hash((shape, *reads, *writes))
        return self.recorder.reading(failed, sql, shape, execution, variant, listed)

    def _write(
        self, name: Path, operation: Operation, sources: frozenset[Table], connection: Connection
    ) -> list[Write]:
        """A write of which only the tables are known. To a temporary table, it is only noted."""
        tables = self._engine.tables
        target = tables.lookup(name, connection)
        if target.content is not None:
            kept = frozenset() if operation == "CREATE" else target.sources
            tables.make_opaque(name, sources | kept, connection)
            return []
        urns = {source.urn for source in sources}
        supersedes = operation == "CREATE" and target.urn not in urns and tables.is_whole(name)
        return [
            Write(
                target.urn,
                operation,
                tuple(sorted(urns - {target.urn})),
                (),
                supersedes and bool(urns),
            )
        ]

    def _transfer(self, job: Job, execution: Execution, connection: Connection) -> int | None:
        """A copy or a load, which writes a table and is no query."""
        into = self._destination(job)
        if into is None:
            return None
        if job.truncated:
            self._ctx.warn("The log has only some of a job's sources", job.place)
        if job.kind == "load" or not job.inputs:
            operation: Operation = "CREATE" if into.replaces else "INSERT"
            writes = self._write(into.name, operation, self._files(job.inputs), connection)
            loaded = Lineage([write._replace(kind="COPY") for write in writes])
            return self.recorder.reading(_LOAD, "", "", execution, (*writes,), lambda: loaded)
        selects = (f"SELECT * FROM {quoted(*split_table(name))}" for name in job.inputs)
        sql = " UNION ALL ".join(selects)
        lineage = self.recorder.trace(sql, sql, connection, into)
        copied = Lineage([write._replace(kind="COPY") for write in lineage.writes])
        return self.recorder.reading(lineage, "", "", execution, "copy", lambda: copied)

    def _find(self, urn: str) -> Table | None:
        known = self._known(urn)
        if known:
            return table_of(
                KnownDataset(urn, known.columns, known.plain)
                if self._config.convert_urns_to_lowercase
                else known
            )
        # A job that used a table of this very name shows that it is no family of shards.
        name = dataset_name(urn)
        return (
            Table(urn, plain=True)
            if name in self._journal.tables and not shard_family(name)
            else None
        )

    def _wants(self, urn: str) -> bool:
        if (taken := self._was_taken(urn)) is not None:
            return taken
        config, name = self._config, dataset_name(urn)
        *place, _ = split_table(name)
        if len(place) != 2:
            return False
        in_scope = config.allows_project(place[0]) and config.allows_dataset(*place)
        return in_scope and config.table_pattern.allows(name) and not self._denies(urn)

    def _denies(self, urn: str) -> bool:
        if self._was_taken(urn) is not None:
            return self._ctx.mark_of(urn) == "denied"
        config, name = self._config, dataset_name(urn)
        *place, _ = split_table(name)
        if len(place) != 2 or not urn.startswith(config.namer.ends()[0]):
            return False
        newest = self._newest_shards.get(urn, name)
        return config.denies_dataset(*place) or config.table_pattern.denies(name, newest)

    @cached_property
    def _newest_shards(self) -> dict[str, str]:
        """For each family, the newest shard that a job used."""
        namer, shards = self._config.namer, sorted(filter(shard_family, self._journal.tables))
        return {namer.urn_among(split_table(name), self._known): name for name in shards}


def _default_place(job: Job) -> tuple[str, str | None]:
    project, _, dataset = (job.default_dataset or "").rpartition(".")
    return project or job.project, dataset or None


def _defaults_for(lineage: Lineage, job: Job) -> Defaults | None:
    """The job history omits the default dataset, but only one may hold all of the bare names."""
    paths = [split_table(name) for name in (*job.inputs, *filter(None, [job.destination]))]
    places = set.intersection(
        *({path[:2] for path in paths if path[2] == name} for name in lineage.incomplete_names)
    )
    if len(places) != 1:
        return None
    project, dataset = places.pop()
    return Defaults(project, (dataset,))
