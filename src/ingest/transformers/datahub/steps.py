"""What only DataHub's names do, having no general transformer behind them."""

import re
from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Self

from pydantic import model_validator

from ingest import Context, Json, Match, WorkUnit, dataset_name, make_urn, split_urn, values_at
from ingest.transformers.base import Adding, AddingConfig, MatchConfig, Matching

_ON_ENTITY = "globalTags.tags.tag"
_COLUMNS = ("schemaMetadata.fields", "editableSchemaMetadata.editableSchemaFieldInfo")


class KnownTagMatch(Match):
    """A match rule that also sees the tags which people have put on the server."""

    with_columns: bool = False

    def _more_tags(self, unit: WorkUnit, ctx: Context) -> list[str]:
        paths = [_ON_ENTITY, *(f"{path}.{_ON_ENTITY}" for path in _COLUMNS if self.with_columns)]
        own = [tag for path in paths for tag in values_at(unit.aspects, path)]
        server = ctx.datahub
        return own + [
            t for path in paths if server for t in _tags_on(server.aspect, unit.urn, path)
        ]


@lru_cache(4)
def _tags_on(read: Callable[[str, str], Json | None], urn: str, path: str) -> list[str]:
    """Each rule asks in turn about the same entity."""
    aspect, _, rest = path.partition(".")
    return values_at(read(urn, aspect), rest)


class RemoveOwners(Matching):
    def _change(self, unit: WorkUnit, ctx: Context) -> None:
        unit.aspects.setdefault("ownership", {})["owners"] = []


class TagsFromNameConfig(AddingConfig):
    aspect = "globalTags"
    regex: str

    @model_validator(mode="after")
    def _has_a_group(self) -> Self:
        if not re.compile(self.regex).groups:
            raise ValueError("`extract_tags_regex` needs a group `(...)` around the tag")
        return self


class TagsFromName(Adding):
    config: TagsFromNameConfig

    def _add(self, unit: WorkUnit, ctx: Context) -> None:
        if found := re.search(self.config.regex, dataset_name(unit.urn)):
            unit.add_tags(*(tag for tag in found.groups() if tag and tag.strip()))


class BrowsePathsConfig(AddingConfig):
    aspect = "browsePaths"
    templates: list[str]


class BrowsePaths(Adding):
    config: BrowsePathsConfig

    def _add(self, unit: WorkUnit, ctx: Context) -> None:
        parts = {
            "ENV": split_urn(unit.urn)[1][2].lower(),
            "PLATFORM": unit.platform or "",
            "DATASET_PARTS": dataset_name(unit.urn).replace(".", "/"),
        }
        made = (re.sub("|".join(parts), lambda v: parts[v[0]], t) for t in self.config.templates)
        paths = dict.fromkeys([*values_at(unit.aspects, "browsePaths.paths"), *made])
        unit.aspects["browsePaths"] = {"paths": [*paths]}


class CleanupConfig(MatchConfig):
    regexes: list[str]

    def cleaned(self, urn: str) -> str:
        entity_type, (name, *_) = split_urn(urn)
        short = reduce(lambda text, regex: re.sub(regex, "", text), self.regexes, name)
        return make_urn(entity_type, short) if short.strip() else urn


class CleanOwners(Matching):
    config: CleanupConfig

    def _change(self, unit: WorkUnit, ctx: Context) -> None:
        given, server = unit.aspects.get("ownership"), ctx.datahub
        theirs = server and server.aspect(unit.urn, "ownership")
        owners = [*values_at(given, "owners.owner"), *values_at(theirs, "owners.owner")]
        if owners:
            unit.aspects["ownership"] = {"owners": []}
            unit.add_owners(*map(self.config.cleaned, owners), type="TECHNICAL_OWNER")


class CleanUsers(Matching):
    config: CleanupConfig

    def _change(self, unit: WorkUnit, ctx: Context) -> None:
        for record in unit.series:
            if record.aspect == "datasetUsageStatistics":
                for count in record.body.get("userCounts", ()):
                    count["user"] = self.config.cleaned(count["user"])
