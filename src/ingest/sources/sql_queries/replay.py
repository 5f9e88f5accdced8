"""Running a log's statements through the engine, connection by connection."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial

from ingest import Context, Namer, WorkUnit
from ingest.lineage.double_quotes import with_single_quoted_strings
from ingest.lineage.engine import Engine
from ingest.lineage.log.config import LogConfig
from ingest.lineage.log.connections import Connections, defaults_of
from ingest.lineage.log.executions import Execution, in_order
from ingest.lineage.log.recorder import Recorder
from ingest.lineage.tables import Defaults, Path
from ingest.lineage.text import Statements
from ingest.lineage.tracer import Question
from ingest.model.observation import UNDATED
from ingest.sources.sql_queries.stated import as_stated


class QueryLog:
    def __init__(self, engine: Engine, namer: Namer, config: LogConfig, ctx: Context) -> None:
        self._engine, self._ctx = engine, ctx
        self._recorder = Recorder(engine, namer, config, ctx)
        self._rewrites_quotes = config.mask_literals and engine.dialect == "sqlite"
        self._defined_names: set[str] = set()
        self._connections = Connections()
        self._time, self._seen_then = UNDATED, set[int]()

    def read(self, executions: Iterable[Execution]) -> Iterator[WorkUnit]:
        with closing(self._recorder):
            entries = ((time, each, self._split(each)) for time, each in in_order(executions))
            for time, execution, statements in self._engine.ahead(entries, self._questions):
                if time != self._time:
                    self._time, self._seen_then = time, set()
                self._replay(execution, statements)
            yield from self._recorder.units(self._time)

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
        """By the catalog alone: statements are split before the earlier ones have been traced."""
        table, _ = self._engine.tables.locate(name, defaults)
        return [column.lower() for column in table.columns] if table.complete else None

    def _questions(self, entry: tuple[int, Execution, Statements]) -> Iterator[Question]:
        _, execution, statements = entry
        defaults = defaults_of(execution.database, execution.schema)
        return self._recorder.questions(statements, defaults)

    def _replay(self, execution: Execution, statements: Statements) -> None:
        recorder, connection = self._recorder, self._connections.of(execution, self._time)
        stated = execution.upstreams, execution.downstreams
        if execution.downstreams:
            # The statement is about the entry as a whole, however many statements that has.
            for sql, shape in statements[:-1]:
                recorder.trace(sql, shape, connection)
            statements = statements[-1:] or [("", "")]
        origin = execution.time, execution.user, execution.session, execution.job
        entry = f"{(*origin, execution.database, execution.schema, *stated)}{execution.sql}"
        repeats = execution.time != UNDATED and hash(entry) in self._seen_then
        if repeats:
            # It still has its turn, as the order of writes counts, but is not counted again.
            execution.time = UNDATED
        elif execution.time != UNDATED:
            self._seen_then.add(hash(entry))
        has_bearing = False
        for number, (sql, shape) in enumerate(statements):
            defaults = connection.defaults
            lineage = recorder.trace(sql, shape, connection)
            restated = None
            if execution.downstreams:
                restated = partial(as_stated, lineage, execution, self._engine.tables, defaults)
            if reading := recorder.reading(lineage, sql, shape, execution, stated, restated):
                recorder.add_event(reading, f"{number}{entry}", execution, self._time)
                has_bearing = True
        if repeats and has_bearing:
            self._ctx.warn("An entry repeats another exactly, and counts once", execution.place)
