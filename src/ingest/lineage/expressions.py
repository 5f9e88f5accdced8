"""Finds the columns that flow into an expression. What only picks or orders rows does not."""

import re
from dataclasses import replace

from sqlglot import exp

from ingest.lineage.choices import CHOICES, chosen, results_and_conditions
from ingest.lineage.references import (
    at_place,
    column,
    method_owner,
    named_by_string,
    with_columns_restored,
)
from ingest.lineage.scope import Scope
from ingest.lineage.stars import by_regex, for_each_picked, is_star, picked, star
from ingest.lineage.table_names import table_in, text_of
from ingest.lineage.values import (
    CASTS,
    CONSTANT,
    DOUBT,
    OPAQUE,
    Col,
    Relation,
    Star,
    Value,
    any_of,
    combined,
)

# Their result is their first argument, or elements of it. The others only say which.
_PICKERS = frozenset(
    {
        *(exp.Window, exp.Filter, exp.Order, exp.Limit, exp.HavingMax),
        *(exp.IgnoreNulls, exp.RespectNulls, exp.ArrayAgg, exp.ArrayConcatAgg, exp.AnyValue),
        *(exp.First, exp.Last, exp.FirstValue, exp.LastValue, exp.Explode, exp.ExplodeOuter),
        *(exp.ArgMax, exp.ArgMin, exp.ArrayFirst, exp.ArrayLast),
    }
)
_PICKER_USES: dict[type, str] = {exp.Window: "window", exp.Filter: "filter", exp.Limit: "filter"}
# The parser keeps the names of these, and renames many others.
_NAMED_AFTER_FUNCTION = (
    exp.Sum
    | exp.Min
    | exp.Max
    | exp.Avg
    | exp.Count
    | exp.Lower
    | exp.Upper
    | exp.Coalesce
    | exp.Anonymous
)
_WRAPPERS = (exp.Paren, exp.Alias)
_FIELDS_BY_NAME = ("duckdb", "snowflake")
_LOOKS_UP = re.compile(r"(?:dict|join)get\w*")
_RUNS_SQL = re.compile(r"dblink(?:_exec|_open|_send_query)?|(?:query|table|cursor)_to_xml\w*")
_LEAVES = frozenset({exp.Literal, exp.Null, exp.Boolean, exp.Identifier, exp.DataType, exp.Var})
_SPECIAL = _PICKERS | {
    *(exp.Column, exp.Dot, exp.Bracket, exp.Struct, exp.Array, exp.Star, exp.Count, exp.Exists),
    *(exp.Select, exp.Subquery, exp.Union, exp.Except, exp.Intersect, exp.WithinGroup),
    *(exp.Grouping, exp.GroupingId, exp.Anonymous, exp.Columns, exp.Comprehension),
    *(exp.DynamicIdentifier, exp.Parameter, exp.Placeholder, exp.PositionalColumn),
}


def read(scope: Scope, use: str, *nodes: exp.Expr | None) -> None:
    """Note the columns and tables that these use in this way, though nothing flows from them."""
    for node in filter(None, nodes):
        scope.trace.use(value(scope, node), use)


def value(scope: Scope, node: exp.Expr) -> Value:
    while isinstance(node, _WRAPPERS):
        node = node.this
    if type(node) in _SPECIAL:
        return _special(scope, node)
    if type(node) in CHOICES:
        return _choice(scope, node)
    if type(node) is exp.Cast and (declared := _declared_fields(node.to)):
        return _with_fields(_element(scope, node.this), declared).through(node)
    # No recursion here, since a thousand ORs make a tree a thousand deep.
    parts, pending = [], [node]
    while pending:
        scope.trace.spend(1)
        if type(child := pending.pop()) in _SPECIAL:
            parts.append(_special(scope, child))
        elif type(child) not in _LEAVES:
            pending += child.iter_expressions()
    if not parts:
        return CONSTANT
    result = combined(parts, node)
    if type(node) in CASTS and type(node.this) is exp.Column:
        result.only_cast = len(parts) == 1 and parts[0].copied is not None
    return result


def _choice(scope: Scope, node: exp.Expr) -> Value:
    results, conditions = results_and_conditions(node)
    found = chosen(
        [_element(scope, result) for result in results],
        [value(scope, condition) for condition in conditions],
        node,
        by_name=scope.trace.dialect in _FIELDS_BY_NAME,
    )
    scope.trace.spend(len(found.fields.items) if found.fields else 1)
    return found


