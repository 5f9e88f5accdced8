"""The difference between two states of an entity: the one behind plans, runs and timelines."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, get_args

import msgspec

from ingest.catalog.replay.claim import BodyStore
from ingest.catalog.replay.facts import CATEGORY_OF, RENAME, Fact, Facts, facts_in
from ingest.model import Json
from ingest.model.field_paths import simple_path
from ingest.model.registry import AspectType, columns_in
from ingest.model.urn import platform_of

Verb = Literal["added", "changed", "removed"]
EntityVerb = Literal["added", "changed", "removed", "renamed"]
Severity = Literal["major", "minor", "patch"]

_CATEGORY_ORDER = {kind: place for place, kind in enumerate(CATEGORY_OF)} | {RENAME: -1}
_WORDING = ("description", "property", "column property")


class Event(msgspec.Struct, omit_defaults=True, gc=False):
    """Describes one thing about an entity that changed."""

    change: Verb
    category: str
    kind: str
    aspect: str
    column: str = ""
    item: str = ""
    before: Any = None
    after: Any = None
    breaking: bool = False
    """A column is gone or has another type, or it or the entity has another name."""

    @property
    def severity(self) -> Severity:
        if self.breaking or self.kind == RENAME or (self.kind, self.change) == ("deleted", "added"):
            return "major"
        return "patch" if self.kind in _WORDING else "minor"


class Snapshot(NamedTuple):
    """Holds an entity's aspects at one moment, as digests."""

    aspects: Mapping[str, str] = {}
    removed: bool = False

    @property
    def is_visible(self) -> bool:
        return bool(self.aspects) and not self.removed


class EntityChange(NamedTuple):
    """Says how one entity has changed, and in which aspects."""

    urn: str
    verb: EntityVerb
    aspects: dict[str, Verb]
    events: list[Event] | None = None
    """None unless they were asked for."""

    @property
    def renamed_from(self) -> str | None:
        """The URN that a renamed entity had."""
        return next((event.before for event in self.events or () if event.kind == RENAME), None)

    def as_json(self) -> Json:
        events = msgspec.to_builtins(self.events or [])
        found = {"urn": self.urn, "change": self.verb, "aspects": self.aspects, "events": events}
        return found | ({"renamed_from": self.renamed_from} if self.renamed_from else {})


def _verb(was_there: bool, is_there: bool) -> Verb:
    return "changed" if was_there == is_there else "added" if is_there else "removed"


def changed_keys(before: Mapping[str, object], after: Mapping[str, object]) -> dict[str, Verb]:
    """Return the keys whose values differ, each with how."""
    names = [name for name, value in after.items() if before.get(name) != value]
    names += before.keys() - after.keys()
    return {name: _verb(name in before, name in after) for name in sorted(names)}


def compare(
    urn: str,
    before: Snapshot,
    after: Snapshot,
    bodies: BodyStore | None = None,
    carried: dict[str, Facts] | None = None,
) -> EntityChange | None:
    """Return the change between two states, or None. With `bodies`, it has its events.

    `carried` keeps the facts of each aspect from one step of a history to the next.
    """
    if before.aspects == after.aspects:
        return None
    verb = _verb(before.is_visible, after.is_visible)
    aspects = changed_keys(before.aspects, after.aspects)
    if bodies is None:
        return EntityChange(urn, verb, aspects)
    events: list[Event] = []
    carried = {} if carried is None else carried

    def facts(state: Snapshot, name: str) -> Facts:
        digest = state.aspects.get(name)
        return facts_in(bodies.types.aspect(name), bodies.get(digest), urn) if digest else {}

    for name in aspects:
        aspect = bodies.types.aspect(name)
        if aspect.columns and aspects[name] == "changed":
            both = (bodies.get(state.aspects[name]) for state in (before, after))
            old, new = (facts_in(aspect, b, urn) for b in _differing(aspect, *both))
            carried.pop(name, None)
        else:
            old = carried[name] if name in carried else facts(before, name)
            new = carried[name] = facts(after, name)
        events += events_between(urn, name, old, new)
    return EntityChange(urn, verb, aspects, in_order(events))


def _differing(aspect: AspectType, old: Json, new: Json) -> list[Json]:
    """Return two bodies without the columns that they have alike, which most of a table's are."""
    field = str(aspect.columns)
    named: list[dict[str, list[Json]]] = [{}, {}]
    for body, columns in zip((old, new), named, strict=True):
        for column in columns_in(aspect, body):
            columns.setdefault(simple_path(column["fieldPath"]), []).append(column)
    return [
        body | {field: [c for name in own if own[name] != other.get(name) for c in own[name]]}
        for body, own, other in ((old, *named), (new, *named[::-1]))
    ]


def in_order(events: Iterable[Event]) -> list[Event]:
    """Sort events by their kinds."""
    return sorted(events, key=lambda event: _CATEGORY_ORDER[event.kind])


def events_between(urn: str, aspect: str, old: Facts, new: Facts) -> Iterable[Event]:
    """Yield the differences between the facts of two bodies of an aspect."""
    for fact in old | new:
        before, after = old.get(fact), new.get(fact)
        if before == after:
            continue
        column = Fact("column", fact.column)
        if fact.kind in ("nullability", "column property") and (column in old) != (column in new):
            continue
        verb = _verb(fact in old, fact in new)
        if fact.kind == "column" and verb == "changed" and (before is True or after is True):
            # A type that was or has become unknown may well be the same.
            continue
        breaking = (
            fact.kind == "column" and verb != "added" and not is_same_type(urn, before, after)
        )
        if fact.kind != "property":
            before, after = (None if value is True else value for value in (before, after))
        yield Event(
            verb, CATEGORY_OF[fact.kind], fact.kind, aspect, *fact[1:], before, after, breaking
        )


def is_same_type(urn: str, before: str | None, after: str | None) -> bool:
    """Return whether two texts name one type, as `int` and `INTEGER` do in PostgreSQL."""
    if after is None or before is None:
        return False
    if "".join(before.lower().split()) == "".join(after.lower().split()):
        return True
    from ingest.model.naming import platform_named

    if not (dialect := platform_named(platform_of(urn) or "").dialect):
        return False
    # It loads the SQL parser, which few changes need.
    from ingest.lineage.scripts.column_types import same_type

    return same_type(before, after, dialect)


def count_changes(changes: Iterable[EntityChange]) -> dict[str, int]:
    """Return how many entities were added, changed and removed."""
    counts = Counter(change.verb for change in changes)
    return {verb: counts[verb] for verb in get_args(Verb)}


def entity_counts(changes: Mapping[str, int]) -> dict[str, int]:
    """Return a report's counts of entities, with a renamed one neither added nor removed."""
    verbs = ("added", "changed", "unchanged", "removed", "renamed")
    counts = {verb: changes[verb] for verb in verbs if verb in changes}
    if renamed := counts.get("renamed"):
        counts |= {verb: counts[verb] - renamed for verb in ("added", "removed")}
    return counts
