"""Loads assets as rules see them: a table and its dbt node together, with people's edits."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from sqlalchemy import Connection

from ingest.api.context import Context
from ingest.api.run import Run
from ingest.api.views import CatalogView, Wanted
from ingest.api.work_unit import WorkUnit
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.inheritance.marks import NO_MARKS, Marks, load_marks
from ingest.catalog.read.assets import members_of
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.names import find_named
from ingest.catalog.read.view import present_aspect
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.model_store import types_of
from ingest.config.match import Candidate, Match
from ingest.model import Json
from ingest.model.registry import Registry

MARKS = "~marks"
"""Among the names of aspects to load, it asks for what columns inherit."""

# Schemas are large, and a lot of them is held at once.
_ASSETS_AT_ONCE = 400


class _View(CatalogView):
    def __init__(self, connection: Connection) -> None:
        self._connection, self.types = connection, types_of(connection)

    def aspect(self, urn: str, name: str) -> Json | None:
        return present_aspect(self._connection, urn, name)

    def find(self, name: str, entity_type: str, start: str = "", end: str = "") -> str:
        return find_named(self._connection, Wanted(name, entity_type, start, end))


class CatalogContext(Context):
    """Lets a `Match` look up containers and labels in a catalog, within one transaction."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(Run("", "", "catalog"), catalog=_View(connection))
        self._containers: dict[str, tuple[str | None, str | None]] = {}

    def container(self, urn: str) -> tuple[str | None, str | None]:
        if urn not in self._containers:
            properties = self.catalog.aspect(urn, "containerProperties") or {}
            parent = self.catalog.aspect(urn, "container") or {}
            self._containers[urn] = properties.get("name"), parent.get("container")
        return self._containers[urn]


class Asset(Candidate):
    """Holds the members of an asset, first the one that stands for it."""

    def __init__(self, name: str, units: Sequence[WorkUnit], marks: Marks, ctx: Context) -> None:
        super().__init__(units, ctx)
        self.name, self.marks = name, marks

    def meets(self, match: Match) -> bool:
        """Return whether each condition holds for one of the members."""
        return match._picks(self)


def aspects_to_match(match: Match, types: Registry) -> set[str]:
    """Return the aspects that these conditions read, and those that name an entity."""
    # A dataset's URN has its name, and its properties are large.
    titles = {a.name for a in types.aspects.values() if a.title and a.entities != ("dataset",)}
    return titles | match._aspects_read()


def load_assets(
    connection: Connection, ids: Iterable[int], names: Collection[str], ctx: Context
) -> Iterator[Asset]:
    """Yield the asset of each of these entities, with only the named aspects."""
    for some in chunks(ids, _ASSETS_AT_ONCE):
        rows = by_id(connection, some)
        groups = members_of(connection, [rows[id] for id in some])
        yield from _assets(connection, [*groups.values()], names, ctx)


def matching(connection: Connection, match: Match, urns: Iterable[str]) -> list[str]:
    """Return those of these entities whose assets meet the conditions, deleted ones included."""
    ctx, found = CatalogContext(connection), list[str]()
    names = aspects_to_match(match, ctx.types)
    for some in chunks(dict.fromkeys(urns), _ASSETS_AT_ONCE):
        rows = by_urn(connection, some)
        groups = members_of(connection, rows.values())
        members = [groups.get(urn) or [Current(0, urn)] for urn in some]
        assets = _assets(connection, members, names, ctx)
        found += (urn for urn, asset in zip(some, assets, strict=True) if asset.meets(match))
    return found


def _assets(
    connection: Connection, groups: Sequence[list[Current]], names: Collection[str], ctx: Context
) -> Iterator[Asset]:
    bodies = bodies_of(connection, (row for group in groups for row in group), names)
    marks = load_marks(connection, [group[0].id for group in groups]) if MARKS in names else {}
    for group in groups:
        first, units = group[0], [WorkUnit(row.urn, bodies[row.urn]) for row in group]
        yield Asset(first.label or first.urn, units, marks.get(first.id, NO_MARKS), ctx)
