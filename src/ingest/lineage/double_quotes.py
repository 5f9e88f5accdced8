"""Tells strings from names in SQLite, where both may be in double quotes.

SQLite takes such a text for a string if no column has that name. Here it is a string unless its
place or a schema shows it to be a name: that may cost an edge, but stores no value.
"""

import re
from collections.abc import Callable, Collection

from ingest.lineage.text import MAX_SCRIPT_LENGTH

ColumnsOf = Callable[[tuple[str, ...]], Collection[str] | None]
"""From the parts of a table's name to its columns in lower case, or None if they are unknown."""

_TOKEN = re.compile(
    r"""--[^\n]*+|/\*.*?(?:\*/|\Z)
    |("(?:[^"]|"")*+"?|'(?:[^']|'')*+'?|`[^`]*+`?|\[[^\]]*+\]?|\w++|\|\||[<>=!]++|->>?|\S)""",
    re.DOTALL | re.VERBOSE,
)
_DEFINITION = re.compile(r"\b(?:create|alter)\s", re.IGNORECASE)
_JSON_COLUMNS = ("key", "value", "type", "atom", "id", "parent", "fullkey", "path")
_BEFORE_TABLE = frozenset({"from", "join", "into", "update"})
_BEFORE_NAME = _BEFORE_TABLE | {
    *("as", "table", "view", "index", "trigger", "exists", "with", "recursive", "column", "to"),
    *("add", "drop", "rename", "references", "constraint", "collate", "over", "window", "."),
}
_CLAUSES = frozenset(
    {"with", "select", "from", "where", "set", "values", "on", "by", "having", "limit", "returning"}
)
_BEFORE_EXPRESSION = _CLAUSES | {
    *("and", "or", "not", "case", "when", "then", "else", "distinct", "all", "in", "escape"),
    *("default", "offset", "is", "like", "glob", "match", "regexp", "between"),
}
_BEFORE_OWNER_OF_COLUMNS = frozenset({"into", "table", "view", "exists"})


def with_single_quoted_strings(sql: str, columns_of: ColumnsOf, defined: set[str]) -> str:
    """Rewrite the strings that are in double quotes, so that they are masked like any other.

    `defined` gathers the names in a log's `CREATE` and `ALTER` statements, which stand in for the
    columns of an unknown table.
    """
    defines = _DEFINITION.search(sql)
    if not (defines or '"' in sql) or len(sql) > MAX_SCRIPT_LENGTH:
        return sql
    tokens = [token for token in _TOKEN.finditer(sql) if token[1]]
    words = [token[0].lower() for token in tokens]
    names, tables = _names_and_tables(words)
    schemas = [columns_of(tuple(_bare(tokens[at][0]) for at in table)) for table in tables]
    names.update(*filter(None, schemas), ("rowid", "oid", "_rowid_"))
    if "json_each" in names or "json_tree" in names:
        names.update(_JSON_COLUMNS)
    if defines:
        defined.update(names, filter(str.isidentifier, words))
    guessed = defined if None in schemas else ()
    parts: list[str] = []
    position = 0
    for token, word in zip(tokens, words, strict=True):
        if word.startswith('"') and _bare(word) not in names and _bare(word) not in guessed:
            value = token[0][1:].removesuffix('"').replace('""', '"').replace("'", "''")
            parts += sql[position : token.start()], f"'{value}'"
            position = token.end()
    return "".join([*parts, sql[position:]])


def _bare(word: str) -> str:
    return word.strip('"`[]')


def _names_and_tables(words: list[str]) -> tuple[set[str], list[list[int]]]:
    """Return the words that stand where only a name can, and the positions of tables' names."""
    names: set[str] = set()
    tables: list[list[int]] = []
    # For the statement and each open bracket: its last keyword, or `columns` in a list of those.
    clauses = [""]
    with_neighbours = zip(["", *words], words, [*words[1:], ""], strict=False)
    for at, (before, word, after) in enumerate(with_neighbours):
        if words[max(at - 2, 0) : at] == ["distinct", "from"]:
            before = "is"
        starts_table = before in _BEFORE_TABLE or (before == "," and clauses[-1] == "from")
        if starts_table and word not in ("(", "set"):
            tables.append([at])
        elif before == "." and tables and tables[-1][-1] == at - 2:
            tables[-1].append(at)
        if starts_table or _is_name(before, after, clauses[-1]):
            names.add(_bare(word))
        if word == "(":
            lists_columns = _lists_columns(words[max(at - 4, 0) : at], clauses[-1])
            clauses.append("columns" if lists_columns else "")
        elif word == ")" and len(clauses) > 1:
            clauses.pop()
        elif word == ";":
            clauses = [""]
        elif word in _CLAUSES and before != "distinct":
            clauses[-1] = word
    return names, tables


def _is_name(before: str, after: str, clause: str) -> bool:
    is_alias = before not in _BEFORE_EXPRESSION and (before[-1:].isalnum() or before[-1:] in ")\"'")
    is_assigned = clause == "set" and before in ("set", ",") and after == "="
    is_listed = clause == "columns" and before in ("(", ",")
    return before in _BEFORE_NAME or after in (".", "(") or is_alias or is_assigned or is_listed


def _lists_columns(before: list[str], clause: str) -> bool:
    """Return whether a bracket holds only the names of columns, by the few words before it."""
    last = before[-1] if before else ""
    ahead_of_owner = before[-4:-3] if before[-2:-1] == ["."] else before[-2:-1]
    return (
        last in ("using", "conflict", "key")
        or (clause == "with" and last not in ("as", "materialized"))
        or not _BEFORE_OWNER_OF_COLUMNS.isdisjoint(ahead_of_owner)
    )
