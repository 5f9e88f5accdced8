"""Reading a dataset with one call for each table, which needs no right to run queries."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ingest import Json
from ingest.relational import Column, ForeignKey, Kind
from ingest.sources.bigquery.errors import ApiError
from ingest.sources.bigquery.tables import BigQueryTable, Size, annotate, kind_of

if TYPE_CHECKING:
    from ingest.sources.bigquery.api import Api

_OUTAGE = 3
_SQL_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}


class TablesApiReader:
    """Reads one dataset through the calls `tables.list` and `tables.get`."""

    def __init__(self, api: "Api", project: str, dataset: str) -> None:
        self._api, self._place = api, (project, dataset)
        self.gaps: dict[str, str] = {}

    def kinds(self) -> dict[str, Kind]:
        listed = self._api.tables(*self._place)
        return {t["tableReference"]["tableId"]: kind_of(t.get("type", "")) for t in listed}

    def sizes(self) -> dict[str, Size]:
        return {}

    def describe(self, names: Sequence[str]) -> Iterator[BigQueryTable]:
        in_a_row = 0
        for name in names:
            try:
                yield table_of(self._api.table(*self._place, name))
                in_a_row = 0
            except ApiError as error:
                # Each of these has been retried, so a server that is down would take hours.
                in_a_row += error.code not in (400, 403, 404)
                if in_a_row == _OUTAGE:
                    raise
                yield BigQueryTable(name, error=str(error))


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
