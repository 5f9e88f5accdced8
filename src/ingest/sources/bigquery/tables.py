"""Defines what BigQuery says of a table beyond other platforms, and reads the API's form of it."""

import msgspec

from ingest import Json
from ingest.relational import Column, ForeignKey, Kind, Table

_KINDS: dict[str, Kind] = {
    "VIEW": "view",
    "MATERIALIZED VIEW": "materialized view",
    "EXTERNAL": "external",
    "SNAPSHOT": "snapshot",
}
_SQL_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}


class Size(msgspec.Struct):
    """A table's rows and bytes, and the time of its last change."""

    rows: int
    bytes: int
    modified: int


class BigQueryTable(Table):
    """Adds BigQuery's own facts to a table. Its columns' tags are the ids of policy tags."""

    friendly_name: str = ""
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    partition_column: str = ""
    partition_unit: str = ""
    requires_partition_filter: bool = False
    clustering: list[str] = msgspec.field(default_factory=list)
    uris: list[str] = msgspec.field(default_factory=list)
    file_format: str = ""
    size: Size | None = None
    column_count: int = 0
    """Before `column_limit`."""


def kind_of(name: str) -> Kind:
    """Return the kind of table that BigQuery calls so."""
    return _KINDS.get(name.replace("_", " "), "table")


def annotate(column: Column, path: str, description: str | None, tags: list[str] | None) -> None:
    """Give a description and policy tags to a column, or to the field in it at a dotted path."""
    if not (description or tags):
        return
    if inner := path.partition(".")[2].lower():
        column.fields = column.fields or {}
        column = column.fields.setdefault(inner, Column(inner))
    column.description, column.tags = description, tuple(tags or ())


def table_of(resource: Json) -> BigQueryTable:
    """Return the table that the API's Table resource describes."""
    table = BigQueryTable(resource["tableReference"]["tableId"], kind_of(resource.get("type", "")))
    for field in resource.get("schema", {}).get("fields", []):
        column = Column(field["name"], _type(field), nullable=field.get("mode") != "REQUIRED")
        _note_field(column, field, "")
        table.columns.append(column)
    table.description = resource.get("description", "")
    table.friendly_name = resource.get("friendlyName", "")
    table.labels = resource.get("labels", {})
    if (by_time := resource.get("timePartitioning")) is not None:
        table.partition_column = by_time.get("field", "_PARTITIONTIME")
        table.partition_unit = by_time.get("type", "DAY")
    elif by_range := resource.get("rangePartitioning"):
        table.partition_column, table.partition_unit = by_range["field"], "RANGE"
    table.requires_partition_filter = bool(resource.get("requirePartitionFilter"))
    table.clustering = resource.get("clustering", {}).get("fields", [])
    keys = resource.get("tableConstraints", {})
    table.primary_key = keys.get("primaryKey", {}).get("columns", [])
    table.foreign_keys = [_foreign_key(key) for key in keys.get("foreignKeys", [])]
    view = resource.get("view") or resource.get("materializedView") or {}
    table.definition = view.get("query", "")
    if "view" in resource and view.get("useLegacySql", True):
        table.traced_sql = ""
    if origin := resource.get("snapshotDefinition") or resource.get("cloneDefinition"):
        table.copy_of = _path(origin["baseTableReference"])
    if external := resource.get("externalDataConfiguration"):
        table.uris = external.get("sourceUris", [])
        table.file_format = external.get("sourceFormat", "")
    if "numRows" in resource:
        numbers = (resource.get(key, 0) for key in ("numRows", "numBytes", "lastModifiedTime"))
        table.size = Size(*map(int, numbers))
    return table


def _type(field: Json) -> str:
    text = str(_SQL_NAMES.get(field["type"], field["type"]))
    if text == "STRUCT":
        text += f"<{', '.join(map(_member, field.get('fields', [])))}>"
    elif element := field.get("rangeElementType"):
        text += f"<{element['type']}>"
    elif sizes := [str(field[key]) for key in ("maxLength", "precision", "scale") if key in field]:
        text += f"({', '.join(sizes)})"
    return f"ARRAY<{text}>" if field.get("mode") == "REPEATED" else text


def _member(field: Json) -> str:
    name = field["name"] if field["name"].isidentifier() else f"`{field['name']}`"
    return f"{name} {_type(field)}{' NOT NULL' * (field.get('mode') == 'REQUIRED')}"


def _note_field(column: Column, field: Json, prefix: str) -> None:
    path = prefix + field["name"]
    annotate(column, path, field.get("description"), field.get("policyTags", {}).get("names"))
    for inner in field.get("fields", []):
        _note_field(column, inner, f"{path}.")


def _path(reference: Json) -> tuple[str, ...]:
    return reference["projectId"], reference["datasetId"], reference["tableId"]


def _foreign_key(key: Json) -> ForeignKey:
    pairs = key["columnReferences"]
    return ForeignKey(
        key.get("name", "").rpartition(".")[2],
        [pair["referencingColumn"] for pair in pairs],
        _path(key["referencedTable"]),
        [pair["referencedColumn"] for pair in pairs],
    )
