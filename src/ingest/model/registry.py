"""What is known about entity types and aspects, as data that all other code reads.

A *path* names a place in an aspect's body with dots and steps through lists silently:
`fields.globalTags.tags.tag` is every tag of every column.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal

import msgspec

from ingest.model import Json, ModelError
from ingest.model.aspects import SeriesValue
from ingest.model.urn import ENVIRONMENTS, PREFIX, make_urn, split_urn

# Most URNs are these, and taking each apart would be a twentieth of a run.
_PLAIN_DATASET = re.compile(
    rf"urn:li:dataset:\(urn:li:dataPlatform:[\w-]{{1,100}},[^(),\x00\u241f]{{1,450}},"
    rf"(?:{'|'.join(ENVIRONMENTS)})\)"
)


Direction = Literal["upstream", "downstream"]


@dataclass(frozen=True)
class Relationship:
    name: str
    targets: tuple[str, ...] = ()
    """The entity types that it may point at; any, if empty."""
    lineage: Direction | None = None
    """Where its targets lie, if data flows along it."""
    facet: str | None = None
    """The search filter that it feeds."""
    incidental: bool = False
    """The list item that holds it stands without it."""


@dataclass(frozen=True)
class AspectType:
    name: str
    shape: Any = dict
    """A type that msgspec checks bodies against."""
    entities: tuple[str, ...] = ()
    """The entity types that may have it; any, if empty."""
    indivisible: bool = False
    """Its fields only make sense together, so one writer's body wins whole."""
    lists: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Lists that writers unite, each with the fields that identify an item (none: its value)."""
    rosters: tuple[str, ...] = ()
    """Those of `lists` where one writer decides the members and the others only add to them."""
    about_members: tuple[str, ...] = ()
    """Fields that hold only for the roster that their writer gave."""
    maps: tuple[str, ...] = ("customProperties",)
    searchable: tuple[str, ...] = ()
    autocomplete: tuple[str, ...] = ()
    """Paths whose text counts as a name of the entity."""
    facets: Mapping[str, str] = field(default_factory=dict)
    """Paths whose values feed a search filter, with its name."""
    relationships: Mapping[str, Relationship] = field(default_factory=dict)
    title: str | None = None
    """The field that holds the entity's display name."""
    description: str | None = None
    """The field that describes the entity."""
    editable: bool = False
    """It holds people's descriptions, which are shown before those of sources."""
    columns: str | None = None
    """The list of columns, or of notes on columns."""
    uses: str | None = None
    """For a time series: the field that says how much the entity was used."""
    series_key: tuple[str, ...] | None = None
    """For a time series: the fields that tell two values of one moment apart."""
    stages: tuple[str, ...] = ()
    """For a time series: the order of the values of one moment, by their `status`."""
    blank: Json = field(default_factory=dict)
    """Stand-ins for required fields, for a body that was built from patches alone."""

    def blank_body(self) -> Json:
        """Return a copy of `blank` that may be changed."""
        body: Json = msgspec.to_builtins(self.blank)
        return body

    @cached_property
    def divided_paths(self) -> frozenset[str]:
        """Paths of the objects that writers merge field by field."""
        paths = set() if self.indivisible else {"", *self.maps}
        paths.update({path.rpartition(".")[0] for path in paths}.intersection(self.lists))
        for path in self.lists:
            while path := path.rpartition(".")[0]:
                paths.add(path)
        return frozenset(paths)


@dataclass(frozen=True)
class EntityType:
    name: str
    key: tuple[str, ...] = ("id",)
    """The parts of its URN. One called `origin` is an environment."""
    name_part: str | None = None
    """The part that people know it by. Without one, an aspect's `title` serves."""
    lacks: tuple[str, ...] = ()
    """Common aspects that DataHub refuses on it, so we never add them."""
    asset: bool = False
    """Transformers act on it unless told otherwise."""
    scaffolding: bool = False
    """It only organises other entities: a run that finds nothing else has found nothing."""
    described_in: str | None = None
    """The aspect that takes a description which a person gives."""


SERIES_KEY = ("eventGranularity", "partitionSpec", "messageId")


def columns_in(aspect: AspectType, body: Json) -> list[Json]:
    """Return a body's entries for columns.

    One that was stored before its aspect was built in may have anything in their place.
    """
    entries = body.get(aspect.columns) if aspect.columns else None
    if not isinstance(entries, list):
        return []
    return [each for each in entries if type(each) is dict and type(each.get("fieldPath")) is str]


def values_at(body: Any, path: str) -> list[Any]:
    """Return every value that a dotted path reaches in a body, stepping through lists."""
    values = [body]
    for step in path.split("."):
        parents, values = values, []
        for parent in parents:
            if type(parent) is dict and step in parent:
                if type(child := parent[step]) is list:
                    values += child
                else:
                    values.append(child)
        if not values:
            break
    return values


