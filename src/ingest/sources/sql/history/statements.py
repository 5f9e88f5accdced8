"""Gives each table in a counted statement its full name, where that is certain."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError

LITERAL = "'0'"
"""Stands for any literal or parameter. A string is valid in the most places."""
SEVERAL = "'1'"
"""Stands for one literal or more, in a list that the server has shortened."""
STATISTICS_VIEWS = ("pg_stat_statements", "pg_stat_statements_info")

_NAME = r'(?:"[^"]+"|`[^`]+`|\w+)'
_TRACED = re.compile(
    r"(?is)[\s(]*+(?:select|with|insert|replace|update|delete|merge|table)\b"
    r"|create\s+(?:\w+\s+){0,3}table\b.+\b(?:select|as\s+table)\b"
)
_TEMPORARY = re.compile(
    rf"(?i)\b(?:create\s+(?:\w+\s+){{0,2}}|into\s+)temp(?:orary)?\s+(?:table\s+|view\s+)?"
    rf"(?:if\s+not\s+exists\s+)?(?:{_NAME}\s*\.\s*)?({_NAME})"
)
_SYSTEM_SCHEMAS = {
    "postgres": ("pg_catalog", "information_schema"),
    "mysql": ("information_schema", "performance_schema", "mysql", "sys"),
}
_SYSTEM_TABLES = {"postgres": re.compile(r"pg_\w+"), "mysql": re.compile("dual")}
_MYSQL_VERB = re.compile(
    r"(INSERT|REPLACE|UPDATE|DELETE)(?: (?:(?:LOW|HIGH)_PRIORITY|DELAYED|QUICK|IGNORE)\b)*"
)
_Edit = tuple[int, int, str]


class Uncertain(Exception):
    """Says why a statement cannot be traced without a guess."""


class Relation(NamedTuple):
    schema: str
    name: str


class Relations(NamedTuple):
    """Holds the tables that a statement may name. In MySQL, a schema is a database."""

    by_name: Mapping[str, list[Relation]]
    """By the name in lower case."""
    default_schema: str | None = None
    """That of a bare name, or None if it could be any."""
    temporary: Collection[str] = ()
    """In lower case, the names that some session has given a temporary table."""
    widths: Mapping[tuple[str, str], int] = {}
    """How many columns a table has, if the run has described it."""

    @classmethod
    def of(cls, rows: Iterable[Sequence[Any]]) -> "Relations":
        by_name: dict[str, list[Relation]] = {}
        for schema, name in rows:
            by_name.setdefault(name.lower(), []).append(Relation(schema, name))
        return cls(by_name)


class Statement(NamedTuple):
    """Holds a statement whose tables have their full names."""

    sql: str
    tables: frozenset[Relation]
    creates: Relation | None


def is_traced(sql: str) -> bool:
    """Return whether a statement reads or writes rows.

    The others hold the passwords, or only make sense in their order, as a DROP or a RENAME does.
    """
    return bool(_TRACED.match(sql))


def names_system_schema(sql: str, dialect: str) -> bool:
    return any(re.search(rf"(?i)\b{name}\W?\s*\.", sql) for name in _SYSTEM_SCHEMAS[dialect])


def temporary_names(texts: Iterable[str]) -> set[str]:
    """Return in lower case the names of the temporary tables that these statements make."""
    return {name.strip('"`').lower() for text in texts for name in _TEMPORARY.findall(text)}


def completed(sql: str, dialect: str, get_relations: Callable[[], Relations]) -> Statement | None:
    """Return a statement with full names, or None if it names no table but the system's own."""
    parser = Dialect.get_or_raise(dialect)
    try:
        [tree] = parser.parse(_with_plain_verb(sql))
    except (SqlglotError, ValueError, RecursionError):
        tree = None
    if tree is None or isinstance(tree, exp.Command):
        if names_system_schema(sql, dialect):
            return None
        raise Uncertain("it cannot be parsed")
    tables = [table for table in _tables(tree) if not _is_systems(table, dialect)]
    if not tables:
        return None
    relations = get_relations()
    widths: dict[int, int | None] = {}
    edits: list[_Edit] = []
    found, creates = set[Relation](), None
    for table in tables:
        if _is_built_in(table, dialect, relations):
            continue
        found.add(relation := _find(table, dialect, relations))
        if isinstance(_maker(table), exp.Create | exp.Into) and table.arg_key == "this":
            creates = relation
        widths[id(table)] = relations.widths.get(relation)
        edits += _renamings(tree, table, relation, dialect)
    if not found:
        return None
    edits += _paddings(tree, widths)
    for start, end, text in sorted(set(edits), reverse=True):
        sql = sql[:start] + text + sql[end:]
    return Statement(sql, frozenset(found), creates)


def _with_plain_verb(sql: str) -> str:
    """Return a statement without the first words that the parser lacks, and no name moved."""
    if not (verb := _MYSQL_VERB.match(sql)):
        return sql
    return verb[1].replace("REPLACE", "INSERT").ljust(verb.end()) + sql[verb.end() :]


def _tables(tree: exp.Expr) -> Iterator[exp.Table]:
    """Yield what names a stored table, and not a function, a CTE or another use of a table."""
    for table in tree.find_all(exp.Table):
        is_mention = table.arg_key == "tables" or isinstance(table.parent, exp.Lock)
        is_named = isinstance(table.this, exp.Identifier)
        if is_named and not (is_mention or _is_cte(table) or _is_made_temporary(table)):
            yield table


