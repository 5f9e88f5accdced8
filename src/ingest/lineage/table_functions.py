"""Traces the functions in FROM: those that make rows of values, and those that hide a table."""

import re
from functools import reduce

from sqlglot import exp

from ingest.lineage.choices import CHOICES
from ingest.lineage.errors import MADE_AT_RUN_TIME, UnreadableError
from ingest.lineage.expressions import value
from ingest.lineage.federation import FEDERATED, federated_rows, rows_of_text, split_arguments
from ingest.lineage.scope import FromItem, Scope
from ingest.lineage.storage import storage_table
from ingest.lineage.table_names import table_in, text_of
from ingest.lineage.tables import Urn
from ingest.lineage.values import (
    OPAQUE,
    Col,
    Relation,
    Star,
    Value,
    any_of,
    combined,
    in_unknown_order,
    united,
    united_by_name,
)

_KEYED = ("key", "value")
_FUNCTION_COLUMNS = {
    **dict.fromkeys(("json_each", "jsonb_each", "json_each_text", "jsonb_each_text"), _KEYED),
    **{f"json{b}_array_elements{text}": ("value",) for b in ("", "b") for text in ("", "_text")},
    **dict.fromkeys(("regexp_split_to_table", "string_to_table", "generate_subscripts"), ()),
}
# Built-in functions whose rows are made of their arguments, or come from the system's own tables.
_READS_NO_TABLE = re.compile(
    r"(?:jsonb?|regexp|generate|pg|pragma|duckdb|ts|string|strtok|split|variant|xml|stl|svv)_\w+"
    r"|(?:information_schema|pg_catalog|sys)\..+|(?:pos)?explode\w*|inline\w*|numbers\w*|zeros\w*"
    r"|range|sequence|unnest|flatten|stack|each|skeys|svals|aclexplode|values|generaterandom"
    r"|generateseries|repeat|format|null|input|glob|parse_url_tuple|xmlsequence|.+\.nodes"
)
_READS_FILES = re.compile(
    r"read_(?:parquet|csv|(?:nd)?json|text|blob|xlsx|avro|files)\w*|(?:parquet|iceberg|delta)_scan"
    r"|cloud_files|st_read|s3|gcs|hdfs|url|file|files|deltalake|hudi|iceberg(?:s3)?"
    r"|(?:s3|hdfs|url|file)cluster"
)
# Each gives the columns of the table that it names. True if it adds some of its own.
_NAMES_A_TABLE = {
    **dict.fromkeys(("identifier", "table", "query_table", "dictionary", "loop"), False),
    **dict.fromkeys(("cluster", "clusterallreplicas", "view"), False),
    **dict.fromkeys(("table_changes", "appends", "changes"), True),
}
_SEARCHES_A_TABLE = ("containstable", "freetexttable", "changetable")
_RUNS_A_QUERY = ("query", "to_query")
_RESHAPES_A_QUERY = re.compile(r"crosstab\d?|ts_stat")
_ARRAYS_OF_SCALARS = (
    *(exp.Split, exp.RegexpExtractAll, exp.RegexpSplit, exp.StringToArray, exp.GenerateSeries),
    *(exp.GenerateDateArray, exp.GenerateTimestampArray, exp.JSONExtractArray, exp.JSONValueArray),
)
_ARRAYS_OF_ANYTHING = (exp.Anonymous, exp.Dot, *CHOICES)


def function_item(scope: Scope, node: exp.Expr) -> FromItem:
    """Trace an item of FROM that calls a function."""
    call, name = _called(node)
    try:
        rows = _hidden_rows(scope, node, call, name)
    except UnreadableError as error:
        # If the limit on steps was the cause, that ends the whole statement.
        scope.trace.spend(0)
        scope.trace.gaps[f"the tables behind {name.upper()} ({error})"] = None
        # An argument may be a column of a table beside it.
        scope.trace.uncertain |= bool(scope.sources and call.find(exp.Column))
        rows = OPAQUE
    if rows is not None:
        return scope.aliased(node, rows)
    is_lateral_view = node.args.get("view")
    is_unknown = isinstance(call.expression if isinstance(call, exp.Dot) else call, exp.Anonymous)
    if is_unknown and not (is_lateral_view or _READS_NO_TABLE.fullmatch(name)):
        scope.trace.gaps[f"any tables that the function {name} reads"] = None
    return _made_of_arguments(scope, node, call)


