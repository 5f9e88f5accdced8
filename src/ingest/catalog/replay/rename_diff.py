"""The difference between two states of an entity, with renames shown as renames. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ingest.catalog.replay.claim import BodyStore
from ingest.catalog.replay.diff import (
    EntityChange,
    Event,
    Snapshot,
    changed_keys,
    compare,
    events_between,
    in_order,
)
from ingest.catalog.replay.facts import (
    CATEGORY_OF,
    COLUMN_RENAME,
    FOLLOWED_RENAME,
    RENAME,
    Fact,
    Facts,
    facts_in,
)
from ingest.catalog.replay.moves import Move
from ingest.catalog.replay.renaming import Renamer
from ingest.model.links import Column, column_of
from ingest.model.registry import Registry
from ingest.model.urn import PREFIX, entity_type_of

SCHEMA = "schemaMetadata"
# They only repeat what the URN says.
_NAMING = ("datasetProperties.name", "datasetProperties.qualifiedName", f"{SCHEMA}.schemaName")


class Renames:
    """Holds the moves that take effect in one step of history, in the order in which they do."""

    def __init__(self, moves: Iterable[Move] = ()) -> None:
        self._from: dict[str, list[tuple[int, Move]]] = defaultdict(list)
        for place, move in enumerate(moves):
            self._from[move.old].append((place, move))
        ends = ((old, self.follow(Column(old, "")).urn) for old in self._from)
        self.entities = {old: new for old, new in ends if old != new}
        """The name that each entity has after the step, by a name that it has lost."""

    def __bool__(self) -> bool:
        return bool(self._from)

    def follow(self, place: Column) -> Column:
        """Return the name that an entity or a column has after the step."""
        done = -1
        while True:
            for number, move in self._from.get(place.urn, ()):
                if number > done and move.covers(place):
                    place, done = move.applied_to(place), number
                    break
            else:
                return place


def compare_renamed(
    old: str, new: str, before: Snapshot, after: Snapshot, renames: Renames, bodies: BodyStore
) -> EntityChange | None:
    """Return the change from the entity `old` to `new`, which may be the same, with its events.

    What has only followed a rename is neither removed nor added.
    """
    plain = compare(new, before, after)
    if plain is None and old == new:
        return None
    aspects = changed_keys(before.aspects, after.aspects)
    columns = _renamed_columns(old, before, after, renames, bodies) if SCHEMA in aspects else {}
    translation = _Translation(old, new, columns, renames)
    events = [rename_event(old, new, bodies.types)] if old != new else []
    events += (
        Event("changed", "schema", COLUMN_RENAME, SCHEMA, name, "", was, name, breaking=True)
        for was, name in columns.items()
        if not _follows_struct(was, columns)
    )
    for name in aspects:
        was, now = _facts(old, before, name, bodies), _facts(new, after, name, bodies)
        events += translation.followed(name, was, now)
        found = events_between(new, name, translation.facts(was), translation.facts(now))
        events += (event for event in found if old == new or event.item not in _NAMING)
    verb = plain.verb if plain and old == new else "renamed"
    return EntityChange(new, verb, aspects, in_order(events))


def rename_event(old: str, new: str, types: Registry) -> Event:
    """Return the event that says that an entity was renamed. It is breaking where a drop is."""
    is_asset = types.entity(entity_type_of(new)).asset
    return Event(
        "changed", CATEGORY_OF[RENAME], RENAME, "", before=old, after=new, breaking=is_asset
    )


def column_types(state: Snapshot, bodies: BodyStore) -> dict[str, Any]:
    """Return the type of each column in order, or True where that is not known."""
    facts = _facts("", state, SCHEMA, bodies)
    return {fact.column: value for fact, value in facts.items() if fact.kind == "column"}


def _facts(urn: str, state: Snapshot, name: str, bodies: BodyStore) -> Facts:
    digest = state.aspects.get(name)
    return facts_in(bodies.types.aspect(name), bodies.get(digest), urn) if digest else {}


def _renamed_columns(
    urn: str, before: Snapshot, after: Snapshot, renames: Renames, bodies: BodyStore
) -> dict[str, str]:
    """Return the new names of the columns whose rename the two schemas show."""
    was, now = column_types(before, bodies), column_types(after, bodies)
    pairs = ((name, renames.follow(Column(urn, name)).name) for name in was if name not in now)
    return {old: new for old, new in pairs if new in now and new not in was}


def _follows_struct(column: str, renamed: dict[str, str]) -> bool:
    parent, _, field = column.rpartition(".")
    return parent in renamed and renamed[column] == f"{renamed[parent]}.{field}"


class _Translation:
    """Puts the new names into one entity's facts."""

    def __init__(self, old: str, new: str, columns: dict[str, str], renames: Renames) -> None:
        self._own, self._columns = {old, new}, columns
        self._reference = Renamer(old, renames.follow).reference
        self._told: set[tuple[str, str]] = set()

    def facts(self, facts: Facts) -> Facts:
        """Return the facts under their new names."""
        renamed = {self._fact(fact): value for fact, value in facts.items()}
        if keys := renamed.get(Fact("primary key")):
            renamed[Fact("primary key")] = ", ".join(map(self._name, keys.split(", ")))
        return renamed

    def followed(self, aspect: str, before: Facts, after: Facts) -> Iterator[Event]:
        """Yield one event for each renamed entity or column that the facts go on referring to."""
        for fact in before:
            if fact in after or (moved := self._fact(fact)) not in after:
                continue
            for old, new in ((fact.item, moved.item), (fact.column, moved.column)):
                was, now = column_of(old), column_of(new)
                pair = (was.urn, now.urn) if was.name == now.name else (old, new)
                is_other = old.startswith(PREFIX) and was.urn not in self._own
                if is_other and old != new and pair not in self._told:
                    self._told.add(pair)
                    category = CATEGORY_OF[fact.kind]
                    yield Event("changed", category, FOLLOWED_RENAME, aspect, "", "", *pair)

    def _fact(self, fact: Fact) -> Fact:
        item = self._reference(fact.item) if fact.item.startswith(PREFIX) else fact.item
        return Fact(fact.kind, self._name(fact.column), item)

    def _name(self, column: str) -> str:
        if column.startswith(PREFIX):
            return self._reference(column)
        return self._columns.get(column, column)
