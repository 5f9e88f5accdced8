"""Puts the present names of columns into profiles and usage values, as they are read."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from ingest.model import Json
from ingest.model.field_paths import renamed_path, simple_path
from ingest.model.usage import Tally

NewName = Callable[[str], str]
"""From a column's name in a value to the one that it has now."""


def rename_columns(value: Any, new_name: NewName) -> None:
    """Change a decoded tally or value in place."""
    if isinstance(value, Tally):
        for query in value.queries:
            query.columns = [*dict.fromkeys(map(new_name, query.columns))]
        return
    for key in ("fieldProfiles", "fieldCounts"):
        fields = named_fields(value, key)
        olds = [simple_path(field["fieldPath"]) for field in fields]
        news = [*map(new_name, olds)]
        bearers = Counter(news)
        for field, old, new in zip(fields, olds, news, strict=True):
            # Figures that were recorded for both names cannot be merged, so each keeps its own.
            if new != old and bearers[new] == 1 and not _would_disguise(field, old, new):
                field["fieldPath"] = renamed_path(field["fieldPath"], new)


def named_fields(value: Json, key: str) -> list[Json]:
    """Return the items of a value's list that name a column. Its shape has not been checked."""
    items = value[key] if isinstance(value.get(key), list) else []
    return [i for i in items if isinstance(i, dict) and isinstance(i.get("fieldPath"), str)]


def _would_disguise(field: Json, old: str, new: str) -> bool:
    """Return whether a profile shows values that only the old name marks as personal or secret."""
    # The classifier's vocabulary is slow to load, and few reads need it.
    from ingest.relational.profiling.privacy import has_sensitive_name, shows_values

    return shows_values(field) and has_sensitive_name(old) and not has_sensitive_name(new)
