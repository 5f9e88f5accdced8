"""From the rows of ClickHouse's system tables to tables and columns. Pure."""

import re
from typing import NamedTuple
from uuid import UUID

from ingest import ColumnType
from ingest.relational import Column, Kind, Table, column_type

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("View", "LiveView", "WindowView"), "view"),
    "MaterializedView": "materialized view",
}
_EXTERNAL = re.compile(
    r"S3|URL|File|HDFS|Azure|Iceberg|DeltaLake|Hudi|Hive|MySQL|PostgreSQL|MongoDB|SQLite|[JO]DBC"
    r"|Redis|Kafka|RabbitMQ|NATS"
)
# A query of these takes rows away from other readers, loads a dictionary, runs a program, never
# ends, or is refused.
_NOT_TO_QUERY = re.compile(
    r"Kafka|RabbitMQ|NATS|FileLog|\w+Queue|Dictionary|Executable\w*|GenerateRandom|Fuzz\w+|Loop|Set"
)
_NAME = r"(`(?:[^`\\]|\\.)*`|\w+)"
_TEXT = r"('(?:[^'\\]|\\.)*')"
_TARGET = re.compile(
    rf"CREATE MATERIALIZED VIEW {_NAME}\.{_NAME}\s(?:REFRESH [^(]*?\s)?TO {_NAME}\.{_NAME}"
)
_DISTRIBUTED = re.compile(rf"Distributed\({_TEXT}, {_TEXT}, {_TEXT}")
_TUPLE = re.compile(r"\b(?:Tuple|Nested)\(")
_NAMED_TUPLE = re.compile(rf"\b(?:Tuple|Nested)\({_NAME} \w")
_SIMPLE_AGGREGATE = re.compile(r"SimpleAggregateFunction\(\w+, (.*)\)")
_OWN_TYPES: dict[str, ColumnType] = {
    r"IPv[46]": "string",
    r"BFloat16": "number",
    r"AggregateFunction": "bytes",
    r"Dynamic|Variant": "union",
    r"Point": "record",
    r"Ring|(Multi)?(LineString|Polygon)": "array",
}


class TableRow(NamedTuple):
    """Holds the columns of `system.tables` that are read."""

    name: str
    engine: str
    engine_full: str
    comment: str
    create_table_query: str
    as_select: str
    total_rows: int | None
    total_bytes: int | None
    partition_key: str
    sorting_key: str
    primary_key: str
    sampling_key: str
    storage_policy: str
    uuid: UUID | None = None


class ClickHouseTable(Table):
    """Adds what only ClickHouse says of a table."""

    shard: tuple[str, str] | None = None
    """For a `Distributed` table, the path of the one that it reads on each server."""


def table_of(row: TableRow, *, statistics: bool) -> ClickHouseTable:
    """Describe a table, apart from its columns. Its engine's arguments may hold a password."""
    kind = _KINDS.get(row.engine) or ("external" if _EXTERNAL.match(row.engine) else "table")
    shown = ("engine", "partition_key", "sorting_key", "primary_key", "sampling_key")
    facts = {name: getattr(row, name) for name in (*shown, "storage_policy")}
    table = ClickHouseTable(row.name, kind, description=row.comment or None)
    table.properties = {name: value for name, value in facts.items() if value}
    table.system_id = id_of(row.uuid)
    table.may_be_profiled = not _NOT_TO_QUERY.fullmatch(row.engine)
    if table.is_view:
        table.definition, table.traced_sql = row.create_table_query, row.as_select or None
    # Without a database, each server of the cluster has its own default.
    if (found := _DISTRIBUTED.match(row.engine_full)) and _unquoted(found[2]):
        table.shard = _unquoted(found[2]), _unquoted(found[3])
    if statistics:
        table.stored_rows, table.stored_bytes = row.total_rows, row.total_bytes
    return table


def id_of(uuid: UUID | None) -> str | None:
    """Return a UUID, unless it is the zeros that stand for none, as in an `Ordinary` database."""
    return str(uuid) if uuid and uuid.int else None


def match_by_name(view: Table) -> None:
    """Make a view's query give its columns in their order. ClickHouse pairs them by name."""
    sql, names = view.traced_sql, [column.name for column in view.columns]
    # Any other name is the text of an expression, and only its place finds that.
    if sql and names and all(name.isidentifier() or f"`{name}`" in sql for name in names):
        listed = ", ".join(f"`{name}`" for name in names)
        view.traced_sql = f"SELECT {listed} FROM ({sql})"


def sort_key(table: Table) -> None:
    """Put the columns of a table's primary key in the key's order."""
    words = re.findall(_NAME, str((table.properties or {}).get("primary_key", "")))
    order = [*map(_unquoted, words), *table.primary_key]
    table.primary_key.sort(key=order.index)


def target_of(definition: str) -> tuple[str, str] | None:
    """Return the path of the table that a materialized view writes to, if it names one."""
    found = _TARGET.match(definition)
    return (_unquoted(found[3]), _unquoted(found[4])) if found else None


def column_of(name: str, type: str, comment: str, in_partition_key: int) -> Column:
    """Describe a column. It is taken apart only if it has fields, and they all have names."""
    inner = found[1] if (found := _SIMPLE_AGGREGATE.fullmatch(type)) else type
    is_nullable = inner.removeprefix("LowCardinality(").startswith("Nullable(")
    has_fields = 0 < len(_TUPLE.findall(type)) == len(_NAMED_TUPLE.findall(type)) and not found
    canonical = None if has_fields else _canonical(inner)
    return Column(name, type, canonical, is_nullable, comment, partition_key=bool(in_partition_key))


def _canonical(type: str) -> ColumnType | None:
    bare = type.removeprefix("LowCardinality(").removeprefix("Nullable(")
    own = (kind for names, kind in _OWN_TYPES.items() if re.match(names, bare))
    kind = next(own, None) or column_type(type)
    return None if kind == "null" and not bare.startswith("Nothing") else kind


def _unquoted(name: str) -> str:
    return re.sub(r"\\(.)", r"\1", name[1:-1]) if name[0] in "`'" else name
