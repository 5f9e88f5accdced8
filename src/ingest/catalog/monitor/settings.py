"""The `monitor` section of a project."""

from collections import Counter
from functools import cached_property
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from ingest.api.config import Config, OneOrMany
from ingest.catalog.monitor.finding import Severity
from ingest.catalog.monitor.rules.deadline import Deadline
from ingest.catalog.monitor.rules.options import COMMA_HINT, Count, Filled, Share, Span
from ingest.config.match import Match
from ingest.config.references import Tags, Terms
from ingest.model.typed_text import as_seen

LearnedCheck = Literal["freshness", "volume", "nulls", "job"]
Property = Literal["owner", "description", "domain", "tag", "term"]

_TABLE_KEYS = (
    *("deadline", "max_age", "min_rows", "max_rows"),
    *("max_nulls", "columns", "described_columns"),
)
_CHECK_KEYS = (*_TABLE_KEYS, "has", "has_any_tag", "has_any_term")


def _word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _singular(value: object) -> object:
    word = _word(value)
    return word.removesuffix("s") if isinstance(word, str) else word


class _Repeated(str):
    """The name of a rule, which an earlier one has too."""


def _name(value: object) -> object:
    if isinstance(value, _Repeated):
        raise ValueError(f"an earlier rule is named {str(value)!r} too; give each its own name")
    return as_seen(value) if isinstance(value, str) else value


def _columns(value: object) -> object:
    """Return columns, which may be given as a list, as a mapping to their types."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, dict | str) for item in items):
        return value
    pairs: list[tuple[Any, object]] = [
        p for item in items for p in (item.items() if isinstance(item, dict) else [(item, "")])
    ]
    for name, kind in pairs:
        text = str(kind)
        if text.count("(") != text.count(")") or text.count("<") != text.count(">"):
            raise ValueError(f"`{name}` has half a type; {COMMA_HINT}")
        if not kind and "," in name:
            raise ValueError(f"{name!r} looks like several names; write them as a list, [a, b]")
    if repeated := [name for name, times in Counter(n for n, _ in pairs).items() if times > 1]:
        raise ValueError(f"`{repeated[0]}` is there twice; keep one of the two")
    return {name: "" if kind is None else kind for name, kind in pairs}


_Name = Annotated[str, Field(min_length=1), BeforeValidator(_name)]


class Rule(Filled):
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
                cause = COMMA_HINT if column[:1].isdigit() else "give it one, such as 0% or 5%"
                raise ValueError(f"`{column}` has no share; {cause}")
        return value

    @field_validator("max_rows")
    @classmethod
    def _is_not_below_the_minimum(cls, most: int, info: ValidationInfo) -> int:
        if (info.data.get("min_rows") or 0) > most:
            raise ValueError("it is less than `min_rows`")
        return most

    @field_validator(*_TABLE_KEYS)
    @classmethod
    def _suits_the_types(cls, value: Any, info: ValidationInfo) -> Any:
        for name in info.data["match"].entity_types if "match" in info.data else ():
            if name != "dataset":
                raise ValueError(f"it is only for datasets; take {name} out of `entity_types`")
        return value

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not self._gives_any(_CHECK_KEYS):
            raise ValueError(f"it checks nothing; give it one of {', '.join(_CHECK_KEYS)}")
        return self

    def _gives_any(self, keys: tuple[str, ...]) -> bool:
        return any(getattr(self, key) not in (None, [], {}) for key in keys)

    @cached_property
    def is_for_tables(self) -> bool:
        """Whether it checks something that only a dataset has."""
        return self._gives_any(_TABLE_KEYS)

    @property
    def bounds_age(self) -> bool:
        return bool(self.deadline or self.max_age)

    @property
    def bounds_rows(self) -> bool:
        return self.min_rows is not None or self.max_rows is not None

    @property
    def needs_readings(self) -> bool:
        return self.bounds_age or self.bounds_rows or bool(self.max_nulls)


class Exemption(Filled):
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

    @field_validator("rules", mode="before")
    @classmethod
    def _mark_repeated_names(cls, rules: Any) -> Any:
        """Have each repeat refused at its own line, along with all other errors."""
        if not isinstance(rules, list):
            return rules
        marked, names = [], set[str]()
        for rule in rules:
            given = rule.model_dump() if isinstance(rule, Rule) else rule
            if isinstance(given, dict) and isinstance(name := _name(given.get("name")), str):
                given = given | {"name": _Repeated(name)} if name in names else given
                names.add(name)
            marked.append(given)
        return marked
