"""From descriptions of projects, datasets and tables to work units."""

from collections.abc import Callable, Iterator
from urllib.parse import quote

import ingest
from ingest import AllowDeny, Json, Record, WorkUnit, field_urn, make_urn
from ingest.relational.domains import add_domains
from ingest.relational.nested_types import Type, parse_type, schema_fields
from ingest.sources.bigquery.options import BigQueryConfig
from ingest.sources.bigquery.storage import storage_urns
from ingest.sources.bigquery.tables import Kind, Path, Table

_CONSOLE = "https://console.cloud.google.com/bigquery?project={0}&ws="
_DATASET_LINK = _CONSOLE + "!1m4!1m3!3m2!1s{0}!2s{1}"
_TABLE_LINK = _CONSOLE + "!1m5!1m4!4m3!1s{0}!2s{1}!3s{2}"
_SUBTYPES: dict[Kind, list[str]] = {
    "table": ["Table"],
    "view": ["View"],
    "materialized view": ["Materialized View", "View"],
    "external": ["External Table", "Table"],
    "snapshot": ["Bigquery Table Snapshot"],
}


class Units:
    def __init__(self, config: BigQueryConfig, tag_name: Callable[[str], str]) -> None:
        self._config, self._namer, self._tag_name = config, config.namer, tag_name

    def project(self, project: str) -> WorkUnit:
        unit = ingest.container(
            "bigquery", {"project_id": project}, env=self._config.env, subtype="Project"
        )
        unit.aspects["containerProperties"]["qualifiedName"] = project
        return unit

    def dataset(self, project: str, name: str, resource: Json) -> WorkUnit:
        unit = ingest.container(
            "bigquery",
            {"project_id": project, "dataset_id": name},
            env=self._config.env,
            description=resource.get("description"),
            subtype="Dataset",
            parent=self.project(project).urn,
        )
        properties, labels = unit.aspects["containerProperties"], resource.get("labels", {})
        properties["qualifiedName"] = f"{project}.{name}"
        facts = {"location": resource["location"]} if "location" in resource else {}
        properties["customProperties"] |= facts | _as_properties(labels)
        self._link(properties, _DATASET_LINK, project, name)
        _tag_labels(unit, labels, self._config.capture_dataset_label_as_tag)
        return unit

    def table(self, path: Path, table: Table, parent: str) -> WorkUnit:
        """`path` has the family's name, if the table is a shard."""
        config, name = self._config, ".".join(path)
        unit = ingest.dataset(
            "bigquery",
            name,
            columns=self._fields(table) if table.columns else None,
            display_name=path[2],
            description=table.description,
            properties=_properties(table),
            parent=parent,
        )
        unit.urn = self._namer.urn_of(name)
        unit.aspects["subTypes"]["typeNames"] = [
            *["Sharded Table"] * bool(table.shards),
            *_SUBTYPES[table.kind],
        ]
        unit.aspects["datasetProperties"]["qualifiedName"] = name
        self._link(unit.aspects["datasetProperties"], _TABLE_LINK, *path[:2], table.name)
        if config.include_data_platform_instance:
            unit.aspects["dataPlatformInstance"] = ingest.platform_aspect("bigquery", path[0])
        if table.columns and config.include_table_constraints:
            self._add_keys(unit, table)
        if table.sql:
            unit.aspects["viewProperties"] = {
                "materialized": table.kind == "materialized view",
                "viewLogic": table.sql.strip(),
                "viewLanguage": "SQL",
            }
        if files := storage_urns(table.uris, config):
            unit.aspects["upstreamLineage"] = {
                "upstreams": [{"dataset": urn, "type": "COPY"} for urn in files]
            }
        if (
            table.size
            and config.include_table_statistics
            and table.kind not in ("view", "external")
        ):
            unit.series.append(Record("datasetProfile", _profile(table)))
        is_view = table.kind.endswith("view")
        labels = config.capture_view_label_as_tag if is_view else config.capture_table_label_as_tag
        _tag_labels(unit, table.labels, labels)
        add_domains(unit, name, config.domain)
        return unit

    def _link(self, properties: Json, template: str, *parts: str) -> None:
        if self._config.include_external_url:
            properties["externalUrl"] = template.format(*(quote(part, safe="") for part in parts))

    def _spelt(self, column: str) -> str:
        return column.lower() if self._config.convert_column_urns_to_lowercase else column

    def _fields(self, table: Table) -> Iterator[Json]:
        keys = [key.lower() for key in table.primary_key if self._config.include_table_constraints]
        clustering = [name.lower() for name in table.clustering]
        for column in table.columns[: self._config.column_limit]:
            name = self._spelt(column.name)
            type = _type(column.type)
            # A stored array is empty, and never null.
            nullable = not column.required and type.kind != "array"
            for dotted, field in schema_fields(name, type, nullable=nullable, lower=True):
                path = dotted.lower()
                field["isPartOfKey"] = path in keys
                if path == table.partition_column.lower():
                    field["isPartitioningKey"] = True
                if path in table.descriptions:
                    field["description"] = table.descriptions[path]
                tags = [*map(self._tag_name, table.policy_tags.get(path, ()))]
                if path in clustering:
                    tags.append(f"CLUSTERING_COLUMN_{clustering.index(path) + 1}")
                if tags:
                    field["globalTags"] = {"tags": [{"tag": make_urn("tag", tag)} for tag in tags]}
                yield field

    def _add_keys(self, unit: WorkUnit, table: Table) -> None:
        schema = unit.aspects["schemaMetadata"]
        if table.primary_key:
            schema["primaryKeys"] = [*map(self._spelt, table.primary_key)]
        for number, key in enumerate(sorted(table.foreign_keys, key=lambda key: key.name), 1):
            target = self._namer.urn(key.table)
            schema.setdefault("foreignKeys", []).append(
                {
                    "name": key.name or f"fk${number}",
                    "sourceFields": [field_urn(unit.urn, self._spelt(c)) for c in key.columns],
                    "foreignFields": [
                        field_urn(target, self._spelt(c)) for c in key.referred_columns
                    ],
                    "foreignDataset": target,
                }
            )


def _type(text: str) -> Type:
    try:
        return parse_type(text)
    except ValueError:
        return Type(text, "")


def _as_properties(labels: dict[str, str]) -> dict[str, str]:
    return {f"label.{key}": value for key, value in sorted(labels.items())}


def _tag_labels(unit: WorkUnit, labels: dict[str, str], wanted: AllowDeny | None) -> None:
    for key, value in sorted(labels.items()):
        if wanted and wanted.allows(key):
            unit.add_tags(make_urn("tag", f"{key}:{value}" if value else key))


def _properties(table: Table) -> dict[str, object]:
    facts = {
        "friendly_name": table.friendly_name,
        "is_partitioned": bool(table.partition_column),
        "partition_column": table.partition_column,
        "partition_type": table.partition_unit,
        "require_partition_filter": table.requires_partition_filter,
        "clustering_columns": ", ".join(table.clustering),
        "is_sharded": bool(table.shards),
        "max_shard_id": table.shards and table.name.rpartition("_")[2],
        "external_source_format": table.file_format,
        "external_source_uris": ", ".join(table.uris),
    }
    return {key: value for key, value in facts.items() if value} | _as_properties(table.labels)


def _profile(table: Table) -> Json:
    """Dated by the table's last change, so that a table at rest adds nothing."""
    assert table.size
    return {
        "timestampMillis": table.size.modified,
        "rowCount": table.size.rows,
        "columnCount": len(table.columns),
        "sizeInBytes": table.size.bytes,
    }
