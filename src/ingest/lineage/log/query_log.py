"""Gives plugins the lineage and usage in a history of executed statements."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import TypeVar

from ingest.api.context import Context
from ingest.api.errors import IngestError
from ingest.api.work_unit import WorkUnit
from ingest.io.times import DAY
from ingest.lineage.dialects import TSQLS
from ingest.lineage.double_quotes import with_single_quoted_strings
from ingest.lineage.engine import Engine
from ingest.lineage.log.config import LogConfig
from ingest.lineage.log.executions import Execution, JobExecution, in_order
from ingest.lineage.log.jobs import JobReplay
from ingest.lineage.log.recorder import Recorder
from ingest.lineage.log.routines import LoggedRoutines, register_step
from ingest.lineage.log.units import OUTPUTS
from ingest.lineage.results import ColumnEdge, Lineage, Write
from ingest.lineage.routines.summary import as_one
from ingest.lineage.routines.variables import Variables
from ingest.lineage.tables import Connection, Defaults, Find, Path, Tables, defaults_of
from ingest.lineage.text import Statements
from ingest.lineage.tracer import Options
from ingest.model.joins import among
from ingest.model.naming import Namer
from ingest.model.observation import UNDATED
from ingest.model.urn import PREFIX

_E = TypeVar("_E", bound=Execution)
_SECONDS_SINCE_1970 = range(10**9, 10**10)


class QueryLog:
    """Turns the statements that a platform ran into lineage, queries, operations and usage.

    The catalog adds each run's results to those of earlier runs, counts an execution once however
    often it is read, and expires old edges. Make one log in a run, and read it once.

    - `find` returns the schema for a dataset's URN. The default is `ctx.find_schema`.
    - `dialect` and `name_parts`, the number of parts in a full name, default to the platform's.
    - `temporary_names` are patterns for tables that lineage passes through.
    - `assume_insert_names` takes an unknown target's column names from the SELECT.
    - `lowercase_columns` puts columns' names in lower case.
    - `wants` tells by URN which tables get lineage and usage. Any table may be an upstream.
    - `denies` tells which tables are secret: a query on one counts, but its text is not stored.
    - `omit` may hold `lineage`, `view_lineage`, `usage`, `queries` and `query_usage`.
    """

    def __init__(
        self,
        ctx: Context,
        namer: Namer,
        config: LogConfig | None = None,
        *,
        find: Find | None = None,
        dialect: str | None = None,
        name_parts: int | None = None,
        temporary_names: Sequence[str] = (),
        assume_insert_names: bool = False,
        lowercase_columns: bool = False,
        wants: Callable[[str], bool] = lambda _: True,
        denies: Callable[[str], bool] = lambda _: False,
        omit: Collection[str] = (),
    ) -> None:
        if unknown := sorted(set(omit).difference(OUTPUTS)):
            raise ValueError(f"{unknown[0]!r} cannot be omitted; use any of {', '.join(OUTPUTS)}")
        config = config or LogConfig()
        options = Options(
            namer,
            dialect or "",
            name_parts,
            (*temporary_names,),
            mask=True,
            assume_insert_names=assume_insert_names,
            lowercase_columns=lowercase_columns,
            remotes=config.connection_to_platform_map,
        )
        engine = Engine(options, find or ctx.find_schema, ctx._executor, ctx)
        self._engine, self._ctx = engine, ctx
        self._recorder = Recorder(engine, namer, config, ctx, wants, denies, omit)
        self._routines = LoggedRoutines(
            engine.language, namer, ctx, mask_literals=config.mask_literals
        )
        self._rewrites_quotes = config.mask_literals and engine.dialect == "sqlite"
        self._defined_names: set[str] = set()
        self._time, self._seen_then = UNDATED, set[int]()

    def read(self, executions: Iterable[Execution]) -> Iterator[WorkUnit]:
        """Follow the executions in the order of their times, and then yield the work units."""
        with closing(self._recorder):
            ordered = in_order(self._plausible(executions))
            defined = self._engine.language.registry.recent
            scripts = ((each, self._split(each), None, moment) for moment, each in ordered)
            for execution, statements, _, moment in self._recorder.prefetch(scripts):
                if moment != self._time:
                    self._time, self._seen_then = moment, set()
                    self._routines.time = moment
                self._replay(execution, statements)
                if defined:
                    self._routines.note(execution.place)
            self._routines.report_unused()
            self._routines.save()
            yield from self._recorder.units(self._time)

    def read_jobs(self, jobs: Iterable[JobExecution], platform: str) -> Iterator[WorkUnit]:
        """Like `read`, for jobs that come once each and in order. `platform` is for messages."""
        with closing(self._recorder):
            # Each statement that a routine runs is a job too, so an unused one is not reported.
            JobReplay(self._recorder, self._ctx, platform).follow(self._plausible(jobs))
            yield from self._recorder.units()

    def _plausible(self, executions: Iterable[_E]) -> Iterator[_E]:
        """Leave out impossible times. One in the future would expire all of the lineage."""
        tomorrow = time.time() * 1000 + DAY
        for each in executions:
            if not isinstance(each.time, int) or each.time in _SECONDS_SINCE_1970:
                raise IngestError(f"The time in {each.place} should be milliseconds since 1970.")
            if 0 <= each.time <= tomorrow:
                yield each
            else:
                self._ctx.fail("An entry is malformed", f"{each.place}: its time is out of range")

    def _split(self, execution: Execution) -> Statements:
        statements = self._engine.lexer.statements(execution.sql)
        if not self._rewrites_quotes:
            return statements
        columns_of = partial(self._columns_of, defaults_of(execution.database, execution.schema))
        return [
            (text, shape if text == sql else self._engine.lexer.shape(text))
            for sql, shape in statements
            for text in [with_single_quoted_strings(sql, columns_of, self._defined_names)]
        ]

    def _columns_of(self, defaults: Defaults, name: Path) -> list[str] | None:
        """Return a table's known columns. Earlier statements have not been traced yet."""
        table, _ = self._engine.tables.locate(name, defaults)
        return [column.lower() for column in table.columns] if table.complete else None

    def _replay(self, execution: Execution, statements: Statements) -> None:
        recorder, connection = self._recorder, self._recorder.connections.of(execution, self._time)
        if self._engine.lexer.name in TSQLS:
            Variables(connection).clear()
        stated = execution.upstreams, execution.downstreams
        if execution.downstreams:
            # The statement is about the entry as a whole, however many statements that has.
            for sql, shape in statements[:-1]:
                self._engine.follow(sql, shape, connection)
            statements = statements[-1:] or [("", "")]
        origin = execution.time, execution.user, execution.session, execution.job
        entry = f"{(*origin, execution.database, execution.schema, *stated)}{execution.sql}"
        repeats = execution.time != UNDATED and hash(entry) in self._seen_then
        if repeats:
            # It still has its turn, as the order of writes counts, but is not counted again.
            execution.time = UNDATED
        elif execution.time != UNDATED:
            self._seen_then.add(hash(entry))
        is_relevant = False
        for number, (sql, shape) in enumerate(statements):
            recorder.rollbacks.note_statement(shape, execution)
            for inner, variant in enumerate(self._variants(sql, shape, execution, connection)):
                if variant:
                    identity = f"{number}.{inner}{entry}" if inner else f"{number}{entry}"
                    recorder.add_event(variant, identity, execution, self._time)
                    is_relevant = True
        if repeats and is_relevant:
            self._ctx.warn("An entry repeats another exactly, and counts once", execution.place)

    def _variants(
        self, sql: str, shape: str, execution: Execution, connection: Connection
    ) -> Sequence[int | None]:
        """Trace one statement of an entry, and register each query that it runs."""
        engine, recorder = self._engine, self._recorder
        if not execution.downstreams and engine.language.is_plain(shape):
            return (recorder.register(engine.run(sql, shape, connection), sql, shape, execution),)
        defaults, stated = connection.defaults, (execution.upstreams, execution.downstreams)
        steps = engine.follow(sql, shape, connection)
        if not execution.downstreams:
            return [register_step(recorder, step, execution) for step in steps]
        lineage = steps[0].lineage if len(steps) == 1 else as_one(steps)
        restated = partial(_as_stated, lineage, execution, engine.tables, defaults)
        return [recorder.register(lineage, sql, shape, execution, stated, restated)]


