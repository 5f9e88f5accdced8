"""DataHub's vocabulary: its names for aspects and entity types, and the shape of its filters."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Annotated

import msgspec
from msgspec import Meta

from ingest.catalog import Condition
from ingest.server.limits import Text
from ingest.server.routing import Strict


@cache
def _records() -> dict[str, str]:
    """Return the record names, by the aspect's name in lower case."""
    found = {}
    for line in files(__package__).joinpath("records.txt").read_text("utf-8").splitlines():
        package, _, entries = line.partition(": ")
        for entry in () if line.startswith("#") else entries.split():
            aspect, _, record = entry.rpartition("=")
            found[(aspect or record).lower()] = f"com.linkedin.{package}.{record}"
    return found


def record_name(aspect: str) -> str:
    """Return the full name of an aspect's record, such as `com.linkedin.common.Status`."""
    return _records().get(aspect.lower(), aspect)


def enum_name(entity_type: str) -> str:
    """Return an entity type as DataHub's GraphQL spells it, such as `CORP_USER`."""
    odd = {"corpuser": "CORP_USER", "mlModel": "MLMODEL", "mlModelGroup": "MLMODEL_GROUP"}
    return odd.get(entity_type) or re.sub(r"(?<=.)(?=[A-Z])", "_", entity_type).upper()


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
