"""Taking the values of personal and secret columns out of profiles."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial

from ingest.api.work_unit import WorkUnit
from ingest.classification.caution import FindAspect, marks_sensitive_data, may_be_sensitive
from ingest.classification.marks import column_types, marks_on, table_name
from ingest.classification.names import classify_table, may_be_personal
from ingest.model import Json
from ingest.model.field_paths import simple_path
from ingest.model.registry import values_at

_VALUES = frozenset(
    {
        *("min", "max", "mean", "median", "stdev", "quantiles", "histogram"),
        *("distinctValueFrequencies", "sampleValues"),
    }
)
_COLUMN_LISTS = {"schemaMetadata": "fields", "editableSchemaMetadata": "editableSchemaFieldInfo"}


def fields_with_values(unit: WorkUnit) -> list[Json]:
    """Return the columns in the unit's profiles that show more than counts."""
    return [
        field
        for record in (*unit.series, *unit.changes)
        if record.aspect == "datasetProfile"
        for field in values_at(record.body, "fieldProfiles")
        if isinstance(field, dict) and shows_values(field)
    ]


def shows_values(field: Json) -> bool:
    """Return whether a column's profile has more than counts."""
    return not _VALUES.isdisjoint(field)


def has_sensitive_name(column: str) -> bool:
    """Return whether a column's name alone keeps its values out of profiles."""
    return may_be_sensitive(column) or column in classify_table("", {column: ""})


def drop_values(field: Json) -> None:
    """Leave only the counts in a column's profile."""
    for key in _VALUES:
        field.pop(key, None)


class ProfileGuard:
    """Judges a column by the classifier, and by its tags and terms in the unit and the catalog."""

    def __init__(
        self,
        find_aspect: FindAspect = lambda _urn, _name: None,
        find_labels: Callable[[str], dict[str, list[str]]] = lambda _urn: {},
    ) -> None:
        self._find_aspect, self._find_labels = find_aspect, find_labels
        self._is_sensitive = lru_cache(4096)(partial(marks_sensitive_data, find_aspect))

    def drop_sensitive_values(self, unit: WorkUnit) -> list[str]:
        """Change the unit's profiles in place, and give the columns that lost their values."""
        fields = fields_with_values(unit)
        if not fields:
            return []
        paths = [simple_path(str(field.get("fieldPath", ""))) for field in fields]
        types = dict.fromkeys(paths, "") | column_types(unit)
        found = {*classify_table(table_name(unit), types), *may_be_personal(types)}
        labelled = {*self._labelled_columns(unit)}
        dropped = []
        for field, path in zip(fields, paths, strict=True):
            steps = path.lower().split(".")
            # A struct's tag covers its fields.
            enclosing = (".".join(steps[: depth + 1]) for depth in range(len(steps)))
            if path in found or may_be_sensitive(path) or not labelled.isdisjoint(enclosing):
                drop_values(field)
                dropped.append(path)
        return dropped

    def _labelled_columns(self, unit: WorkUnit) -> Iterator[str]:
        """Yield the columns with a sensitive label: inherited, their own, or their dbt node's."""
        for path, labels in self._find_labels(unit.urn).items():
            if any(map(self._is_sensitive, labels)):
                yield path.lower()
        siblings = values_at(self._find_aspect(unit.urn, "siblings"), "siblings")
        for aspect, field in _COLUMN_LISTS.items():
            stored = (self._find_aspect(urn, aspect) for urn in (unit.urn, *siblings))
            for body in (unit.aspects.get(aspect), *stored):
                for column in values_at(body, field):
                    tags = values_at(column, "globalTags.tags.tag")
                    terms = values_at(column, "glossaryTerms.terms.urn")
                    if any(marks_on(column)) or any(map(self._is_sensitive, (*tags, *terms))):
                        yield simple_path(column["fieldPath"]).lower()
