"""The `monitor` section of a project."""

from collections import Counter
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ingest.api.config import Config, OneOrMany
from ingest.catalog.monitor.finding import Severity
from ingest.catalog.monitor.rules.deadline import Deadline
from ingest.catalog.monitor.rules.quantities import Count, Share, Span
from ingest.config.match import Match, Sparse
from ingest.config.references import Tags, Terms
from ingest.model.typed_text import as_seen

LearnedCheck = Literal["freshness", "volume", "nulls", "job"]
Property = Literal["owner", "description", "domain", "tag", "term"]

_TABLE_KEYS = (
    *("deadline", "max_age", "min_rows", "max_rows"),
    *("max_nulls", "columns", "described_columns"),
)
_CHECK_KEYS = (*_TABLE_KEYS, "has", "has_any_tag", "has_any_term")
_SPLIT = "inside { } or [ ], a comma ends a value, so put one that has a comma in quotes"


def _word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _singular(value: object) -> object:
    word = _word(value)
    return word.removesuffix("s") if isinstance(word, str) else word


def _name(value: object) -> object:
    return as_seen(value) if isinstance(value, str) else value


def _columns(value: object) -> object:
    """Return columns, which may be given as a list, as a mapping to their types."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, dict | str) for item in items):
        return value
    pairs = [
        p for item in items for p in (item.items() if isinstance(item, dict) else [(item, "")])
    ]
    for name, kind in pairs:
        text = f"{name} {kind}"
        if text.count("(") != text.count(")") or text.count("<") != text.count(">"):
            raise ValueError(f"`{name}` has half a type; {_SPLIT}")
        if not kind and "," in name:
            raise ValueError(f"{name!r} looks like several names; write them as a list, [a, b]")
    if repeated := [name for name, times in Counter(n for n, _ in pairs).items() if times > 1]:
        raise ValueError(f"`{repeated[0]}` is there twice; keep one of the two")
    return {name: "" if kind is None else kind for name, kind in pairs}


_Name = Annotated[str, Field(min_length=1), BeforeValidator(_name)]


class _Entry(Sparse):
    """An item of a list, in which a blank key is a mistake: it would check less, or match more."""

    @model_validator(mode="before")
    @classmethod
    def _empty_means_unset(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if str(key).isdigit():
                raise ValueError(f"`{key}` is the end of a number; {_SPLIT}")
        return data

    @field_validator("*", mode="before")
    @classmethod
    def _is_not_blank(cls, value: Any) -> Any:
        if value is None or value == "":
            raise ValueError("it is blank; fill it or take it out")
        return value


class Rule(_Entry):
    """Says what must be true of the entities that it matches."""

    name: _Name = Field(description="What findings call it. No two rules share one.")
    match: Match = Field(default_factory=Match, description="Which entities. Default: all assets.")
    severity: Annotated[Severity, BeforeValidator(_word)] = Field(
        default="error", description="That of its findings."
    )
    deadline: Deadline | None = Field(
        default=None,
        description="By when the day's update is due, such as `07:00 Europe/Berlin on weekdays`.",
    )
    max_age: Span | None = Field(
        default=None, description="How old the last update may be, such as `26 hours`."
    )
    min_rows: Count | None = Field(default=None, description="The fewest rows that it may have.")
    max_rows: Count | None = Field(default=None, description="The most rows that it may have.")
    max_nulls: dict[_Name, Share] = Field(
        default={}, description="By column, the largest share of nulls, such as `5%` or `0.05`."
    )
    columns: Annotated[dict[_Name, str], BeforeValidator(_columns)] = Field(
        default={},
        description="The columns that it must have, each with its type or with none. A list of "
        "names will do.",
    )
    has: OneOrMany[Annotated[Property, BeforeValidator(_singular)]] = Field(
        default=[], description="It must have each of these."
    )
    has_any_tag: Tags = Field(default=[], description="It must have one of these tags.")
    has_any_term: Terms = Field(
        default=[], description="It must have one of these terms, or one that inherits from them."
    )
    described_columns: Share | None = Field(
        default=None, description="The share of its columns that must have a description."
    )

    @field_validator("max_nulls", mode="before")
    @classmethod
    def _each_column_has_a_bound(cls, value: Any) -> Any:
        for column in value if isinstance(value, dict) else ():
            if value[column] is None:
                cause = _SPLIT if column[:1].isdigit() else "give it one, such as 0% or 5%"
                raise ValueError(f"`{column}` has no share; {cause}")
        return value

    @model_validator(mode="after")
    def _can_be_kept_and_broken(self) -> Self:
        if not self._given(_CHECK_KEYS):
            raise ValueError(f"it checks nothing; give it one of {', '.join(_CHECK_KEYS)}")
        if self.max_rows is not None and (self.min_rows or 0) > self.max_rows:
            raise ValueError("`min_rows` is more than `max_rows`")
        others = [name for name in self.match.entity_types if name != "dataset"]
        if others and (keys := self._given(_TABLE_KEYS)):
            raise ValueError(f"`{keys[0]}` is for datasets; take {others[0]} out of entity_types")
        return self

    def _given(self, keys: tuple[str, ...]) -> list[str]:
        return [key for key in keys if getattr(self, key) not in (None, [], {})]

    @property
    def is_for_tables(self) -> bool:
        """Whether it checks something that only a dataset has."""
        return bool(self._given(_TABLE_KEYS))

    @property
    def bounds_age(self) -> bool:
        return bool(self.deadline or self.max_age)

    @property
    def bounds_rows(self) -> bool:
        return self.min_rows is not None or self.max_rows is not None

    @property
    def needs_readings(self) -> bool:
        return self.bounds_age or self.bounds_rows or bool(self.max_nulls)


class Exemption(_Entry):
    """Turns learned checks off for the entities that it matches."""

    match: Match = Field(default_factory=Match, description="Which entities. Default: all assets.")
    checks: OneOrMany[Annotated[LearnedCheck, BeforeValidator(_word)]] = Field(
        default=[*get_args(LearnedCheck)], min_length=1, description="Which checks."
    )


class MonitorSettings(Config):
    """Holds the declared rules, and what is not to be learned."""

    rules: list[Rule] = Field(default=[], description="What must be true.")
    learn: bool = Field(default=True, description="False turns off all that is learned.")
    do_not_learn: list[Exemption] = Field(
        default=[], description="Turns off some learned checks, or all for some entities."
    )

    @field_validator("rules")
    @classmethod
    def _names_differ(cls, rules: list[Rule]) -> list[Rule]:
        for name, times in Counter(rule.name for rule in rules).items():
            if times > 1:
                raise ValueError(f"{times} rules are named {name!r}; give each a name of its own")
        return rules
