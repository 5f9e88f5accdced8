"""Traces queries: SELECT, set operations, VALUES, WITH, and all that a FROM clause holds."""

from collections.abc import Callable
from functools import reduce

from sqlglot import exp

from ingest.lineage.expressions import projections, read, value
from ingest.lineage.joins import note_equalities, note_shared, note_where
from ingest.lineage.reshaping import matched, pivoted
from ingest.lineage.scope import Cte, FromItem, Scope
from ingest.lineage.table_functions import elements, function_item, read_tables, unnested
from ingest.lineage.tables import Urn
from ingest.lineage.values import (
    CONSTANT,
    DOUBT,
    OPAQUE,
    UNPLACED,
    Col,
    Relation,
    Value,
    either,
    united,
    united_by_name,
)

_CLAUSES = {
    **dict.fromkeys(("where", "prewhere", "having", "qualify", "limit", "offset"), "filter"),
    **dict.fromkeys(("group", "distinct", "distribute"), "group"),
    **dict.fromkeys(("order", "sort", "cluster"), "order"),
    "windows": "window",
    "connect": "join",
}


def query(node: exp.Expr, scope: Scope) -> Relation:
    """Return the columns of a query. `scope` is new, and is the query's to fill."""
    define_ctes(node, scope)
    match node:
        case exp.Select():
            return _select(node, scope)
        case exp.SetOperation():
            return _ordered(node, scope, _set_operation(node, scope))
        case exp.Subquery() | exp.Paren():
            return _ordered(node, scope, scope.subquery(node.this, scope))
        case exp.Values():
            rows = (_row(scope, row) for row in node.expressions)
            return reduce(united, rows)
        case exp.Table():
            add_from(scope, node)
            return scope.visible
        case exp.Pivot() if node.this:
            add_from(scope, node.this)
            return pivoted(scope, FromItem((), scope.visible), node).relation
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
        rows = matched(scope, args["match"])
        scope.sources, scope.visible = [rows], rows.relation
    if scope.outer and scope.visible.stars:
        # A subquery that selects just one name would be pointless if that were an outer one.
        names = {c.parts[0].name for item in node.expressions for c in item.find_all(exp.Column)}
        scope.self_contained = len(names) == 1
    if isinstance(script := next(iter(node.expressions), None), exp.QueryTransform):
        read(scope, "mention", *script.expressions)
        result = OPAQUE
    else:
        result = projections(scope, node.expressions)
    scope.self_contained = False
    _read_clauses(node, scope, result)
    if args.get("kind") == "VALUE":
        return result.by_position(1)[0].known_members() or result
    if excluded := args.get("exclude"):
        scope.trace.use_rows(
            Relation([*filter(None, (result.find(c.name, exact=False) for c in excluded))])
        )
        return result.without(column.name for column in excluded)
    return result


def _read_clauses(node: exp.Expr, scope: Scope, result: Relation) -> None:
    """Note the columns that a query's clauses use, by name or by their place in `result`."""
    for name, use in _CLAUSES.items():
        if name not in node.args or not (clause := node.args[name]) or clause is True:
            continue
        if name == "distinct" and not clause.args.get("on"):
            scope.trace.use_rows(result)
        scope.prefers_aliases = name != "where" or scope.trace.dialect == "sqlite"
        scope.prefers_aliases |= scope.trace.traits.lateral_aliases
        if name not in ("group", "order"):
            read(scope, use, *(clause if isinstance(clause, list) else [clause]))
            if name == "where":
                note_where(scope, clause)
            continue
        for key in clause.iter_expressions():
            if (output := _output(scope, key, result, by_alias=name == "order")) is not None:
                scope.trace.use(output, use)
            else:
                read(scope, use, key)
        if clause.args.get("all"):
            for item in node.expressions:
                if not item.find(exp.AggFunc, exp.Window, exp.Query):
                    read(scope, use, item)
    scope.prefers_aliases = False


def _output(scope: Scope, key: exp.Expr, result: Relation, *, by_alias: bool) -> Value | None:
    """Return the projection that a key of GROUP BY or ORDER BY stands for, if it does for one."""
    key = key.this if isinstance(key, exp.Ordered) else key
    if key.is_int and 0 < (place := int(key.to_py())) <= len(result.items):
        return result.by_position(place, exact_width=False)[-1]
    if by_alias and isinstance(key, exp.Column) and not key.table:
        return scope.aliases.get(key.name.lower())
    return None


