"""What a glossary file holds."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, StringConstraints

from ingest import Config, Domain, Groups, OneOrMany, Owners as Users, OwnershipType

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Names = OneOrMany[Name]


class Owners(Config):
    users: Users = []
    groups: Groups = []
    type: OwnershipType = "DEVELOPER"
    typeUrn: OwnershipType | None = None


OwnerLists = Annotated[list[Owners], BeforeValidator(lambda v: [v] if isinstance(v, dict) else v)]


class Link(Config):
    url: Name
    label: str = ""


class Item(Config):
    name: Name
    description: str = ""
    id: Name | None = None
    owners: OwnerLists | None = None
    custom_properties: dict[str, str] = {}
    knowledge_links: list[Link] = []


class Term(Item):
    inherits: Names = []
    contains: Names = []
    values: Names = []
    related_terms: Names = []
    domain: Domain | None = None
    term_source: str | None = None
    source_ref: str | None = None
    source_url: str | None = None


class Node(Item):
    nodes: list["Node"] = []
    terms: list[Term] = []


class Glossary(Config):
    version: Literal["1", "1.0"] = "1"
    source: str | None = None
    source_type: str = "INTERNAL"
    url: str | None = None
    owners: OwnerLists = []
    nodes: list[Node] = []
    terms: list[Term] = []
