"""Traces the statements that change rows: INSERT, UPDATE, MERGE and DELETE."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from ingest.lineage.dialects import MYSQLS, TSQLS
from ingest.lineage.effects import Effect
from ingest.lineage.errors import UNSUPPORTED, UnreadableError
from ingest.lineage.expressions import read, value
from ingest.lineage.joins import note_where
from ingest.lineage.queries import add_from, define_ctes
from ingest.lineage.results import Operation
from ingest.lineage.scope import FromItem, Scope
from ingest.lineage.stars import is_star
from ingest.lineage.storage import storage_table
from ingest.lineage.values import DOUBT, OPAQUE, Col, Relation, Star, TableState, Value

Items = list[Col | Star]


def target(scope: Scope, node: exp.Expr, operation: Operation) -> Effect:
    name = scope.trace.table_name(node.this if isinstance(node, exp.Schema) else node)
    return Effect(name, scope.trace.lookup(name), operation)


def as_source(scope: Scope, node: exp.Expr, effect: Effect) -> FromItem:
    table = node.this if isinstance(node, exp.Schema) else node
    name = (table.alias,) if table.alias else effect.name
    return FromItem(tuple(map(scope.trace.key, name)), effect.table.relation, effect.table)


def listed_columns(scope: Scope, node: exp.Expr | None) -> list[str]:
    if isinstance(node, exp.Table):
        items = node.args["alias"].columns if node.args.get("alias") else []
    else:
        items = node.expressions if isinstance(node, exp.Schema | exp.Tuple) else []
    kinds = exp.Identifier | exp.Column | exp.ColumnDef
    return [scope.trace.column_name(item) for item in items if isinstance(item, kinds)]


def _known_columns(table: TableState) -> list[str] | None:
    return None if table.relation.stars else [column.name for column in table.relation.columns]


def _assigned(scope: Scope, table: TableState, names: Sequence[str], rows: Relation) -> Items:
    exact = scope.trace.traits.exact_columns
    values = rows.by_position(len(names))
    return [Col(table.spelling(n, exact=exact), v) for n, v in zip(names, values, strict=True)]


def by_name(table: TableState, rows: Relation) -> Items:
    if (names := _known_columns(table)) is None:
        return [*rows.items]
    return [Col(name, found.value) for name in names if (found := rows.find(name, exact=False))]


def _by_position(scope: Scope, effect: Effect, rows: Relation, partition: exp.Expr | None) -> Items:
    trace = scope.trace
    keys = partition.expressions if partition else []
    fixed = {trace.column_name(key.this).lower() for key in keys if isinstance(key, exp.EQ)}
    dynamic = [trace.column_name(key) for key in keys if isinstance(key, exp.Column)]
    if (columns := _known_columns(effect.table)) is not None:
        in_partition = fixed | {name.lower() for name in dynamic}
        names = [name for name in columns if name.lower() not in in_partition] + dynamic
        if trace.traits.short_inserts and (rows.stars or len(rows.items) < len(names)):
            values = rows.by_position(len(names), exact_width=False)
            return [*map(Col, names, values[: None if rows.stars else len(rows.items)])]
        if rows.stars or len(rows.items) == len(names):
            return _assigned(scope, effect.table, names, rows)
    # Without the table's columns, only a partition key has a certain place: last.
    last = Relation(rows.items[len(rows.items) - len(dynamic) :])
    certain = [] if last.stars else _assigned(scope, effect.table, dynamic, last)
    others = rows.items[: len(rows.items) - len(certain)]
    flows = any(isinstance(i, Star) or i.value.origins or i.value.doubtful for i in others)
    effect.certain = Relation([*(OPAQUE.items if flows else ()), *certain])
    effect.assumed = columns is None and flows
    return [*others, *certain] if effect.assumed else [*effect.certain.items]


def _inserted(
    scope: Scope, effect: Effect, names: list[str], rows: Relation, node: exp.Expr
) -> Items:
    table = node.this.this if isinstance(node.this, exp.Schema) else node.this
    partition = node.args.get("partition") or (table and table.args.get("partition")) or None
    if scope.trace.dialect in (*MYSQLS, "oracle"):
        # There it lists partitions, and not their keys.
        partition = None
    if node.args.get("by_name"):
        return by_name(effect.table, rows)
    if not names:
        return _by_position(scope, effect, rows, partition)
    keys = partition.expressions if partition else []
    dynamic = [scope.trace.column_name(key) for key in keys if isinstance(key, exp.Column)]
    return _assigned(scope, effect.table, [*dict.fromkeys([*names, *dynamic])], rows)


def to_files(scope: Scope, location: str, rows: Relation) -> Iterator[Effect]:
    files = storage_table(scope.trace, location)
    # A temporary stage is only a way to the client.
    if files.content is None:
        yield Effect((), files, "INSERT", written=rows)


def insert(node: exp.Expr, scope: Scope, rows: Relation | None = None) -> Iterator[Effect]:
    """Trace an INSERT. A multi-table one gives its shared FROM as `scope`, and perhaps `rows`."""
    define_ctes(node, scope)
    body = node.expression or node.args.get("source")
    own = replace(scope, sources=[*scope.sources], aliases={})
    if body:
        rows = scope.subquery(body, own)
    if isinstance(node.this, exp.Directory):
        local = "file:" if node.this.args.get("local") and node.this.name.startswith("/") else ""
        yield from to_files(scope, local + node.this.name, rows or Relation([]))
        return
    effect = target(scope, node.this, "INSERT")
    written = []
    if rows is not None:
        written = _inserted(scope, effect, listed_columns(scope, node.this), rows, node)
        if effect.assumed and isinstance(body, exp.Values):
            written, effect.assumed = [*effect.certain.items], False
    if conflict := node.args.get("conflict"):
        upsert = own.inner()
        upsert.add(as_source(upsert, node.this, effect))
        proposed = OPAQUE if effect.assumed else Relation(written)
        upsert.add(
            FromItem(((body and body.alias.lower()) or "excluded",), proposed), visible=False
        )
        for old_style in list(conflict.find_all(exp.Anonymous)):
            if old_style.name.upper() == "VALUES":
                old_style.replace(exp.column(old_style.expressions[0].name, "excluded"))
        updates = _assignments(upsert, effect.table, conflict.expressions)
        written, effect.certain = written + updates, Relation([*effect.certain.items, *updates])
        read(upsert, "filter", conflict.args.get("where"), conflict.args.get("index_predicate"))
        read(upsert, "join", *conflict.args.get("conflict_keys") or ())
    if replaced := node.args.get("where"):
        old = scope.beside()
        old.add(as_source(old, node.this, effect))
        read(old, "filter", replaced)
    effect.written = Relation(written)
    # For a permanent table, the statement does not show whether all partitions are overwritten.
    effect.replaces = bool(node.args.get("overwrite")) and effect.table.content is not None
    yield effect


def multiple_inserts(node: exp.Expr, scope: Scope) -> Iterator[Effect]:
    trace, source = scope.trace, node.args["source"]
    define_ctes(node, scope)
    with trace.collecting() as shared:
        if isinstance(node.expressions[0], exp.ConditionalInsert):
            scope.add(FromItem((), scope.subquery(source, scope.beside())))
        else:
            add_from(scope, source)
    for branch in node.expressions:
        with trace.collecting() as own:
            if isinstance(branch, exp.ConditionalInsert):
                read(scope, "filter", branch.expression)
                branch = branch.this
            effects = [*insert(branch, scope, scope.visible)]
        trace.inputs |= shared | own
        for effect in effects:
            effect.inputs = shared | own
            yield effect


def _pairs(scope: Scope, assignments: list[exp.Expr]) -> Iterator[tuple[exp.Expr, Value]]:
    """Yield each thing that is assigned to, with its new value."""
    for assignment in assignments:
        left, right = assignment.this, assignment.expression
        if isinstance(assignment, exp.Dot):
            # T-SQL changes a part of a value with a method, as in `SET c.write(x, 0, 1)`.
            yield left, value(scope, right)
            continue
        if not isinstance(assignment, exp.EQ):
            raise UnreadableError(UNSUPPORTED)
        if not isinstance(left, exp.Tuple):
            read(scope, "filter", *left.expressions if isinstance(left, exp.Bracket) else ())
            yield left.unnest(), value(scope, right)
            continue
        if isinstance(right, exp.Query):
            row = scope.subquery(right, scope.inner())
        else:
            row = Relation([Col("", value(scope, cell)) for cell in right.expressions])
        yield from zip(left.expressions, row.by_position(len(left.expressions)), strict=True)


def _place(scope: Scope, left: exp.Expr) -> tuple[FromItem | None, list[str]]:
    """Return the table that an assignment names, if it does, and the column with any fields."""
    while isinstance(left, exp.Bracket | exp.Dot):
        left = left.this
    parts = [
        scope.trace.column_name(p) for p in (left.parts if isinstance(left, exp.Column) else [left])
    ]
    for split in range(len(parts) - 1, 0, -1):
        if source := scope.source(parts[:split]):
            return source, parts[split:]
    return None, parts


def _column_of(scope: Scope, table: TableState, path: list[str]) -> str:
    column = table.spelling(path[0], exact=scope.trace.traits.exact_columns)
    return table.nested.get(".".join(path).lower(), column)


def _assignments(scope: Scope, table: TableState, assignments: list[exp.Expr]) -> Items:
    return [
        Col(_column_of(scope, table, _place(scope, left)[1]), new)
        for left, new in _pairs(scope, assignments)
    ]


def _behind_cte(scope: Scope, node: exp.Expr) -> FromItem | None:
    """Return the table that T-SQL changes through the CTE of this name, with the CTE's columns."""
    if not (scope.ctes and scope.trace.dialect in TSQLS) or node.args.get("db"):
        return None
    pending = scope.ctes.get(scope.trace.key(node.name))
    if not (pending and (cte := pending())):
        return None
    if len(cte.inputs) != 1:
        raise UnreadableError("it changes rows through a CTE over several tables")
    return FromItem((scope.trace.key(node.alias_or_name),), cte.relation, next(iter(cte.inputs)))