def _ordered(node: exp.Expr, scope: Scope, result: Relation) -> Relation:
    """Return the result of a set operation or of brackets, having read the clauses after it."""
    if node.args.get("order") or node.args.get("limit") or node.args.get("offset"):
        own = scope.beside()
        own.add(FromItem((), result))
        _read_clauses(node, own, result)
    return result


def _branches(node: exp.Expr) -> tuple[exp.Expr, list[exp.Expr]]:
    """Return the first query, and the operations that add the others. They can be thousands."""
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
        if not step.args.get("by_name") or step.args.get("distinct"):
            # Without one of their columns the two sides would not match.
            for side in (result, other) if step is steps[0] else (other,):
                scope.trace.use_rows(side)
        if isinstance(step, exp.Except):
            scope.trace.use_rows(other, "filter")
        else:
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
        around = scope.beside()
        if shared is not None:
            around.ctes = shared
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
        """Return the CTE, or None while it is being defined and its name still means a table."""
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
        """Trace a recursive CTE again and again, until no value moves to another column."""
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
        return Cte(scope.renamed(relation, names), inputs)


def _origins(relation: Relation) -> list[object]:
    return [column.value.origins for column in relation.columns]


def add_from(scope: Scope, first: exp.Expr | None, joins: list[exp.Expr] | None = None) -> None:
    conditions: list[exp.Expr] = []
    if first is not None:
        _add(scope, first, conditions)
    for join in joins or ():
        _join(scope, join, conditions)
    if conditions:
        read(scope, "join", *conditions)
        note_equalities(scope, conditions)


def _add(scope: Scope, node: exp.Expr, conditions: list[exp.Expr]) -> None:
    """Add one item of FROM, with the joins and lateral views that the parser hung on it."""
    if type(node) is exp.Final:
        node = node.this
    grouped = isinstance(node, exp.Subquery) and not _is_query(node.this)
    if grouped and not node.alias:
        _add(scope, node.this, conditions)
    else:
        source = _joined_group(scope, node) if grouped else _source(scope, node)
        for key in ("sample", "version", "when", "changes"):
            if key in node.args and (clause := node.args[key]):
                read(scope, "filter", *clause.find_all(exp.Subquery))
        for pivot in node.args.get("pivots") or ():
            source = pivoted(scope, source, pivot)
        scope.add(source)
        bucket = (sample := node.args.get("sample")) and sample.args.get("bucket_field")
        if isinstance(bucket, exp.Identifier):
            read(scope, "filter", exp.Column(this=bucket.copy()))
    for view in node.args.get("laterals") or ():
        _add(scope, view, conditions)
    for join in node.args.get("joins") or ():
        _join(scope, join, conditions)


def _is_query(node: exp.Expr) -> bool:
    if isinstance(node, exp.Subquery):
        return not node.args.get("joins") and not node.alias and _is_query(node.this)
    return isinstance(node, exp.Query | exp.Values | exp.Pivot)


def _joined_group(scope: Scope, node: exp.Expr) -> FromItem:
    group = scope.beside()
    add_from(group, node.this)
    return scope.aliased(node, group.visible)


