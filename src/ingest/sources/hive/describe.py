"""Reading the rows of DESCRIBE FORMATTED, as Apache Hive and as Spark lay them out. Pure."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import field

from ingest.relational import Column, Kind, Table

Row = tuple[Any, ...]

_PARTITIONS = ("# Partition Information", "# Partitioning")
_DETAILS = "# Detailed Table Information"
_VIEW_TEXTS = (
    "Expanded Query",
    "View Expanded Text",
    "View Text",
    "Original Query",
    "View Original Text",
)
_KINDS: dict[str, Kind] = {
    "MATERIALIZED": "materialized view",
    "VIEW": "view",
    "EXTERNAL": "external",
}
_ESCAPES = re.compile(r"\\(u[\da-fA-F]{4}|[nt\\\"'])")
# Spark's newer tables are partitioned by expressions such as `days(at)` or `bucket(8, id)`.
_PARTITIONED_BY = re.compile(r"(?:\w+\((?:\d+, *)?)?`?(.*?)`?\)?")


class HiveTable(Table):
    """Adds to a table what DESCRIBE says in Hive's own terms."""

    details: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)
    """Spark packs them into one of the details instead."""
    has_cut_types: bool = False
    """Spark shortens structs, and the call for their whole types failed."""


def quoted(*parts: str) -> str:
    """Return a name for a statement."""
    return ".".join("`{}`".format(part.replace("`", "``")) for part in parts)


def read_description(name: str, rows: Iterable[Row], *, padded: bool) -> HiveTable:
    """Return the table that these rows describe. Apache Hive's are `padded` with spaces."""
    found, section, key = HiveTable(name), "", ""
    partitions: list[Column] = []
    for row in rows:
        first, second, third = ((c or "").rstrip(" " * padded) for c in (*row, "", "")[:3])
        if first.startswith("# ") and not second:
            section, key = first, ""
        elif (first, second) == ("# col_name", "data_type") or not (first or second or third):
            continue
        elif section in ("", *_PARTITIONS):
            if section == "# Partitioning" and (on := _PARTITIONED_BY.fullmatch(second)):
                partitions += [column for column in found.columns if column.name == on[1]]
            else:
                _add_column(partitions if section else found.columns, first, second, third)
        elif section == _DETAILS or first.endswith(":") or (key and not first):
            key = _add_detail(found, key, first, second, third)
    _mark_partitions(found, partitions)
    kind = found.details.get("Table Type") or found.details.get("Type", "")
    found.kind = next((_KINDS[word] for word in _KINDS if word in kind), "table")
    found.definition = next(filter(None, map(found.details.get, _VIEW_TEXTS)), "")
    found.traced_sql = _bound_sql(found, found.definition)
    # Spark keeps a view's text as it was typed, with the database that was current then.
    current = found.details.get("View Catalog and Namespace", "").rpartition(".")[2]
    found.default_schema = current.strip("`")
    return found


def _bound_sql(view: HiveTable, sql: str) -> str:
    """Spark keeps a view's `*`, but binds it to the columns that it meant at first."""
    listed = view.details.get("View Query Output Columns", "")[1:-1]
    names = re.findall(r"`(?:[^`]|``)*`", listed) or [quoted(n) for n in listed.split(", ") if n]
    if "*" not in sql or not len(view.columns) == len({*names}) == len(names):
        return sql
    return f"SELECT {', '.join(names)} FROM (\n{sql}\n) AS defined"


def _add_column(columns: list[Column], name: str, type: str, comment: str) -> None:
    if name and type:
        comment = "" if comment == "from deserializer" else comment
        columns.append(Column(name, type, "null" if type == "void" else None, description=comment))
    elif columns and not name:
        # Hive gives each further line of a comment a row of its own.
        columns[-1].description = f"{columns[-1].description}\n{comment}"


def _add_detail(found: HiveTable, key: str, first: str, second: str, third: str) -> str:
    """Add a row to the details, and return the key that a row with none would continue."""
    if first:
        key = first.removesuffix(":")
        found.details[key] = (
            "\t".join(filter(None, (second, third))) if key in _VIEW_TEXTS else second
        )
    elif key == "Table Parameters":
        found.parameters[second] = _ESCAPES.sub(_unescaped, third)
    elif key in _VIEW_TEXTS:
        found.details[key] += f"\n{second}{third}"
    return key


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if code[0] == "u" else {"n": "\n", "t": "\t"}.get(code, code)


def _mark_partitions(found: HiveTable, partitions: list[Column]) -> None:
    """Each comes once, after the data columns. Spark lists them in both places."""
    by_name = {column.name: column for column in found.columns}
    for partition in partitions:
        column = by_name.pop(partition.name, partition)
        column.partition_key, by_name[column.name] = True, column
    found.columns = [*by_name.values()]
    found.parameters = {
        key: value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        for key, value in found.parameters.items()
    }
