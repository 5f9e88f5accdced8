"""Finds in a query's syntax tree the tables and columns that it may read."""

from collections.abc import Iterable, Iterator
from typing import Any

from ingest.catalog.sql.tables import TABLES

_TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "unnest")
_UNNAMED_COLUMNS = ("STAR", "POSITIONAL_REFERENCE", "PIVOT")
ONLY_SELECT = "Only a query can be run here: SELECT, DESCRIBE, SUMMARIZE or SHOW TABLES."
_Node = dict[str, Any]


class RefusedError(Exception):
    """Says why a statement is not run."""


def needs_of(tree: _Node) -> dict[str, list[str]]:
    """Return the columns to build, by table, given what `json_serialize_sql` makes of a query.

    It errs towards more, since a column that is not built reads as null.
    """
    nodes = [*_nodes(tree)]
    for node in nodes:
        _check(node)
    words = {word for node in nodes for word in _words(node)}
    whole = {
        _name(table)
        for node in nodes
        if "from_table" in node and any(map(_reads_unnamed, _nodes(node, skip="cte_map")))
        for table in _tables(_nodes(node["from_table"], skip="subquery"))
    }
    # A table's name, used as a value, stands for its whole row.
    whole |= {_name(t) for t in _tables(nodes) if (t.get("alias") or _name(t)).lower() in words}
    named = {_name(table) for table in _tables(nodes)}
    return {
        name: [column for column in table.names if name in whole or column in words]
        for name, table in TABLES.items()
        if name in named
    }


def _check(node: _Node) -> None:
    kind = node.get("type")
    if isinstance(kind, str) and kind.endswith("_QUERY_NODE"):
        raise RefusedError(ONLY_SELECT)
    if kind == "TABLE_FUNCTION":
        name = node["function"].get("function_name", "")
        if name.lower() not in _TABLE_FUNCTIONS:
            raise RefusedError(
                f"`{name}` cannot be used here. A query reads the catalog's tables, and "
                f"{', '.join(_TABLE_FUNCTIONS)}."
            )


def _nodes(tree: Any, skip: str = "") -> Iterator[_Node]:
    pending = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += item
        # A literal names no column, even if it is spelled like one.
        elif isinstance(item, dict) and item.get("type") != "VALUE_CONSTANT":
            yield item
            is_table = item.get("type") == "BASE_TABLE"
            left_out = (skip, "qualified_name") if is_table else (skip,)
            pending += (value for key, value in item.items() if key not in left_out)


def _words(node: _Node) -> list[str]:
    """Return a node's texts that may name a column or a whole row."""
    if node.get("type") == "BASE_TABLE":
        return []
    if names := node.get("column_names"):
        # No column is a struct, so of `columns.tags` only the last part is a value.
        return [names[-1].lower()]
    # A node's own class may be `TYPE`, which is not the column of that name.
    said = (value for key, value in node.items() if key not in ("class", "type"))
    values = (v for value in said for v in (value if type(value) is list else [value]))
    return [value.lower() for value in values if isinstance(value, str)]


def _reads_unnamed(node: _Node) -> bool:
    is_renamed = node.get("type") in ("BASE_TABLE", "JOIN") and node.get("column_name_alias")
    return bool(
        is_renamed or node.get("type") in _UNNAMED_COLUMNS or node.get("ref_type") == "NATURAL"
    )


def _tables(nodes: Iterable[_Node]) -> Iterator[_Node]:
    return (node for node in nodes if node.get("type") == "BASE_TABLE")


def _name(table: _Node) -> str:
    return str(table["table_name"]).lower()
