"""Finds what a change hits downstream and whom to tell, and says so in words."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.entries import short_name
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.lineage import Node, Walker, start_at
from ingest.catalog.replay.diff import EntityChange
from ingest.catalog.store.model_store import types_of
from ingest.model.links import Column, column_of
from ingest.model.registry import Registry, values_at
from ingest.model.urn import PREFIX, entity_type_of, platform_of

MAX_HITS = 1000
_PLAINLY_NAMED = ("tag", "corpuser", "corpGroup", "glossaryTerm", "domain")


class Casualty(Node, kw_only=True):
    owners: list[str] = msgspec.field(default_factory=list)
    certain: bool = True
    """If not, it is reached through a reader that does not say which columns it reads."""


class Breakage(msgspec.Struct, kw_only=True):
    urn: str
    change: str
    """`removed`, `gone`, `column removed` or `column retyped`."""
    column: str | None = None
    before: str | None = None
    after: str | None = None
    hits: list[Casualty] = []
    owners: list[str] = []
    truncated: bool = False


class Impact(NamedTuple):
    """What lies downstream of an entity, or of its `column`."""

    column: str
    hits: list[Casualty]
    total: int
    truncated: bool


def breakages(
    connection: Connection, changes: Sequence[EntityChange], gone: Iterable[str] = ()
) -> list[Breakage]:
    """List the breaking changes, with what each hits.

    By the lineage as it is before the changes. What they remove themselves is not hit.
    """
    types = types_of(connection)
    found = [*_breaking(changes, types)]
    found += (Breakage(urn=urn, change="gone") for urn in gone if _is_asset(urn, types))
    removed = {breakage.urn for breakage in found if breakage.change == "removed"}
    walker = Walker(connection)
    for breakage in found:
        origin = Column(breakage.urn, breakage.column or "")
        hits, breakage.truncated = _downstream_of(walker, origin)
        breakage.hits = [hit for hit in hits if hit.urn not in removed]
    _add_owners(connection, walker, [hit for breakage in found for hit in breakage.hits])
    for breakage in found:
        breakage.owners = sorted({owner for hit in breakage.hits for owner in hit.owners})
    return found


def impact_of(
    connection: Connection, name: str, column: str, limit: int, listed: int | None = None
) -> Impact:
    """Return up to `limit` things downstream of an entity or column, and list the first ones."""
    walker, origin = start_at(connection, name, column)
    hits, truncated = _downstream_of(walker, origin, limit)
    first = by_importance(hits)[:listed]
    _add_owners(connection, walker, first)
    return Impact(origin.name, first, len(hits), truncated)


def by_importance(hits: Sequence[Casualty]) -> list[Casualty]:
    """Sort dashboards first, since a long chain of columns would push them out of sight."""
    return sorted(hits, key=lambda hit: (hit.type != "dashboard", hit.depth, hit.id))


def _downstream_of(
    walker: Walker, origin: Column, limit: int = MAX_HITS
) -> tuple[list[Casualty], bool]:
    reached, _, cut = walker.walk(origin, "downstream", None, limit)
    hits = [_casualty(walker, place, hops) for place, hops in reached.items() if hops]
    known = {place.urn for place in reached}
    traced = {place.urn: hops for place, hops in reached.items() if place.name}
    readers = walker.untraced_readers(traced)
    for urn, hops in traced.items():
        for reader in (r for r in readers[urn] if r.urn not in known):
            room = limit - len(hits)
            if room <= 0:
                return [hit for hit in hits if not hit.deleted], True
            beyond, _, cut_beyond = walker.walk(reader, "downstream", None, room)
            fresh = {place: more for place, more in beyond.items() if place.urn not in known}
            hits += (_casualty(walker, p, hops + 1 + n, certain=False) for p, n in fresh.items())
            known.update(place.urn for place in fresh)
            cut |= cut_beyond
    return [hit for hit in hits if not hit.deleted], cut


def _add_owners(connection: Connection, walker: Walker, hits: Sequence[Casualty]) -> None:
    owned = bodies_of(connection, {walker.rows[hit.urn] for hit in hits}, ["ownership"])
    for hit in hits:
        hit.owners = sorted({*values_at(owned[hit.urn], "ownership.owners.owner")})


def _casualty(walker: Walker, place: Column, hops: int, *, certain: bool = True) -> Casualty:
    return walker.node(place, hops).extended(Casualty, certain=certain)


def _is_asset(urn: str, types: Registry) -> bool:
    return types.entity(entity_type_of(urn)).asset


def _breaking(changes: Iterable[EntityChange], types: Registry) -> Iterator[Breakage]:
    for change in changes:
        if change.verb == "removed" and _is_asset(change.urn, types):
            yield Breakage(urn=change.urn, change="removed")
        for event in change.events or () if change.verb == "changed" else ():
            if event.breaking:
                yield Breakage(
                    urn=change.urn,
                    change="column removed" if event.change == "removed" else "column retyped",
                    column=event.column,
                    before=event.before,
                    after=event.after,
                )


def named(item: str, types: Registry) -> str:
    """Return a URN as people say it."""
    if not item.startswith(PREFIX) or item.count(":") < 3:
        return item
    urn, column = column_of(item)
    kind, name = entity_type_of(urn), short_name(urn, types) + (f".{column}" if column else "")
    is_clear = kind in _PLAINLY_NAMED or name.startswith(f"{kind} ")
    return name if is_clear else f"{name} ({platform_of(urn) or kind})"


def subject(kind: str, column: str, item: str, types: Registry) -> str:
    """Return what a change or a claim is about, such as `tag pii of column email`."""
    if kind == "column":
        return f"column {column}"
    if kind == "column edge":
        return f"column edge {named(column, types)} <- {named(item, types)}"
    return " ".join(filter(None, [kind, named(item, types), column and f"of column {column}"]))


def breakage_text(breakage: Breakage, types: Registry) -> str:
    """Return a breaking change in words."""
    what = {
        "removed": "is removed",
        "gone": "is no longer in the source",
        "column removed": f"loses the column {breakage.column}",
        "column retyped": f"has {breakage.column} go from {breakage.before} to {breakage.after}",
    }
    return f"{named(breakage.urn, types)} {what[breakage.change]}"


def casualty_text(hit: Casualty) -> str:
    """Return something that is hit in words."""
    name = f"{hit.name}.{hit.column}" if hit.column else hit.name
    kind = " ".join(filter(None, [hit.platform, hit.type if not hit.column else "column"]))
    return f"{name} ({kind}{'' if hit.certain else '; perhaps, as its columns are not traced'})"
