"""Finds curation that is left on a table, a column or a term which has gone."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import pairwise

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection, select

from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import DELETED, STATE
from ingest.catalog.index.graph import references_to
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.renamed_in_run import states_at
from ingest.catalog.read.story import story_of
from ingest.catalog.read.subjects import subject
from ingest.catalog.replay.claim import BodyStore
from ingest.catalog.replay.diff import Snapshot
from ingest.catalog.replay.edits import edited
from ingest.catalog.replay.facts import Fact, facts_in
from ingest.catalog.replay.fold import Folded
from ingest.catalog.replay.likeness import Looks, alike_columns, alike_entities, looks_of
from ingest.catalog.replay.rename_diff import SCHEMA, column_types
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks, fetch_among, fetch_rows
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.moves import load_moves
from ingest.catalog.store.tables import entity
from ingest.catalog.write.refold import Replayer, load_purges
from ingest.model.links import Column, column_of
from ingest.model.urn import entity_type_of

LABELS = ("glossaryTerm", "domain")
"""Defined in one place and used in others, so that their uses are what is left behind."""
_LABELLING = ("TermedWith", "AssociatedWith")
_CURATION = ("description", "owner", "tag", "term", "domain", "link", "deprecation")
_NOTES = "editableSchemaMetadata"
_WRITERS = "SELECT DISTINCT urn, writer FROM statement WHERE urn"


class LeftBehind(msgspec.Struct):
    """Describes curation on an entity or a column that has gone."""

    urn: str
    column: str | None
    curation: list[str]
    """Each piece in words."""
    move: str | None = None
    """The `ingest move` command that would carry it to something alike."""


def curation_of(state: Folded, bodies: BodyStore) -> dict[str, list[str]]:
    """Return in words, by column, what people and writers that do not list the entity say of it."""
    facts: list[Fact] = []
    for claims in state.writers.values():
        if claims.own.lists or claims.own.withdrawn_at:
            continue
        for claim in (each for each in (claims.own, claims.notes) if each in state.merged):
            for name, digest in claim.aspects.items():
                facts += _curated(name, bodies.get(digest), bodies)
    for _, edit in state.edits:
        if edit.verb in ("add", "set"):
            alone = edited(bodies.types.aspect(edit.aspect), None, edit, "")
            facts += _curated(edit.aspect, alone, bodies)
        elif edit.verb == "hide" and not edit.column:
            facts.append(Fact("removal of", item=edit.target or "a link"))
    found = defaultdict(list)
    for kind, column, item in dict.fromkeys(facts):
        found[column].append(subject(kind, "", item, bodies.types))
    return found


def _curated(name: str, body: object, bodies: BodyStore) -> list[Fact]:
    if not isinstance(body, dict):
        return []
    if name == "structuredProperties":
        return [Fact("structured properties")] if body.get("properties") else []
    aspect = bodies.types.aspect(name)
    facts = facts_in(aspect, aspect.blank_body() | body, "", structure=False)
    return [fact for fact in facts if fact.kind in _CURATION]


def on_entity(curation: Mapping[str, list[str]]) -> list[str]:
    """Return an entity's curation with that of its columns, as one list."""
    columns = (f"{text} of column {name}" for name in curation if name for text in curation[name])
    return [*curation.get("", ()), *columns]


def lacking(names: Iterable[str], columns: Collection[str]) -> list[str]:
    """Return the named columns that a schema lacks. One with no columns says nothing of them."""
    present = {name.lower() for name in columns}
    return [name for name in names if present and name and name.lower() not in present]


def users_of(connection: Connection, labels: Iterable[str]) -> dict[str, set[str]]:
    """Return the live entities that have each of these terms or domains, where any has."""
    uses = [each for each in references_to(connection, labels) if each.relationship in _LABELLING]
    rows, found = by_urn(connection, {each.source for each in uses}), defaultdict(set)
    for use in (use for use in uses if not rows[use.source].removed):
        found[use.target].add(use.source)
    return found


def uses_in_words(users: Collection[str]) -> list[str]:
    """Return the uses of a term or a domain as a piece of curation, if it has any."""
    noun = "entity" if len(users) == 1 else "entities"
    return [f"its use by {len(users):,} {noun}"] if users else []


def move_command(old: str, new: str | None, columns: Mapping[str, str]) -> str:
    """Return the command that moves an entity, its columns, or both, quoted for a shell."""
    pairs = (":".join(name.replace(":", "\\:") for name in pair) for pair in columns.items())
    options = (word for pair in pairs for word in ("--column", pair))
    return shlex.join(["ingest", "move", old, *filter(None, [new]), *options])


def entity_moves(
    went: Mapping[str, Looks], came: Mapping[str, Looks], gone_since: Collection[str] = ()
) -> dict[str, str]:
    """Return the `ingest move` for each entity that went and is like one that came and stayed."""
    return {
        old: move_command(old, new, alike_columns(went[old].columns, came[new].columns))
        for old, new in alike_entities(went, came).items()
        if new not in gone_since
    }


def left_behind(connection: Connection, live: BitMap, limit: int) -> tuple[int, list[LeftBehind]]:
    """Return how many entities and columns have gone and have curation, and the first of them."""
    finder = _Finder(connection)
    found = sorted(
        [*finder.entities(), *finder.columns(live), *finder.column_entities(live)],
        key=lambda x: (x.urn, x.column or ""),
    )
    for each in found[:limit]:
        each.move = finder.suggestion(Column(each.urn, each.column or ""))
    return len(found), found[:limit]


