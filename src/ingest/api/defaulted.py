"""What a builder was given, with the defaults that apply only if a source lists the entity."""

import copy
from typing import Any

from ingest.model import Json

PROPERTIES = ("datasetProperties", "containerProperties")
"""The aspects that a builder fills field by field."""


class Defaulted(dict[str, Any]):
    """A unit's aspects, or one aspect's fields. The defaults are not among its items.

    Indexing a missing key takes up its default, so that a plugin can go on from a builder's unit
    with `unit.aspects["datasetProperties"]["externalUrl"] = ...`.
    """

    def __init__(self, given: Json, defaults: Json) -> None:
        super().__init__(given)
        self.defaults = defaults

    def __missing__(self, key: str) -> Any:
        default = self.defaults[key]
        self[key] = Defaulted({}, default) if key in PROPERTIES else copy.deepcopy(default)
        return self[key]

    def __or__(self, other: Any) -> "Defaulted":  # type: ignore[override]
        return Defaulted({**self, **other}, self.defaults)


def defaults_of(aspects: Json) -> dict[str, Json]:
    """Return a builder's defaults by aspect, but none for a body that a plugin has replaced."""
    if not isinstance(aspects, Defaulted):
        return {}
    return {
        name: default if name not in aspects or isinstance(aspects[name], Defaulted) else {}
        for name, default in aspects.defaults.items()
    }


def filled(aspects: Json, defaults: dict[str, Json]) -> Json:
    """Return the aspects as a plain dict, with the defaults wherever they say nothing."""
    usual = {name: {**default, **aspects.get(name, {})} for name, default in defaults.items()}
    return usual | {name: body for name, body in aspects.items() if name not in usual}


def as_listed(aspects: Json) -> Json:
    """Return a builder's aspects as they are once a source has listed the entity."""
    return filled(aspects, defaults_of(aspects))
