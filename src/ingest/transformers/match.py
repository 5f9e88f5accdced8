"""The rule by which a transformer picks its entities."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from ingest import (
    BUILT_IN_TYPES,
    Context,
    Filter,
    Json,
    OneOrMany,
    Regex,
    Tags,
    WorkUnit,
    is_urn,
    simple_path,
    to_urn,
    values_at,
)

PROPERTY_ASPECTS = {
    "dataset": "datasetProperties",
    "container": "containerProperties",
    **{kind: f"{kind}Info" for kind in ("chart", "dashboard", "dataFlow", "dataJob")},
}
ASSETS_AND_CONTAINERS = [*PROPERTY_ASPECTS]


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


class _Tally:
    example: str | None = None
    outsider: str | None = None
    """An entity of a type that the rule does not cover."""
    matched = False


class Match(Filter):
    """Every condition that is given must hold."""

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
    tag: Tags = Field(default=[], min_length=1, description="It has one of these tags in this run.")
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
        """Whether the entity's type is one to look at."""
        if self.entity_types:
            return unit.entity_type in self.entity_types
        return ctx.types.entity(unit.entity_type).asset

    def matches(self, unit: WorkUnit, ctx: Context) -> bool:
        covered = self.covers(unit, ctx)
        matched = covered and self._holds(unit, ctx)
        tally = self._tally
        tally.matched |= matched
        if covered and not tally.example:
            tally.example = _name(unit, ctx) if self.name else unit.urn
        tally.outsider = tally.outsider if covered else unit.urn
        return matched

    def columns(self, unit: WorkUnit) -> list[Json]:
        """Return the columns that `column` picks."""
        fields = values_at(unit.aspects, "schemaMetadata.fields")
        return [field for field in fields if self._takes_column(field["fieldPath"])]

    def misses(self) -> Iterator[str]:
        tally = self._tally
        if not tally.matched and (example := tally.example or tally.outsider):
            yield f"no entity matched; it was tried on names like `{example}`"

    def _takes_column(self, path: str) -> bool:
        return bool(re.match(self.column or "", simple_path(path), re.IGNORECASE))

    def _tags(self, unit: WorkUnit, ctx: Context) -> list[str]:
        return values_at(unit.aspects, "globalTags.tags.tag")

    def _holds(self, unit: WorkUnit, ctx: Context) -> bool:
        if self.urn and not re.match(self.urn, unit.urn):
            return False
        if self.name and not re.match(self.name, _name(unit, ctx), re.IGNORECASE):
            return False
        wanted = (name.removeprefix("urn:li:dataPlatform:").lower() for name in self.platform)
        if self.platform and (unit.platform or "").lower() not in wanted:
            return False
        if self.container and _containers(unit, ctx).isdisjoint(map(str.lower, self.container)):
            return False
        if self.tag and not _has_any(self._tags(unit, ctx), self.tag, ctx):
            return False
        return not self.column or bool(self.columns(unit))


def _has_any(present: list[str], wanted: list[str], ctx: Context) -> bool:
    """Whether one of the wanted tags, given by name or URN, is among the URNs that are present."""
    for text in wanted:
        literal = to_urn(text, "tag")
        known = literal if is_urn(text) else ctx.find_label(text, "tag")
        if literal in present or known in present:
            return True
        # The run that first brings a tag to the catalog must match what later runs will.
        if not known and ctx.run.target == "catalog" and literal.lower() in map(str.lower, present):
            return True
    return False


def _name(unit: WorkUnit, ctx: Context) -> str:
    return ctx.types.name_of(unit.urn, unit.aspects, unit.aspects.get) or unit.urn


def _containers(unit: WorkUnit, ctx: Context) -> set[str]:
    """Their URNs and names, in lower case."""
    found: set[str] = set()
    urn = unit.aspects.get("container", {}).get("container")
    while urn and urn.lower() not in found:
        name, parent = ctx.container(urn) or (None, None)
        found |= {urn.lower(), (name or urn).lower()}
        urn = parent
    return found
