"""Finds what a change hits downstream and whom to tell, and says so in words."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.current import by_id
from ingest.catalog.index.entries import short_name
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.asset_links import StoredLinks
from ingest.catalog.read.cards import card_of
from ingest.catalog.read.lineage import Graph, Node, add_impact, graph_from
from ingest.catalog.read.recent_use import RecentQuery, RecentUse
from ingest.catalog.read.subjects import named
from ingest.catalog.read.walker import Walker, start_at
from ingest.catalog.replay.diff import EntityChange, Event
from ingest.catalog.store.model_store import types_of
from ingest.model.links import Column
from ingest.model.registry import Registry
from ingest.model.urn import entity_type_of
from ingest.model.uses import UNKNOWN, VALUE

MAX_HITS = 1000
_USERS_NAMED = 10
_PERHAPS = "perhaps, as its columns are not traced"
RANKS = {"dashboard": -1, "assertion": 1}


class Impact(msgspec.Struct, kw_only=True):
    """Says what depends on an entity, or on its `column`."""

    urn: str
    column: str | None = None
    hits: list[Node] = []
    owners: list[str] = []
    """Its own, and those of all that it hits."""
    usage: RecentUse = msgspec.field(default_factory=RecentUse)
    truncated: bool = False

    @property
    def is_read(self) -> bool:
        return bool(self.hits or self.usage)


class Breakage(Impact, kw_only=True):
    """Describes a breaking change, and what it hits."""

    change: str
    """`removed`, `gone`, `emptied` of all columns, `column removed` or `column retyped`."""
    before: str | None = None
    after: str | None = None
    renamed_to: str | None = None
    """The new URN, or the column's new name, of what is removed by a rename."""


def breakages(
    connection: Connection, changes: Sequence[EntityChange], gone: Sequence[str] = ()
) -> list[Breakage]:
    """List the breaking changes, with what each hits.

    By the lineage as it is before the changes. What they remove themselves is not hit.
    """
    types = types_of(connection)
    walker = Walker(connection)
    found = [*_breaking(walker, changes, types)]
    found += (Breakage(urn=urn, change="gone") for urn in gone if _is_asset(urn, types))
    removed = {*gone, *(change.urn for change in changes if change.verb == "removed")}
    for breakage in found:
        # A table stays when dbt stops naming it, and those that read it directly are not hit.
        is_apart = not breakage.column and walker.only_names_its_table(breakage.urn)
        own = walker.without_member(breakage.urn) if is_apart else walker
        _assess(connection, own, breakage, MAX_HITS, removed)
    return found


def impact_of(
    connection: Connection, name: str, column: str, limit: int, width: int | None = None
) -> Impact:
    """Return what depends on an entity or a column, with up to `limit` hits.

    `width` bounds the readers that are looked at in one hop.
    """
    walker, origin = start_at(connection, name, column, width=width)
    impact = Impact(urn=origin.urn, column=origin.name or None)
    _assess(connection, walker, impact, limit, set())
    return impact


