"""The way in: statements on a connection, or a query that defines a table."""

import re
import sys
import traceback
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from ingest.api.executor import Executor
from ingest.lineage.dialects import dialect_of
from ingest.lineage.effects import Destination
from ingest.lineage.foresight import Foresight
from ingest.lineage.lineage import Lineage
from ingest.lineage.settings import changes_settings
from ingest.lineage.tables import Connection, Defaults
from ingest.lineage.tracer import Definition, Options, Question, Traced, Tracer
from ingest.lineage.values import Table
from ingest.model.naming import Namer

_SHAPES_CACHED = 5000
_VARIANTS_CACHED = 4
# Where a literal is a name, and so belongs to the shape.
_NAMING_LITERAL = re.compile(
    r"\b(?:as|from|join|into|update|use|table|identifier)\s*+\(?\s*+\?"
    r"|\b(?:pivot|named_struct)\b",
    re.IGNORECASE,
)
_ON_COMMIT_DROP = re.compile(r"\bon\s++commit\s++drop\b", re.IGNORECASE)


@dataclass(slots=True)
class _Cached:
    traced: Traced
    only_for: int | None
    """The hash of its text, if others of its shape may differ."""
    held_at: int = -1
    """`Tables.changes` when its lookups last held on a connection with no temporary table."""
    applied_at: int = -1
    """And when its tables were last remembered."""


@contextmanager
def _whole_stack() -> Iterator[None]:
    """So that what is too deep does not hang on the caller's depth, or on where it is traced."""
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(usual + len(traceback.extract_stack()))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


class Engine:
    """`find` gives the known table for a URN. With `mask`, no result holds a literal."""

    def __init__(
        self,
        namer: Namer,
        find: Callable[[str], Table | None],
        *,
        dialect: str | None = None,
        name_parts: int | None = None,
        temporary_names: Sequence[str] = (),
        mask: bool = False,
        assume_insert_names: bool = False,
        lowercase_columns: bool = False,
        executor: Executor | None = None,
    ) -> None:
        dialect, temporary = dialect or dialect_of(namer.platform) or "", (*temporary_names,)
        self._tracer = Tracer(
            Options(
                namer, dialect, name_parts, temporary, mask, assume_insert_names, lowercase_columns
            )
        )
        self.dialect = dialect
        self._cache: OrderedDict[object, list[_Cached]] = OrderedDict()
        self._asked: set[object] = set()
        self._nothing = Lineage()
        self._executor = executor or Executor()
        self.lexer, self.tables = self._tracer.lexer, self._tracer.new_tables(find)
        self._foresight = Foresight(self._tracer, self.tables, self._executor)
        self.ahead = self._foresight.ahead

    def shape_suffices(self, shape: str) -> bool:
        """Whether all statements of this shape have the same lineage."""
        return self._tracer.options.mask and not _NAMING_LITERAL.search(shape)

    def run(
        self,
        sql: str,
        shape: str,
        connection: Connection,
        identity: object = None,
        into: Destination | None = None,
    ) -> Lineage:
        """Follow one of `lexer.statements`. A repeat gives the very same object, unparsed."""
        if changes_settings(connection, sql, shape, self.lexer, self._tracer.rule):
            return self._nothing
        identity = identity or (shape if self.shape_suffices(shape) else sql)
        key = identity, connection.defaults, connection.variables, into
        variants = self._cache.setdefault(key, [])
        self._cache.move_to_end(key)
        for cached in variants:
            if self._holds(cached, sql, connection):
                break
        else:
            traced = self._trace(Question(sql, shape, connection.defaults, into), connection)
            cached = _Cached(traced, hash(sql) if traced.uses_literal else None)
            variants[:] = [cached, *variants[: _VARIANTS_CACHED - 1]]
            if len(self._cache) > _SHAPES_CACHED:
                self._cache.popitem(last=False)
        self._leave_behind(cached, connection)
        if cached.traced.aftermath.temporary and _ON_COMMIT_DROP.search(shape):
            connection.dropped_on_commit.update(cached.traced.aftermath.temporary)
        return cached.traced.lineage

    def is_new(self, identity: object, defaults: Defaults, into: Destination | None) -> bool:
        """For `ahead`: whether `run` is likely to have to trace it. It says so only once."""
        key = identity, defaults, frozenset[str](), into
        if key in self._cache or key in self._asked:
            return False
        if len(self._asked) > _SHAPES_CACHED:
            self._asked.clear()
        self._asked.add(key)
        return True

    def define(self, sql: str, defaults: Defaults, definition: Definition) -> Lineage:
        """The lineage of a view or model from its query, which may come inside a CREATE."""
        statements = self.lexer.statements(sql)
        if not statements:
            return Lineage(problem="it is empty")
        connection = Connection(defaults)
        for text, shape in statements[:-1]:
            self.run(text, shape, connection)
        question = Question(*statements[-1], connection.defaults, None, definition)
        return self._trace(question, connection).lineage

    def questions_of(
        self, sql: str, defaults: Defaults, definition: Definition
    ) -> Iterator[Question]:
        """For `ahead`: what `define` will ask."""
        for text, shape in self.lexer.statements(sql)[-1:]:
            yield Question(text, shape, defaults, None, definition)

    def _trace(self, question: Question, connection: Connection) -> Traced:
        foreseen = self._foresight.answer(question, connection)
        self._executor.traced["by_workers" if foreseen else "inline"] += 1
        if foreseen:
            return foreseen
        trace = partial(self._tracer.trace, question, self.tables)
        traced = self._executor.inline(trace, connection)
        if traced.ran_out_of_stack:
            with _whole_stack():
                return trace(connection)
        return traced

    def _holds(self, cached: _Cached, sql: str, connection: Connection) -> bool:
        if cached.only_for is not None and cached.only_for != hash(sql):
            return False
        if cached.held_at == self.tables.changes and not connection.temporary:
            return True
        holds = self.tables.still(cached.traced.lookups, connection)
        if holds and not connection.temporary:
            cached.held_at = self.tables.changes
        return holds

    def _leave_behind(self, cached: _Cached, connection: Connection) -> None:
        traced = cached.traced
        for key, table in traced.aftermath.temporary.items():
            if table:
                connection.temporary[key] = table
            else:
                connection.temporary.pop(key, None)
        if traced.aftermath.shared and cached.applied_at != self.tables.changes:
            for urn, table in traced.aftermath.shared.items():
                self.tables.remember(urn, table)
            cached.applied_at = self.tables.changes
        if traced.defaults:
            connection.defaults = traced.defaults
        if traced.variables:
            connection.variables |= traced.variables
