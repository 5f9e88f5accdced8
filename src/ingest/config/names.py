"""Turns the names that people type for tags, terms, owners and domains into URNs."""

import re
from typing import get_args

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