class _Finder:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._bodies = connection, Bodies(connection)
        timeline = Timeline(connection)
        self._moves = load_moves(connection, timeline)
        purges = load_purges(connection)
        self._replayer = Replayer(connection, timeline, self._bodies, purges, self._moves)
        self._moves_at = cache(self._entity_moves_at)

    def entities(self) -> Iterator[LeftBehind]:
        connection = self._connection
        for ids in chunks(ids_of(connection, STATE, DELETED)):
            urns = [row.urn for row in by_id(connection, ids).values()]
            users = users_of(connection, (urn for urn in urns if entity_type_of(urn) in LABELS))
            writers = Counter(urn for urn, _ in fetch_among(connection, _WRITERS, urns))
            shared = [u for u in urns if writers[u] > 1 or u in users or self._moves.into(u)]
            for urn, state in self._folded(shared):
                curation = on_entity(curation_of(state, self._bodies))
                if curation := curation + uses_in_words(users.get(urn, ())):
                    yield LeftBehind(urn, None, curation)
        # Once a rename is rolled back, edits of the new name may be all that is left of that.
        undone = {m.new for m in {*self._moves.rows} - {*self._moves.live} if not m.old_column}
        for urn, state in self._folded(sorted(undone)):
            is_listed = any(each.listed for each in state.listings.values())
            is_bare = not (state.removed or is_listed or SCHEMA in state.aspects)
            if is_bare and (curation := on_entity(curation_of(state, self._bodies))):
                yield LeftBehind(urn, None, curation)

    def columns(self, live: BitMap) -> Iterator[LeftBehind]:
        noted = select(entity.c.id).where(entity.c.aspects.contains(f'"{_NOTES}"'))
        for ids in chunks(live & BitMap(self._connection.scalars(noted))):
            rows = by_id(self._connection, ids).values()
            self._bodies.fetch(
                d for r in rows for n, d in r.digests.items() if n in (SCHEMA, _NOTES)
            )
            schemas = {row.urn: columns for row in rows if (columns := self._if_lacking(row))}
            for urn, state in self._folded([*schemas]):
                curation = curation_of(state, self._bodies)
                for name in lacking(curation, schemas[urn]):
                    yield LeftBehind(urn, name, curation[name])

    def column_entities(self, live: BitMap) -> Iterator[LeftBehind]:
        for ids in chunks(live & ids_of(self._connection, "type", "schemaField")):
            places = {row.urn: column_of(row.urn) for row in by_id(self._connection, ids).values()}
            tables = by_urn(self._connection, {place.urn for place in places.values()})
            columns = {
                u: column_types(Snapshot(t.digests), self._bodies) for u, t in tables.items()
            }
            gone = [
                urn
                for urn, (table, name) in places.items()
                if table in tables and (tables[table].removed or lacking([name], columns[table]))
            ]
            for urn, state in self._folded(gone):
                if curation := on_entity(curation_of(state, self._bodies)):
                    yield LeftBehind(urn, None, curation)

    def suggestion(self, place: Column) -> str | None:
        """Return the move to what came in its place when it went, if that is still there."""
        steps = story_of(self._connection, place.urn, self._moves)
        for before, after in reversed([*pairwise(steps)]):
            if place.name:
                was, now = (column_types(step.state, self._bodies) for step in (before, after))
                new = alike_columns(was, now).get(place.name)
                if new and new in column_types(steps[-1].state, self._bodies):
                    return move_command(place.urn, None, {place.name: new})
            elif before.state.is_visible and not after.state.is_visible:
                return self._moves_at(after.row.seq).get(place.urn)
        return None

    def _folded(self, urns: list[str]) -> Iterator[tuple[str, Folded]]:
        for some in chunks(urns):
            for urn, past in self._replayer.load(some).items():
                yield urn, self._replayer.fold(urn, past)
            self._bodies.release()

    def _if_lacking(self, row: Current) -> Collection[str]:
        """Return the entity's columns, if it has notes on any others."""
        columns = column_types(Snapshot(row.digests), self._bodies)
        notes = _curated(_NOTES, self._bodies.get(row.digests[_NOTES]), self._bodies)
        return columns if lacking((fact.column for fact in notes), columns) else ()

    def _entity_moves_at(self, seq: int) -> dict[str, str]:
        connection = self._connection
        rows = fetch_rows(connection, "SELECT urn FROM version WHERE seq = ?", seq)
        known = (move for move in self._moves.live if move.seq >= seq and not move.old_column)
        urns = {urn for (urn,) in rows} - {
            u for m in known if not m.pending for u in (m.old, m.new)
        }
        before, after = (states_at(connection, urns, at) for at in (seq - 1, seq))
        went, came = (
            {
                urn: looks_of(state, self._bodies)
                for urn, state in one.items()
                if state.is_visible and not other.get(urn, Snapshot()).is_visible
            }
            for one, other in ((before, after), (after, before))
        )
        now = by_urn(connection, came).values()
        return entity_moves(went, came, {row.urn for row in now if row.removed or not row.exists})
