"""Option types for the tags, terms, owners and domains that people name."""

from typing import Annotated

from pydantic import AfterValidator, Field

from ingest.api.config import OneOrMany
from ingest.config.names import checked_name, ownership_type


def _name(entity_type: str) -> AfterValidator:
    return AfterValidator(lambda text: checked_name(text, entity_type))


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
