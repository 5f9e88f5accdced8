"""The YAML file that declares an entity type, or adds aspects to one."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from ingest.api.config import Config, OneOrMany
from ingest.api.errors import ConfigError, IngestError, did_you_mean
from ingest.catalog.index.entries import RESERVED
from ingest.catalog.read.filters import BUILT_IN_FILTERS
from ingest.config.document import KeyPath
from ingest.io.data_files import read_yaml
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.declared import (
    AspectSpec,
    EntitySpec,
    FieldKind,
    FieldSpec,
    Model,
    aspect_type,
    editable_aspect,
)
from ingest.model.registry import SERIES_KEY

_Fault = tuple[KeyPath, str]
_MAX_DEPTH = 5


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", text):
        raise ValueError(f"{text!r} should be a letter, then up to 63 letters, digits or `_`")
    return text


_Name = Annotated[str, AfterValidator(_name)]


class FieldEntry(Config):
    """Describes one field of an aspect or of a record."""

    type: FieldKind | None = Field(
        default=None,
        description="By default `urn` with `to`, `record` with `fields`, and else `string`.",
    )
    many: bool = Field(
        default=False,
        validation_alias="list",
        description="It holds several. Writers' lists unite.",
    )
    required: bool = Field(default=False, description="An aspect without it is refused.")
    values: list[str] = Field(default=[], description="The only texts that it may hold.")
    searchable: bool = Field(default=False, description="Search finds its words.")
    autocomplete: bool = Field(default=False, description="It counts as a name of the entity.")
    title: bool = Field(default=False, description="It is the name that is shown.")
    filter: bool = Field(default=False, description="It is a filter and a facet of search.")
    to: OneOrMany[_Name] = Field(default=[], description="The entity types that it may name.")
    relationship: _Name | None = Field(
        default=None,
        description="By default the field's name. `IsPartOf` puts it inside its target.",
    )
    lineage: Literal["upstream", "downstream"] | None = Field(
        default=None, description="Where its targets lie in the flow of data."
    )
    fields: "dict[_Name, FieldEntry]" = Field(default={}, description="Of a record.")
    key: OneOrMany[_Name] = Field(
        default=[], description="In a list of records, the fields that identify one."
    )

    @model_validator(mode="before")
    @classmethod
    def _type_alone(cls, data: object) -> object:
        return {"type": data} if isinstance(data, str) else {} if data is None else data


class AspectEntry(Config):
    """Describes one aspect in the file."""

    fields: dict[_Name, FieldEntry]
    timeseries: bool = False


class ModelFile(Config):
    """Describes the whole file."""

    entity: _Name = Field(description="The type to declare, or to add aspects to.")
    key: OneOrMany[_Name] = Field(default=[])
    aspects: dict[_Name, AspectEntry] = Field(default={})


def with_file(model: Model, path: str) -> tuple[Model, str]:
    """Return the model with what the file declares, and the file's entity type."""
    try:
        content, document = read_yaml(path, "FILE", ModelFile)
    except IngestError as error:
        raise ConfigError(str(error)) from None
    result = Model(dict(model.entities), dict(model.aspects))
    if content.key:
        result.entities[content.entity] = EntitySpec([*content.key])
    for name, entry in content.aspects.items():
        holders = {content.entity, *(model.aspects[name].entities if name in model.aspects else ())}
        result.aspects[name] = AspectSpec(sorted(holders), _specs(entry.fields), entry.timeseries)
    for at, message in _faults(content, result, model):
        document.add_error(at, message)
    document.raise_errors()
    return result, content.entity


def _specs(entries: Mapping[str, FieldEntry]) -> dict[str, FieldSpec]:
    specs = {}
    for name, entry in entries.items():
        refers = entry.to or entry.relationship or entry.lineage
        kind = entry.type or ("urn" if refers else "record" if entry.fields else "string")
        specs[name] = FieldSpec(**{**dict(entry), "type": kind, "fields": _specs(entry.fields)})
    return specs