def _under_own_names(items: Items, behind: FromItem | None) -> Relation:
    """Return what is written to a CTE's columns, by the names that its table has for them."""

    def renamed(item: Col | Star) -> Col | Star:
        if not (behind and isinstance(item, Col)):
            return item
        found = behind.relation.find(item.name, exact=False)
        paths = [p for t, p in found.value.origins if t is behind.table] if found else []
        return item._replace(name=paths[0]) if len(paths) == 1 else item

    return Relation([*map(renamed, items)])


def _changed_sources(node: exp.Expr, scope: Scope, extra: list[exp.Expr]) -> list[FromItem]:
    """Fill the scope of an UPDATE or DELETE, and return the tables that it could change."""
    define_ctes(node, scope)
    named = node.this.name.lower()
    # T-SQL names its target twice: here by the alias, and again in FROM.
    repeated = not node.this.alias and any(
        table.alias_or_name.lower() == named
        and table.find_ancestor(exp.Query, exp.Update, exp.Delete) is node
        for item in extra
        for table in item.find_all(exp.Table)
    )
    if not repeated:
        add_from(scope, node.this)
    own = [*scope.sources]
    for item in extra:
        add_from(scope, item)
    spellings = (named,), (f"#{named}",)
    found = [s for s in scope.sources if s.name[-1:] in spellings] if repeated else own
    if behind := _behind_cte(scope, node.this):
        return [source._replace(table=behind.table) for source in found[:1]]
    return [source for source in found if source.table]


