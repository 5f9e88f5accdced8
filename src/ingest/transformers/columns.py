"""Adding tags and glossary terms to columns."""

from typing import ClassVar, Self

from pydantic import Field, model_validator

from ingest import BUILT_IN_TYPES, Context, Tags, Terms, WorkUnit
from ingest.transformers.base import Adding, AddingConfig


class _ColumnsConfig(AddingConfig):
    aspect = "schemaMetadata"

    @model_validator(mode="after")
    def _picks_columns(self) -> Self:
        if not self.match.column:
            raise ValueError("say which columns with `match: {column: REGEX}`")
        return self


class _AddToColumns(Adding):
    label: ClassVar[tuple[str, str, str]]
    """The aspect inside a column, its list, and the key of an item."""

    def clear(self, unit: WorkUnit) -> None:
        for column in self.config.match.columns(unit):
            column.pop(self.label[0], None)

    def _put(self, unit: WorkUnit, urns: list[str]) -> None:
        name, field, key = self.label
        for column in self.config.match.columns(unit) if urns else ():
            items = column.setdefault(name, BUILT_IN_TYPES.aspect(name).blank_body())[field]
            present = {item[key] for item in items}
            items += ({key: urn} for urn in dict.fromkeys(urns) if urn not in present)


class AddColumnTagsConfig(_ColumnsConfig):
    tags: Tags = Field(description="Names or URNs.", examples=[["pii"]])


class AddColumnTags(_AddToColumns):
    """Adds tags to the columns that `match.column` picks."""

    config: AddColumnTagsConfig
    label = "globalTags", "tags", "tag"

    def _add(self, unit: WorkUnit, ctx: Context) -> None:
        self._put(unit, [ctx.label_urn(tag, "tag") for tag in self.config.tags])


class AddColumnTermsConfig(_ColumnsConfig):
    terms: Terms = Field(description="Names or URNs.", examples=[["Customer.Email"]])


class AddColumnTerms(_AddToColumns):
    """Adds glossary terms to the columns that `match.column` picks."""

    config: AddColumnTermsConfig
    label = "glossaryTerms", "terms", "urn"

    def _add(self, unit: WorkUnit, ctx: Context) -> None:
        self._put(unit, [ctx.label_urn(term, "glossaryTerm") for term in self.config.terms])