def _maker(table: exp.Table) -> exp.Expr | None:
    return table.parent.parent if isinstance(table.parent, exp.Schema) else table.parent


def _is_made_temporary(table: exp.Table) -> bool:
    maker = _maker(table)
    if isinstance(maker, exp.Into):
        return bool(maker.args.get("temporary"))
    return isinstance(maker, exp.Create) and bool(maker.find(exp.TemporaryProperty))


def _is_cte(table: exp.Table) -> bool:
    node: exp.Expr = table
    while not table.db and (parent := node.parent):
        visible: list[exp.Expr] = []
        if isinstance(parent, exp.With):
            visible = parent.expressions[: None if parent.recursive else node.index]
        elif not isinstance(node, exp.With):
            withs = (each for each in parent.iter_expressions() if isinstance(each, exp.With))
            visible = [cte for each in withs for cte in each.expressions]
        if any(cte.alias.lower() == table.name.lower() for cte in visible):
            return True
        node = parent
    return False


def _is_systems(table: exp.Table, dialect: str) -> bool:
    return table.db.lower() in _SYSTEM_SCHEMAS[dialect] or table.name.lower() in STATISTICS_VIEWS


def _is_built_in(table: exp.Table, dialect: str, relations: Relations) -> bool:
    """Return whether a bare name is the system's. A user's table may start with `pg_` too."""
    name = table.name.lower()
    looks_so = not table.db and _SYSTEM_TABLES[dialect].fullmatch(name)
    return bool(looks_so) and name not in relations.by_name


def _find(table: exp.Table, dialect: str, relations: Relations) -> Relation:
    """Return the one table that a name can mean."""
    name, schema = table.this, table.args.get("db")
    # In MySQL, a temporary table hides even a full name.
    if table.name.lower() in relations.temporary and (not schema or dialect == "mysql"):
        raise Uncertain(f"{table.name} may be a temporary table")
    found = relations.by_name.get(table.name.lower(), [])
    if schema:
        found = [each for each in found if _may_mean(schema, each.schema, dialect)]
    elif relations.default_schema is not None:
        found = [each for each in found if each.schema == relations.default_schema]
    found = [each for each in found if _may_mean(name, each.name, dialect)]
    if len(found) > 1 and dialect == "mysql" and name.quoted:
        found = [e for e in found if e.name == table.name and table.db in ("", e.schema)] or found
    if not found:
        raise Uncertain(f"{table.name} is gone, temporary or hidden from the login")
    if len(found) > 1:
        raise Uncertain(f"{table.name} may be in {' or '.join(sorted(e.schema for e in found))}")
    return found[0]


def _may_mean(identifier: exp.Expr, name: str, dialect: str) -> bool:
    # A digest has in capitals each name that is also a keyword.
    if dialect == "mysql":
        return identifier.name.lower() == name.lower()
    return name == (identifier.name if identifier.args.get("quoted") else identifier.name.lower())


def _span(node: exp.Expr) -> tuple[int, int]:
    if "start" not in node.meta:
        raise Uncertain("it cannot be parsed")
    return node.meta["start"], node.meta["end"] + 1


def _renamings(tree: exp.Expr, table: exp.Table, found: Relation, dialect: str) -> Iterator[_Edit]:
    """Yield the edits that spell a table's name in full, and as the server does."""
    schema, name = (exp.to_identifier(part, quoted=True).sql(dialect) for part in found)
    start, end = _span(table.this)
    if dialect == "postgres":
        if not table.db:
            yield start, start, "public." if found.schema == "public" else f"{schema}."
        return
    if table.db:
        yield *_span(table.args["db"]), schema
    yield start, end, name
    if table.name != found.name:
        for column in tree.find_all(exp.Column):
            if column.table == table.name:
                yield *_span(column.args["table"]), name


def _paddings(tree: exp.Expr, widths: Mapping[int, int | None]) -> Iterator[_Edit]:
    """Yield the edits that give a shortened list its length, where columns go by position."""
    for select in tree.find_all(exp.Select):
        items = select.expressions
        # A list may have swallowed the first operand of an expression, as in `1, 2, 3 * a`.
        starts = (_first_leaf(each) for each in items)
        lists = [each for each in starts if each.is_string and each.sql() == SEVERAL]
        is_by_name = select.parent is tree and isinstance(tree, exp.Create)
        if not lists or is_by_name or isinstance(tree, exp.Query):
            continue
        width = None
        if isinstance(tree, exp.Insert) and _feeds(select, tree) and not select.is_star:
            named = isinstance(tree.this, exp.Schema)
            width = len(tree.this.expressions) if named else widths.get(id(tree.this))
        if width and (width == len(items) or (width > len(items) and len(lists) == 1)):
            start, end = _span(lists[0])
            yield start, end, ", ".join([LITERAL] * (width - len(items) + 1))
        else:
            raise Uncertain("the server has shortened a list of values, so columns have moved")


def _feeds(select: exp.Select, insert: exp.Insert) -> bool:
    node: exp.Expr = select
    while isinstance(node.parent, exp.SetOperation | exp.Subquery):
        node = node.parent
    return node.parent is insert


def _first_leaf(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Alias | exp.Binary | exp.Predicate) and node.this:
        node = node.this
    return node
