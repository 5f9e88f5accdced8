"""From the description of a table to its work unit."""

import json
from collections import Counter
from operator import itemgetter

from ingest.api.builders import column, dataset
from ingest.api.context import Context
from ingest.api.work_unit import WorkUnit
from ingest.lineage.results import ColumnEdge, Write, upstream_lineage
from ingest.model import Json
from ingest.model.field_paths import simple_path
from ingest.model.naming import Namer
from ingest.model.urn import field_urn
from ingest.relational.column_types import column_type
from ingest.relational.nested_types import parse_type, schema_fields
from ingest.relational.tables import Column, ForeignKey, Kind, Path, Table

_SUBTYPES: dict[Kind | None, list[str]] = {
    "table": ["Table"],
    "view": ["View"],
    "materialized view": ["Materialized View", "View"],
    "external": ["External Table", "Table"],
    "snapshot": ["Snapshot", "Table"],
}
_HIVE_SYNTAX = ("hive", "spark", "databricks")


def full_name(namer: Namer, parts: Path, table: Table) -> str:
    """Return a table's dotted name. That of a family of shards is final already."""
    return ".".join(parts) if table.shards else namer.name(parts)


def table_unit(
    namer: Namer, parts: Path, table: Table, parent: str, dialect: str | None, ctx: Context
) -> WorkUnit:
    """Build a table's unit. `parts` are those of its full name."""
    name, fields = full_name(namer, parts, table), list[Json]()
    dialect = dialect or namer.rule.dialect
    keys, column_ids = _key_columns(table), dict[str, str]()
    for each in table.columns:
        for dotted, field in _fields(each, namer, dialect, name, ctx):
            field["isPartOfKey"] = dotted in keys
            fields.append(field)
            if table.system_id and each.system_id:
                # The fields inside a column go where it goes.
                inside = dotted[len(each.name) :]
                column_ids[simple_path(field["fieldPath"])] = each.system_id + inside
    unit = dataset(
        namer.platform,
        name,
        urn=namer.urn_of(name),
        platform_instance=namer.instance,
        columns=fields,
        display_name=table.name,
        description=table.description,
        properties=table.properties,
        subtype=["Sharded Table"] * bool(table.shards) + (table.subtypes or _SUBTYPES[table.kind]),
        parent=parent,
        definition=table.definition.strip() if table.definition else None,
        materialized=table.kind == "materialized view",
    )
    unit.system_id, unit.column_ids = table.system_id, column_ids
    schema = unit.aspects["schemaMetadata"]
    if table.primary_key:
        schema["primaryKeys"] = table.primary_key
    if table.foreign_keys:
        references = (_foreign_key(namer, parts, unit.urn, key) for key in table.foreign_keys)
        schema["foreignKeys"] = sorted(references, key=itemgetter("name", "foreignDataset"))
        earlier = Counter[str]()
        for key in schema["foreignKeys"]:
            number = earlier[key["name"]]
            earlier[key["name"]] += 1
            key["name"] += str(number or "")
    if table.fed_by:
        unit.aspects["upstreamLineage"] = _copies(unit.urn, table, fields)
    return unit


def _copies(urn: str, table: Table, fields: list[Json]) -> Json:
    """Return the lineage of a table whose columns come unchanged from those of other datasets."""
    paths = {simple_path(field["fieldPath"]): field["fieldPath"] for field in reversed(fields)}
    feeds = {source: {*columns} for source, columns in sorted(table.fed_by.items())}
    edges = [
        ColumnEdge(paths[each.name], origins)
        for each in table.columns
        if each.name in paths
        and (origins := tuple((s, each.name) for s, names in feeds.items() if each.name in names))
    ]
    write = Write(urn, "INSERT", upstreams=(*feeds,), columns=(*edges,))
    return upstream_lineage(write, kind="COPY")


def _key_columns(table: Table) -> set[str]:
    """Return the key's columns. A key may spell one in another case, if no column has that."""
    if not table.primary_key:
        return set()
    names = {each.name for each in table.columns}
    respelt = {key.lower() for key in table.primary_key if key not in names}
    return {*table.primary_key, *(name for name in names if name.lower() in respelt)}


def _fields(
    top: Column, namer: Namer, dialect: str | None, table: str, ctx: Context
) -> list[tuple[str, Json]]:
    """Return a column and the fields inside it, each with its dotted name."""
    name, native, nullable = top.name, top.native_type, top.nullable
    try:
        type = None if top.type else parse_type(native, hive=dialect in _HIVE_SYNTAX)
    except ValueError:
        type = None
    if not top.type and (type is None or column_type(type.text) == "null"):
        ctx.warn("A column's type cannot be read", f"{table}.{name}")
    if type is None:
        field = column(name, top.type or "null", native_type=native, nullable=nullable)
        return [(name, _annotated(field, top))]
    inside, lower, found = top.fields or {}, namer.rule.lowercase_fields, []
    fields = schema_fields(name, type, nullable=nullable, lower=lower, dialect=dialect)
    for number, (dotted, field) in enumerate(fields):
        described = inside.get(dotted[len(name) + 1 :].lower()) if number else top
        found.append((dotted, _annotated(field, described) if described else field))
    return found


def _annotated(field: Json, described: Column) -> Json:
    if described.description:
        field["description"] = described.description
    if described.enum_values:
        field["jsonProps"] = json.dumps({"enumValues": described.enum_values}, ensure_ascii=False)
    if described.partition_key:
        field["isPartitioningKey"] = True
    if not (described.tags or described.terms):
        return field
    # The builder's own dict carries the labels' names, for the run to look up.
    labelled = column(field["fieldPath"], tags=described.tags, terms=described.terms)
    merged = field | labelled | field
    labelled.clear()
    labelled.update(merged)
    return labelled


def _foreign_key(namer: Namer, parts: Path, own: str, key: ForeignKey) -> Json:
    target = namer.urn((*parts[: -len(key.table)], *key.table))
    return {
        # DataHub requires a name, so an unnamed key gets the one that PostgreSQL would give it.
        "name": key.name or "_".join([parts[-1], *key.columns, "fkey"]),
        "sourceFields": [field_urn(own, name) for name in key.columns],
        "foreignFields": [field_urn(target, name) for name in key.referred_columns],
        "foreignDataset": target,
    }
