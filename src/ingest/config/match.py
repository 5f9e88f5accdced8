"""The conditions by which transformers, declared rules and notifications pick their entities."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Annotated, Any
from weakref import WeakKeyDictionary

from pydantic import (
    AfterValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from ingest.api.config import Config, Filter, OneOrMany, Regex
from ingest.api.context import Context
from ingest.api.work_unit import WorkUnit
from ingest.config.references import Domain, Owners, Tags, Terms
from ingest.model import Json
from ingest.model.builtin import BUILT_IN_TYPES, to_urn
from ingest.model.field_paths import simple_path
from ingest.model.registry import values_at
from ingest.model.urn import is_urn, types_like

LABEL_PATHS = {
    "tag": "globalTags.tags.tag",
    "glossaryTerm": "glossaryTerms.terms.urn",
    "corpuser": "ownership.owners.owner",
    "domain": "domains.domains",
}
"""Where an entity's aspects hold its labels of each type."""

_BROADER = {
    "glossaryTerm": ("glossaryRelatedTerms", "isRelatedTerms"),
    "domain": ("domainProperties", "parentDomain"),
}
_URN = attrgetter("urn")
_parents: WeakKeyDictionary[Context, dict[str, list[str]]] = WeakKeyDictionary()


def _entity_type(name: str) -> str:
    """Types that we do not model are fine, but not near misses of those that we do."""
    usual = {
        spelling.lower(): known
        for known in BUILT_IN_TYPES.entities
        for spelling in (known, f"{known}s")
    }
    if usual.get(name.lower(), name) != name:
        raise ValueError(f"write {name!r} as {usual[name.lower()]}")
    return name


EntityTypes = OneOrMany[Annotated[str, AfterValidator(_entity_type)]]
"""The type of an option that lists entity types, such as `dataset`."""


class Sparse(Config):
    """A section that is dumped without its unset keys, so that the dump is valid input."""

    @model_serializer(mode="wrap")
    def _without_unset(self, dump: SerializerFunctionWrapHandler) -> Any:
        return {key: value for key, value in dump(self).items() if value not in (None, [], {})}


class Candidate:
    """Holds an entity to be matched, with its siblings, and works out each fact about it once."""

    def __init__(self, units: Sequence[WorkUnit], ctx: Context) -> None:
        self.units, self.ctx = units, ctx
        self.urn, self.entity_type = units[0].urn, units[0].entity_type
        self._labels: dict[str, set[str]] = {}

    @cached_property
    def names(self) -> list[str]:
        name_of = self.ctx.types.name_of
        return [name_of(u.urn, u.aspects, u.aspects.get) or u.urn for u in self.units]

    @cached_property
    def platforms(self) -> set[str]:
        """In lower case."""
        return {(unit.platform or "").lower() for unit in self.units}

    @cached_property
    def containers(self) -> set[str]:
        """Their URNs and names, in lower case."""
        own = (unit.aspects.get("container", {}).get("container") for unit in self.units)
        return {text for urn in own for text in with_containers(urn, self.ctx)}

    def labels(self, label_type: str) -> set[str]:
        """Return the URNs of its labels of one type, and of the terms or domains above those."""
        if label_type not in self._labels:
            own = [urn for u in self.units for urn in values_at(u.aspects, LABEL_PATHS[label_type])]
            self._labels[label_type] = with_broader(own, label_type, self.ctx)
        return self._labels[label_type]


class _Tally:
    example: str | None = None
    outsider: str | None = None
    """An entity of a type that the rule does not cover."""
    matched = False


