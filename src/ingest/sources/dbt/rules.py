"""The rules of `meta_mapping`: which values they match, and what they take from them."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from ingest import Config, OwnershipType, Regex

_MATCH = re.compile(r"\{\{\s*\$match\s*\}\}")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NAMED_GROUPS = ("tag", "owner", "term", "domain", "link", "value")
_as_ownership_type = TypeAdapter[str](OwnershipType).validate_python
_NEEDS = {
    "add_tag": "tag",
    "add_term": "term",
    "add_domain": "domain",
    "add_doc_link": "link",
    "add_structured_property": "structured_property_urn",
}


def owner_role(name: str) -> str:
    """Return the ownership type with this name, or a custom type's URN."""
    try:
        role = _as_ownership_type(name)
    except ValidationError as error:
        raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    if role == "CUSTOM":
        raise ValueError(f"{name!r} is not a role; use the custom type's URN")
    return role


_AS_TEXT = BeforeValidator(lambda v: str(v) if isinstance(v, int | float) else v)
_Text = Annotated[str, _AS_TEXT]


class RuleOptions(Config):
    tag: _Text | None = Field(default=None, description="For add_tag. It gets `tag_prefix`.")
    term: _Text | None = Field(default=None, description="For add_term.")
    separator: str = Field(default=",", min_length=1, description="For add_terms.")
    owner_type: Literal["user", "group"] = Field(default="user", description="For add_owner.")
    owner_category: Annotated[str, AfterValidator(owner_role)] = Field(
        default="DATAOWNER", description="For add_owner: the role, or a custom type's URN."
    )
    domain: _Text | None = Field(default=None, description="For add_domain.")
    link: str | None = Field(default=None, description="For add_doc_link.")
    description: _Text = Field(default="Documentation", description="For add_doc_link.")
    structured_property_urn: str | None = Field(
        default=None, description="For add_structured_property."
    )
    value: _Text = Field(default="{{ $match }}", description="For add_structured_property.")
    value_type: Literal["string", "number"] | None = Field(
        default=None, description="For add_structured_property. Default: as in the `meta`."
    )


class Rule(Config):
    match: Annotated[Regex, _AS_TEXT] = Field(
        description="true, false, a number, or a regular expression for the start of a text."
    )
    operation: Literal[
        "add_tag",
        "add_term",
        "add_terms",
        "add_owner",
        "add_domain",
        "add_doc_link",
        "add_structured_property",
    ] = Field(description="What to do on a match.")
    config: RuleOptions = Field(
        default_factory=RuleOptions, description="`{{ $match }}` stands for what was matched."
    )

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if (key := _NEEDS.get(self.operation)) and not getattr(self.config, key):
            raise ValueError(f"{self.operation} needs `{key}` under `config`")
        return self

    def matches(self, value: Any) -> Iterator[str]:
        """The text that `{{ $match }}` stands for, once for each item that matches."""
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str | int | float) and (text := self._match(item)):
                yield text

    def _match(self, value: str | float) -> str | None:
        text = str(value).strip()
        if (truth := _TRUTHS.get(self.match.lower())) is not None:
            return text if _TRUTHS.get(text.lower()) is truth else None
        # `.*` must not take `has_pii: false` for a yes.
        if value is False:
            return None
        if _NUMBER.fullmatch(self.match):
            return text if _NUMBER.fullmatch(text) and float(text) == float(self.match) else None
        if not (text and (found := re.match(self.match, text))):
            return None
        named = map(found.groupdict().get, _NAMED_GROUPS)
        return next(filter(None, [*named, *found.groups()[:1], found[0], text]))


def filled(template: str | None, match: str) -> str:
    return _MATCH.sub(lambda _: match, template or "")