def _faults(content: ModelFile, model: Model, stored: Model) -> Iterator[_Fault]:
    """Yield what is wrong with a file. A name that was declared before it was built in may stay."""
    name, types = content.entity, [*BUILT_IN_TYPES.entities, *model.entities]
    if twin := _case_twin(name, types):
        yield ("entity",), f"`{name}` differs from the type `{twin}` only by case."
    elif name in BUILT_IN_TYPES.entities and content.key:
        yield ("key",), f"`{name}` is built in, and has its key. Leave `key` out to add aspects."
    elif name not in types:
        yield ("entity",), f"a new type needs a `key`, such as [name].{did_you_mean(name, types)}"
    elif not content.key and not content.aspects:
        yield ("entity",), "the file declares nothing. Add `aspects`."
    if len({*content.key}) < len(content.key) or (
        content.key and {*content.key} <= {"platform", "origin"}
    ):
        yield ("key",), "a key has distinct parts, and one besides `platform` and `origin`."
    taken = [aspect for aspect in BUILT_IN_TYPES.aspects if aspect not in stored.aspects]
    taken += (editable_aspect(entity).name for entity in model.entities)
    taken += (f"{entity}Key" for entity in types)
    own = (aspect_type(*each) for each in stored.aspects.items())
    declared = {facet for each in own for facet in each.facets.values()}
    filters = {*BUILT_IN_FILTERS, *RESERVED} - declared
    for aspect in content.aspects:
        at: KeyPath = ("aspects", aspect)
        if aspect in taken:
            yield (
                at,
                f"the aspect `{aspect}` is built in, and any type can have it. Rename it.",
            )
        elif twin := _case_twin(aspect, [*taken, *model.aspects]):
            yield at, f"`{aspect}` differs from the aspect `{twin}` only by case."
        spec = model.aspects[aspect]
        if not spec.fields or sum(field.title for field in spec.fields.values()) > 1:
            yield at, "an aspect has at least one field, and at most one with `title`."
        yield from _field_faults(spec.fields, (*at, "fields"), types, filters, spec.timeseries)


def _field_faults(
    fields: Mapping[str, FieldSpec],
    at: KeyPath,
    types: list[str],
    filters: set[str],
    timeseries: bool,
) -> Iterator[_Fault]:
    depth = len(at) // 2
    for name, field in fields.items():
        is_text = field.searchable or field.autocomplete or field.title or field.values
        refers = field.to or field.relationship or field.lineage
        indexed = field.searchable or field.autocomplete or field.title or field.filter or refers
        rules = {
            "only a string takes `searchable`, `autocomplete`, `title` or `values`": is_text
            and field.type != "string",
            "only a urn takes `to`, `relationship` or `lineage`": refers and field.type != "urn",
            "a record, and nothing else, has `fields`": bool(field.fields)
            != (field.type == "record"),
            "`key` names fields of a list of records": field.key
            and not (field.many and {*field.key} <= {*field.fields}),
            "a `title` is one string, outside any record": field.title
            and (field.many or depth > 1),
            "a map or a record cannot be a `filter`": field.filter
            and field.type in ("map", "record"),
            "a filter of that name is built in": field.filter and name in filters,
            "a time series is not searched or followed": timeseries and indexed,
            "every time series has that field already": timeseries
            and depth == 1
            and name in ("timestampMillis", *SERIES_KEY),
            f"records nest {_MAX_DEPTH} deep at most": depth > _MAX_DEPTH,
        }
        yield from (((*at, name), f"`{name}`: {rule}.") for rule, broken in rules.items() if broken)
        for target in (target for target in field.to if target not in types):
            hint = did_you_mean(target, types) or " Declare it first."
            yield (*at, name, "to"), f"there is no entity type `{target}`.{hint}"
        yield from _field_faults(field.fields, (*at, name, "fields"), types, filters, timeseries)


def _case_twin(name: str, names: list[str]) -> str | None:
    return next((other for other in names if other != name and other.lower() == name.lower()), None)
