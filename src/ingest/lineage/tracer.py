"""Parses and traces one statement. It changes nothing, so a worker process can do it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlglot import Dialect, ErrorLevel, exp
from sqlglot.errors import SqlglotError

from ingest.lineage.dialects import traits_of
from ingest.lineage.effects import Destination, Effect, LineageBuilder, TableChanges, fitted
from ingest.lineage.errors import UNSUPPORTED, UnreadableError
from ingest.lineage.evidence import Fact
from ingest.lineage.forms.nodes import Parsed, Steps
from ingest.lineage.parse import TOO_LITTLE_MEMORY, parse
from ingest.lineage.remote_config import RemoteSystem
from ingest.lineage.results import Lineage
from ingest.lineage.scope import Trace
from ingest.lineage.secrets.masking import mask_secrets
from ingest.lineage.statements import Statement, defined_rows
from ingest.lineage.tables import UNSEEN_TEMPORARY, Connection, Defaults, Lookups, Tables
from ingest.lineage.text import Lexer, tidy
from ingest.lineage.values import Col, How, TableState
from ingest.model.naming import Namer

MAX_EXPRESSION_LENGTH = 1000
_MAX_PASSES = 3
_TOO_DEEP = "it is nested too deeply"
_TOO_DEEP_TO_SHOW = "..."


class Options(NamedTuple):
    """Says how one platform's SQL is traced. `QueryLog` describes the fields."""

    namer: Namer
    dialect: str = ""
    name_parts: int | None = None
    temporary_names: tuple[str, ...] = ()
    mask: bool = False
    """No result holds a literal, and statements that differ only in those are traced once."""
    assume_insert_names: bool = False
    lowercase_columns: bool = False
    remotes: Mapping[str, RemoteSystem] = {}
    """A recipe's `connection_to_platform_map`."""


class Definition(NamedTuple):
    """Describes a view or a model, and the SQL that defines it."""

    sql: str
    defaults: Defaults
    table: TableState
    stand_ins: Mapping[str, TableState] = {}
    """Tables to put in place of the CTEs with these names."""
    by_position: bool = False
    """The table's columns are certainly those of this very query."""


class TraceRequest(NamedTuple):
    sql: str
    shape: str
    defaults: Defaults
    into: Destination | None = None
    defines: Definition | None = None


@dataclass(slots=True)
class TraceResult:
    lineage: Lineage
    lookups: Lookups
    changes: TableChanges
    defaults: Defaults | None = None
    uses_literal: bool = False
    """Others of its shape may differ."""
    shown: frozenset[Fact] = frozenset()
    """The columns that it shows to exist in tables whose schemas are unknown."""

    @property
    def ran_out_of_stack(self) -> bool:
        shown = [edge.expression for edge in self.lineage.edges]
        return self.lineage.problem in (_TOO_DEEP, TOO_LITTLE_MEMORY) or _TOO_DEEP_TO_SHOW in shown


