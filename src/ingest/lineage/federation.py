"""Traces the functions in FROM that read another system, such as `OPENQUERY` and `dblink`.

A connection string may hold a password, so it is only matched against the recipe's names.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from sqlglot import Dialect, ErrorLevel, exp

from ingest.lineage.errors import UnreadableError
from ingest.lineage.parse import parse
from ingest.lineage.remote_config import RemoteSystem
from ingest.lineage.scope import Scope, Trace
from ingest.lineage.table_names import OPTION, remote_path, text_of
from ingest.lineage.text import Lexer, tidy
from ingest.lineage.values import Col, How, Relation, Star


class _Call(NamedTuple):
    """Says at which places a function takes its arguments. Named ones go by `_NAMED_ARGUMENTS`."""

    connection: int = 0
    query: int | None = None
    name: tuple[int, ...] = ()
    """Those of a table's name, outermost first."""


_CALLS = {
    **dict.fromkeys(("external_query", "openquery", "dblink", "remote_query"), _Call(query=1)),
    **dict.fromkeys(("postgres_query", "mysql_query", "sqlite_query"), _Call(query=1)),
    **dict.fromkeys(("mysql", "mongodb", "remote", "remotesecure"), _Call(name=(1, 2))),
    **dict.fromkeys(("jdbc", "odbc", "mysql_scan"), _Call(name=(1, 2))),
    **dict.fromkeys(("postgres_scan", "postgres_scan_pushdown"), _Call(name=(1, 2))),
    **dict.fromkeys(("sqlite", "sqlite_scan"), _Call(name=(1,))),
    "postgresql": _Call(name=(1, 5, 2)),
    "openrowset": _Call(connection=1, query=2),
    "opendatasource": _Call(connection=1),
    # Trino's `catalog.system.query`, whose connection is the catalog.
    "system.query": _Call(query=1),
}  # fmt: skip
FEDERATED = frozenset(_CALLS)
_NAMED_ARGUMENTS = {"db": "database", "dbtable": "table", "collection": "table"}
_SETTING = re.compile(r"([a-z][a-z _]*?) *= *'?([^\s;']+)", re.IGNORECASE)
_HOST_KEYS = ("host", "hostaddr", "server", "data source", "address", "dsn", "service")
_DATABASE_KEYS = ("dbname", "database", "initial catalog")
_URL = re.compile(r"[\w:+]+://(?:.*@)?([^/?;]*)(?:/([\w-]+))?.*", re.DOTALL)


def split_arguments(call: exp.Expr) -> tuple[list[exp.Expr], dict[str, exp.Expr]]:
    """Return a call's arguments by place, and those that are given by name."""
    by_place, by_name = [], {}
    for argument in call.iter_expressions():
        if isinstance(argument, exp.Kwarg | exp.EQ | exp.PropertyEQ):
            key = argument.this.name.lower()
            by_name[_NAMED_ARGUMENTS.get(key, key)] = argument.expression
        elif not isinstance(argument, exp.Identifier):
            by_place.append(argument)
    return by_place, by_name


def federated_rows(
    scope: Scope, function: str, call: exp.Expr, node: exp.Expr, catalog: str
) -> Relation:
    """Return the rows of one of the `FEDERATED` functions, which `node` in FROM calls."""
    trace, places = scope.trace, _CALLS[function]
    by_place, by_name = split_arguments(call)
    at = dict[int | None, exp.Expr](enumerate(by_place)).get
    system = _system(trace, catalog or _word(trace, at(places.connection)) or "")
    if system is None:
        raise UnreadableError(f"add its connection to {OPTION}")
    if database := _word(trace, by_name.get("database")):
        system = system.model_copy(update={"default_db": database})
    query = by_name.get("query") or at(places.query)
    if (sql := text_of(trace, query)) is not None:
        with trace.elsewhere(system) as there:
            return _in_words(there, rows_of_text(Scope(there, scope.subquery), sql))
    if function == "opendatasource":
        parts = node.parts[1:] if isinstance(node, exp.Table) else []
    else:
        named = [by_name.get("schema"), by_name.get("table")] if "table" in by_name else []
        given = named or ([query] if function == "openrowset" else [*map(at, places.name)])
        parts = []
        for argument in filter(None, given):
            parts += (more := _name_parts(trace, argument))
            if len(more) > 1:
                # It is the whole name, so the next argument is a login.
                break
    if function == "postgresql" and len(by_place) > 2:
        # Its first part is the database, whether or not a schema follows.
        system = system.model_copy(update={"default_db": parts.pop(0).name})
    if not parts:
        raise UnreadableError("its SQL is only made when it runs")
    table = trace.lookup(remote_path(trace, system, parts))
    trace.inputs.add(table)
    return table.relation


def rows_of_text(scope: Scope, sql: str) -> Relation:
    """Return the columns of a query that is given as a string."""
    lexer = _lexer(str(scope.trace.dialect))
    statements = lexer.statements(sql)
    scope.trace.spend(len(sql) // 10)
    tree = parse(lexer, *statements[0]) if len(statements) == 1 else None
    changes = exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into
    if not isinstance(tree, exp.Query | exp.Values) or tree.find(*changes):
        raise UnreadableError("it runs something other than one query")
    scope.trace.shape += f" {statements[0][1]}"
    return scope.subquery(tree, scope)


@lru_cache(32)
def _lexer(dialect: str) -> Lexer:
    return Lexer(Dialect.get_or_raise(dialect))


def _in_words(there: Trace, rows: Relation) -> Relation:
    """Return the rows with each expression as text in its own dialect, and without literals."""
    lexer = _lexer(str(there.dialect))
    generator = lexer.dialect.generator(comments=False, unsupported_level=ErrorLevel.IGNORE)

    def describe(how: How) -> str | None:
        if not isinstance(how, exp.Expr):
            return how
        return tidy(lexer.shape(generator.generate(how)))[:1000]

    def worded(item: Col | Star) -> Col | Star:
        return item if isinstance(item, Star) else Col(item.name, item.value.in_words(describe))

    return Relation([*map(worded, rows.items)])


def _word(trace: Trace, node: exp.Expr | None) -> str | None:
    """Return an argument that may be a string or a bare name."""
    if isinstance(node, exp.Column):
        return ".".join(part.name for part in node.parts)
    return text_of(trace, node)


def _name_parts(trace: Trace, node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.Column):
        return [*node.parts]
    text = text_of(trace, node)
    if text is None or not re.fullmatch(r"[\w$ .-]*", text):
        raise UnreadableError("its table's name is only made when it runs")
    return [exp.Identifier(this=part, quoted=True) for part in text.split(".") if part]


def _system(trace: Trace, connection: str) -> RemoteSystem | None:
    """Return the system for a connection's name, or for the host or database in its string."""
    if found := trace.remote(connection):
        return found
    settings = {key.strip().lower(): value for key, value in _SETTING.findall(connection)}
    host = next((settings[key] for key in _HOST_KEYS if key in settings), "")
    database = next((settings[key] for key in _DATABASE_KEYS if key in settings), "")
    if url := _URL.fullmatch(connection):
        host, database = url[1], url[2] or database
    elif not settings:
        host = connection
    host = host.removeprefix("tcp:")
    with_port = f"{host}:{settings['port']}" if "port" in settings else host.replace(",", ":")
    # Without a host it is another database of the same server.
    names = (with_port, with_port.partition(":")[0]) if host else (database,)
    found = next(filter(None, map(trace.remote, names)), None)
    is_name = re.fullmatch(r"[\w-]+", database)
    return found.model_copy(update={"default_db": database}) if found and is_name else found
