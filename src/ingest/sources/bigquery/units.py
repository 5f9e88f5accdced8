"""From BigQuery's own facts to properties, tags, links and statistics. Pure."""

from collections.abc import Callable
from urllib.parse import quote

from ingest import AllowDeny, Context, Json, Record, WorkUnit, container, make_urn, platform_aspect
from ingest.sources.bigquery.options import BigQueryConfig
from ingest.sources.bigquery.tables import BigQueryTable

_CONSOLE = "https://console.cloud.google.com/bigquery?project={0}&ws="
_DATASET_LINK = _CONSOLE + "!1m4!1m3!3m2!1s{0}!2s{1}"
_TABLE_LINK = _CONSOLE + "!1m5!1m4!4m3!1s{0}!2s{1}!3s{2}"


def project_unit(project: str, config: BigQueryConfig) -> WorkUnit:
    """Build a project's container."""
    unit = container("bigquery", {"project_id": project}, env=config.env, subtype="Project")
    unit.aspects["containerProperties"]["qualifiedName"] = project
    return unit


def dataset_unit(project: str, name: str, resource: Json, config: BigQueryConfig) -> WorkUnit:
    """Build a dataset's container from the API's Dataset resource."""
    unit = container(
        "bigquery",
        {"project_id": project, "dataset_id": name},
        env=config.env,
        description=resource.get("description"),
        subtype="Dataset",
        parent=project_unit(project, config).urn,
    )
    properties, labels = unit.aspects["containerProperties"], resource.get("labels", {})
    properties["qualifiedName"] = f"{project}.{name}"
    facts = {"location": resource["location"]} if "location" in resource else {}
    properties["customProperties"] |= facts | _as_properties(labels)
    if config.include_external_url:
        properties["externalUrl"] = _link(_DATASET_LINK, project, name)
    _tag_labels(unit, labels, config.capture_dataset_label_as_tag)
    return unit


def prepare(table: BigQueryTable, config: BigQueryConfig, tag_name: Callable[[str], str]) -> None:
    """Put BigQuery's facts into the fields that every table has, as the recipe wants them."""
    spelt = str.lower if config.convert_column_urns_to_lowercase else str
    table.subtypes = ["Bigquery Table Snapshot"] if table.kind == "snapshot" else []
    table.properties = _properties(table)
    table.row_count = table.size.rows if table.size and table.kind != "external" else None
    if table.size and config.include_table_statistics and table.kind not in ("view", "external"):
        table.last_changed = table.size.modified
    table.column_count, table.columns = len(table.columns), table.columns[: config.column_limit]
    clustering = [name.lower() for name in table.clustering]
    for column in table.columns:
        column.name, folded = spelt(column.name), column.name.lower()
        column.partition_key = folded == table.partition_column.lower()
        # A policy tag guards its column, whatever name it is shown by.
        column.sensitive = bool(column.tags)
        # A stored array is empty, and never null.
        column.nullable &= not column.native_type.startswith("ARRAY")
        if column.native_type.startswith(("GEOGRAPHY", "RANGE")):
            column.type = "null"
        for each in (column, *(column.fields or {}).values()):
            each.tags = tuple(make_urn("tag", tag_name(tag)) for tag in each.tags)
        if folded in clustering:
            column.tags += (make_urn("tag", f"CLUSTERING_COLUMN_{clustering.index(folded) + 1}"),)
    if not config.include_table_constraints:
        table.primary_key, table.foreign_keys = [], []
    table.primary_key = [*map(spelt, table.primary_key)]
    for number, key in enumerate(sorted(table.foreign_keys, key=lambda key: key.name or ""), 1):
        key.name = key.name or f"fk${number}"
        key.columns = [*map(spelt, key.columns)]
        key.referred_columns = [*map(spelt, key.referred_columns)]


def complete(
    unit: WorkUnit,
    path: tuple[str, ...],
    table: BigQueryTable,
    config: BigQueryConfig,
    ctx: Context,
) -> None:
    """Add to a table's unit what only BigQuery has."""
    properties = unit.aspects["datasetProperties"]
    properties["qualifiedName"] = ".".join(path)
    if config.include_external_url:
        properties["externalUrl"] = _link(_TABLE_LINK, *table.sql_path or path)
    if config.include_data_platform_instance:
        unit.aspects["dataPlatformInstance"] = platform_aspect("bigquery", path[0])
    if files := config.storage_urns(table.uris, ctx):
        edges = [{"dataset": urn, "type": "COPY"} for urn in files]
        unit.aspects["upstreamLineage"] = {"upstreams": edges}
    if table.size and config.include_table_statistics and table.kind not in ("view", "external"):
        # Dated by the table's last change, so that a table at rest adds nothing.
        statistics = {
            "timestampMillis": table.size.modified,
            "rowCount": table.size.rows,
            "columnCount": table.column_count,
            "sizeInBytes": table.size.bytes,
        }
        unit.series.append(Record("datasetProfile", statistics))
    of_views, of_tables = config.capture_view_label_as_tag, config.capture_table_label_as_tag
    _tag_labels(unit, table.labels, of_views if table.is_view else of_tables)


def _link(template: str, *parts: str) -> str:
    return template.format(*(quote(part, safe="") for part in parts))


def _as_properties(labels: dict[str, str]) -> dict[str, str]:
    return {f"label.{key}": value for key, value in sorted(labels.items())}


def _tag_labels(unit: WorkUnit, labels: dict[str, str], wanted: AllowDeny | None) -> None:
    for key, value in sorted(labels.items()):
        if wanted and wanted.allows(key):
            unit.add_tags(make_urn("tag", f"{key}:{value}" if value else key))


def _properties(table: BigQueryTable) -> dict[str, object]:
    facts = {
        "friendly_name": table.friendly_name,
        "is_partitioned": bool(table.partition_column),
        "partition_column": table.partition_column,
        "partition_type": table.partition_unit,
        "require_partition_filter": table.requires_partition_filter,
        "clustering_columns": ", ".join(table.clustering),
        "is_sharded": bool(table.shards),
        "max_shard_id": table.shards and table.sql_path and table.sql_path[-1].rpartition("_")[2],
        "external_source_format": table.file_format,
        "external_source_uris": ", ".join(table.uris),
    }
    return {key: value for key, value in facts.items() if value} | _as_properties(table.labels)