def item_key(item: Any, fields: tuple[str, ...]) -> bytes:
    """What identifies an item of one of an aspect's `lists`."""
    identity = [item.get(name) for name in fields] if fields and isinstance(item, dict) else item
    return msgspec.json.encode(identity, order="sorted")


class Registry:
    """Describes entity types and aspects by name. It never changes, and each catalog has its own.

    Names that it lacks get defaults that change nothing.
    """

    def __init__(
        self, entities: Iterable[EntityType], aspects: Iterable[AspectType], stamp: str = ""
    ) -> None:
        self.entities = {entity.name: entity for entity in entities}
        self.aspects = {aspect.name: aspect for aspect in aspects}
        self.stamp = stamp
        """The same for the same declarations, in any process."""
        # The same owners, tags and upstreams recur all through a run.
        self.check_urn = lru_cache(maxsize=4096)(self._check_urn)
        self.reference = lru_cache(maxsize=1024)(self._reference)

    def entity(self, name: str) -> EntityType:
        return self.entities.get(name) or EntityType(name)

    def aspect(self, name: str) -> AspectType:
        return self.aspects.get(name) or AspectType(name, indivisible=True)

    def is_series(self, name: str, body: Any) -> bool:
        if name in self.aspects:
            return self.aspects[name].series_key is not None
        return isinstance(body, dict) and type(body.get("timestampMillis")) is int

    def name_of(self, urn: str, aspects: Iterable[str], body: Callable[[str], Any]) -> str | None:
        """What people call an entity. `body` is called only if the URN does not say."""
        type_name, parts = split_urn(urn)
        entity = self.entity(type_name)
        if entity.name_part:
            return parts[entity.key.index(entity.name_part)]
        return self.title_of(aspects, body)

    def title_of(self, aspects: Iterable[str], body: Callable[[str], Any]) -> str | None:
        for name in sorted(aspects):
            field = name in self.aspects and self.aspects[name].title
            if field and isinstance(title := body(name).get(field), str):
                return title
        return None

    def _check_urn(self, urn: str) -> str:
        """The entity type of a well-formed URN."""
        if _PLAIN_DATASET.fullmatch(urn):
            return "dataset"
        type_name, parts = split_urn(urn)
        entity = self.entities.get(type_name)
        if entity is None:
            return type_name
        if len(parts) != len(entity.key):
            form = f"({','.join(entity.key)})" if len(entity.key) > 1 else f"<{entity.key[0]}>"
            raise ModelError(f"{urn!r} should have the form {PREFIX}{type_name}:{form}")
        for name, part in zip(entity.key, parts, strict=True):
            if name == "origin" and part not in ENVIRONMENTS:
                known = ", ".join(ENVIRONMENTS)
                raise ModelError(f"{urn!r} names the environment {part!r}; use one of {known}")
            if name == "platform" and not part.startswith(f"{PREFIX}dataPlatform:"):
                raise ModelError(f"{urn!r} should name its platform as {PREFIX}dataPlatform:{part}")
            if name in ("platform", "parent", "flow"):
                self.check_urn(part)
        return type_name

    def _reference(self, text: str, *entity_types: str) -> str:
        """A URN from what a person typed: a URN of these types, or a bare name of the first."""
        text = text.strip()
        if not text:
            raise ModelError("a name cannot be empty")
        urn = text if text.lower().startswith("urn:") else make_urn(entity_types[0], text)
        if self.check_urn(urn) not in entity_types:
            wanted = " or ".join(f"{PREFIX}{name}:NAME" for name in entity_types)
            raise ModelError(f"{text!r} is the wrong kind of URN; write {wanted}, or a bare name")
        return urn

    def check_holder(self, name: str, entity_type: str) -> None:
        allowed = name in self.aspects and self.aspects[name].entities
        if allowed and entity_type not in allowed:
            raise ModelError(f"it is an aspect of {' and '.join(allowed)}, not of {entity_type}")

    def check_aspect(self, name: str, body: Any) -> None:
        if aspect := self.aspects.get(name):
            shape = aspect.shape
        else:
            shape = SeriesValue if self.is_series(name, body) else dict
        try:
            msgspec.convert(body, shape)
        except msgspec.ValidationError as error:
            raise ModelError(str(error)) from None
        if aspect and aspect.relationships:
            self.check_relationships(name, body)

    def check_relationships(self, name: str, body: Any) -> None:
        for path, relationship in self.aspect(name).relationships.items():
            for target in values_at(body, path):
                if not isinstance(target, str):
                    raise ModelError(f"`{path}` should hold URNs")
                target_type = self.check_urn(target)
                if relationship.targets and target_type not in relationship.targets:
                    wanted = " or ".join(relationship.targets)
                    raise ModelError(f"`{path}` should name a {wanted}, not {target!r}")