class StatementTracer:
    """Turns a `TraceRequest` into a `TraceResult`, by the tables that it is given."""

    def __init__(self, options: Options) -> None:
        self.options, rule = options, options.namer.rule
        self._dialect = Dialect.get_or_raise(options.dialect)
        self._generator = self._dialect.generator(
            comments=False, unsupported_level=ErrorLevel.IGNORE
        )
        self._traits = traits_of(options.dialect)
        self.rule = replace(rule, lowercase=True) if options.lowercase_columns else rule
        self._remotes = {name.lower(): system for name, system in options.remotes.items()}
        self.lexer = Lexer(self._dialect)

    def new_tables(self, find: Callable[[str], TableState | None]) -> Tables:
        namer, dialect, parts, temporary_names, *_ = self.options
        return Tables(namer, dialect, self._traits, find, temporary_names, parts)

    def trace(self, request: TraceRequest, tables: Tables, connection: Connection) -> TraceResult:
        """Trace a statement, and again if one part of it settles a name in another."""
        shown, lookups = set[Fact](), Lookups()
        for _ in range(_MAX_PASSES):
            trace = Trace(
                self.options.dialect, self._traits, self.rule, tables, connection, request.shape
            )
            trace.remotes, trace.evidence.shown = self._remotes, shown
            traced = self._trace_once(request, trace)
            traced.lookups = lookups = lookups | traced.lookups
            if trace.evidence.missed.isdisjoint(shown):
                break
        if not traced.lineage.problem:
            traced.lineage.untraced += trace.gaps
        return traced

    def _trace_once(self, request: TraceRequest, trace: Trace) -> TraceResult:
        sql, shape, _, into, defines = request
        trace.stand_ins = defines.stand_ins if defines else {}
        statement, names = Statement(trace), list[str]()
        builder = LineageBuilder(
            trace, self._describe, assume_names=self.options.assume_insert_names
        )
        problem = None
        try:
            if tree := parse(self.lexer, sql, shape):
                if defines:
                    names = _follow_definition(statement, tree, defines)
                else:
                    statement.follow(tree, into)
                builder.add(statement.effects)
        except UnreadableError as error:
            problem = str(error)
            trace.uses_literal |= error.uses_literal
        except RecursionError:
            problem = _TOO_DEEP
        except (AttributeError, LookupError, TypeError, ValueError, AssertionError, SqlglotError):
            # The parser accepts much that no database would, in trees of any shape.
            problem = UNSUPPORTED
        lineage = Lineage(problem=problem) if problem else builder.lineage
        if defines:
            lineage.columns, lineage.all_columns = [*filter(None, names)], all(names)
        if problem:
            changes = self._changes_by_unreadable(sql, trace)
            return TraceResult(lineage, trace.lookups, changes, uses_literal=trace.uses_literal)
        left = builder.changes, statement.defaults
        shown = _shown(trace, statement.effects, builder.changes)
        return TraceResult(lineage, trace.lookups, *left, trace.uses_literal, shown)

    def _changes_by_unreadable(self, sql: str, trace: Trace) -> TableChanges:
        """Note any temporary table that it makes, so that none takes it for a permanent one."""
        changes = TableChanges()
        if name := self.lexer.temporary_table(sql):
            key = trace.tables.temporary_key(name, trace.connection.defaults)
            changes.temporary[key] = UNSEEN_TEMPORARY
        return changes

    def _describe(self, how: How) -> str | None:
        if how is None or isinstance(how, str):
            return how
        # The generator copies the tree, and the places in the SQL would be most of that work.
        for leaf in how.find_all(exp.Identifier, exp.Literal):
            leaf.meta.clear()
        try:
            text = self._generator.generate(how)
        except RecursionError:
            return _TOO_DEEP_TO_SHOW
        if self.options.mask:
            text = tidy(self.lexer.shape(text))
        elif len(text) > MAX_EXPRESSION_LENGTH:
            # What shows a literal to be a secret may come after the cut.
            text = mask_secrets(text)
        return text if len(text) <= MAX_EXPRESSION_LENGTH else f"{text[:MAX_EXPRESSION_LENGTH]}..."


def _shown(trace: Trace, effects: list[Effect], changes: TableChanges) -> frozenset[Fact]:
    """Return the columns that are certain to exist after a statement, where schemas are unknown."""
    trace.evidence.note_columns(trace.reads)
    facts = {fact for fact in trace.evidence.shown if fact[0] not in changes.shared}
    for effect in effects:
        table = effect.table
        if not (table.complete or effect.assumed or effect.temporary) and table.content is None:
            facts.update((table.urn, column.name.lower()) for column in effect.written.columns)
    return frozenset(facts)


def _follow_definition(statement: Statement, tree: Parsed, defines: Definition) -> list[str]:
    """Trace a definition, and return its columns' names with a blank for each unexpanded `*`."""
    scope, table = statement.scope(), defines.table
    if isinstance(tree, Steps) and tree.steps:
        tree = tree.steps[0]
    if isinstance(tree, exp.Create) and tree.expression:
        rows = defined_rows(tree, scope)
    elif isinstance(tree, exp.Query | exp.Values | exp.Pivot):
        rows = scope.subquery(tree, scope)
    else:
        raise UnreadableError("it is not a query")
    if defines.by_position and not rows.stars and len(rows.items) == len(table.columns):
        rows = rows.renamed(table.columns)
    scope.trace.use_rows(fitted(rows, table))
    statement.effects.append(Effect((), table, "CREATE", scope.trace.inputs, rows, True, True))
    names = [item.name if isinstance(item, Col) else "" for item in rows.items]
    hidden = (name for name in table.columns if not rows.named(name, exact=False))
    return [*names, *filter(rows.unlisted, hidden)]