def _call(scope: Scope, node: exp.Expr) -> Value:
    """Trace a function that the parser does not know. A few name a table in a string."""
    trace, name, arguments = scope.trace, node.name.lower(), node.expressions
    if name == "identifier" and len(arguments) == 1:
        return named_by_string(scope, arguments[0])
    if _RUNS_SQL.fullmatch(name):
        trace.gaps[f"the tables behind {name.upper()} (it is not in FROM)"] = None
        return DOUBT
    if _LOOKS_UP.fullmatch(name) and len(arguments) > 2:
        table, attribute = table_in(trace, arguments[0]), text_of(trace, arguments[1])
        rows = scope.subquery(table, scope.beside()) if table else OPAQUE
        found = rows.find(attribute, exact=False) if attribute else None
        read(scope, "join", arguments[2])
        defaults = [value(scope, argument) for argument in arguments[3:]]
        return combined([found.value if found else DOUBT, *defaults], node)
    return combined([value(scope, argument) for argument in arguments], node)


def _comprehension(scope: Scope, node: exp.Expr) -> Value:
    own, array = scope.inner(), value(scope, node.args["iterator"])
    for variable in filter(None, (node.expression, node.args.get("position"))):
        own.aliases[variable.name.lower()] = array
    read(own, "filter", node.args.get("condition"))
    return combined([array, value(own, node.this)], node)


def _special(scope: Scope, node: exp.Expr) -> Value:
    if type(node) is exp.Column and type(node.this) is not exp.Star:
        return column(scope, node).value.as_argument()
    if type(node) is exp.Anonymous:
        return _call(scope, node)
    if is_star(node):
        return star(scope, node, value).as_value(node)
    if type(node) in _PICKERS:
        others = (child for child in node.iter_expressions() if child is not node.this)
        read(scope, _PICKER_USES.get(type(node), "order"), *others)
        first = node.this
        if isinstance(first, exp.Distinct) and len(first.expressions) == 1:
            first = first.expressions[0]
        return value(scope, first).through(node) if first else CONSTANT
    match node:
        case exp.Dot() if isinstance(node.expression, exp.Identifier):
            found = value(scope, node.this).member(scope.trace.column_name(node.expression), node)
            scope.trace.evidence.note_field(found)
            return found
        case exp.Dot():
            owner = method_owner(scope, node) or value(
                scope, with_columns_restored(scope, node.this)
            )
            result = value(scope, node.expression)
            is_method = owner.origins or owner.doubtful
            return combined([owner, result], node) if is_method else result.through(node)
        case exp.Parameter() | exp.PositionalColumn():
            return at_place(scope, node, scope.visible)
        case exp.Placeholder():
            return scope.trace.variable(node.name)
        case exp.DynamicIdentifier():
            return named_by_string(scope, node.this)
        case exp.Comprehension():
            return _comprehension(scope, node)
        case exp.Columns():
            if scope.picked and not node.args.get("unpack"):
                return scope.picked
            rows = picked(scope, node.this, value)
            scope.trace.use_rows(rows)
            return replace(rows.as_value(node), fields=None)
        case exp.Bracket():
            return _subscript(scope, node)
        case exp.Struct():
            return projections(scope, node.expressions, define=False).as_value(node)
        case exp.Array():
            return _array(scope, node).through(node)
        case exp.Grouping() | exp.GroupingId():
            read(scope, "group", *node.expressions)
            return CONSTANT
        case exp.Count() if node.this is None or is_star(node.this):
            return CONSTANT
        case exp.Exists() if isinstance(node.this, exp.Query):
            scope.subquery(node.this, scope.inner())
            return CONSTANT
        case exp.WithinGroup() if not isinstance(
            node.this, exp.PercentileCont | exp.PercentileDisc | exp.Mode
        ):
            read(scope, "order", node.expression)
            return value(scope, node.this).through(node)
        case exp.WithinGroup():
            read(scope, "order", node.this.this)
            return combined([value(scope, key) for key in node.expression.expressions], node)
        case exp.Query():
            return _scalar(scope, node)
    return combined([value(scope, child) for child in node.iter_expressions()], node)


def _array(scope: Scope, node: exp.Expr) -> Value:
    """Trace an array. Its first struct names the fields of all, unless structs have keys."""
    elements = [_element(scope, element) for element in node.iter_expressions()]
    first = elements[0].fields if elements else None
    if first and not first.stars and scope.trace.dialect not in _FIELDS_BY_NAME:
        names = [column.name for column in first.columns]
        elements = [_with_fields(element, names) for element in elements]
    return any_of(elements)


