"""Loads a field at once for all the entities that a query reaches by one path."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

from ingest.catalog import Card, Current, LocalCatalog, Relations, card_of
from ingest.model import Json
from ingest.model.registry import Direction, values_at

MAX_OBJECTS = 100_000
_Method = TypeVar("_Method", bound=Callable[..., Any])


class TooManyObjects(BaseException):
    """Ends a query that reaches too many objects. An `Exception` would end only one field."""


class Loader:
    """Holds one operation's transaction and caller, and counts the objects that it reaches."""

    def __init__(self, catalog: LocalCatalog, person: str) -> None:
        self.catalog, self.person, self.types = catalog, person, catalog.types()
        self._objects = 0

    def spend(self, objects: int) -> None:
        """Count objects against the limit."""
        self._objects += objects
        if self._objects > MAX_OBJECTS:
            raise TooManyObjects

    def entities(self, urns: Iterable[str]) -> list["Entity"]:
        """Return these entities as the members of a new group."""
        urns = [*urns]
        return Group(self, urns).members(urns)


def _once(load: _Method) -> _Method:
    """Make a method of a group load only once for the same arguments."""

    def remembered(group: "Group", *args: Hashable, **kwargs: Hashable) -> Any:
        if (key := (load, args, *kwargs.items())) not in group.loaded:
            group.loaded[key] = load(group, *args, **kwargs)
        return group.loaded[key]

    return cast(_Method, remembered)


class Group:
    """Holds the entities that a query reaches by one path, and loads each field for all of them."""

    def __init__(self, loader: Loader, urns: Iterable[str]) -> None:
        self.loader, self._catalog, self._urns = loader, loader.catalog, {*urns}
        self.loaded: dict[Hashable, Any] = {}

    def members(self, urns: Iterable[str]) -> list["Entity"]:
        """Return these entities as members of this group."""
        found = [Entity(urn, self) for urn in urns]
        self.loader.spend(len(found))
        return found

    @cached_property
    def rows(self) -> dict[str, Current]:
        self.loader.spend(len(self._urns))
        found = self._catalog.rows(self._urns)
        return {urn: found.get(urn) or Current(0, urn) for urn in self._urns}

    @_once
    def aspects(self, names: tuple[str, ...] | None) -> dict[str, Json]:
        """Return each entity's aspects of these names, or all of them."""
        return self._catalog.aspects_of(self.rows.values(), names)

    @cached_property
    def assets(self) -> dict[str, list[Current]]:
        """The members of each entity's asset, the representative first."""
        return self._catalog.members(self.rows.values())

    @cached_property
    def health(self) -> Mapping[int, str | None]:
        """The health of each entity, by its id."""
        return self._catalog.health_states(row.id for row in self.rows.values())

    @cached_property
    def asset_members(self) -> "Group":
        """The group of these entities and the other members of their assets."""
        urns = {row.urn for rows in self.assets.values() for row in rows}
        return self if urns == self._urns else Group(self.loader, urns)

    @_once
    def targets(self, aspect: str, path: str) -> "Group":
        """Return the group of what these entities name in a field."""
        bodies, at = self.aspects((aspect,)).values(), f"{aspect}.{path}"
        return Group(self.loader, (urn for body in bodies for urn in values_at(body, at)))

    @_once
    def related(
        self, incoming: bool, names: tuple[str, ...], offset: int, limit: int
    ) -> tuple[dict[int, Relations], "Group"]:
        """Return a page of references for each entity's id, and the group of their other ends."""
        ids = {row.id for row in self.rows.values()}
        pages = self._catalog.related_to_each(ids, incoming, names, offset, limit)
        return pages, Group(self.loader, (e.urn for p in pages.values() for e in p.entities))

    @_once
    def neighbours(
        self, direction: Direction, offset: int, limit: int
    ) -> tuple[dict[str, tuple[int, list[str]]], "Group"]:
        """Return each entity's number of neighbours and a page of them, and the pages' group."""
        found = self._catalog.neighbours(self._urns, direction)
        pages = {urn: (len(all_), sorted(all_)[offset:][:limit]) for urn, all_ in found.items()}
        return pages, Group(self.loader, (urn for _, page in pages.values() for urn in page))

    @_once
    def series(self, aspect: str, offset: int, limit: int) -> dict[str, list[Json]]:
        """Return a page of each entity's time series, newest first."""
        page = slice(offset, offset + limit)
        return self._catalog.series_pages(self._urns, aspect, page, self.loader.spend)


class Entity:
    """Stands for an entity in a result. Its group loads its fields."""

    def __init__(self, urn: str, group: Group) -> None:
        self.urn, self.group = urn, group

    @cached_property
    def card(self) -> Card:
        return card_of(self.group.rows[self.urn], self.group.loader.types)

    def aspect(self, name: str) -> Any:
        """Return an aspect's body, if the entity has it."""
        return self.group.aspects((name,))[self.urn].get(name)

    @property
    def asset_urns(self) -> list[str]:
        """The URNs of its asset's members, the representative first."""
        return [row.urn for row in self.group.assets[self.urn]]

    def asset_aspects(self, names: tuple[str, ...]) -> list[Json]:
        """Return the aspects of these names for each member of its asset."""
        aspects = self.group.asset_members.aspects(names)
        return [aspects[urn] for urn in self.asset_urns]

    def named_in(self, aspect: str, path: str) -> list["Entity"]:
        """Return the entities that a field of an aspect names, on any member of its asset."""
        members, at = self.asset_aspects((aspect,)), f"{aspect}.{path}"
        urns = dict.fromkeys(urn for aspects in members for urn in values_at(aspects, at))
        return self.group.asset_members.targets(aspect, path).members(urns)


class Part(NamedTuple):
    """An object inside an aspect."""

    value: Json
    group: Group
