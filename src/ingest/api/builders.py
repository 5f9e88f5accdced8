"""Work units for the common entities, without spelling out their aspects."""

from collections.abc import Iterable, Mapping, Sequence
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
"""The kinds of column that `column` takes."""

_TYPE_NAMES = {
    name: f"com.linkedin.schema.{name.capitalize()}Type" for name in get_args(ColumnType)
}


class _LabelledField(Json):
    """Carries the names of a column's labels to `dataset`, so that the run looks them up."""

    named: dict[str, str]


def dataset_urn(
    platform: str, name: str, *, env: str = "PROD", platform_instance: str | None = None
) -> str:
    """Return the URN for a full, dotted name, in lower case if that is the platform's rule."""
    return Namer(platform, env, platform_instance).urn_of(name)


def column(
    name: str,
    type: ColumnType = "string",
    *,
    native_type: str | None = None,
    description: str | None = None,
    nullable: bool = True,
    primary_key: bool = False,
    tags: Iterable[str] = (),
    terms: Iterable[str] = (),
) -> Json:
    """Build a field for `dataset(columns=...)`. Use the type `null` when it is not known.

    `tags` and `terms` are names or URNs, as for `WorkUnit.add_tags`.
    """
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
    if not (tags or terms):
        return field
    if isinstance(tags, str) or isinstance(terms, str):
        raise TypeError("`tags` and `terms` are lists of names or URNs")
    labels = WorkUnit("")
    labels.add_tags(*tags)
    labels.add_terms(*terms)
    labelled = _LabelledField(field | labels.aspects)
    labelled.named = labels._named
    return labelled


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
    subtype: str | Sequence[str] | None = None,
    parent: str | None = None,
    upstreams: Iterable[str] = (),
    definition: str | None = None,
    compiled: str | None = None,
    language: str = "SQL",
    materialized: bool = False,
    urn: str | None = None,
) -> WorkUnit:
    """Build a table, view or file. `parent` is a container's URN, and `upstreams` are datasets'.

    `definition` is a view's code in `language`, and `compiled` is what a template of it renders.
    `urn` is for one that does not follow from `name` by the platform's rule. The display name
    defaults to the last part of `name`, and the subtype to `Table`, or with a definition to `View`.
    Defaults count only if a source lists the dataset.
    """
    if isinstance(upstreams, str):
        raise TypeError("`upstreams` is a list of URNs")
    unit = WorkUnit(
        urn or dataset_urn(platform, name, env=env, platform_instance=platform_instance)
    )
    usual_subtype = "Table" if definition is None else "View"
    unit.aspects["datasetProperties"] = _properties(
        display_name or name.rpartition(".")[2], description, properties
    )
    unit.aspects |= _placement(platform, platform_instance, subtype or usual_subtype, parent)
    assumed: Json = {} if display_name else {"name": name.rpartition(".")[2]}
    if properties is None:
        assumed["customProperties"] = {}
    unit._assumed["datasetProperties"] = assumed
    if not subtype:
        unit._assumed["subTypes"] = {"typeNames": [usual_subtype]}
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
            "fields": (fields := list(columns)),
        }
        for place, field in enumerate(fields):
            if isinstance(field, _LabelledField):
                fields[place] = dict(field)
                unit._named |= field.named
    if definition is not None:
        code = {"materialized": materialized, "viewLogic": definition, "viewLanguage": language}
        unit.aspects["viewProperties"] = code | (
            {"formattedViewLogic": compiled} if compiled else {}
        )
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
    urn: str | None = None,
) -> WorkUnit:
    """Build a database, schema or folder, with a `key` like `{"database": "shop"}`.

    Its name defaults to the key's last value, and its subtype to `Database`. `urn` is for one that
    does not follow from the key.
    """
    env = env.upper()
    unit = WorkUnit(
        urn or container_urn({"platform": platform, "instance": platform_instance or env, **key})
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


def platform_aspect(platform: str, instance: str | None) -> Json:
    """Build the `dataPlatformInstance` aspect, which says where an entity lives."""
    home = {"platform": platform_urn(platform)}
    if instance:
        home["instance"] = make_urn("dataPlatformInstance", home["platform"], instance)
    return home


def _placement(
    platform: str, instance: str | None, subtype: str | Sequence[str], parent: str | None
) -> Json:
    if isinstance(parent, WorkUnit):
        raise TypeError("`parent` is the container's `.urn`")
    home = platform_aspect(platform, instance)
    subtypes = [subtype] if isinstance(subtype, str) else [*subtype]
    aspects: Json = {"subTypes": {"typeNames": subtypes}, "dataPlatformInstance": home}
    if parent:
        aspects["container"] = {"container": parent}
    return aspects
