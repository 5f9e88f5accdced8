"""Traces statements in order, caching repeats and keeping the tables that each one changes."""

import gc
import hashlib
import re
import sys
import traceback
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from ingest.api.context import Context
from ingest.api.executor import Executor
from ingest.lineage.dialects import dialect_of
from ingest.lineage.effects import Destination
from ingest.lineage.lakes import lake_finder
from ingest.lineage.prefetch import Prefetcher
from ingest.lineage.results import Lineage
from ingest.lineage.routines.language import Language
from ingest.lineage.routines.step import Step
from ingest.lineage.tables import Connection, Find, changes_settings, table_finder
from ingest.lineage.text import tidy
from ingest.lineage.tracer import Definition, Options, StatementTracer, TraceRequest, TraceResult

_SHAPES_CACHED = 5000
_VARIANTS_CACHED = 4
_IDENTITIES_CACHED = 50_000
_TRACES_PER_FULL_COLLECTION = 10_000
# Where a literal is a name, and so belongs to the shape.
_NAMING_LITERAL = re.compile(
    r"\b(?:as|from|join|into|update|use|table|identifier)\s*+\(?\s*+\?"
    r"|\b(?:pivot|named_struct)\b",
    re.IGNORECASE,
)
_ON_COMMIT_DROP = re.compile(r"\bon\s++commit\s++drop\b", re.IGNORECASE)


@dataclass(slots=True)
class _Cached:
    traced: TraceResult
    only_for: int | None
    """The hash of its text, if others of its shape may differ."""
    held_at: int = -1
    """`Tables.changes` when its lookups last held on a connection with no temporary table."""
    applied_at: int = -1
    """And when its tables were last remembered."""
    learned_at: int = -1
    """`Tables.forgettings` when the columns that it shows were last learned."""


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


@contextmanager
def _whole_stack() -> Iterator[None]:
    """Allow a full stack, so that what is too deep does not depend on the caller's depth."""
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(usual + len(traceback.extract_stack()))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


