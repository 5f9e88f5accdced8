"""Work units for the common entities, without spelling out their aspects."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args

from ingest.api.work_unit import WorkUnit
from ingest.model import Json
from ingest.model.naming import Namer
from ingest.model.urn import container_urn, make_urn, platform_urn

ColumnType = Literal[
    "string",
    "number",
    "boolean",
    "date",
    "time",
    "bytes",
    "enum",
    "array",
    "map",
    "record",
    "union",
    "fixed",
    "null",
]

_TYPE_NAMES = {
    name: f"com.linkedin.schema.{name.capitalize()}Type" for name in get_args(ColumnType)
}


def dataset_urn(
    platform: str, name: str, *, env: str = "PROD", platform_instance: str | None = None
) -> str:
    """The URN for a full, dotted name, in lower case if that is the platform's rule."""
    return Namer(platform, env, platform_instance).urn_of(name)


def column(
    name: str,
    type: ColumnType = "string",
    *,
    native_type: str | None = None,
    description: str | None = None,
    nullable: bool = True,
    primary_key: bool = False,
) -> Json:
    """A field for `dataset(columns=...)`. Use the type `null` when it is not known."""
    if type not in _TYPE_NAMES:
        known = ", ".join(_TYPE_NAMES)
        raise ValueError(f"{type!r} belongs in native_type; a column's type is one of {known}")
    field = {
        "fieldPath": name,
        "type": {"type": {_TYPE_NAMES[type]: {}}},
        "nativeDataType": type if native_type is None else native_type,
        "nullable": nullable,
        "isPartOfKey": primary_key,
    }
    if description:
        field["description"] = description
    return field


def dataset(
    platform: str,
    name: str,
    *,
    env: str = "PROD",
    platform_instance: str | None = None,
    columns: Iterable[Json] | None = None,
    display_name: str | None = None,
    description: str | None = None,
    properties: Mapping[str, object] | None = None,
    subtype: str | None = None,
    parent: str | None = None,
    upstreams: Iterable[str] = (),
) -> WorkUnit:
    """A table, view or file. `parent` is a container's URN, and `upstreams` are datasets' URNs.

    The display name defaults to the last part of `name`, and the subtype to `Table`. Such defaults
    count only if a source lists the dataset.
    """
    if isinstance(upstreams, str):
        raise TypeError("`upstreams` is a list of URNs")
    unit = WorkUnit(dataset_urn(platform, name, env=env, platform_instance=platform_instance))
    unit.aspects["datasetProperties"] = _properties(
        display_name or name.rpartition(".")[2], description, properties
    )
    unit.aspects |= _placement(platform, platform_instance, subtype or "Table", parent)
    assumed: Json = {} if display_name else {"name": name.rpartition(".")[2]}
    if properties is None:
        assumed["customProperties"] = {}
    unit._assumed["datasetProperties"] = assumed
    if not subtype:
        unit._assumed["subTypes"] = {"typeNames": ["Table"]}
    if not platform_instance:
        # The name may start with an instance that another writer has told the catalog of.
        unit._assumed["dataPlatformInstance"] = {"platform": platform_urn(platform)}
    if columns is not None:
        unit.aspects["schemaMetadata"] = {
            "schemaName": name,
            "platform": platform_urn(platform),
            "version": 0,
            "hash": "",
            "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
            "fields": list(columns),
        }
    if edges := [{"dataset": urn, "type": "TRANSFORMED"} for urn in dict.fromkeys(upstreams)]:
        unit.aspects["upstreamLineage"] = {"upstreams": edges}
    return unit


def container(
    platform: str,
    key: Mapping[str, str],
    *,
    env: str = "PROD",
    platform_instance: str | None = None,
    name: str | None = None,
    description: str | None = None,
    subtype: str | None = None,
    parent: str | None = None,
) -> WorkUnit:
    """A database, schema or folder, identified by `key`: `{"database": "shop", "schema": "eu"}`.

    Its name defaults to the key's last value, and its subtype to `Database`.
    """
    env = env.upper()
    unit = WorkUnit(
        container_urn({"platform": platform, "instance": platform_instance or env, **key})
    )
    facts = {"platform": platform, "instance": platform_instance, "env": env, **key}
    properties = _properties(name or [*key.values()][-1], description, facts)
    unit.aspects["containerProperties"] = properties | {"env": env}
    unit.aspects |= _placement(platform, platform_instance, subtype or "Database", parent)
    assumed = _properties([*key.values()][-1], None, facts) | {"env": env}
    if name:
        del assumed["name"]
    unit._assumed["containerProperties"] = assumed
    if not subtype:
        unit._assumed["subTypes"] = {"typeNames": ["Database"]}
    return unit


def _properties(name: str, description: str | None, custom: Mapping[str, Any] | None) -> Json:
    texts = {key: str(value) for key, value in (custom or {}).items() if value is not None}
    properties: Json = {"name": name, "customProperties": texts}
    if description:
        properties["description"] = description
    return properties


def platform_instance(platform: str, instance: str | None) -> Json:
    """The `dataPlatformInstance` aspect."""
    home = {"platform": platform_urn(platform)}
    if instance:
        home["instance"] = make_urn("dataPlatformInstance", home["platform"], instance)
    return home


def _placement(platform: str, instance: str | None, subtype: str, parent: str | None) -> Json:
    if isinstance(parent, WorkUnit):
        raise TypeError("`parent` is the container's `.urn`")
    home = platform_instance(platform, instance)
    aspects: Json = {"subTypes": {"typeNames": [subtype]}, "dataPlatformInstance": home}
    if parent:
        aspects["container"] = {"container": parent}
    return aspects
