"""Tells from a column edge's `transformOperation` what becomes of an upstream column's values."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlglot import exp

_COPY = re.compile(r"\s*(COPY|IDENTITY)\s*(:|$)", re.IGNORECASE)
_UNSTATED = ("", "NONE")
_NAME = r"""(?:[^\W\d][\w$]*+|"[^"]++"|`[^`]++`|\[[^\]]++\])"""
_ONLY_A_NAME = re.compile(rf"\(*({_NAME}(?:\.{_NAME})*+)\)*(?:\s+AS\s+{_NAME})?", re.IGNORECASE)
_QUOTES = str.maketrans("", "", '"`[]')
_LOOKML_REFERENCE = re.compile(r"\$\{([\w.]+)\}")
_INNER_TEST = " /* from: "
_MAX_PARSED = 5000
# The default reads double quotes as a name's, BigQuery's backticks, and T-SQL's brackets.
_DIALECTS = (None, "bigquery", "tsql")
_COUNTS_AND_TESTS = frozenset(
    """
    count countif count_big count_distinct approxdistinct approx_count_distinct uniq uniqexact
    regexplike regexpilike regexp_contains startswith endswith contains arraycontains isnan
    """.split()  # noqa: SIM905
)
# For each kind of node, the arguments that only choose or order values.
_CONDITIONS = {
    "case": ("this",),
    "if": ("this",),
    "nvl2": ("this",),
    "filter": ("expression",),
    "window": ("partition_by", "order", "spec"),
    "order": ("expressions",),
    "select": ("where", "having", "group", "order"),
}


def is_copy(operation: str, column: str, upstreams: int) -> bool:
    """Return whether an edge copies this one of its `upstreams` columns unchanged."""
    if operation == "COPY" or _COPY.match(operation):
        return True
    if operation in _UNSTATED:
        return upstreams == 1
    named = _ONLY_A_NAME.fullmatch(_sql_in(operation))
    return bool(named and f".{named[1].translate(_QUOTES)}".lower().endswith(f".{column.lower()}"))


def shows_values(operation: str, column: str, upstreams: Sequence[str]) -> bool:
    """Return False if an edge's expression is certain only to count or test this column."""
    shown, tested = _names_in(_sql_in(operation))
    # A name that is no upstream column's is an alias from an inner query, and may mean this one.
    others = {name.lower().rpartition(".")[2] for name in upstreams} - {*column.lower().split(".")}
    if not shown <= others:
        return True
    if column.lower().rpartition(".")[2] in tested:
        return False
    # If the expression cannot mean the column, that comes from another branch of a union.
    return bool(shown) or tested <= {"*", *others}


def only_tests(expression: "exp.Expr | str") -> bool:
    """Return whether an expression names columns, and only counts or tests them."""
    if isinstance(expression, str):
        shown, tested = _names_in(_sql_in(expression))
        return bool(tested) and not shown
    names_any = False
    for _, is_shown in _columns(expression):
        if is_shown:
            return False
        names_any = True
    return names_any


def with_inner_test(expression: str | None, test: str | None) -> str | None:
    """Return an expression, with a note of the inner query's count or test that it works on."""
    # What is cut short may end within a string, and so would take the note for a part of that.
    if not (expression and test) or expression == test or expression.endswith("..."):
        return test or expression
    return f"{expression}{_INNER_TEST}{_innermost(test)} */"


def _innermost(sql: str) -> str:
    _, noted, test = sql.rpartition(_INNER_TEST)
    return test.removesuffix(" */") if noted and test.endswith(" */") else sql


def _sql_in(operation: str) -> str:
    return _LOOKML_REFERENCE.sub(r"\1", _innermost(operation.removeprefix("SQL:").strip()))


@lru_cache(maxsize=4096)
def _names_in(sql: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return the columns whose values an expression shows, and those that it counts or tests."""
    # Few changes need the parser, which is slow to load.
    from sqlglot import exp, parse_one
    from sqlglot.errors import SqlglotError

    for dialect in _DIALECTS if 0 < len(sql) <= _MAX_PARSED else ():
        try:
            names = [*_columns(parse_one(sql, dialect=dialect, into=exp.Expr))]
        except (SqlglotError, RecursionError):
            continue
        shown = frozenset(name for name, is_shown in names if is_shown)
        return shown, frozenset(name for name, is_shown in names if not is_shown)
    return frozenset(), frozenset()


def _columns(expression: "exp.Expr") -> Iterator[tuple[str, bool]]:
    """Yield the name of each column in an expression, and whether its values show."""
    from sqlglot import exp

    tests, pending = (exp.Predicate, exp.Not, exp.And), [(expression, True)]
    while pending:
        node, is_shown = pending.pop()
        if isinstance(node, exp.Column | exp.Star):
            yield node.name.lower(), is_shown
            continue
        function = node.name.lower() if isinstance(node, exp.Anonymous) else node.key
        is_shown &= not (isinstance(node, tests) or function in _COUNTS_AND_TESTS)
        conditions = _CONDITIONS.get(node.key, ())
        pending += (
            (child, is_shown and child.arg_key not in conditions)
            for child in node.iter_expressions()
        )
