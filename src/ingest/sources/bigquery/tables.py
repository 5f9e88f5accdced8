"""What BigQuery says of a table beyond what other platforms do, whichever way it was read."""

from msgspec import Struct, field

from ingest.relational import Column, Kind, Table

_KINDS: dict[str, Kind] = {
    "VIEW": "view",
    "MATERIALIZED VIEW": "materialized view",
    "EXTERNAL": "external",
    "SNAPSHOT": "snapshot",
}


class Size(Struct):
    """A table's rows and bytes, and the time of its last change."""

    rows: int
    bytes: int
    modified: int


class BigQueryTable(Table):
    """Adds BigQuery's own facts to a table. Its columns' tags are the ids of policy tags."""

    friendly_name: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    partition_column: str = ""
    partition_unit: str = ""
    requires_partition_filter: bool = False
    clustering: list[str] = field(default_factory=list)
    uris: list[str] = field(default_factory=list)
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
