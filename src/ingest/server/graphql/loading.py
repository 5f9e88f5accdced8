"""Loading for all the entities that a query reaches by one path at once, and not for each."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

from ingest.catalog import Card, Current, LocalCatalog, Relations, card_of
from ingest.model import Json
from ingest.model.registry import Direction, values_at

MAX_OBJECTS = 100_000
_T = TypeVar("_T")


class TooManyObjects(BaseException):
    """Not an `Exception`, or it would end one field and let the query go on."""


class Loader:
    """One query's transaction."""

    def __init__(self, catalog: LocalCatalog, person: str) -> None:
        self.catalog, self.person = catalog, person
        self._objects = 0

    def spend(self, objects: int) -> None:
        self._objects += objects
        if self._objects > MAX_OBJECTS:
            raise TooManyObjects

    def entities(self, urns: Iterable[str]) -> list["Entity"]:
        urns = [*urns]
        return Group(self, urns).members(urns)


class Group:
    def __init__(self, loader: Loader, urns: Iterable[str]) -> None:
        self.loader, self._catalog, self._urns = loader, loader.catalog, {*urns}
        self._loaded: dict[Hashable, Any] = {}

    def members(self, urns: Iterable[str]) -> list["Entity"]:
        found = [Entity(urn, self) for urn in urns]
        self.loader.spend(len(found))
        return found

    @cached_property
    def rows(self) -> dict[str, Current]:
        self.loader.spend(len(self._urns))
        found = self._catalog.rows(self._urns)
        return {urn: found.get(urn) or Current(0, urn) for urn in self._urns}

    def aspects(self, names: tuple[str, ...] | None) -> dict[str, Json]:
        return self._once(names, lambda: self._catalog.aspects_of(self.rows.values(), names))

    def targets(self, aspect: str, path: str) -> "Group":
        """Of what these entities name there."""

        def load() -> Group:
            bodies, at = self.aspects((aspect,)).values(), f"{aspect}.{path}"
            return Group(self.loader, (urn for body in bodies for urn in values_at(body, at)))

        return self._once(("targets", aspect, path), load)

    def related(
        self, incoming: bool, names: tuple[str, ...], offset: int, limit: int
    ) -> tuple[dict[int, Relations], "Group"]:
        def load() -> tuple[dict[int, Relations], Group]:
            ids = {row.id for row in self.rows.values()}
            pages = self._catalog.related_to_each(ids, incoming, names, offset, limit)
            return pages, Group(self.loader, (e.urn for p in pages.values() for e in p.entities))

        return self._once(("related", incoming, names, offset, limit), load)

    def neighbours(
        self, direction: Direction, offset: int, limit: int
    ) -> tuple[dict[str, tuple[int, list[str]]], "Group"]:
        """For each entity, how many it has and a page of them."""

        def load() -> tuple[dict[str, tuple[int, list[str]]], Group]:
            found = self._catalog.neighbours(self._urns, direction)
            pages = {urn: (len(all_), sorted(all_)[offset:][:limit]) for urn, all_ in found.items()}
            return pages, Group(self.loader, (urn for _, page in pages.values() for urn in page))

        return self._once((direction, offset, limit), load)

    def series(self, aspect: str, offset: int, limit: int) -> dict[str, list[Json]]:
        """Newest first."""

        page = slice(offset, offset + limit)
        load = partial(self._catalog.series_pages, self._urns, aspect, page, self.loader.spend)
        return self._once(("series", aspect, offset, limit), load)

    def _once(self, key: Hashable, load: Callable[[], _T]) -> _T:
        if key not in self._loaded:
            self._loaded[key] = load()
        found: _T = self._loaded[key]
        return found


class Entity:
    def __init__(self, urn: str, group: Group) -> None:
        self.urn, self.group = urn, group

    @cached_property
    def card(self) -> Card:
        return card_of(self.group.rows[self.urn])

    def aspect(self, name: str) -> Any:
        return self.group.aspects((name,))[self.urn].get(name)

    def named_in(self, aspect: str, path: str) -> list["Entity"]:
        urns = dict.fromkeys(values_at(self.aspect(aspect), path))
        return self.group.targets(aspect, path).members(urns)


class Part(NamedTuple):
    """An object inside an aspect."""

    value: Json
    group: Group
