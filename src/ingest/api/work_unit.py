"""The one shape in which metadata travels from source to sink."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import msgspec

from ingest.model import Json
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.observation import Observation
from ingest.model.patch import pointer
from ingest.model.record import Record, deletes_entity
from ingest.model.registry import Registry, item_key, values_at
from ingest.model.urn import entity_type_of, is_urn, platform_of, types_like
from ingest.model.usage import Tally

_LABEL_LISTS = {
    "tag": ("globalTags", "tags", "tag"),
    "glossaryTerm": ("glossaryTerms", "terms", "urn"),
    "corpuser": ("ownership", "owners", "owner"),
    "corpGroup": ("ownership", "owners", "owner"),
    "domain": ("domains", "domains", None),
}
"""For each type: the aspect, its list, and the field of an item that holds the URN."""


class _Positional(msgspec.Struct, omit_defaults=True):
    urn: str
    aspects: dict[str, Any] = {}


class WorkUnit(_Positional, kw_only=True):
    """Holds one entity, with all that a source has for it.

    `aspects` maps names to bodies in DataHub's JSON shape. `series` holds time-series values.
    `changes` holds a replayed file's patches and deletions, which apply in order after `aspects`.
    With `annotates`, it adds to an entity that something else lists, and does not keep it alive.

    The catalog follows renames by `system_id` and `column_ids`, the system's own ids of the entity
    and of its columns by their dotted names. No other entity of the type may ever get the same
    `system_id`, so it includes the id of the server or the database. A log gives `renamed_from`,
    the URN that it saw renamed to this one.
    """

    series: list[Record] = []
    changes: list[Record] = []
    annotates: bool = False
    system_id: str | None = None
    column_ids: dict[str, str] = {}
    renamed_from: str | None = None
    _envelopes: dict[str, Json] = {}
    """What a replayed file had around each of `aspects`."""
    _invented: tuple[str, ...] = ()
    """Those of `aspects` that came from transformers alone."""
    _from_log: bool = False
    """Its lineage is only what one part of a log showed."""
    _observed: list[Observation] = []
    _tallies: list[Tally] = []
    """A log's evidence, which the catalog adds to that of earlier logs."""
    _named: dict[str, str] = {}
    """The labels that were added by name and have not been looked up yet, by their URN here."""
    _assumed: dict[str, Json] = {}
    """By aspect, the fields that a builder filled in without being given them."""
    _sampled: dict[str, list[str] | None] = {}
    """By column, the names of the checks that its sampled values passed. None: they cannot tell."""

    @property
    def entity_type(self) -> str:
        """Such as `dataset` or `container`."""
        return entity_type_of(self.urn)

    @property
    def removed(self) -> bool:
        """Whether it says that the entity has gone, as stale removal does."""
        return self.aspects.get("status", {}).get("removed") is True

    @property
    def is_deleted(self) -> bool:
        """Whether its last change deletes the entity."""
        return bool(self.changes) and deletes_entity(self.changes[-1], self.entity_type)

    @property
    def platform(self) -> str | None:
        """The name of the platform that its URN or its `dataPlatformInstance` gives."""
        homes = (self.urn, *values_at(self.aspects, "dataPlatformInstance.platform"))
        # Charts, dashboards and pipelines name their tool first in the key.
        tool = re.search(r"\(([^:,(]+),", self.urn)
        return next(filter(None, map(platform_of, homes)), tool and tool[1])

    def add(self, record: Record) -> None:
        """Take in a record as if it came after everything already here."""
        self._add(record, BUILT_IN_TYPES)

    def _add(self, record: Record, types: Registry) -> None:
        name = record.aspect
        if name is None or record.change != "UPSERT":
            self.changes.append(record)
        elif types.is_series(name, record.body):
            self.series.append(record)
        elif self.changes and self._has_changes_to(name):
            self.changes.append(record)
        else:
            self.aspects[name] = record.body
            if record.envelope:
                self._envelopes[name] = record.envelope

    def records(self) -> Iterator[Record]:
        """Yield everything here, in the order in which it applies."""
        for name, body in self.aspects.items():
            yield Record(name, body, "UPSERT", self._envelopes.get(name))
        yield from self.series
        yield from self.changes

    def add_tags(self, *tags: str) -> None:
        """Add tags, by name or URN, that are not there yet."""
        self._add_labels("tag", tags)

    def add_terms(self, *terms: str) -> None:
        """Add glossary terms, by name or URN, that are not there yet."""
        self._add_labels("glossaryTerm", terms)

    def add_owners(self, *owners: str, type: str = "DATAOWNER", groups: bool = False) -> None:
        """Add users and groups, by name or URN. With `groups`, all are groups.

        `type` may be a custom type's URN.
        """
        self._add_labels("corpGroup" if groups else "corpuser", owners, type)

    def add_domains(self, *domains: str) -> None:
        """Add domains, by name or URN, that are not there yet."""
        self._add_labels("domain", domains)

    def _given(self, name: str) -> Json:
        """An aspect's fields, without those that are still as a builder assumed them."""
        assumed = self._assumed.get(name, {})
        return {k: v for k, v in self.aspects[name].items() if k not in assumed or assumed[k] != v}

    def _add_labels(self, entity_type: str, texts: Iterable[str], role: str | None = None) -> None:
        """Add tags, terms, owners or domains. A name serves as an id until the run looks it up."""
        name, field, key = _LABEL_LISTS[entity_type]
        items: dict[bytes, Any] = {}
        for text in texts:
            urn, was_urn, identity, item = _label(entity_type, text, role)
            if was_urn:
                self._named.pop(urn, None)
            elif all(_urn_in(i, key) != urn for i in values_at(self.aspects.get(name), field)):
                self._named[urn] = text
            items[identity] = item.copy() if key else item
        if items and not (self.changes and self.is_deleted):
            self._add_items(name, field, items)

    def _replace_label(self, old: str, new: str) -> None:
        """Change the URN of a label that was added by name, to the entity or to a column."""
        name, field, key = _LABEL_LISTS[entity_type_of(old)]

        def replaced(item: Any) -> Any:
            if _urn_in(item, key) != old:
                return item
            return item | {key: new} if key else new

        keys = BUILT_IN_TYPES.aspect(name).lists[field]
        for holder in (self.aspects, *values_at(self.aspects, "schemaMetadata.fields")):
            if items := values_at(holder.get(name), field):
                distinct = {item_key(item, keys): item for item in map(replaced, items)}
                holder[name][field] = [*distinct.values()]
        patches = (c.body for c in self.changes if c.aspect == name and isinstance(c.body, list))
        for operation in (operation for patch in patches for operation in patch):
            if isinstance(operation, dict) and _urn_in(operation.get("value"), key) == old:
                operation |= _addition(name, field, replaced(operation["value"]))

    def _has_changes_to(self, aspect: str) -> bool:
        return any(
            change.aspect == aspect
            or change.change == "CREATE_ENTITY"
            or deletes_entity(change, self.entity_type)
            for change in self.changes
        )

    def _add_items(self, name: str, field: str, items: dict[bytes, Any]) -> None:
        """Add those items to a list that it lacks. Each comes under its `item_key`."""
        if self.changes and self._has_changes_to(name):
            # A whole body would override the changes, or be overridden by them.
            patch = [_addition(name, field, item) for item in items.values()]
            self.changes.append(Record(name, patch, "PATCH"))
            return
        aspect = BUILT_IN_TYPES.aspects[name]
        if name not in self.aspects:
            self.aspects[name] = aspect.blank_body()
        present = self.aspects[name][field]
        for item in present:
            items.pop(item_key(item, aspect.lists[field]), None)
        present += items.values()


@lru_cache(1024)
def _label(entity_type: str, text: str, role: str | None) -> tuple[str, bool, bytes, Any]:
    """Return a label's URN, whether the text was one, and its list item after the item's key."""
    name, field, key = _LABEL_LISTS[entity_type]
    urn = BUILT_IN_TYPES.reference(text, *types_like(entity_type))
    item = {key: urn, **_role_fields(role)} if key else urn
    return urn, is_urn(text), item_key(item, BUILT_IN_TYPES.aspects[name].lists[field]), item


def _role_fields(role: str | None) -> Json:
    if role is None:
        return {}
    return {"type": "CUSTOM", "typeUrn": role} if role.startswith("urn:") else {"type": role}


def _urn_in(item: Any, key: str | None) -> Any:
    return item.get(key) if isinstance(item, dict) else item


def _addition(aspect: str, field: str, item: Any) -> Json:
    """Return the patch operation that adds an item to a list."""
    keys = BUILT_IN_TYPES.aspect(aspect).lists[field]
    steps = [item[key] for key in keys if key in item] if keys else [item]
    return {"op": "add", "path": pointer(field, *steps), "value": item}
