"""The options of DataHub's transformers."""

from typing import Annotated, Literal

from pydantic import AliasChoices, Field

from ingest import (
    AnyCase,
    Config,
    Domain,
    EntityTypes,
    OneOrMany,
    Owners,
    OwnershipType,
    Regex,
    Tags,
    Terms,
)
from ingest.transformers.base import Semantics
from ingest.transformers.datahub.translation import Rules

_RULES = "Which to add where."


class _Typed(Semantics):
    entity_types: EntityTypes = Field(default=[], description="In place of its usual ones.")


class _Ownership(_Typed):
    aspect = "ownership"
    ownership_type: OwnershipType = "DATAOWNER"

    ignored_keys = {"default_actor": "no audit stamp is written"}


class SimpleOwnership(_Ownership):
    owner_urns: Owners = Field(
        description="URNs or user names.", examples=[["urn:li:corpuser:maya"]]
    )


class PatternOwnership(_Ownership):
    owner_pattern: Rules[Owners] = Field(
        description=_RULES, examples=[{"rules": {".*orders.*": ["urn:li:corpuser:maya"]}}]
    )

    refused_keys = {"is_container": "use add_owners with `match: {entity_types: [container]}`"}


class SimpleDomain(_Typed):
    aspect = "domains"
    domains: OneOrMany[Domain] = Field(description="URNs, ids or names.", examples=[["finance"]])
    on_conflict: Annotated[Literal["DO_UPDATE", "DO_NOTHING"], AnyCase] = Field(
        default="DO_UPDATE", description="DO_NOTHING leaves an entity that has a domain."
    )


class PatternDomain(_Typed):
    aspect = "domains"
    domain_pattern: Rules[OneOrMany[Domain]] = Field(
        description=_RULES, examples=[{"rules": {".*orders.*": ["finance"]}}]
    )

    refused_keys = {"is_container": "use set_domain with `match: {entity_types: [container]}`"}


class DomainsOfTags(Semantics):
    aspect = "domains"
    domain_mapping: dict[str, Domain] = Field(
        description="From a tag to a domain.", examples=[{"pii": "urn:li:domain:privacy"}]
    )


class SimpleTags(Semantics):
    aspect = "globalTags"
    tag_urns: Tags = Field(description="URNs or names.", examples=[["urn:li:tag:pii"]])


class PatternTags(Semantics):
    aspect = "globalTags"
    tag_pattern: Rules[Tags] = Field(
        description=_RULES, examples=[{"rules": {".*customers.*": ["urn:li:tag:pii"]}}]
    )


class ColumnTags(PatternTags):
    aspect = "schemaMetadata"


class ExtractedTags(Semantics):
    aspect = "globalTags"
    extract_tags_from: Literal["urn"] = Field(default="urn", description="The dataset's name.")
    extract_tags_regex: Regex = Field(
        description="Each of its groups is a tag.", examples=[r"\.(\w+?)_"]
    )


class SimpleTerms(Semantics):
    aspect = "glossaryTerms"
    term_urns: Terms = Field(description="URNs or ids.", examples=[["urn:li:glossaryTerm:Revenue"]])


class PatternTerms(Semantics):
    aspect = "glossaryTerms"
    term_pattern: Rules[Terms] = Field(
        description=_RULES, examples=[{"rules": {".*orders.*": ["urn:li:glossaryTerm:Revenue"]}}]
    )


class ColumnTerms(PatternTerms):
    aspect = "schemaMetadata"


class TermsOfTags(Semantics):
    aspect = "glossaryTerms"
    tags: Tags = Field(description="Each gives the term of its name.", examples=[["pii"]])


class Properties(Semantics):
    aspect = "datasetProperties"
    properties: dict[str, str] = Field(description="Keys and values.", examples=[{"tier": "gold"}])


class Status(Config):
    removed: bool = Field(description="True soft-deletes them.", examples=[False])


class OwnersOfTags(Config):
    tag_pattern: Regex = Field(
        default="",
        validation_alias=AliasChoices("tag_pattern", "tag_prefix"),
        description="What follows it in a tag is the owner.",
    )
    is_user: bool = Field(default=True, description="False makes them groups.")
    email_domain: str | None = Field(default=None, description="Goes after each name and an `@`.")
    tag_character_mapping: dict[str, str] = Field(default={}, description="To replace in the tag.")
    owner_type: OwnershipType = "TECHNICAL_OWNER"
    owner_type_urn: OwnershipType | None = Field(default=None, description="For the type CUSTOM.")
    extract_owner_type_from_tag_pattern: bool = Field(
        default=False, description="The pattern's first group is the id of a custom type."
    )


class Cleanup(Config):
    pattern_for_cleanup: OneOrMany[Regex] = Field(
        description="Regexes to cut out of each name.", examples=[["@.*"]]
    )


class Url(Config):
    input_pattern: Regex = Field(description="A regex for a part of it.", examples=["^http://old"])
    replacement: str = Field(description=r"`\1` is the first group.", examples=["https://new"])


class BrowsePaths(Semantics):
    aspect = "browsePaths"
    path_templates: OneOrMany[str] = Field(
        description="With ENV, PLATFORM and DATASET_PARTS.", examples=[["/ENV/DATASET_PARTS"]]
    )
