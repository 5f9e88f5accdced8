"""Owners that are written in tags."""

import re
from typing import Self

from pydantic import Field, model_validator

from ingest import Context, OwnershipType, Regex, WorkUnit, make_urn, values_at
from ingest.transformers.base import Adding, AddingConfig


class OwnersFromTagsConfig(AddingConfig):
    aspect = "ownership"
    prefix: Regex = Field(
        description="A regex. What follows it in a tag is the owner.", examples=["^owner:"]
    )
    groups: bool = Field(default=False, description="The owners are groups, not users.")
    email_domain: str | None = Field(default=None, description="Goes after each name and an `@`.")
    replacements: dict[str, str] = Field(
        default={}, description="Texts to replace in the tag first, such as `{_: .}`."
    )
    ownership_type: OwnershipType = "TECHNICAL_OWNER"
    type_from_prefix: bool = Field(
        default=False, description="The regex's first group is the id of a custom ownership type."
    )

    @model_validator(mode="after")
    def _has_a_group(self) -> Self:
        if self.type_from_prefix and not re.compile(self.prefix).groups:
            raise ValueError("to give the ownership type, the tag's pattern needs a group `(...)`")
        return self


class OwnersFromTags(Adding):
    """Adds the owners that an entity's tags name, such as `owner:maya`."""

    config: OwnersFromTagsConfig

    def _add(self, unit: WorkUnit, ctx: Context) -> None:
        config = self.config
        for urn in values_at(unit.aspects, "globalTags.tags.tag"):
            tag = self._respelt(urn.removeprefix("urn:li:tag:"))
            found = re.search(config.prefix, tag)
            if not found or not (name := tag[found.end() :].strip()):
                continue
            name += f"@{config.email_domain}" if config.email_domain and "@" not in name else ""
            role = config.ownership_type
            if config.type_from_prefix and found[1]:
                role = make_urn("ownershipType", found[1])
            unit.add_owners(name, type=role, groups=config.groups)

    def _respelt(self, tag: str) -> str:
        """In one pass, the longest text first, so that a replacement is not replaced again."""
        texts = sorted(filter(None, self.config.replacements), key=len, reverse=True)
        pattern = "|".join(map(re.escape, texts))
        return (
            re.sub(pattern, lambda found: self.config.replacements[found[0]], tag) if texts else tag
        )