def _effect_on(scope: Scope, changed: TableState | None, operation: Operation) -> Effect:
    name = next(name for name, table in scope.trace.lookups.items() if table is changed)
    return Effect(name, scope.trace.lookups[name], operation)


def update(node: exp.Expr, scope: Scope) -> Iterator[Effect]:
    extra = [node.args["from_"].this] if node.args.get("from_") else []
    candidates = _changed_sources(node, scope, extra)
    written: dict[TableState, Items] = {}
    for left, new in _pairs(scope, node.expressions):
        named, path = _place(scope, left)
        holders = [s for s in candidates if s.relation.named(path[0], exact=False)]
        holders = holders or [s for s in candidates if s.relation.stars] or candidates
        if named and any(named is candidate for candidate in candidates):
            holders = [named]
        if len(holders) == 1 and (table := holders[0].table):
            written.setdefault(table, []).append(Col(_column_of(scope, table, path), new))
        else:
            scope.trace.undecided += 1
    read(scope, "filter", node.args.get("where"))
    note_where(scope, node.args.get("where"))
    read(scope, "order", node.args.get("order"))
    for changed, items in written.items():
        rows = _under_own_names(items, _behind_cte(scope, node.this))
        yield replace(_effect_on(scope, changed, "UPDATE"), written=rows)