def _called(node: exp.Expr) -> tuple[exp.Expr, str]:
    """Return the call in an item of FROM, and the function's dotted name in lower case."""
    call = node.this if isinstance(node.this, exp.Expr) else node
    if isinstance(source := node.args.get("catalog"), exp.Anonymous):
        return source, source.name.lower()
    if isinstance(node, exp.TableFromRows) and not isinstance(call, exp.Func | exp.Dot):
        return node, "table"
    if isinstance(call, exp.Anonymous) and call.name.lower() == "table" and call.expressions:
        inner = call.expressions[0]
        call = inner if isinstance(inner, exp.Func | exp.Dot) else call
    outer = [node.text("catalog"), node.text("db")]
    if isinstance(call, exp.Dot) and isinstance(call.expression, exp.Func):
        outer = [part.name for part in call.this.find_all(exp.Identifier, bfs=False)]
    last = call.expression if isinstance(call, exp.Dot) else call
    own = last.sql_name() if isinstance(last, exp.Func) else ""
    own = last.name if isinstance(last, exp.Anonymous) else own
    return call, ".".join(filter(None, [*outer, own])).lower()


def _hidden_rows(scope: Scope, node: exp.Expr, call: exp.Expr, name: str) -> Relation | None:
    """Return the rows of a function that names its table, its files or its query, or else None."""
    trace = scope.trace
    call = call.expression if isinstance(call, exp.Dot) else call
    catalog, _, rest = name.partition(".")
    if rest == "system.query":
        return federated_rows(scope, rest, call, node, catalog)
    # An extension's functions are in some schema.
    name = rest if trace.dialect == "postgres" and rest.startswith(("dblink", "crosstab")) else name
    by_place, by_name = split_arguments(call)
    if name == "openrowset" and "bulk" in by_name:
        return _files(scope, by_name["bulk"])
    if name in FEDERATED:
        return federated_rows(scope, name, call, node, "")
    if name.endswith("cluster") or name == "clusterallreplicas":
        by_place = by_place[1:]
    first = next(iter(by_place), None) or by_name.get("path") or by_name.get("sql")
    if _READS_FILES.fullmatch(name):
        return _files(scope, first)
    if name in _NAMES_A_TABLE:
        rows = _named_rows(scope, name, by_place)
        return (
            in_unknown_order(rows.columns, [*rows.stars, *OPAQUE.stars])
            if _NAMES_A_TABLE[name]
            else rows
        )
    if name in _SEARCHES_A_TABLE:
        trace.use_rows(_named_rows(scope, name, by_place[:1]))
        return OPAQUE
    if name == "result_scan" and isinstance(node.root(), exp.Query):
        # Clients read the result of a SHOW in this way. Only a write needs to know its tables.
        return OPAQUE
    if name in _RUNS_A_QUERY:
        return _query_rows(scope, first)
    if _RESHAPES_A_QUERY.fullmatch(name):
        for query in by_place[: 1 + name.startswith("crosstab")]:
            trace.use_rows(_query_rows(scope, query))
        return OPAQUE
    return None


def _query_rows(scope: Scope, argument: exp.Expr | None) -> Relation:
    if (sql := text_of(scope.trace, argument)) is None:
        raise UnreadableError("its SQL is only made when it runs")
    return rows_of_text(Scope(scope.trace, scope.subquery), sql)


def _named_rows(scope: Scope, function: str, arguments: list[exp.Expr]) -> Relation:
    trace, first = scope.trace, arguments[0]
    if isinstance(first, exp.Query):
        return scope.subquery(first, scope.inner())
    if function == "table" and trace.dialect == "oracle":
        return _all_from(value(scope, first), ())
    tables = [table_in(trace, each) for each in _listed(first)]
    if function.startswith("cluster") and arguments[1:] and not isinstance(arguments[1], exp.Func):
        # The database and the table may be two arguments.
        table = table_in(trace, arguments[1])
        tables = [tables[0] and table and exp.Table(this=table.this, db=tables[0].this)]
    if not tables or None in tables:
        raise UnreadableError(MADE_AT_RUN_TIME)
    unite = united_by_name if arguments[1:] == [exp.true()] else united
    return reduce(unite, (scope.subquery(table, scope.beside()) for table in tables if table))


def _listed(argument: exp.Expr | None) -> list[exp.Expr | None]:
    return [*argument.expressions] if isinstance(argument, exp.Array | exp.Tuple) else [argument]


def _files(scope: Scope, argument: exp.Expr | None) -> Relation:
    trace = scope.trace
    locations = [text_of(trace, each) for each in _listed(argument)]
    if not locations or None in locations:
        raise UnreadableError("its path is only made when it runs")
    urns = dict.fromkeys(storage_table(trace, location).urn for location in locations if location)
    tables = [trace.lookup((Urn(urn),)) for urn in urns]
    trace.inputs.update(tables)
    return reduce(united_by_name, (table.relation for table in tables))