class Match(Filter, Sparse):
    """Picks entities by their names, places and labels. Every condition that is given must hold.

    Give a transformer's config a field of this type, and ask its `matches` about each unit.
    """

    name: Regex | None = Field(
        default=None,
        min_length=1,
        description="A regex for the start of the full name, such as `shop.public.orders`, with "
        "any `platform_instance` in front. Letter case does not matter.",
    )
    urn: Regex | None = Field(
        default=None,
        min_length=1,
        description="A regex for the start of the URN. Letter case matters.",
    )
    platform: OneOrMany[str] = Field(default=[], min_length=1, description="Such as `postgres`.")
    container: OneOrMany[str] = Field(
        default=[],
        min_length=1,
        description="It is in one of these, at any depth: a URN, or the name of a database, schema "
        "or folder that the source gives.",
    )
    tag: Tags = Field(default=[], min_length=1, description="It has one of these tags.")
    term: Terms = Field(
        default=[],
        min_length=1,
        description="It has one of these glossary terms, or one that inherits from them.",
    )
    owner: Owners = Field(
        default=[], min_length=1, description="One of these users or groups owns it."
    )
    domain: OneOrMany[Domain] = Field(
        default=[], min_length=1, description="It is in one of these domains, at any depth."
    )
    column: Regex | None = Field(
        default=None,
        min_length=1,
        description="A regex for the start of the name of one of its columns, such as "
        "`address.zip`. Letter case does not matter.",
    )
    entity_types: EntityTypes = Field(
        default=[], description="Default: dataset, chart, dashboard, dataFlow and dataJob."
    )

    @model_validator(mode="before")
    @classmethod
    def _has_no_blank_condition(cls, data: Any) -> Any:
        for key in (key for key in data if data[key] is None) if isinstance(data, dict) else ():
            raise ValueError(
                f"`{key}` is blank, which would match everything; fill it or take it out"
            )
        return data

    @cached_property
    def _tally(self) -> _Tally:
        return _Tally()

    def covers(self, unit: WorkUnit, ctx: Context) -> bool:
        """Return whether the entity's type is one to look at."""
        return self._covers(unit.entity_type, ctx)

    def matches(self, unit: WorkUnit, ctx: Context) -> bool:
        """Return whether the entity meets every condition."""
        return self._picks(Candidate([unit], ctx))

    def columns(self, unit: WorkUnit) -> list[Json]:
        """Return the columns that `column` picks."""
        fields = values_at(unit.aspects, "schemaMetadata.fields")
        return [field for field in fields if self._takes_column(field["fieldPath"])]

    def misses(self) -> Iterator[str]:
        tally = self._tally
        if not tally.matched and (example := tally.example or tally.outsider):
            yield f"no entity matched; it was tried on names like `{example}`"

    def _covers(self, entity_type: str, ctx: Context) -> bool:
        if self.entity_types:
            return entity_type in self.entity_types
        return ctx.types.entity(entity_type).asset

    def _picks(self, candidate: Candidate) -> bool:
        """Return whether each condition holds for the entity or for one of its siblings."""
        tally = self._tally
        if not self._covers(candidate.entity_type, candidate.ctx):
            tally.outsider = candidate.urn
            return False
        if not tally.example:
            tally.example = candidate.names[0] if self.name else candidate.urn
        matched = self._holds(candidate)
        tally.matched |= matched
        return matched

    def _aspects_read(self) -> set[str]:
        """Return the aspects that the conditions look at, apart from those that hold a name."""
        by_aspect = {
            "dataPlatformInstance": self.platform,
            "container": self.container,
            "globalTags": self.tag,
            "glossaryTerms": self.term,
            "ownership": self.owner,
            "domains": self.domain,
            "schemaMetadata": self.column,
        }
        return {aspect for aspect, condition in by_aspect.items() if condition}

    @cached_property
    def _urn_pattern(self) -> re.Pattern[str]:
        return re.compile(self.urn or "")

    @cached_property
    def _labels(self) -> list[tuple[str, list[str]]]:
        """Each type of label that a condition names, with the labels that it wants."""
        given = zip(LABEL_PATHS, (self.tag, self.term, self.owner, self.domain), strict=True)
        return [(label_type, wanted) for label_type, wanted in given if wanted]

    def _takes_column(self, path: str) -> bool:
        return bool(re.match(self.column or "", simple_path(path), re.IGNORECASE))

    def _more_tags(self, unit: WorkUnit, ctx: Context) -> list[str]:
        """Return the URNs of tags that count beside the entity's own."""
        return []

    def _holds(self, candidate: Candidate) -> bool:
        units, ctx = candidate.units, candidate.ctx
        if self.urn and not any(map(self._urn_pattern.match, map(_URN, units))):
            return False
        if self.name and not any(re.match(self.name, n, re.IGNORECASE) for n in candidate.names):
            return False
        if self.platform and candidate.platforms.isdisjoint(map(platform_name, self.platform)):
            return False
        if self.container and candidate.containers.isdisjoint(map(str.lower, self.container)):
            return False
        for label_type, wanted in self._labels:
            more = self._more_tags(units[0], ctx) if label_type == "tag" else ()
            if not has_label(candidate.labels(label_type).union(more), wanted, label_type, ctx):
                return False
        return not self.column or any(map(self.columns, units))


def has_label(present: set[str], wanted: list[str], label_type: str, ctx: Context) -> bool:
    """Return whether one of the wanted labels, given by name or URN, is among the present URNs."""
    for text in wanted if present else ():
        literal = to_urn(text, *types_like(label_type))
        known = literal if is_urn(text) else ctx.find_label(text, label_type)
        if literal in present or known in present:
            return True
        # The run that first brings a label to the catalog must match what later runs will.
        if not known and ctx.run.target == "catalog":
            spellings = {to_urn(text, kind).lower() for kind in types_like(label_type)}
            if not spellings.isdisjoint(map(str.lower, present)):
                return True
    return False


def platform_name(text: str) -> str:
    """Return the name of a platform, which may be given by its URN, in lower case."""
    return text.removeprefix("urn:li:dataPlatform:").lower()


def with_containers(urn: str | None, ctx: Context) -> set[str]:
    """Return in lower case the URNs and names of a container and of all that it is in."""
    found: set[str] = set()
    while urn and urn.lower() not in found:
        name, parent = ctx.container(urn) or (None, None)
        found |= {urn.lower(), (name or urn).lower()}
        urn = parent
    return found


def with_broader(urns: list[str], label_type: str, ctx: Context) -> set[str]:
    """Return these labels, and for terms and domains also those above them."""
    if label_type not in _BROADER or not urns:
        return {*urns}
    aspect, field = _BROADER[label_type]
    parents, waiting, found = _parents.setdefault(ctx, {}), [*urns], set[str]()
    while waiting:
        if (urn := waiting.pop()) not in found:
            found.add(urn)
            if urn not in parents:
                parents[urn] = values_at(ctx.catalog.aspect(urn, aspect), field)
            waiting += parents[urn]
    return found