def _assess(
    connection: Connection, walker: Walker, impact: Impact, limit: int, removed: set[str]
) -> None:
    origin = Column(impact.urn, impact.column or "")
    graph = graph_from(connection, walker, origin, ["downstream"], None, limit)
    if graph.truncated:
        far = _dashboards_beyond(connection, walker, graph, limit // 2)
        # They take the places of the farthest hits that are no dashboards.
        start, *hits = graph.nodes
        hits.sort(key=lambda hit: hit.type != "dashboard")
        graph.nodes = [start, *sorted([*far, *hits][:limit], key=lambda hit: hit.depth)]
    add_impact(connection, walker, graph)
    start, *others = graph.nodes
    staying = (node for node in others if not removed.issuperset([node.urn, *node.siblings]))
    impact.hits = [node for node in staying if not node.deleted]
    impact.owners = sorted({owner for node in (start, *impact.hits) for owner in node.owners})
    impact.usage, impact.truncated = graph.usage or RecentUse(), graph.truncated


def _dashboards_beyond(
    connection: Connection, walker: Walker, graph: Graph, limit: int
) -> list[Node]:
    """Return the dashboards that a walk was cut short of, since they are what people look for.

    They are found by whole assets, so it is not certain that they depend on a column.
    """
    start, *hits = graph.nodes
    if not (dashboards := ids_of(connection, "type", "dashboard")):
        return []
    reached = BitMap(walker.rows[node.urn].id for node in hits)
    links = StoredLinks(connection, walker.member_ids(start.urn))
    ways = links.search("downstream", reached if start.column else None)
    nearest = sorted((dashboards & BitMap(ways)) - reached, key=lambda id: ways[id].hops)
    rows, types = by_id(connection, nearest[:limit]), types_of(connection)
    walker.learn(row.urn for row in rows.values())
    return [
        card_of(row, types).extended(
            Node, id=row.urn, depth=ways[id].hops, certain=not start.column
        )
        for id, row in sorted(rows.items())
    ]


def by_importance(hits: Sequence[Node]) -> list[Node]:
    """Sort dashboards first, since a long chain of columns would hide them, and tests last."""
    return sorted(hits, key=lambda h: (RANKS.get(h.type, 0), not h.certain, h.depth, h.id))


def _is_asset(urn: str, types: Registry) -> bool:
    return types.entity(entity_type_of(urn)).asset


def _breaking(
    walker: Walker, changes: Sequence[EntityChange], types: Registry
) -> Iterator[Breakage]:
    events = (event for change in changes for event in change.events or ())
    listings = (str(e.after) for e in events if (e.kind, e.item) == ("property", "partitions"))
    # A table that has become a partition of another is still there.
    folded = {name for listing in listings for name in listing.split(", ")}
    for change in changes:
        is_folded = change.urn.partition(",")[2].rpartition(",")[0] in folded
        if change.verb == "removed" and _is_asset(change.urn, types) and not is_folded:
            yield Breakage(urn=change.urn, change="removed")
        elif change.verb == "changed":
            columns = partial(walker.columns, change.urn)
            yield from column_breakages(change.urn, change.events or (), columns)


def column_breakages(
    urn: str, events: Sequence[Event], columns_before: Callable[[], set[str]]
) -> list[Breakage]:
    """Return one breakage for each column, or one for the whole table if it has none left."""
    columns = [event for event in events if event.kind == "column"]
    removed = {event.column for event in columns if event.change == "removed"}
    if removed and len(removed) == len(columns) and removed == columns_before():
        return [Breakage(urn=urn, change="emptied")]
    return [
        Breakage(
            urn=urn,
            change="column removed" if event.change == "removed" else "column retyped",
            column=event.column,
            before=event.before,
            after=event.after,
        )
        for event in events
        if event.breaking
    ]


def breakage_text(breakage: Breakage, types: Registry) -> str:
    """Return a breaking change in words."""
    what = {
        "removed": "is removed",
        "gone": "is no longer in the source",
        "emptied": "loses all of its columns",
        "column removed": f"loses the column {breakage.column}",
        "column retyped": f"has {breakage.column} go from {breakage.before} to {breakage.after}",
    }
    if new := breakage.renamed_to:
        what["removed"] = f"is renamed to {named(new, types)}"
        what["column removed"] = f"has the column {breakage.column} renamed to {new}"
    return f"{named(breakage.urn, types)} {what[breakage.change]}"


def hit_text(hit: Node, types: Registry) -> str:
    """Return something that is hit in words."""
    name = f"{hit.name}.{hit.column}" if hit.column else hit.name
    kind = f"{hit.platform or ''} column".strip() if hit.column else hit.kind_in_text
    jobs = ", ".join(short_name(job, types) for job in hit.via)
    notes = [kind, jobs and f"by {jobs}", uses_text(hit.uses), not hit.certain and _PERHAPS]
    return f"{name} ({'; '.join(dict.fromkeys(note for note in notes if note))})"


def uses_text(uses: Sequence[str]) -> str:
    """Return how a column is used in words, or nothing if only its values are."""
    known = [use for use in uses if use != UNKNOWN]
    return "" if known == [VALUE] else ", ".join(known)


def usage_text(usage: RecentUse, types: Registry) -> str:
    """Return how much recent queries read something, and who ran them, in words."""
    queries = "1 query" if usage.query_count == 1 else f"{usage.query_count:,} queries"
    runs = "once" if usage.count == 1 else f"{usage.count:,} times"
    text = f"{queries}, run {runs}" if usage.count else queries
    text = text if usage.query_count else f"queries run {runs}"
    users = [short_name(user, types) for user in usage.users[:_USERS_NAMED]]
    users += [f"{len(usage.users) - len(users):,} more"] * (len(usage.users) > len(users))
    last = f", last on {usage.last_used}" if usage.last_used else ""
    return f"{text}{last}{' by ' * bool(users)}{', '.join(users)}"


def query_note(query: RecentQuery) -> str:
    """Return how a query uses a column in words, or nothing if it just selects it."""
    return uses_text(query.uses) if query.certain else _PERHAPS