def _made_of_arguments(scope: Scope, node: exp.Expr, call: exp.Expr) -> FromItem:
    """Trace a table function whose rows are taken to be made of its arguments."""
    trace, (alias, columns) = scope.trace, scope.alias(node)
    listed = call.find_all(exp.JSONColumnDef, exp.ColumnDef, exp.OpenJSONColumnDef, bfs=False)
    if isinstance(call, exp.JSONTable | exp.XMLTable | exp.OpenJSON):
        columns = columns or [trace.column_name(column.this) for column in listed if column.this]
    elif call.find(exp.Table) or (call.find(exp.Query) and not isinstance(call, exp.Explode)):
        read_tables(scope, node)
        return scope.aliased(node, OPAQUE)
    result = value(scope, call)
    if isinstance(call, exp.Inline):
        result = value(scope, call.this).through(call)
        return scope.aliased(node, result.known_members() or _all_from(result, columns))
    if columns:
        values = _dealt_out(scope, call, len(columns)) or [result] * len(columns)
        return FromItem((trace.key(alias),), Relation([*map(Col, columns, values)]))
    known = _FUNCTION_COLUMNS.get(call.name.lower()) if isinstance(call, exp.Anonymous) else None
    if known == () or isinstance(call, exp.GenerateSeries):
        alias = alias or (call.name.lower() if known == () else "generate_series")
        return FromItem((trace.key(alias),), Relation([Col(alias, result)]), element=result)
    if trace.dialect == "sqlite":
        known = None
    return FromItem(
        (trace.key(alias),), _all_from(result, known or ()), element=result if known else None
    )


def _dealt_out(scope: Scope, call: exp.Expr, width: int) -> list[Value] | None:
    """Return the columns of a function that gives each of its arguments to one column."""
    if isinstance(call, exp.Stack):
        hands = [call.expressions[place::width] for place in range(width)]
    elif isinstance(call, exp.Explode) and isinstance(call.this, exp.VarMap) and width >= 2:
        hands = [*[[]] * (width - 2), [call.this.args["keys"]], [call.this.args["values"]]]
    else:
        return None
    return [combined([value(scope, argument) for argument in hand], call) for hand in hands]


def _all_from(result: Value, names: list[str] | tuple[str, ...]) -> Relation:
    return Relation([Col(name, result) for name in names] or [Star(result)])


def elements(scope: Scope, name: str, array: Value, how: exp.Expr) -> FromItem:
    """Give an array's elements one name. If they are structs, their fields are columns too."""
    element = array.through(how)
    relation = element.known_members()
    if relation is None:
        relation = Relation(
            [Star(element) if _may_hold_structs(array, name) else Col(name, element)]
        )
    return FromItem((scope.trace.key(name),), relation, element=element)


def _may_hold_structs(array: Value, alias: str) -> bool:
    if isinstance(array.how, _ARRAYS_OF_SCALARS):
        return False
    if array.doubtful or not array.origins:
        return array.doubtful
    if array.addressable:
        return not any(table.nested for table, _ in array.origins)
    # Elements without a name can only be there for their fields.
    return not alias or bool(array.below) or isinstance(array.how, _ARRAYS_OF_ANYTHING)


def unnested(scope: Scope, node: exp.Expr, named: exp.Expr) -> FromItem:
    """Trace an UNNEST, whose alias is on `named`."""
    alias, columns = scope.alias(named)
    given = [value(scope, array) for array in node.expressions]
    arrays = [array.through(node) for array in given]
    offset = node.args.get("offset")
    if scope.trace.dialect == "bigquery":
        source = elements(scope, columns[0] if columns else alias, any_of(given), node)
    else:
        names = columns or [alias or "unnest"] * len(arrays)
        values = arrays if len(arrays) == len(names) else _spread(any_of(arrays), len(names))
        source = FromItem((scope.trace.key(alias),), Relation([*map(Col, names, values)]))
    if not offset:
        return source
    name = scope.trace.column_name(offset) if isinstance(offset, exp.Expr) else "ordinality"
    position = Col(name, combined(arrays, node))
    return source._replace(relation=Relation([*source.relation.items, position]))


def _spread(whole: Value, width: int) -> list[Value]:
    fields = whole.known_members()
    return fields.by_position(width) if fields and len(fields.items) == width else [whole] * width


def read_tables(scope: Scope, node: exp.Expr) -> None:
    """Note the tables inside a construct that is not traced, as they are inputs all the same."""
    scope.trace.uncertain = True
    for child in node.walk(prune=lambda n: n is not node and isinstance(n, exp.Query | exp.Table)):
        if child is not node and isinstance(child, exp.Query | exp.Table) and not _is_model(child):
            scope.subquery(child, scope.beside())


def _is_model(table: exp.Expr) -> bool:
    return (
        isinstance(table, exp.Table)
        and isinstance(table.parent, exp.Func)
        and table.arg_key == "this"
        and (table.parent.expression is not None)
    )
