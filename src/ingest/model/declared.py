"""Entity types and aspects that users declare, in the form in which a catalog stores them."""

import hashlib
from collections.abc import Iterator, Mapping
from itertools import starmap
from typing import Annotated, Any, Literal

import msgspec

from ingest.model.aspects import Described
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.registry import (
    SERIES_KEY,
    AspectType,
    Direction,
    EntityType,
    Registry,
    Relationship,
)

FieldKind = Literal["string", "integer", "number", "boolean", "urn", "map", "record"]

_Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_SHAPES: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "urn": str,
    "map": dict[str, str],
}


class FieldSpec(msgspec.Struct, omit_defaults=True):
    type: FieldKind = "string"
    many: bool = False
    required: bool = False
    values: list[str] = []
    searchable: bool = False
    autocomplete: bool = False
    title: bool = False
    filter: bool = False
    relationship: str | None = None
    to: list[str] = []
    lineage: Direction | None = None
    fields: "dict[str, FieldSpec]" = {}
    key: list[str] = []


class AspectSpec(msgspec.Struct, omit_defaults=True):
    entities: list[str]
    fields: dict[str, FieldSpec]
    timeseries: bool = False


class EntitySpec(msgspec.Struct):
    key: list[str]


class Model(msgspec.Struct):
    entities: dict[str, EntitySpec] = {}
    aspects: dict[str, AspectSpec] = {}

    def registry(self) -> Registry:
        """Return the built-in types together with these."""
        if not self.entities and not self.aspects:
            return BUILT_IN_TYPES
        return Registry(
            [*BUILT_IN_TYPES.entities.values(), *starmap(entity_type, self.entities.items())],
            [
                *BUILT_IN_TYPES.aspects.values(),
                *starmap(aspect_type, self.aspects.items()),
                *map(editable_aspect, self.entities),
            ],
            hashlib.sha256(msgspec.json.encode(self)).hexdigest(),
        )


def editable_aspect(entity: str) -> AspectType:
    """Where people's descriptions of a declared type go."""
    return AspectType(
        f"editable{entity[0].upper()}{entity[1:]}Properties",
        Described,
        entities=(entity,),
        searchable=("description",),
        description="description",
        editable=True,
    )


def entity_type(name: str, spec: EntitySpec) -> EntityType:
    named_by = next(part for part in reversed(spec.key) if part not in ("platform", "origin"))
    return EntityType(
        name,
        tuple(spec.key),
        "name" if "name" in spec.key else named_by,
        asset=True,
        described_in=editable_aspect(name).name,
    )


def aspect_type(name: str, spec: AspectSpec) -> AspectType:
    fields = dict(walk_fields(spec.fields))
    top = spec.fields
    shape = _shape(name, top, spec.timeseries)
    if spec.timeseries:
        return AspectType(name, shape, tuple(spec.entities), series_key=SERIES_KEY)
    return AspectType(
        name,
        shape,
        tuple(spec.entities),
        lists={path: tuple(f.key) for path, f in fields.items() if f.many},
        maps=tuple(path for path, f in fields.items() if f.type == "map" and not f.many),
        searchable=tuple(path for path, f in fields.items() if f.searchable),
        autocomplete=tuple(path for path, f in fields.items() if f.autocomplete),
        facets={path: path.rpartition(".")[2] for path, f in fields.items() if f.filter},
        relationships={p: _relationship(p, f) for p, f in fields.items() if f.type == "urn"},
        title=next((path for path, f in top.items() if f.title), None),
        description="description" if _is_text(top.get("description")) else None,
        blank={path: [] for path, f in top.items() if f.many and f.required},
    )


def walk_fields(fields: Mapping[str, FieldSpec], at: str = "") -> Iterator[tuple[str, FieldSpec]]:
    for name, field in fields.items():
        yield at + name, field
        yield from walk_fields(field.fields, f"{at}{name}.")


def _is_text(field: FieldSpec | None) -> bool:
    return field is not None and field.type == "string" and not field.many


def _relationship(path: str, field: FieldSpec) -> Relationship:
    own = path.rpartition(".")[2]
    name = field.relationship or own[0].upper() + own[1:]
    facet = "parent" if name == "IsPartOf" else None
    return Relationship(name, tuple(field.to), field.lineage, facet)


def _shape(name: str, fields: Mapping[str, FieldSpec], timeseries: bool = False) -> Any:
    members: dict[str, tuple[Any, bool]] = {}
    if timeseries:
        members = {"timestampMillis": (_Int64, True)} | dict.fromkeys(SERIES_KEY, (Any, False))
    for own, field in fields.items():
        shape = _shape(own, field.fields) if field.type == "record" else _SHAPES[field.type]
        if field.values:
            shape = Literal[tuple(field.values)]
        members[own] = list[shape] if field.many else shape, field.required  # type: ignore[valid-type]
    # Numbered, since a field may be called `class` or `__init__`.
    return msgspec.defstruct(
        name,
        [
            (f"f{number}", shape) if required else (f"f{number}", shape, None)
            for number, (shape, required) in enumerate(members.values())
        ],
        rename={f"f{number}": own for number, own in enumerate(members)},
        kw_only=True,
        forbid_unknown_fields=True,
    )
