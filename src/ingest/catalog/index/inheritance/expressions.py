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
    if not tested:
        return True
    if not shown:
        return False
    # Any other name is an alias from an inner query, which may stand for this column.
    others = {name.lower().rpartition(".")[2] for name in upstreams} - {*column.lower().split(".")}
    return not shown <= others or column.lower().rpartition(".")[2] not in tested


def _sql_in(operation: str) -> str:
    return _LOOKML_REFERENCE.sub(r"\1", operation.removeprefix("SQL:").strip())


@lru_cache(maxsize=4096)
def _names_in(sql: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return the columns whose values an expression shows, and those that it counts or tests."""
    # Few changes need the parser, which is slow to load.
    from sqlglot import exp, parse_one
    from sqlglot.errors import SqlglotError

    for dialect in _DIALECTS if 0 < len(sql) <= _MAX_PARSED else ():
        try:
            names = [*_columns(parse_one(sql, dialect=dialect, into=exp.Expr), is_shown=True)]
        except (SqlglotError, RecursionError):
            continue
        shown = frozenset(name for name, is_shown in names if is_shown)
        return shown, frozenset(name for name, is_shown in names if not is_shown)
    return frozenset(), frozenset()


def _columns(node: "exp.Expr", *, is_shown: bool) -> Iterator[tuple[str, bool]]:
    from sqlglot import exp

    if isinstance(node, exp.Column | exp.Star):
        yield node.name.lower(), is_shown
        return
    function = node.name.lower() if isinstance(node, exp.Anonymous) else node.key
    is_test = isinstance(node, exp.Predicate | exp.Not | exp.And) or function in _COUNTS_AND_TESTS
    for child in node.iter_expressions():
        only_decides = is_test or child.arg_key in _CONDITIONS.get(node.key, ())
        yield from _columns(child, is_shown=is_shown and not only_decides)