class Engine:
    """Traces one platform's SQL for `SqlTracer`, `QueryLog` and views.

    `find` gives the known schema for a URN. With `ctx`, files are looked up in its catalog.
    """

    def __init__(
        self, options: Options, find: Find, executor: Executor, ctx: Context | None = None
    ) -> None:
        # Resolved here, since a worker process does not know the platforms that plugins add.
        self.dialect = options.dialect or dialect_of(options.namer.platform) or ""
        self._tracer = StatementTracer(options._replace(dialect=self.dialect))
        self._cache: OrderedDict[object, list[_Cached]] = OrderedDict()
        self._asked: set[object] = set()
        self._identities: dict[tuple[int, int], bytes | None] = {}
        self._nothing = Lineage()
        self._executor, self.lexer = executor, self._tracer.lexer
        find_files = lake_finder(ctx) if ctx else None
        self.tables = self._tracer.new_tables(table_finder(find, options.namer, find_files))
        self._prefetcher = Prefetcher(self._tracer, self.tables, executor)
        self.prefetch = self._prefetcher.prefetch
        self.language = Language(self.lexer, self._tracer.rule, self.tables, self.run)

    def follow(
        self,
        sql: str,
        shape: str,
        connection: Connection,
        into: Destination | None = None,
        on_step: Callable[[Step], None] | None = None,
    ) -> list[Step]:
        """Trace one of `lexer.statements`, with all the statements that it holds or calls."""
        if self.language.is_plain(shape):
            step = Step(sql, shape, self.run(sql, shape, connection, into))
            if on_step:
                on_step(step)
            return [step]
        # Most runs have no script, and it is slow to load.
        from ingest.lineage.routines.runner import Runner

        runner = Runner(self.language, connection, on_step)
        runner.script(sql, into)
        return runner.steps

    def run(
        self, sql: str, shape: str, connection: Connection, into: Destination | None = None
    ) -> Lineage:
        """Trace and apply a plain statement. A repeat returns the very same object."""
        if changes_settings(connection, sql, shape, self.lexer, self._tracer.rule):
            return self._nothing
        key = self._identity(sql, shape), connection.defaults, connection.variables, into
        variants = self._cache.setdefault(key, [])
        self._cache.move_to_end(key)
        for cached in variants:
            if self._holds(cached, sql, connection):
                break
        else:
            traced = self._trace(TraceRequest(sql, shape, connection.defaults, into), connection)
            cached = _Cached(traced, hash(sql) if traced.uses_literal else None)
            variants[:] = [cached, *variants[: _VARIANTS_CACHED - 1]]
            if len(self._cache) > _SHAPES_CACHED:
                self._cache.popitem(last=False)
        self._apply_changes(cached, connection)
        if cached.traced.changes.temporary and _ON_COMMIT_DROP.search(shape):
            connection.dropped_on_commit.update(cached.traced.changes.temporary)
        return cached.traced.lineage

    def reserve_prefetch(self, request: TraceRequest) -> bool:
        """Mark an uncached statement as queued. Return False if it is cached or queued already."""
        sql, shape, defaults, into, _ = request
        if not self.language.is_plain(shape):
            return False
        key = self._identity(sql, shape), defaults, frozenset[str](), into
        if key in self._cache or key in self._asked:
            return False
        if len(self._asked) > _SHAPES_CACHED:
            self._asked.clear()
        self._asked.add(key)
        return True

    def define(self, definition: Definition) -> Lineage:
        """Return the lineage of a view or model from its query, which may be inside a CREATE."""
        statements = self.lexer.statements(definition.sql)
        if not statements:
            return Lineage(problem="it is empty")
        connection = Connection(definition.defaults)
        for text, shape in statements[:-1]:
            self.follow(text, shape, connection)
        request = TraceRequest(*statements[-1], connection.defaults, None, definition)
        traced = self._trace(request, connection)
        self.tables.learn(traced.shown)
        return traced.lineage

    def requests_for(self, definition: Definition) -> Iterator[TraceRequest]:
        """Yield what `define` will trace, for `prefetch`."""
        for text, shape in self.lexer.statements(definition.sql)[-1:]:
            yield TraceRequest(text, shape, definition.defaults, None, definition)

    def _identity(self, sql: str, shape: str) -> bytes:
        """Return a digest that is equal for statements which must have the same lineage."""
        key = hash(shape), len(shape)
        if key not in self._identities:
            if len(self._identities) > _IDENTITIES_CACHED:
                self._identities.clear()
            by_shape = self._tracer.options.mask and not _NAMING_LITERAL.search(shape)
            self._identities[key] = _digest(tidy(shape)) if by_shape else None
        return self._identities[key] or _digest(sql)

    def _trace(self, request: TraceRequest, connection: Connection) -> TraceResult:
        prefetched = self._prefetcher.answer(request, connection)
        self._executor.traced["by_workers" if prefetched else "inline"] += 1
        if prefetched:
            return prefetched
        trace = partial(self._tracer.trace, request, self.tables)
        traced = self._executor.inline(trace, connection)
        # Its syntax tree is all cycles. Freeing each at once costs no more, and saves 10 MB.
        # The collector then never starts by itself, so older cycles need their turn here too.
        gc.collect(0 if self._executor.traced["inline"] % _TRACES_PER_FULL_COLLECTION else 2)
        if traced.ran_out_of_stack:
            with _whole_stack():
                return trace(connection)
        return traced

    def _holds(self, cached: _Cached, sql: str, connection: Connection) -> bool:
        if cached.only_for is not None and cached.only_for != hash(sql):
            return False
        if cached.held_at == self.tables.changes and not connection.temporary:
            return True
        holds = self.tables.unchanged(cached.traced.lookups, connection)
        if holds and not connection.temporary:
            cached.held_at = self.tables.changes
        return holds

    def _apply_changes(self, cached: _Cached, connection: Connection) -> None:
        traced = cached.traced
        for key, table in traced.changes.temporary.items():
            if table:
                connection.temporary[key] = table
            else:
                connection.temporary.pop(key, None)
        if traced.changes.shared and cached.applied_at != self.tables.changes:
            for urn, table in traced.changes.shared.items():
                self.tables.remember(urn, table)
            cached.applied_at = self.tables.changes
        if traced.shown and cached.learned_at != self.tables.forgettings:
            self.tables.learn(traced.shown)
            cached.learned_at = self.tables.forgettings
        if traced.defaults:
            connection.defaults = traced.defaults
