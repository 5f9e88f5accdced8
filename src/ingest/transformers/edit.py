"""Changing an entity's status, links and browse path, or leaving it out."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from ingest import (
    Context,
    Match,
    OneOrMany,
    Regex,
    Transformer,
    WorkUnit,
    entity_type_of,
    values_at,
)
from ingest.lineage import mask_secrets
from ingest.transformers.base import (
    ASSETS_AND_CONTAINERS,
    PROPERTY_ASPECTS,
    AddingConfig,
    MatchConfig,
    Matching,
)

_STEP_OF_THE_PATH = re.compile(r"\$(container|dataPlatformInstance)\[(\*|\d+)\]")


def _with_containers() -> Match:
    return Match(entity_types=ASSETS_AND_CONTAINERS)


class SetStatusConfig(MatchConfig):
    aspect = "status"
    removed: bool = Field(description="True soft-deletes them.", examples=[True])


class SetStatus(Matching):
    """Marks the entities that match as removed, or as not removed."""

    config: SetStatusConfig

    def _change(self, unit: WorkUnit, ctx: Context) -> None:
        unit.aspects.setdefault("status", {})["removed"] = self.config.removed


class FilterConfig(MatchConfig):
    action: Literal["keep", "drop"] = Field(
        description="`keep` drops the others of the types that `match` covers.", examples=["drop"]
    )


class FilterEntities(Transformer):
    """Leaves out the entities that match, or those that do not."""

    config: FilterConfig

    def transform(self, unit: WorkUnit, ctx: Context) -> WorkUnit | None:
        match = self.config.match
        is_wanted = match.matches(unit, ctx) == (self.config.action == "keep")
        return unit if is_wanted or not match.covers(unit, ctx) else None


class RewriteUrlConfig(MatchConfig):
    match: Match = Field(
        default_factory=_with_containers, description="Default: all assets and containers."
    )
    pattern: Regex = Field(description="A regex for a part of a link.", examples=["^http://old"])
    replacement: str = Field(description=r"`\1` is the first group.", examples=["https://new"])

    @model_validator(mode="after")
    def _fits_the_pattern(self) -> Self:
        try:
            re.sub(self.pattern, self.replacement, "")
        except (re.error, IndexError) as error:
            raise ValueError(f"the replacement does not fit the pattern ({error})") from None
        return self


class RewriteUrl(Matching):
    """Rewrites the links from the entities that match to their own systems."""

    config: RewriteUrlConfig

    def _change(self, unit: WorkUnit, ctx: Context) -> None:
        body = unit.aspects.get(PROPERTY_ASPECTS.get(unit.entity_type, ""), {})
        for key in body.keys() & {"externalUrl", "chartUrl", "dashboardUrl"}:
            # Once it is rewritten, a password in it may no longer look like one.
            url = mask_secrets(body[key], is_code=False)
            body[key] = re.sub(self.config.pattern, self.config.replacement, url)


class SetBrowsePathConfig(AddingConfig):
    aspect = "browsePathsV2"
    match: Match = Field(
        default_factory=_with_containers, description="Default: all assets and containers."
    )
    path: OneOrMany[str] = Field(
        description="Names or URNs. `$container[*]`, `$container[0]` and "
        "`$dataPlatformInstance[0]` are steps of the source's path.",
        examples=[["Finance"]],
    )
    replace_existing: bool = Field(default=False, description="Drop the source's path after it.")

    @model_validator(mode="after")
    def _steps_are_known(self) -> Self:
        for step in self.path:
            if step.startswith("$") and not _STEP_OF_THE_PATH.fullmatch(step):
                raise ValueError(f"{step!r} is not like `$container[*]` or `$container[0]`")
        return self


class SetBrowsePath(Matching):
    """Puts steps in front of the browse path of the entities that match."""

    config: SetBrowsePathConfig

    def _change(self, unit: WorkUnit, ctx: Context) -> None:
        given = values_at(unit.aspects, "browsePathsV2.path")
        steps: list[str] = []
        for step in self.config.path:
            if not (variable := _STEP_OF_THE_PATH.fullmatch(step)):
                steps.append(step)
                continue
            on_path = values_at(unit.aspects, "browsePathsV2.path.urn")
            urns = [urn for urn in on_path if entity_type_of(urn) == variable[1]]
            steps += urns if variable[2] == "*" else urns[int(variable[2]) :][:1]
        path = [{"id": s, "urn": s} if s.startswith("urn:") else {"id": s} for s in steps if s]
        if not self.config.replace_existing:
            path = given if given[: len(path)] == path else path + given
        if path or given:
            unit.aspects["browsePathsV2"] = {"path": path}
