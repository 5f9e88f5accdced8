"""Loading for all the entities that a query reaches by one path at once, and not for each."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection

from ingest.catalog.index.current import Current, by_urn
from ingest.catalog.read.cards import Card, bodies_of, card_of
from ingest.catalog.read.lineage import Walker
from ingest.catalog.read.relations import Relations, related
from ingest.catalog.store.bodies import load_texts
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.series import Stored, visible_points
from ingest.model import Json
from ingest.model.links import Column
from ingest.model.registry import Direction, values_at

MAX_OBJECTS = 100_000
_T = TypeVar("_T")


class TooMuch(BaseException):
    """Not an `Exception`, or it would end one field and let the query go on."""


class Reading:
    """One query's transaction."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._objects = 0

    def spend(self, objects: int) -> None:
        self._objects += objects
        if self._objects > MAX_OBJECTS:
            raise TooMuch

    def entities(self, urns: Iterable[str]) -> list["Entity"]:
        urns = [*urns]
        return Group(self, urns).members(urns)


class Group:
    def __init__(self, reading: Reading, urns: Iterable[str]) -> None:
        self.reading, self._connection, self._urns = reading, reading.connection, {*urns}
        self._loaded: dict[Hashable, Any] = {}

    def members(self, urns: Iterable[str]) -> list["Entity"]:
        found = [Entity(urn, self) for urn in urns]
        self.reading.spend(len(found))
        return found

    @cached_property
    def rows(self) -> dict[str, Current]:
        self.reading.spend(len(self._urns))
        found = by_urn(self._connection, self._urns)
        return {urn: found.get(urn) or Current(0, urn) for urn in self._urns}

    def aspects(self, names: tuple[str, ...] | None) -> dict[str, Json]:
        return self._once(names, lambda: bodies_of(self._connection, self.rows.values(), names))

    def targets(self, aspect: str, path: str) -> "Group":
        """Of what these entities name there."""

        def load() -> Group:
            bodies = self.aspects((aspect,)).values()
            return Group(
                self.reading, (u for b in bodies for u in values_at(b, f"{aspect}.{path}"))
            )

        return self._once(("targets", aspect, path), load)

    def related(
        self, incoming: bool, names: tuple[str, ...], offset: int, limit: int
    ) -> tuple[dict[int, Relations], "Group"]:
        def load() -> tuple[dict[int, Relations], Group]:
            ids = {row.id for row in self.rows.values()}
            pages = related(self._connection, ids, incoming, names, offset, limit)
            return pages, Group(self.reading, (e.urn for p in pages.values() for e in p.entities))

        return self._once(("related", incoming, names, offset, limit), load)

    def neighbours(
        self, direction: Direction, offset: int, limit: int
    ) -> tuple[dict[str, tuple[int, list[str]]], "Group"]:
        """For each entity, how many it has and a page of them."""

        def load() -> tuple[dict[str, tuple[int, list[str]]], Group]:
            walker, found = Walker(self._connection), {urn: set[str]() for urn in self._urns}
            walker.learn(self._urns)
            for step in walker.steps([Column(urn, "") for urn in self._urns], direction):
                found[step.here.urn].add(step.there.urn)
            pages = {urn: (len(all_), sorted(all_)[offset:][:limit]) for urn, all_ in found.items()}
            return pages, Group(self.reading, (urn for _, page in pages.values() for urn in page))

        return self._once((direction, offset, limit), load)

    def series(self, aspect: str, offset: int, limit: int) -> dict[str, list[Json]]:
        """Newest first."""

        def load() -> dict[str, list[Json]]:
            stored: dict[str, list[Stored]] = {urn: [] for urn in self._urns}
            for urns in chunks(self._urns):
                points = visible_points(
                    self._connection, urns, Timeline(self._connection), [aspect]
                )
                for key, value in reversed(points.items()):
                    stored[key.urn].append(value)
            pages = {urn: values[offset:][:limit] for urn, values in stored.items()}
            self.reading.spend(sum(map(len, pages.values())))
            digests = (d for page in pages.values() for value in page for d in value.digests)
            texts = load_texts(self._connection, digests)
            return {urn: [value.body(texts) for value in page] for urn, page in pages.items()}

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