def _element(scope: Scope, node: exp.Expr) -> Value:
    is_struct = isinstance(node, exp.Tuple | exp.Struct)
    if not is_struct:
        return value(scope, node)
    fields = projections(scope, node.expressions, define=False).items
    numbered = (
        f._replace(name=f.name or f"_{n}") if type(f) is Col else f for n, f in enumerate(fields)
    )
    return Relation([*numbered]).as_value(node)


def _declared_fields(kind: exp.Expr) -> list[str]:
    """Return the fields of the type STRUCT<...>, or of an array of those."""
    members = kind.expressions
    if len(members) == 1 and isinstance(members[0], exp.DataType):
        members = members[0].expressions
    return [member.name for member in members if isinstance(member, exp.ColumnDef)]


def _with_fields(struct: Value, names: list[str]) -> Value:
    fields = struct.fields
    if fields is None or len(fields.items) != len(names):
        return combined([struct], struct.how) if fields is None else replace(struct, fields=OPAQUE)
    return replace(struct, fields=fields.renamed(names))


def _subscript(scope: Scope, node: exp.Bracket) -> Value:
    whole, keys = value(scope, node.this), node.expressions
    if whole.fields is not None and len(keys) == 1 and keys[0].is_string:
        scope.trace.uses_literal = True
        return whole.member(keys[0].name, node)
    indexes = combined([value(scope, key) for key in keys], node)
    return combined([whole, indexes], node) if indexes.origins else whole.through(node)


def _scalar(scope: Scope, node: exp.Expr) -> Value:
    relation = scope.subquery(node, scope.inner())
    select = node.unnest()
    if len(relation.items) == 1 and select.args.get("kind") != "STRUCT":
        (only,) = relation.items
        if isinstance(only, Star) and only.row.is_in_columns and not only.condition:
            return only.row
        return relation.by_position(1)[0]
    return relation.as_value(node)


def projections(scope: Scope, nodes: list[exp.Expr], *, define: bool = True) -> Relation:
    """Trace a select list. With `define`, later items and clauses see the aliases."""
    trace, items = scope.trace, list[Col | Star]()
    has_patterns = trace.dialect in ("duckdb", "clickhouse")
    if define and trace.dialect == "clickhouse":
        _define_inner_aliases(scope, nodes)
    for node in nodes:
        if is_star(node):
            items += star(scope, node, value).items
        elif has_patterns and (several := for_each_picked(scope, node, value)) is not None:
            items += several
        elif isinstance(node, exp.Column):
            matches = by_regex(scope, node)
            items += matches.items if matches else [column(scope, node)]
        elif isinstance(node, exp.Aliases):
            shared = value(scope, node.this)
            items += (Col(trace.column_name(name), shared) for name in node.expressions)
        elif isinstance(node, exp.PropertyEQ):
            trace.uses_literal |= node.name not in trace.shape
            items.append(Col(node.name, value(scope, node.expression)))
        else:
            name = _output_name(scope, node)
            if not name and trace.dialect == "hive" and all(type(i) is Col for i in items):
                name = f"_c{len(items)}"
            items.append(named := Col(name, value(scope, node)))
            if define and isinstance(node, exp.Alias):
                scope.aliases[named.name.lower()] = named.value
    return Relation(items)


def _define_inner_aliases(scope: Scope, nodes: list[exp.Expr]) -> None:
    """Note the aliases that ClickHouse lets any part of an expression have."""
    for node in nodes:
        for part in node.walk(prune=lambda child: isinstance(child, exp.Query)):
            if part is not node and isinstance(part, exp.Alias):
                scope.aliases[part.alias.lower()] = value(scope, part)


def _output_name(scope: Scope, node: exp.Expr) -> str:
    """Return a projection's name, which is empty where the platform makes one up."""
    trace = scope.trace
    if isinstance(node, exp.Alias):
        # Some dialects take a string for an alias.
        trace.uses_literal |= (
            bool(node.args["alias"].args.get("quoted")) and node.alias not in trace.shape
        )
        return trace.column_name(node.args["alias"])
    while isinstance(node, exp.Paren) or (trace.traits.exact_columns and type(node) is exp.Cast):
        node = node.this
    if trace.dialect == "postgres" and isinstance(node, _NAMED_AFTER_FUNCTION):
        return (node.name if isinstance(node, exp.Anonymous) else node.key).lower()
    if isinstance(node, exp.DynamicIdentifier) and node.this.is_string:
        return trace.column_name(exp.to_column(node.this.name, dialect=trace.dialect))
    last = node.expression if isinstance(node, exp.Dot) else node
    return trace.column_name(last) if isinstance(last, exp.Column | exp.Identifier) else ""
