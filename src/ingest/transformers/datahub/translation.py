"""How a function from DataHub's options to our transformers becomes a plugin."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar, get_type_hints

from pydantic import Field, ValidationError

from ingest import Config, ConfigError, Context, Filter, Match, Regex, Transformer, WorkUnit
from ingest.transformers.base import Adding, Matching, Semantics

_Values = TypeVar("_Values")
Plan = Sequence[Sequence[Matching]]
"""Each entity passes every group, and in a group stops at the first step that it matches."""


class PathMatch(Match):
    """A match rule that sees a column's raw path, in its own case."""

    unless: list[str] = []

    def _takes_column(self, path: str) -> bool:
        is_taken = any(re.match(regex, path) for regex in self.unless)
        return not is_taken and bool(re.match(self.column or "", path))


class Rules(Filter, Generic[_Values]):
    """Runs one of DataHub's transformers as a list of ours."""

    rules: dict[Regex, _Values] = Field(
        description="From a regex for the start of the whole URN, or of a column's path, to what "
        "it gets."
    )
    first_match_only: bool = Field(default=True, description="Stop at the first rule that matches.")
    _matches: list[Match] = []

    def on_urns(self, types: list[str], step: Callable[[_Values, Match], Matching]) -> Plan:
        self._matches = [Match(urn=regex or ".*", entity_types=types) for regex in self.rules]
        steps = [*map(step, self.rules.values(), self._matches)]
        return [steps] if self.first_match_only else [[each] for each in steps]

    def on_columns(self, step: Callable[[_Values, Match], Matching]) -> Plan:
        regexes = [regex or ".*" for regex in self.rules]
        self._matches = [
            PathMatch(
                column=regex, unless=regexes[:n] * self.first_match_only, entity_types=["dataset"]
            )
            for n, regex in enumerate(regexes)
        ]
        return [[each] for each in map(step, self.rules.values(), self._matches)]

    def misses(self) -> Iterator[str]:
        found = [next(match.misses(), None) for match in self._matches]
        if found and all(found):
            yield str(found[0])
            return
        # An idle rule is normal, unless it was plainly written for the bare name.
        for match, miss in zip(self._matches, found, strict=True):
            if miss and (regex := match.urn or "")[:1].isalnum() and not regex.startswith("urn"):
                yield f"the rule `{regex}` is tried on whole URNs, so start it with `.*`"


class _Translated(Transformer):
    def __init__(self, config: Config, plan: Plan) -> None:
        super().__init__(config)
        self._plan = plan
        first = next((step for group in plan for step in group), None)
        self._eraser = None
        # DataHub drops the source's values from every entity, whether or not a rule matches it.
        if isinstance(config, Semantics) and config.replace_existing and isinstance(first, Adding):
            everywhere = Match(entity_types=first.config.match.entity_types)
            self._eraser = type(first)(first.config.model_copy(update={"match": everywhere}))

    def transform(self, unit: WorkUnit, ctx: Context) -> WorkUnit:
        if self._eraser and self._eraser.config.match.covers(unit, ctx):
            self._eraser.clear(unit)
        for group in self._plan:
            for step in group:
                if step.apply(unit, ctx):
                    break
        return unit


def translation(
    translate: Callable[..., Plan], *arguments: object, doc: str | None = None
) -> type[Transformer]:
    """Make a plugin whose options are the type of the function's `config`.

    The function also gets `arguments`, and its docstring is the default for `doc`.
    """

    def start(self: _Translated, config: Config) -> None:
        try:
            plan = translate(config, *arguments)
        except ValidationError as error:
            raise ConfigError(
                error.errors()[0]["msg"].removeprefix("Value error, ") + "."
            ) from None
        _Translated.__init__(self, config, plan)

    members = {
        "__annotations__": {"config": get_type_hints(translate)["config"]},
        "__doc__": doc or translate.__doc__,
        "__init__": start,
    }
    return type(translate.__name__, (_Translated,), members)
