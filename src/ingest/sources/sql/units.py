"""From descriptions of tables to work units. Pure."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from ingest import Json, Namer, WorkUnit, column, container, dataset, field_urn
from ingest.sources.sql.readers.base import ForeignKey, Kind, Table


def container_unit(
    namer: Namer, database: str, schema: str | None = None, comment: str | None = None
) -> WorkUnit:
    """A database, or a schema in it."""
    return container(
        namer.platform,
        {"database": database, "schema": schema} if schema else {"database": database},
        env=namer.env,
        platform_instance=namer.instance,
        description=comment,
        subtype="Schema" if schema else "Database",
        parent=container_unit(namer, database).urn if schema else None,
    )


def table_unit(
    namer: Namer, path: Sequence[str], kind: Kind, table: Table, parent: str
) -> WorkUnit:
    """`path` ends with the schema and the table."""
    unit = dataset(
        namer.platform,
        namer.name(path),
        platform_instance=namer.instance,
        columns=[
            column(
                c.name,
                c.type,
                native_type=c.native_type,
                description=c.comment,
                nullable=c.nullable,
                primary_key=c.name in table.primary_key,
            )
            for c in table.columns
        ],
        display_name=path[-1],
        description=table.comment,
        subtype="Table" if kind == "table" else "View",
        parent=parent,
    )
    unit.urn = namer.urn(path)
    schema = unit.aspects["schemaMetadata"]
    if table.primary_key:
        schema["primaryKeys"] = table.primary_key
    if table.foreign_keys:
        keys = (_foreign_key(namer, path, key) for key in table.foreign_keys)
        schema["foreignKeys"] = sorted(keys, key=lambda key: (key["name"], key["foreignDataset"]))
        for _, alike in groupby([*schema["foreignKeys"]], itemgetter("name")):
            for number, key in enumerate([*alike]):
                key["name"] += str(number or "")
    if kind == "materialized view":
        unit.aspects["subTypes"]["typeNames"].insert(0, "Materialized View")
    if table.view_sql:
        unit.aspects["viewProperties"] = {
            "materialized": kind == "materialized view",
            "viewLogic": table.view_sql.strip(),
            "viewLanguage": "SQL",
        }
    return unit


def _foreign_key(namer: Namer, path: Sequence[str], key: ForeignKey) -> Json:
    own, target = namer.urn(path), namer.urn([*path[:-2], key.schema, key.table])
    return {
        # DataHub requires a name, so an unnamed key gets the one that PostgreSQL would give it.
        "name": key.name or "_".join([path[-1], *key.columns, "fkey"]),
        "sourceFields": [field_urn(own, name) for name in key.columns],
        "foreignFields": [field_urn(target, name) for name in key.referred_columns],
        "foreignDataset": target,
    }
