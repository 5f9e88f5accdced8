"""From the rows that list tables, views, streams and keys to their descriptions."""

from collections.abc import Iterator
from operator import itemgetter

from ingest.relational import Column, ForeignKey, Kind, Table
from ingest.sources.snowflake.config import STREAM
from ingest.sources.snowflake.listing import grouped
from ingest.sources.snowflake.sql import Path, Row, split_name

STREAM_COLUMNS = (
    Column("METADATA$ACTION", "VARCHAR", description="Whether the row was inserted or deleted."),
    Column("METADATA$ISUPDATE", "BOOLEAN", description="Whether that was part of an update."),
    Column("METADATA$ROW_ID", "VARCHAR", description="Identifies the row across its changes."),
)
_KINDS: dict[str, Kind] = {
    "EXTERNAL TABLE": "external",
    "VIEW": "view",
    "MATERIALIZED VIEW": "materialized view",
}
_STREAM_FACTS = ("source_type", "table_name", "mode", "stale")
_FLAGS = ("is_transient", "is_dynamic", "is_iceberg", "is_secure")


class SnowflakeTable(Table):
    """Describes a table, a view or a stream."""

    table_type: str = ""
    """As INFORMATION_SCHEMA has it. A stream has none."""
    is_dynamic: bool = False
    is_stream: bool = False
    stream_source: Path | None = None
    """The table or view whose changes a stream holds."""
    field_paths: dict[str, str] | None = None
    """For each column, its path in the schema. It is set when the table's unit is built."""


def tables_and_views(tables: list[Row], views: list[Row]) -> Iterator[SnowflakeTable]:
    """Join INFORMATION_SCHEMA.TABLES with SHOW VIEWS, which gives SQL to more than the owner."""
    rows = {row["table_name"]: row for row in tables}
    for view in views:
        table_type = "MATERIALIZED VIEW" if _is_set(view.get("is_materialized")) else "VIEW"
        rows[view["name"]] = {"table_type": table_type} | view | rows.get(view["name"], {})
    for name, row in rows.items():
        kind, is_dynamic = _KINDS.get(row["table_type"], "table"), _is_set(row.get("is_dynamic"))
        flags = {flag.upper(): "true" for flag in _FLAGS if _is_set(row.get(flag))}
        # The time of an external table is that of its definition, and not of its files.
        altered = row.get("last_altered") if kind != "external" else None
        yield SnowflakeTable(
            name,
            kind,
            description=row["comment"] or None,
            definition=row.get("text") or None,
            properties={**flags, "CLUSTERING_KEY": row.get("clustering_key") or None},
            subtypes=["Dynamic Table"] if is_dynamic else [],
            stored_rows=row.get("row_count"),
            stored_bytes=row.get("bytes"),
            last_changed=round(altered.timestamp() * 1000) if altered else None,
            table_type=row["table_type"],
            is_dynamic=is_dynamic,
        )


def stream(row: Row) -> SnowflakeTable:
    """Describe a row of SHOW STREAMS."""
    # In place of a name, there may be a sentence which says that the table is gone or hidden.
    source = split_name(row["table_name"] or "")
    is_table = len(source) == 3 and row.get("source_type") != "Stage"
    return SnowflakeTable(
        row["name"],
        STREAM,
        description=row["comment"] or None,
        properties={key.upper(): row.get(key) for key in _STREAM_FACTS},
        subtypes=["Snowflake Stream"],
        is_stream=True,
        stream_source=source if is_table else None,
    )


def make_dynamic(table: SnowflakeTable, row: Row) -> None:
    """Add a row of SHOW DYNAMIC TABLES. From here on, the table is traced like a view."""
    table.kind, table.definition = "materialized view", row.get("text") or None
    settings = {key.upper(): row.get(key) for key in ("target_lag", "refresh_mode", "warehouse")}
    table.properties = (table.properties or {}) | settings


def primary_key(rows: list[Row]) -> list[str]:
    """Return the columns in one table's rows of SHOW PRIMARY KEYS."""
    return [row["column_name"] for row in sorted(rows, key=itemgetter("key_sequence"))]


def foreign_keys(rows: list[Row]) -> Iterator[ForeignKey]:
    """Yield the keys in one table's rows of SHOW IMPORTED KEYS."""
    for name, parts in grouped(sorted(rows, key=itemgetter("key_sequence")), "fk_name").items():
        yield ForeignKey(
            name,
            [row["fk_column_name"] for row in parts],
            itemgetter("pk_database_name", "pk_schema_name", "pk_table_name")(parts[0]),
            [row["pk_column_name"] for row in parts],
        )


def _is_set(flag: object) -> bool:
    return str(flag).upper() in ("YES", "Y", "TRUE")
