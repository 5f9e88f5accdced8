"""A reader whose history is the server's counts of statements."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any

from sqlalchemy import URL

from ingest import Context, IngestError, KnownDataset, WorkUnit
from ingest.lineage import Execution
from ingest.relational import ReadError, Table
from ingest.sources.sql.history import mysql, postgres
from ingest.sources.sql.history.config import HistoryConfig
from ingest.sources.sql.history.counters import Calls, Counters, Entry, Snapshot, has_counts
from ingest.sources.sql.history.statements import (
    Relations,
    Statement,
    Uncertain,
    completed,
    is_traced,
    names_system_schema,
    temporary_names,
)
from ingest.sources.sql.source import SqlReader

_OWN = "ingest_profile"
_OWN_START = re.compile(rf"SELECT \S+ AS `?{_OWN}`? ?,")
_SKIPPED = "A statement is skipped"
_CUT = {
    "mysql": "A statement may be cut, so it is skipped; "
    "raise max_digest_length and performance_schema_max_digest_length",
    "postgres": "The server has lost a statement's text, so it is skipped",
}
_AS_SQL = {"mysql": mysql.as_sql, "postgres": postgres.as_sql}
_Counted = tuple[Statement, Execution]


class HistoryReader(SqlReader):
    """Gives each statement as one execution, which weighs as much as its new calls."""

    config: HistoryConfig
    # The estimates go on changing after the last write.
    dates_every_change = False

    def __init__(
        self, platform: str, config: HistoryConfig, ctx: Context, url: URL, database: str
    ) -> None:
        # A copy, since `history` may turn operations off for one run.
        super().__init__(platform, config.model_copy(), ctx, url, database)
        self._language = "postgres" if platform == "postgres" else "mysql"
        self._databases_read = set[str]()
        self._widths: dict[tuple[str, str], int] = {}
        self._ignores_state = ctx.run.stateful.ignore_old_state or ctx.run.stateful.ignore_new_state
        if self._ignores_state:
            # The same calls would be added in each run.
            self.history_omits = ("usage",)

    def add_statistics(self, path: tuple[str, ...], tables: dict[str, Table]) -> None:
        wanted = self.config.include_table_statistics
        if tables and (self.ctx.run.target == "catalog" if wanted is None else wanted):
            try:
                self.request(partial(self.catalog.add_statistics, path[-1], tables))
            except ReadError as error:
                self.ctx.warn("Row counts cannot be read", f"{'.'.join(path)}: {error}")

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """Return the server's counts, or raise `ReadError` with what it takes to see them."""

    @abstractmethod
    def relations(self, database: str | None) -> Relations:
        """Return the tables that a statement in this database may name."""

    def tables(self, path: tuple[str, ...]) -> list[Table]:
        found = super().tables(path)
        self._databases_read.add(path[0])
        return found

    def describe(self, path: tuple[str, ...], tables: Sequence[Table]) -> Iterator[Table]:
        for table in super().describe(path, tables):
            if self._language == "mysql":
                self._widths[path[-1], table.name] = len(table.columns)
            yield table

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        """Mark a profile's query with a first column, as a digest has no comments."""
        if not sql.startswith("SELECT "):
            return super().query(sql)
        rows = super().query(sql.replace("SELECT ", f"SELECT 0 AS {_OWN}, ", 1))
        return [row[1:] for row in rows]

    def history(self) -> Iterator[Execution]:
        config, ctx = self.config, self.ctx
        try:
            snapshot = self.snapshot()
        except (ReadError, IngestError) as error:
            # For any other sink, a look at the state would make a local catalog.
            if config.asks_for_history or (ctx.run.target == "catalog" and has_counts(ctx.state)):
                ctx.warn("The server's counts of statements cannot be read", _with_remedy(error))
            return
        try:
            state = ctx.state
        except (IngestError, OSError) as error:
            ctx.warn("There is no place to keep the server's counts, so they are not read", error)
            return
        # Only the catalog adds up usage. Elsewhere a bucket's figure replaces the one before.
        bucket = None if ctx.run.target == "catalog" else config.usage.bucket
        counters = Counters(state, snapshot, self._databases_read, bucket)
        if snapshot.hidden and (config.asks_for_history or counters.is_newly_hidden):
            ctx.warn("Some statements are hidden", snapshot.hidden)
        if snapshot.overflow:
            ctx.warn("The server does not count some statements", snapshot.overflow)
        if config.include_query_lineage is False:
            ctx.warn("Usage comes with lineage, so `include_query_lineage: false` has no effect")
        if self._ignores_state:
            ctx.warn("The recipe ignores the state, so the server's counts give no usage")
        if (counters.has_backlog or self._ignores_state) and not snapshot.is_dated:
            # These writes may be months old, and would make each table look fresh.
            config.usage = config.usage.model_copy(update={"include_operational_stats": False})
        counted = self._without_rivals([*self._counted(snapshot, counters)])
        # A table is made before it is filled.
        for _, execution in sorted(counted, key=lambda each: not each[0].creates):
            yield execution

    def log_units(
        self, find: Callable[[str], KnownDataset | None], was_taken: Callable[[str], bool | None]
    ) -> Iterable[WorkUnit]:
        """Save the counts even if a table has failed, or the next run would add them again."""
        self.ctx.checkpoint(final=True)
        return ()

    def _counted(self, snapshot: Snapshot, counters: Counters) -> Iterator[_Counted]:
        """Yield the statements that have run since the last count, and count them."""
        room = self.config.max_queries_to_extract or len(snapshot.entries)
        unreachable = set[str | None]()

        @cache
        def relations(database: str | None) -> Relations:
            texts = (entry.text for entry in snapshot.entries if entry.database == database)
            temporary = temporary_names(texts)
            return self.relations(database)._replace(temporary=temporary, widths=self._widths)

        for entry in sorted(snapshot.entries, key=counters.new_calls, reverse=True):
            has_run, earlier = counters.new_calls(entry) > 0, counters.earlier_calls(entry)
            sql = self._wanted_sql(entry) if has_run or earlier else None
            if sql is None or entry.database in unreachable:
                continue
            place = f"{snapshot.place} {entry.id}"
            if entry.may_be_cut:
                self.ctx.warn(_CUT[self._language], place)
                counters.skip(entry)
                continue
            try:
                statement = completed(sql, self._language, partial(relations, entry.database))
            except (ReadError, IngestError) as error:
                message = "A database's statements wait for a later run"
                self.ctx.warn(message, f"{entry.database}: {error}")
                unreachable.add(entry.database)
                continue
            except Uncertain as reason:
                if has_run:
                    self.ctx.warn(_SKIPPED, f"{place}: {reason}")
                counters.skip(entry)
                continue
            if statement is None:
                continue
            if earlier:
                yield statement, _execution(statement, entry, place, earlier, "earlier")
            if has_run and room:
                room -= 1
                job = f"{entry.since} {entry.calls}"
                yield statement, _execution(statement, entry, place, counters.take(entry), job)
            elif has_run:
                self.ctx.warn("Statements beyond `max_queries_to_extract` wait for a later run")

    def _without_rivals(self, counted: Sequence[_Counted]) -> Iterator[_Counted]:
        """Leave out statements that make one table from different ones, in an unknown order."""
        makers = defaultdict[object, set[object]](set)
        for statement, each in counted:
            makers[each.database, statement.creates, each.time].add(statement.tables)
        for statement, each in counted:
            if (made := statement.creates) and len(makers[each.database, made, each.time]) > 1:
                reason = f"{made.name} was made in several ways, and the last is not known"
                self.ctx.warn(_SKIPPED, f"{each.place}: {reason}")
            else:
                yield statement, each

    def _wanted_sql(self, entry: Entry) -> str | None:
        """Return an entry's SQL, unless it is ours, left out, or not about rows."""
        config, text, read = self.config, entry.text, self._databases_read
        may_reach = self._language == "mysql" and mysql.names_any(text, read)
        if not (entry.database in read or may_reach) or _OWN_START.match(text):
            return None
        if entry.calls < config.min_query_calls or config.excludes(text):
            return None
        sql = _AS_SQL[self._language](text)
        if entry.may_be_cut and names_system_schema(text, self._language):
            return None
        return sql if is_traced(sql) or not text else None


def _execution(statement: Statement, entry: Entry, place: str, calls: Calls, job: str) -> Execution:
    return Execution(
        statement.sql,
        place,
        calls.time,
        entry.user,
        # Nothing says which statements shared a session.
        session=entry.key,
        job=job,
        database=entry.database,
        weight=calls.number,
    )


def _with_remedy(error: Exception) -> str:
    if "command denied" in str(error):
        return f"{error}. Grant the login SELECT on that table of performance_schema"
    return str(error)
