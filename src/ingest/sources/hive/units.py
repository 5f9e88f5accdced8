"""From a table's description to its work unit."""

import re
import time
from collections.abc import Iterator

import ingest
from ingest import Context, Json, Namer, Record, WorkUnit, make_urn
from ingest.relational.nested_types import parse_type, schema_fields
from ingest.sources.hive.describe import Column, Description

_DETAILS = """
    Database|Owner|Location|Table Type|Type|Provider|SerDe Library|Serde Library|InputFormat
    |OutputFormat|Num Buckets|Bucket Columns|Sort Columns
"""
_SHOWN = {name.strip() for name in _DETAILS.split("|")}
_SAME_AS = {"Type": "Table Type", "Serde Library": "SerDe Library"}
# Statistics and clocks would make every run a change.
_CHANGING = re.compile(
    r"comment|num(Rows|Files\w*|Partitions)|(total|rawData)Size|transient_\w+|last_modified_\w+"
    r"|COLUMN_STATS_ACCURATE|spark\.sql\..*|view\..*|(previous_)?metadata_location"
    r"|current-snapshot-.*|snapshot-count"
)
_SECRET = re.compile(
    r"pass(word|wd)|pwd|secret|token|credential|(access|api|private).?key|jaas"
    r"|account.key|\bsas\b|\bauth(orization)?\b",
    re.IGNORECASE,
)
_SECRET_INSIDE = re.compile(
    rf"^bearer |://[^/\s]*:[^/\s]*@|(?:{_SECRET.pattern})\w*\s*=", re.IGNORECASE
)
_SPARKS_STATISTICS = re.compile(r"(\d+) bytes(?:, (\d+) rows)?")


def table_unit(namer: Namer, name: str, table: Description, parent: str, ctx: Context) -> WorkUnit:
    unit = ingest.dataset(
        namer.platform,
        name,
        platform_instance=namer.instance,
        columns=[field for column in table.columns for field in _fields(name, column, ctx)],
        display_name=name.partition(".")[2],
        description=table.comment,
        properties=_properties(table),
        subtype="View" if table.is_view else "Table",
        parent=parent,
    )
    unit.urn = namer.urn_of(name)
    materialized = "MATERIALIZED" in table.kind
    if materialized:
        unit.aspects["subTypes"]["typeNames"].insert(0, "Materialized View")
    if table.sql:
        code = {"materialized": materialized, "viewLogic": table.sql.strip(), "viewLanguage": "SQL"}
        unit.aspects["viewProperties"] = code
    return unit


def add_owner(unit: WorkUnit, table: Description) -> None:
    if (owner := table.details.get("Owner", "")) not in ("", "null"):
        kind = "corpuser" if table.details.get("OwnerType", "USER") == "USER" else "corpGroup"
        unit.add_owners(make_urn(kind, owner), type="TECHNICAL_OWNER")


def statistics(table: Description) -> Record | None:
    """As the metastore last recorded them. Hive writes -1 for a figure that it lacks."""
    size, rows = table.parameters.get("totalSize", ""), table.parameters.get("numRows", "")
    if found := _SPARKS_STATISTICS.match(table.details.get("Statistics", "")):
        size, rows = found[1], found[2] or ""
    figures = {k: int(v) for k, v in (("sizeInBytes", size), ("rowCount", rows)) if v.isdecimal()}
    if figures.get("rowCount") == 0 and figures.get("sizeInBytes"):
        # Files that the server did not write itself have never been counted.
        del figures["rowCount"]
    if not figures or table.is_view:
        return None
    header = {"timestampMillis": time.time_ns() // 10**6, "columnCount": len(table.columns)}
    return Record("datasetProfile", header | figures)


def _fields(table: str, column: Column, ctx: Context) -> Iterator[Json]:
    try:
        top, *inner = (f for _, f in schema_fields(column.name, parse_type(column.type, hive=True)))
    except ValueError:
        top, inner = ingest.column(column.name, "null", native_type=column.type), []
    if "com.linkedin.schema.NullType" in top["type"]["type"] and column.type != "void":
        ctx.warn("A column's type cannot be read", f"{table}.{column.name}")
    if column.comment:
        top["description"] = column.comment
    if column.partitions:
        top["isPartitioningKey"] = True
    yield top
    yield from inner


def _properties(table: Description) -> dict[str, str]:
    details = {_SAME_AS.get(key, key): text for key, text in table.details.items() if key in _SHOWN}
    parameters = {
        f"Table Parameters: {key}": "***" if _SECRET.search(key) else text
        for key, text in sorted(table.parameters.items())
        if not _CHANGING.fullmatch(key)
    }
    shown = (
        (key, text) for key, text in (details | parameters).items() if text not in ("", "null")
    )
    return {key: "***" if _SECRET_INSIDE.search(text) else text for key, text in shown}
