"""What the built-in transformers share: a match rule, and how they treat what is there already."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from ingest import BUILT_IN_TYPES, AnyCase, Config, Context, Match, Transformer, WorkUnit

PROPERTY_ASPECTS = {
    "dataset": "datasetProperties",
    "container": "containerProperties",
    **{kind: f"{kind}Info" for kind in ("chart", "dashboard", "dataFlow", "dataJob")},
}
ASSETS_AND_CONTAINERS = [*PROPERTY_ASPECTS]


class MatchConfig(Config):
    aspect: ClassVar[str] = ""
    """The one that it writes."""
    match: Match = Field(default_factory=Match, description="Which entities. Default: all assets.")

    @model_validator(mode="after")
    def _types_take_the_aspect(self) -> Self:
        for name in self.match.entity_types:
            if self.aspect in BUILT_IN_TYPES.entity(name).lacks:
                raise ValueError(f"a {name} cannot have {self.aspect}; take it out of entity_types")
        return self


class Semantics(Config):
    aspect: ClassVar[str]
    replace_existing: bool = Field(
        default=False, description="First drop those that the source gave."
    )
    semantics: Annotated[Literal["OVERWRITE", "PATCH"], AnyCase] = Field(
        default="OVERWRITE",
        description="PATCH keeps what others put on a DataHub server. The catalog always does.",
    )

    def additive_aspects(self) -> Mapping[str, str]:
        return {self.aspect: ""} if self.semantics == "PATCH" else {}


class AddingConfig(Semantics, MatchConfig):
    pass


class Matching(Transformer):
    """A transformer that changes the entities which its `match` rule picks."""

    config: MatchConfig

    def transform(self, unit: WorkUnit, ctx: Context) -> WorkUnit:
        self.apply(unit, ctx)
        return unit

    def apply(self, unit: WorkUnit, ctx: Context) -> bool:
        """Whether the entity matched."""
        matched = self.config.match.matches(unit, ctx)
        if matched and not unit.is_deleted:
            self._change(unit, ctx)
        return matched

    @abstractmethod
    def _change(self, unit: WorkUnit, ctx: Context) -> None: ...


class Adding(Matching):
    """A transformer that adds items to one aspect, perhaps after clearing it."""

    config: AddingConfig

    def _change(self, unit: WorkUnit, ctx: Context) -> None:
        if self.config.replace_existing:
            self.clear(unit)
        self._add(unit, ctx)

    def clear(self, unit: WorkUnit) -> None:
        aspect = BUILT_IN_TYPES.aspect(self.config.aspect)
        if body := unit.aspects.get(aspect.name):
            body |= {field: [] for field in aspect.lists if field in body}

    @abstractmethod
    def _add(self, unit: WorkUnit, ctx: Context) -> None: ...
