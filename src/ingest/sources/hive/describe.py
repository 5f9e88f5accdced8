"""Reading the rows of DESCRIBE FORMATTED, as Apache Hive and as Spark lay them out. Pure."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ingest.sources.hive.statements import Row, quoted

_PARTITIONS = ("# Partition Information", "# Partitioning")
_DETAILS = "# Detailed Table Information"
_VIEW_TEXTS = (
    "Expanded Query",
    "View Expanded Text",
    "View Text",
    "Original Query",
    "View Original Text",
)
_ESCAPES = re.compile(r"\\(u[\da-fA-F]{4}|[nt\\\"'])")
# Spark's newer tables are partitioned by expressions such as `days(at)` or `bucket(8, id)`.
_PARTITIONED_BY = re.compile(r"(?:\w+\((?:\d+, *)?)?`?(.*?)`?\)?")


@dataclass
class Column:
    name: str
    type: str
    comment: str = ""
    partitions: bool = False


@dataclass
class Description:
    columns: list[Column] = field(default_factory=list)
    details: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)
    """Spark packs them into one of the details instead."""
    has_cut_types: bool = False
    """Spark shortens structs, and the call for their whole types failed."""

    @property
    def kind(self) -> str:
        return self.details.get("Table Type") or self.details.get("Type", "")

    @property
    def is_view(self) -> bool:
        return "VIEW" in self.kind

    @property
    def comment(self) -> str:
        return self.details.get("Comment") or self.parameters.get("comment", "")

    @property
    def sql(self) -> str:
        return next(filter(None, map(self.details.get, _VIEW_TEXTS)), "")

    @property
    def bound_sql(self) -> str:
        """Spark keeps a view's `*`, but binds it to the columns that it meant at first."""
        listed = self.details.get("View Query Output Columns", "")[1:-1]
        names = re.findall(r"`(?:[^`]|``)*`", listed) or [
            quoted(n) for n in listed.split(", ") if n
        ]
        if "*" not in self.sql or not len(self.columns) == len({*names}) == len(names):
            return self.sql
        return f"SELECT {', '.join(names)} FROM (\n{self.sql}\n) AS defined"


def read_description(rows: Iterable[Row], *, padded: bool) -> Description:
    found, section, key = Description(), "", ""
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
    return found


def _add_column(columns: list[Column], name: str, type: str, comment: str) -> None:
    if name and type:
        columns.append(Column(name, type, "" if comment == "from deserializer" else comment))
    elif columns and not name:
        # Hive gives each further line of a comment a row of its own.
        columns[-1].comment += f"\n{comment}"


def _add_detail(found: Description, key: str, first: str, second: str, third: str) -> str:
    """The key that a row with none would continue."""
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


def _mark_partitions(found: Description, partitions: list[Column]) -> None:
    """Each comes once, after the data columns. Spark lists them in both places."""
    by_name = {column.name: column for column in found.columns}
    for partition in partitions:
        column = by_name.pop(partition.name, partition)
        column.partitions, by_name[column.name] = True, column
    found.columns = [*by_name.values()]
    found.parameters = {
        key: value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        for key, value in found.parameters.items()
    }