def _as_stated(
    parsed: Lineage, execution: Execution, tables: Tables, defaults: Defaults
) -> Lineage:
    """Return the tables that the log states, with whatever the SQL shows of their columns."""
    lineage = Lineage()

    def urns(names: tuple[str, ...]) -> list[str]:
        found = {name for name in names if name.startswith(PREFIX)}
        for name in set(names) - found:
            path = tuple(part.strip('"`[]') for part in name.split("."))
            table, complete = tables.locate(path, defaults)
            if table.content is None:
                found.add(table.urn)
                lineage.incomplete_names += [] if complete else [name]
        return sorted(found)

    upstreams = urns(execution.upstreams)
    lineage.reads = {urn: parsed.reads.get(urn, []) for urn in upstreams}
    shown = {write.table: write for write in parsed.writes}
    for table in urns(execution.downstreams):
        write = shown.get(table) or Write(table, "UNKNOWN")
        edges = [
            ColumnEdge(column, agreed, expression)
            for column, origins, expression in write.columns
            if (agreed := tuple(origin for origin in origins if origin[0] in upstreams))
        ]
        others = tuple(urn for urn in upstreams if urn != table)
        joins = among(write.joins, {table, *upstreams})
        lineage.writes.append(write._replace(upstreams=others, columns=tuple(edges), joins=joins))
    lineage.joins = parsed.joins
    lineage.dependencies = [each for each in parsed.dependencies if each.table in upstreams]
    lineage.uncertain = [u for u in upstreams if u in parsed.uncertain or u not in parsed.reads]
    return lineage
