"""Adding owners, tags, glossary terms, domains and properties to entities."""

from typing import Self

from pydantic import AliasChoices, Field, model_validator

from ingest import Context, Domain, Json, OneOrMany, Owners, OwnershipType, Tags, Terms, WorkUnit
from ingest.transformers.base import PROPERTY_ASPECTS, Adding, AddingConfig


class AddOwnersConfig(AddingConfig):
    aspect = "ownership"
    owners: Owners = Field(
        validation_alias=AliasChoices("owners", "owner_urns"),
        description="The names or URNs of users and groups.",
        examples=[["maya", "urn:li:corpGroup:data-platform"]],
    )
    ownership_type: OwnershipType = "DATAOWNER"


class AddOwners(Adding):
    """Adds owners to the entities that match."""

    config: AddOwnersConfig

    def _add(self, unit: WorkUnit, ctx: Context) -> None:
        owners = (ctx.label_urn(owner, "corpuser") for owner in self.config.owners)
        unit.add_owners(*owners, type=self.config.ownership_type)


class AddTagsConfig(AddingConfig):
    aspect = "globalTags"
    tags: Tags = Field(
        validation_alias=AliasChoices("tags", "tag_urns"),
        description="Names or URNs.",
        examples=[["pii"]],
    )


class AddTags(Adding):
    """Adds tags to the entities that match."""

    config: AddTagsConfig

    def _add(self, unit: WorkUnit, ctx: Context) -> None:
        unit.add_tags(*(ctx.label_urn(tag, "tag") for tag in self.config.tags))


class AddTermsConfig(AddingConfig):
    aspect = "glossaryTerms"
    terms: Terms = Field(
        validation_alias=AliasChoices("terms", "term_urns"),
        description="Names or URNs.",
        examples=[["Finance.Revenue"]],
    )


class AddTerms(Adding):
    """Adds glossary terms to the entities that match."""

    config: AddTermsConfig

    def _add(self, unit: WorkUnit, ctx: Context) -> None:
        unit.add_terms(*(ctx.label_urn(term, "glossaryTerm") for term in self.config.terms))


class SetDomainConfig(AddingConfig):
    aspect = "domains"
    domains: OneOrMany[Domain] = Field(
        validation_alias=AliasChoices("domain", "domains"),
        description="A name or a URN, or a list of them.",
        examples=["finance"],
    )
    only_if_none: bool = Field(
        default=False, description="Leave an entity that has one in this run, or on the server."
    )


class SetDomain(Adding):
    """Puts the entities that match in a domain."""

    config: SetDomainConfig

    def _add(self, unit: WorkUnit, ctx: Context) -> None:
        present, server = unit.aspects.get("domains", {}).get("domains", []), ctx.datahub
        if not self.config.domains:
            return
        if self.config.only_if_none:
            theirs = server and not present and server.aspect(unit.urn, "domains")
            if present or (theirs and theirs.get("domains")):
                return
        given = (ctx.label_urn(domain, "domain") for domain in self.config.domains)
        domains = dict.fromkeys([*present, *given])
        unit.aspects.setdefault("domains", {})["domains"] = [*domains]


class AddPropertiesConfig(AddingConfig):
    aspect = "datasetProperties"
    properties: dict[str, str] = Field(description="Keys and values.", examples=[{"tier": "gold"}])

    @model_validator(mode="after")
    def _types_have_properties(self) -> Self:
        for name in (name for name in self.match.entity_types if name not in PROPERTY_ASPECTS):
            raise ValueError(f"properties can be added to assets and containers, not to a {name}")
        return self

    def additive_aspects(self) -> dict[str, str]:
        return dict.fromkeys(PROPERTY_ASPECTS.values(), "") if super().additive_aspects() else {}


class AddProperties(Adding):
    """Adds custom properties to the entities that match."""

    config: AddPropertiesConfig

    def clear(self, unit: WorkUnit) -> None:
        self._body(unit).pop("customProperties", None)

    def _add(self, unit: WorkUnit, ctx: Context) -> None:
        if self.config.properties:
            if unit.entity_type == "dataset":
                unit.aspects.setdefault("datasetProperties", {})
            self._body(unit).setdefault("customProperties", {}).update(self.config.properties)

    def _body(self, unit: WorkUnit) -> Json:
        """Only a dataset's can be made up, since the others need a name."""
        body: Json = unit.aspects.get(PROPERTY_ASPECTS.get(unit.entity_type, ""), {})
        return body
