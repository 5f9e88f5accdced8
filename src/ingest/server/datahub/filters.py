"""DataHub's search filters. One that is not known is an error: ignoring it would widen a delete."""

from collections.abc import Iterable
from typing import Annotated

import msgspec
from msgspec import Meta

from ingest.catalog import Condition
from ingest.server.limits import Text
from ingest.server.routing import Strict


class Criterion(Strict):
    field: Text
    values: Annotated[list[Text], Meta(max_length=1000)] | None = None
    value: Text | None = None
    condition: str | None = None
    negated: bool = False


class Conjunction(Strict):
    criteria: Annotated[list[Criterion], Meta(max_length=50)] = msgspec.field(name="and")


Disjunction = Annotated[list[Conjunction], Meta(max_length=100)]


class Filter(Strict):
    groups: Disjunction = msgspec.field(name="or", default_factory=list)


def conditions_in(groups: Iterable[Conjunction] | None) -> list[list[Condition]]:
    """Return the groups as the catalog takes them. All conditions of any one group must hold."""
    return [[*map(_condition, group.criteria)] for group in groups or ()]


def _condition(given: Criterion) -> Condition:
    values = given.values or ([given.value] if given.value else [])
    return Condition(given.field, values, given.condition or "EQUAL", given.negated)
