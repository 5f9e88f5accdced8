"""Queries: SELECT, set operations, VALUES and WITH."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from sqlglot import exp

from ingest.lineage.expressions import projections, read, value
from ingest.lineage.scope import Cte, Scope
from ingest.lineage.sources import add_from, read_tables
from ingest.lineage.values import CONSTANT, OPAQUE, Col, Relation, united, united_by_name

_CLAUSES = (
    *("where", "prewhere", "group", "having", "qualify", "windows", "connect", "distinct"),
    *("order", "sort", "cluster", "distribute"),
)


def query(node: exp.Expr, scope: Scope) -> Relation:
    """`scope` is new, and is the query's to fill."""
    define_ctes(node, scope)
    match node:
        case exp.Select():
            return _select(node, scope)
        case exp.SetOperation():
            return _set_operation(node, scope)
        case exp.Subquery() | exp.Paren():
            return scope.subquery(node.this, scope)
        case exp.Values():
            rows = (_row(scope, row) for row in node.expressions)
            return reduce(united, rows)
        case exp.Table():
            add_from(scope, node)
            return scope.visible
    read_tables(scope, node)
    return OPAQUE


def _row(scope: Scope, row: exp.Expr) -> Relation:
    cells = row.expressions if isinstance(row, exp.Tuple) else [row]
    return Relation([Col(f"column{i}", value(scope, cell)) for i, cell in enumerate(cells, 1)])


def _select(node: exp.Select, scope: Scope) -> Relation:
    args = node.args
    add_from(scope, args["from_"].this if args.get("from_") else None, args.get("joins"))
    for view in args.get("laterals") or ():
        add_from(scope, view)
    if args.get("connect"):
        scope.aliases["level"] = CONSTANT
    if args.get("match"):
        return OPAQUE
    if scope.outer and scope.visible.stars:
        # A subquery that selects just one name would be pointless if that were an outer one.
        names = {c.parts[0].name for item in node.expressions for c in item.find_all(exp.Column)}
        scope.self_contained = len(names) == 1
    if isinstance(script := next(iter(node.expressions), None), exp.QueryTransform):
        read(scope, *script.expressions)
        result = OPAQUE
    else:
        result = projections(scope, node.expressions)
    scope.self_contained = False
    for name in _CLAUSES:
        if clause := args.get(name):
            read(scope, *(clause if isinstance(clause, list) else [clause]))
    if args.get("kind") == "VALUE":
        return result.by_position(1)[0].known_members() or result
    return (
        result.without(column.name for column in args["exclude"]) if args.get("exclude") else result
    )


def _branches(node: exp.Expr) -> tuple[exp.Expr, list[exp.Expr]]:
    """The first query, and the operations that add the others. They can be thousands."""
    steps = [node]
    while isinstance(node := node.this, exp.SetOperation) and not node.args.get("with_"):
        steps.append(node)
    return node, steps[::-1]


def _set_operation(node: exp.Expr, scope: Scope) -> Relation:
    first, steps = _branches(node)
    result = scope.subquery(first, scope.beside())
    for step in steps:
        other = scope.subquery(step.expression, scope.beside())
        scope.trace.spend(sum(len(column.value.origins) for column in result.columns) // 50)
        if not isinstance(step, exp.Except):
            result = (united_by_name if step.args.get("by_name") else united)(result, other)
    return result


def define_ctes(node: exp.Expr, scope: Scope) -> None:
    clause = node.args.get("with_")
    if not clause:
        return
    trace, marked = scope.trace, bool(clause.args.get("recursive"))
    # With RECURSIVE, and always in SQLite, a CTE sees the later ones too.
    shared = dict(scope.ctes) if marked or trace.dialect == "sqlite" else None
    definitions = []
    for cte in clause.expressions:
        if cte.args.get("scalar"):
            scope.aliases[cte.alias.lower()] = value(scope, cte.this)
            continue
        around = replace(scope.beside(), ctes=scope.ctes if shared is None else shared)
        definition = _Definition(cte, around, marked or trace.traits.unmarked_recursion)
        definitions.append(definition)
        scope.ctes = scope.ctes | {definition.name: definition.get}
        trace.spend(len(scope.ctes) // 50)
    if shared is not None:
        shared.update(scope.ctes)
    # In order, so that a long chain of them does not become deep recursion.
    for definition in definitions:
        definition.get()


class _Definition:
    def __init__(self, node: exp.Expr, scope: Scope, may_recur: bool) -> None:
        self.name = scope.trace.key(scope.trace.column_name(node.args["alias"].this))
        self._node = node
        self._scope = scope
        self._may_recur = may_recur
        self._started = False
        self._result: Cte | None = None

    def get(self) -> Cte | None:
        """None while it is being defined, when its name still means a table."""
        if not self._started:
            self._started = True
            self._define()
        return self._result

    def _define(self) -> None:
        trace, name, body = self._scope.trace, self.name, self._node.this
        if table := trace.stand_ins.get(name.lower()):
            self._result = Cte(table.relation, {table})
            return
        recurs = self._may_recur and isinstance(body.unnest(), exp.Union)
        named = (table.name.lower() for table in body.find_all(exp.Table) if not table.db)
        if recurs and name.lower() in named:
            self._recur(name, body.unnest())
        else:
            self._result = self._trace(body, {})

    def _recur(self, name: str, body: exp.Expr) -> None:
        """Values can move one column further with each turn, so go on until none does."""
        current = self._trace(_branches(body)[0], {})
        while True:
            following = self._trace(body, {name: lambda known=current: known})  # type: ignore[misc]
            if _origins(following.relation) == _origins(current.relation):
                self._result = following
                return
            current = following

    def _trace(self, body: exp.Expr, own: dict[str, Callable[[], Cte | None]]) -> Cte:
        scope, trace = self._scope.beside(), self._scope.trace
        if own:
            scope.ctes = scope.ctes | own
        with trace.collecting() as inputs:
            relation = scope.subquery(body, scope)
        names = [trace.column_name(name) for name in self._node.args["alias"].columns]
        return Cte(relation.renamed(names), inputs)


def _origins(relation: Relation) -> list[object]:
    return [column.value.origins for column in relation.columns]