def _join(scope: Scope, join: exp.Expr, conditions: list[exp.Expr]) -> None:
    left, trace, split = scope.visible, scope.trace, len(scope.sources)
    if join.text("kind").upper() == "ARRAY":
        _array_join(scope, [join.this, *join.expressions])
        return
    _add(scope, join.this, conditions)
    conditions += filter(None, (join.args.get("on"), join.args.get("match_condition")))
    right = Relation(scope.visible.items[len(left.items) :])
    only_filters = join.text("kind").upper() in ("SEMI", "ANTI")
    if only_filters:
        scope.visible = left
    names = [trace.column_name(name) for name in join.args.get("using") or ()]
    natural = join.text("method").upper() == "NATURAL"
    if natural:
        names = [c.name for c in left.columns if right.named(c.name, exact=False)]
        trace.uncertain |= bool(left.stars or right.stars)
    if not names and not natural:
        return

    shared, side = [], join.text("side").upper()
    for name in names:
        mine, theirs = (
            r.named(name, exact=False) or scope.unlisted(r, name) or Col(name, DOUBT)
            for r in (left, right)
        )
        trace.use(either(mine.value, theirs.value), "join")
        # Without both schemas, NATURAL may have more keys than these.
        if not (natural and (left.stars or right.stars)):
            note_shared(scope, split, name, mine.value, theirs.value)
        # Only the outer side's value shows; in an inner join the other one just has to match.
        both = either(mine.value, theirs.value) if side == "FULL" else mine.value
        shared.append(Col(mine.name, theirs.value if side == "RIGHT" else both))
    if only_filters:
        return
    rest = right.without(names).items
    if trace.traits.using_in_place and not left.stars:
        by_name = {column.name: column for column in shared}
        scope.visible = Relation([*(by_name.get(c.name, c) for c in left.columns), *rest])
        return
    unordered = [UNPLACED] if natural and scope.visible.stars else []
    scope.visible = Relation([*unordered, *shared, *left.without(names).items, *rest])


def _array_join(scope: Scope, arrays: list[exp.Expr]) -> None:
    """Apply ClickHouse's ARRAY JOIN. Without an alias, an element takes its array's name."""
    for array in arrays:
        element = value(scope, array)
        scope.trace.use(element, "join")
        if array.alias:
            name, element = (
                scope.trace.column_name(array.args["alias"]),
                element.through(array.this),
            )
            scope.add(FromItem((scope.trace.key(name),), Relation([]), element=element))


def _source(scope: Scope, node: exp.Expr) -> FromItem:
    inner = node.this
    if functions := node.args.get("rows_from"):
        sides = [_source(scope, each).relation for each in functions]
        return scope.aliased(node, Relation([item for side in sides for item in side.items]))
    if isinstance(inner, exp.DynamicIdentifier) or (
        isinstance(node, exp.Table | exp.TableAlias)
        and not isinstance(inner, exp.Func)
        and not isinstance(node.args.get("catalog"), exp.Func)
    ):
        return _table(scope, node)
    if isinstance(node, exp.Subquery):
        return scope.aliased(node, scope.subquery(inner, scope.beside()))
    if isinstance(node, exp.Values):
        return scope.aliased(node, scope.subquery(node, scope.inner()))
    if isinstance(node, exp.Lateral | exp.Stream) and isinstance(inner, exp.Subquery | exp.Table):
        if isinstance(inner, exp.Table):
            return _source(scope, inner)
        relation = scope.subquery(inner.this, scope.inner())
        return scope.aliased(node if node.args.get("alias") else inner, relation)
    if isinstance(node, exp.Unnest):
        return unnested(scope, node, node)
    if isinstance(inner, exp.Unnest):
        return unnested(scope, inner, node if node.args.get("alias") else inner)
    return function_item(scope, node)


def _table(scope: Scope, node: exp.Expr) -> FromItem:
    trace = scope.trace
    name = trace.table_name(node)
    if len(name) == 1 and (pending := scope.ctes.get(trace.key(name[0]))) and (cte := pending()):
        trace.inputs |= cte.inputs
        return scope.aliased(node, cte.relation, *name)
    if len(name) > 1 and trace.dialect in ("bigquery", "redshift"):
        # `FROM o.items` is short for UNNEST, unless `o` is also the name of a schema.
        owner = scope.source(name[:1])
        if owner and len(owner.name) == 1:
            array = scope.column(name, node).value
            trace.use(array, "mention")
            return elements(scope, node.alias or name[-1], array, node)
    table = trace.lookup(name)
    trace.inputs.add(table)
    is_file = type(name[0]) is Urn and trace.dialect == "snowflake"
    if type(name[0]) is Urn:
        # Its columns are qualified with what the SQL calls it, less any database link.
        parts = [identifier.name for identifier in node.find_all(exp.Identifier)]
        name = (next((part for part in parts if "@" in part), node.name).partition("@")[0],)
    return scope.aliased(node, table.relation, *name)._replace(table=table, is_file=is_file)
