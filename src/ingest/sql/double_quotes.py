"""Telling strings from names in SQLite, where both may be in double quotes.

SQLite takes such a text for a string if no column has that name. Without the tables' schemas it is
judged by its place and its looks, and in doubt it is a string: that may cost an edge, but stores
no value.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from ingest.sql.text import MAX_SCRIPT_LENGTH

ColumnsOf = Callable[[tuple[str, ...]], Collection[str] | None]
"""From the parts of a table's name to its columns in lower case, or None if they are unknown."""

_Place = Literal["name", "value", "operand", "open"]

_TOKEN = re.compile(
    r"""--[^\n]*+|/\*.*?(?:\*/|\Z)
    |("(?:[^"]|"")*+"?|'(?:[^']|'')*+'?|`[^`]*+`?|\[[^\]]*+\]?|\w++|\|\||[<>=!]++|->>?|\S)""",
    re.DOTALL | re.VERBOSE,
)
_PLAIN_NAME = re.compile(r"[^\W\d]\w*")
_BEFORE_TABLE = frozenset({"from", "join", "into", "update"})
_BEFORE_NAME = _BEFORE_TABLE | {
    *("as", "table", "view", "index", "trigger", "exists", "with", "recursive", "column", "to"),
    *("add", "drop", "rename", "references", "constraint", "collate", "over", "window", "."),
}
_COMPARISONS = frozenset(
    {
        "=",
        "==",
        "<>",
        "!=",
        "<",
        ">",
        "<=",
        ">=",
        "is",
        "like",
        "glob",
        "match",
        "regexp",
        "between",
    }
)
_CLAUSES = frozenset(
    {"select", "from", "where", "set", "values", "on", "by", "having", "limit", "returning"}
)
_BEFORE_EXPRESSION = (_CLAUSES | _COMPARISONS) | {
    *("and", "or", "not", "case", "when", "then", "else", "distinct", "all", "in", "escape"),
    *("default", "offset"),
}


@dataclass
class _Level:
    """A statement, or a bracket in it."""

    clause: str = ""
    """Its last keyword; or `names`, `values`, `call`, or `operands` for a compared call."""
    in_between: bool = False
    in_simple_case: bool = False


def with_single_quoted_strings(sql: str, columns_of: ColumnsOf) -> str:
    """Rewrite the strings that are in double quotes, so that they are masked like any other."""
    if '"' not in sql or len(sql) > MAX_SCRIPT_LENGTH:
        return sql
    tokens = [token for token in _TOKEN.finditer(sql) if token[1]]
    words = [token[0].lower() for token in tokens]
    places, tables = _places(words)
    names = {_bare(word) for word, place in zip(words, places, strict=True) if place == "name"}
    schemas = [columns_of(tuple(_bare(tokens[at][0]) for at in table)) for table in tables]
    names.update(*filter(None, schemas), ("rowid", "oid", "_rowid_"))
    is_certain = None not in schemas
    quotes_names = any(words[table[-1]].startswith('"') for table in tables)
    parts: list[str] = []
    position = 0
    for token, word, place in zip(tokens, words, places, strict=True):
        if not word.startswith('"') or place == "name" or _bare(word) in names:
            continue
        may_be_name = place == "open" or (place == "operand" and quotes_names)
        if is_certain or not (may_be_name and _PLAIN_NAME.fullmatch(_bare(word))):
            value = token[0][1:].removesuffix('"').replace('""', '"').replace("'", "''")
            parts += sql[position : token.start()], f"'{value}'"
            position = token.end()
    return "".join([*parts, sql[position:]])


def _bare(word: str) -> str:
    return word.strip('"`[]')


def _places(words: list[str]) -> tuple[list[_Place], list[list[int]]]:
    """What may stand where each word does, and the positions of the parts of each table's name."""
    places: list[_Place] = []
    tables: list[list[int]] = []
    levels = [_Level()]
    for at, (before, word, after) in enumerate(_with_neighbours(words)):
        level = levels[-1]
        if words[max(at - 2, 0) : at] in (["distinct", "from"], ["is", "not"]):
            before = "is"
        starts_table = before in _BEFORE_TABLE or (before == "," and level.clause == "from")
        if starts_table and word not in ("(", "set"):
            tables.append([at])
        elif before == "." and tables and tables[-1][-1] == at - 2:
            tables[-1].append(at)
        places.append("name" if starts_table else _place(before, after, level))
        if word == "(":
            levels.append(_Level(_list_kind(words[max(at - 4, 0) : at], level)))
        elif word == ")" and len(levels) > 1:
            levels.pop()
        elif word == ";":
            levels = [_Level()]
        elif word in _CLAUSES and before != "distinct":
            level.clause = word
        elif word == "case":
            level.in_simple_case = after != "when"
        if word == "between" or before == "and":
            level.in_between = word == "between"
    return places, tables


def _with_neighbours(words: list[str]) -> Iterator[tuple[str, str, str]]:
    return zip(["", *words], words, [*words[1:], ""], strict=False)


def _place(before: str, after: str, level: _Level) -> _Place:
    starts_item = before in ("(", ",")
    is_alias = before not in _BEFORE_EXPRESSION and (before[-1:].isalnum() or before[-1:] in ")\"'")
    is_assigned = level.clause == "set" and before in ("set", ",") and after == "="
    is_listed = level.clause == "names" and starts_item
    if before in _BEFORE_NAME or after in (".", "(") or is_alias or is_assigned or is_listed:
        return "name"
    if (
        before in _COMPARISONS
        or before in ("default", "escape")
        or level.clause == "values"
        or (before == "and" and level.in_between)
        or (before == "when" and level.in_simple_case)
    ):
        return "value"
    is_argument = level.clause == "operands" or (level.clause == "call" and before == ",")
    if is_argument or before in ("then", "else", "||", "->", "->>") or after == "||":
        return "operand"
    return "open"


def _list_kind(before: list[str], outer: _Level) -> str:
    """What a bracket holds, by the few words before it."""
    last = before[-1] if before else ""
    if outer.clause == "values" and last != "conflict":
        return "values"
    if last == "in" or last in _COMPARISONS:
        return "values"
    owner = before[-4:-3] if before[-2:-1] == ["."] else before[-2:-1]
    if last in ("using", "conflict", "key") or {*owner} & {
        "into",
        "table",
        "view",
        "exists",
        "with",
    }:
        return "names"
    is_compared = outer.clause == "operands" or not _COMPARISONS.isdisjoint(before[-2:-1])
    return "operands" if is_compared else "call"