def delete(node: exp.Expr, scope: Scope) -> Iterator[Effect]:
    listed = node.args.get("tables") or []
    extra = [*(node.args.get("using") or ())]
    if not node.this:
        node.set("this", listed.pop())
    candidates = _changed_sources(node, scope, extra)
    read(scope, "filter", node.args.get("where"))
    note_where(scope, node.args.get("where"))
    read(scope, "order", node.args.get("order"))
    names = {table.name.lower() for table in listed}
    for source in [s for s in candidates if s.name[-1] in names] or candidates[:1]:
        effect = _effect_on(scope, source.table, "DELETE")
        effect.empties = not (node.args.get("where") or extra or listed or scope.ctes)
        effect.replaces = effect.table.content is not None and not node.args.get("where")
        yield effect


def merge(node: exp.Expr, scope: Scope) -> Iterator[Effect]:
    define_ctes(node, scope)
    behind = _behind_cte(scope, node.this)
    effect = (
        _effect_on(scope, behind.table, "UPDATE") if behind else target(scope, node.this, "UPDATE")
    )
    old, new = scope.beside(), scope.beside()
    old.add(behind or as_source(old, node.this, effect))
    add_from(new, node.args["using"])
    for source in (*old.sources, *new.sources):
        scope.add(source)
    read(scope, "join", node.args.get("on"))

    written: Items = []
    for when in node.args["whens"].expressions:
        # A branch for rows that only one side has sees only that side.
        side = scope if when.args.get("matched") else old if when.args.get("source") else new
        read(side, "filter", when.args.get("condition"))
        action = when.args["then"]
        read(side, "filter", action.args.get("where"))
        if isinstance(action, exp.Update):
            changes = action.args.get("expressions") or exp.Star()
            changes = changes if isinstance(changes, list) else [changes]
            whole = is_star(changes[0])
            written += (
                by_name(effect.table, new.visible)
                if whole
                else _assignments(side, effect.table, changes)
            )
        elif isinstance(action, exp.Insert):
            written += _merge_insert(new, effect, action)
    effect.written, effect.assumed = _under_own_names(written, behind), False
    yield effect


def _merge_insert(source: Scope, effect: Effect, action: exp.Expr) -> Items:
    cells, listed = action.expression, action.this
    if (listed and is_star(listed)) or not (listed or cells):
        return by_name(effect.table, source.visible)
    if not cells and (call := listed.find(exp.Anonymous)):
        # With no column list, some dialects' parsers take VALUES for a function.
        cells = call
    rows = source.visible
    if isinstance(cells, exp.Tuple | exp.Anonymous):
        rows = Relation([Col("", value(source, cell)) for cell in cells.expressions])
    if names := listed_columns(source, listed):
        return _assigned(source, effect.table, names, rows)
    items = _by_position(source, effect, rows, None)
    return [Star(DOUBT)] if effect.assumed else items
