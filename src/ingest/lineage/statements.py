"""Tracing one statement of any kind."""

from collections.abc import Callable, Iterator

from sqlglot import exp

from ingest.lineage import changes, definitions
from ingest.lineage.effects import Destination, Effect, Effects
from ingest.lineage.expressions import projections
from ingest.lineage.parse import UnreadableError
from ingest.lineage.queries import query
from ingest.lineage.scope import Scope
from ingest.lineage.tables import Defaults
from ingest.lineage.trace import Trace
from ingest.lineage.values import Relation

_Tracer = Callable[[exp.Expr, Scope], Iterator[Effect]]
_ROW_CHANGES: dict[type, _Tracer] = {
    exp.Insert: changes.insert,
    exp.Update: changes.update,
    exp.Merge: changes.merge,
    exp.Delete: changes.delete,
}
_TRACERS: dict[type, _Tracer] = {
    **_ROW_CHANGES,
    exp.MultitableInserts: changes.multiple_inserts,
    exp.Create: definitions.create,
    exp.Cache: definitions.cache,
    exp.Alter: definitions.alter,
    exp.Drop: definitions.drop,
    exp.TruncateTable: definitions.truncate,
    exp.Copy: definitions.load,
    exp.LoadData: definitions.load,
}


class Statement:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.effects = Effects()

    def scope(self) -> Scope:
        return Scope(self._trace, self._subquery)

    def follow(self, tree: exp.Expr, into: Destination | None = None) -> None:
        scope, node = self.scope(), tree.this if isinstance(tree, exp.Export) else tree
        if tracer := _TRACERS.get(type(node)):
            self._record(tracer(node, scope))
        elif into and isinstance(tree, exp.Query):
            self._record(definitions.fill(node, into, scope))
        elif isinstance(node, exp.Query) and (named := _first_select(node).args.get("into")):
            self._record(definitions.select_into(node, named, scope))
        elif isinstance(node, exp.Query | exp.Values | exp.Table | exp.Pivot):
            self._note_as_read(self._subquery(node, scope))
        elif isinstance(node, exp.Use):
            self.effects.defaults = self._used(node)
        elif isinstance(node, exp.Declare):
            for item in node.expressions:
                names = item.this if isinstance(item.this, list) else [item.this]
                self.effects.variables |= {name.name.lower() for name in names}
        else:
            raise UnreadableError("this form of statement is not supported")

    def _record(self, effects: Iterator[Effect]) -> list[Effect]:
        with self._trace.collecting() as inputs:
            found = [*effects]
        self._trace.inputs |= inputs
        for effect in found:
            if effect.operation not in ("DELETE", "DROP"):
                effect.inputs = effect.inputs or inputs
            if effect.operation != "ALTER":
                self._note_as_read(effect.written)
        self.effects.tables += found
        return found

    def _note_as_read(self, relation: Relation) -> None:
        for column in relation.columns:
            self._trace.reads |= column.value.origins

    def _subquery(self, node: exp.Expr, scope: Scope) -> Relation:
        """A query, or a change in a CTE, which gives what it returns."""
        if type(node) not in _ROW_CHANGES:
            return query(node, scope)
        effects = self._record(_ROW_CHANGES[type(node)](node, scope))
        returning = node.args.get("returning")
        if not returning or not effects:
            return Relation([])
        if not scope.sources:
            scope.add(changes.as_source(scope, node.this, effects[0]))
        self._trace.inputs.add(effects[0].table)
        return projections(scope, returning.expressions)

    def _used(self, node: exp.Expr) -> Defaults:
        trace, kind = self._trace, node.text("kind").upper()
        now = trace.connection.defaults
        if kind not in ("", "DATABASE", "CATALOG", "SCHEMA"):
            return now
        *outer, name = trace.table_name(node.this)
        names_database = kind in ("DATABASE", "CATALOG") or (
            not kind and trace.dialect in ("snowflake", "tsql")
        )
        if trace.dialect == "databricks" and kind == "DATABASE":
            names_database = False
        if outer or trace.rule.parts == 2 or not names_database:
            return Defaults(outer[-1] if outer else now.database, (name,))
        return Defaults(name, ("PUBLIC",) if trace.dialect == "snowflake" else now.schemas)


def _first_select(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.SetOperation | exp.Subquery):
        node = node.this
    return node
