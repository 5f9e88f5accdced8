"""Option types for the tags, terms, owners and domains that people name."""

import re
from typing import Annotated, get_args

from pydantic import AfterValidator, Field

from ingest.api.config import OneOrMany
from ingest.api.errors import did_you_mean
from ingest.model.aspects import OwnerType
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.typed_text import as_seen
from ingest.model.urn import is_urn, types_like


def looks_like_several(text: str) -> bool:
    return bool(re.search("[,;]", text)) and not text.startswith("urn:")


def reference(text: str, *entity_types: str) -> str:
    """The URN for what a person typed, unless it looks like a slip."""
    text = text if is_urn(text) else as_seen(text)
    if looks_like_several(text):
        raise ValueError(f"{text!r} looks like several names; write them as a list, [a, b]")
    if text.startswith(tuple(f"{name}:" for name in entity_types)):
        raise ValueError(f"{text!r} is half a URN; write urn:li:{text}")
    if re.fullmatch(r"\$[A-Z_][A-Z0-9_]*", text):
        raise ValueError(f"the variable {text[1:]} is not set")
    return BUILT_IN_TYPES.reference(text, *entity_types)


def checked_name(text: str, entity_type: str) -> str:
    """Check a name or URN that a person typed. A name stays a name, for the run to look up."""
    urn = reference(text, *types_like(entity_type))
    return urn if is_urn(text) else as_seen(text)


def _name(entity_type: str) -> AfterValidator:
    return AfterValidator(lambda text: checked_name(text, entity_type))


def ownership_type(text: str) -> str:
    """Check an ownership type that a person typed, and return it as aspects spell it."""
    if text.lower().startswith("urn:"):
        return BUILT_IN_TYPES.reference(text, "ownershipType")
    known = get_args(OwnerType)
    name = re.sub("[ -]", "_", text.strip().upper())
    if name not in known:
        hint = did_you_mean(name, known) or f" Use one of {', '.join(known)}, or a type's URN"
        raise ValueError(f"{text!r} is not an ownership type.{hint}")
    return name


Groups = OneOrMany[Annotated[str, _name("corpGroup")]]
"""The type of an option that lists groups, by name or URN."""
Tags = OneOrMany[Annotated[str, _name("tag")]]
"""The type of an option that lists tags, by name or URN."""
Terms = OneOrMany[Annotated[str, _name("glossaryTerm")]]
"""The type of an option that lists glossary terms, by name or URN."""
Owners = OneOrMany[Annotated[str, _name("corpuser")]]
"""The type of an option that lists users and groups, by name or URN."""
Domain = Annotated[str, _name("domain")]
"""The type of an option that names a domain."""
OwnershipType = Annotated[
    str,
    AfterValidator(ownership_type),
    Field(description="Such as TECHNICAL_OWNER or BUSINESS_OWNER, or a custom type's URN."),
]
"""The type of an option such as `TECHNICAL_OWNER`, or a custom ownership type's URN."""
