"""Keeping entities, edges and postings in step with the merged state."""

from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from itertools import repeat

from sqlalchemy import Connection, delete, select

from ingest.catalog.index.assets import update_assets
from ingest.catalog.index.current import Current, by_id, by_urn, decode_digests
from ingest.catalog.index.deprecation import update_deprecation
from ingest.catalog.index.derived import COLUMN_DESCRIPTIONS, Changed, Derivation
from ingest.catalog.index.entries import (
    INSTANCE_PATHS,
    KEY,
    USES,
    Entries,
    Link,
    Term,
    aspect_entries,
    key_entries,
    kind_terms,
    label_of,
    notes_on_present_columns,
)
from ingest.catalog.index.health import RESULTS, update_health
from ingest.catalog.index.inheritance import update_inheritance
from ingest.catalog.index.joins import JOIN_ASPECTS, MAY_STATE_JOINS, may_state_joins, update_joins
from ingest.catalog.index.naming import NAMING_ASPECTS, stated_kind, title_in
from ingest.catalog.index.postings import PostingWriter
from ingest.catalog.replay.diff import Snapshot
from ingest.catalog.store.bodies import Bodies, canonical
from ingest.catalog.store.bulk import chunks, delete_rows, highest, insert_rows, update_rows
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.series import usage_aspects
from ingest.catalog.store.tables import edge, entity, posting
from ingest.model.registry import Registry, values_at
from ingest.model.urn import entity_type_of

_NOTHING = Entries()
_NOTES, _SCHEMA = "editableSchemaMetadata", "schemaMetadata"
_NOTED_COLUMNS = "editableSchemaFieldInfo"
_SORT_KEY_LENGTH = 100
_MAX_REMEMBERED_IDS = 20_000


def indexed_series() -> set[str]:
    """Return the time series that the index depends on: usage, and the results of tests."""
    return {*usage_aspects(), RESULTS}


class Indexer:
    """Updates the index within one write transaction. End with `flush`."""

    def __init__(
        self, connection: Connection, bodies: Bodies, timeline: Timeline | None = None
    ) -> None:
        """`timeline` has the live runs, where the transaction has not stored them yet."""
        self._connection = connection
        self._timeline = Timeline(connection) if timeline is None else timeline
        self._bodies, self._types = bodies, bodies.types
        self._postings = PostingWriter(connection)
        self._ids: dict[str, int] = {}
        self._last_id = 0
        self._changed = Changed()
        self._naming_aspects = _naming_aspects(self._types)
        self._entries = lru_cache(maxsize=256)(self._read_entries)

    def save(self, states: Mapping[str, Snapshot], current: Mapping[str, Current]) -> None:
        """Index these entities' new states. `current` has the rows that exist for them."""
        rows, same_name = list[Current](), list[tuple[str, int]]()
        made, broken = list[tuple[int, Link]](), list[tuple[int, Link]]()
        entries = self._entries
        for urn, state in states.items():
            row = current.get(urn) or self._new_row(urn)
            before, after = row.digests, state.aspects
            changed = {name for name, _ in before.items() ^ after.items()}
            comes_or_goes = bool(before) != bool(after) or row.removed != state.removed
            self._note_changed(row.id, before, after, changed, comes_or_goes=comes_or_goes)
            steps = [(entries(n, before.get(n)), entries(n, after.get(n))) for n in changed]
            if _NOTES in after and (_NOTES in changed or _SCHEMA in changed):
                steps += self._note_changes(after)
            if comes_or_goes or not changed.isdisjoint(self._naming_aspects):
                title = self._title(after)
                kind = stated_kind(urn, after, self._bodies.get) if after else None
                old = self._key_entries(row, self._title(before)) if before else _NOTHING
                rows.append(_row(row, state, title, kind, self._types))
                steps.append((old, self._key_entries(rows[-1], title) if after else _NOTHING))
            else:
                same_name.append((canonical(after).decode(), row.id))
            for old, new in steps:
                self._postings.move(row.id, old.terms, new.terms)
                if old.links != new.links:
                    made += zip(repeat(row.id), new.links - old.links)
                    broken += zip(repeat(row.id), old.links - new.links)
        insert_rows(self._connection, entity, rows, "replace")
        update_rows(self._connection, entity, "aspects", same_name)
        ids = self._ids_of(link[0] for _, link in (*made, *broken))
        keys = [(id, ids[to], *rest[:2]) for id, (to, *rest) in broken]
        delete_rows(self._connection, edge, keys)
        for _, (target, aspect, _, _) in broken:
            self._changed.unlinked[aspect].add(ids[target])
        insert_rows(self._connection, edge, [(id, ids[to], *rest) for id, (to, *rest) in made])

    def save_uses(self, uses: Mapping[str, int]) -> None:
        """Store the recent uses of each entity whose `indexed_series` have changed."""
        self._ids_of(urn for urn in uses if uses[urn])
        found = by_urn(self._connection, uses).values()
        for row in found:
            if entity_type_of(row.urn) == "assertion":
                self._changed.aspects[RESULTS].add(row.id)
        rows = [row for row in found if row.uses != uses[row.urn]]
        for row in rows:
            self._postings.move(row.id, _usage_terms(row.uses), _usage_terms(uses[row.urn]))
        update_rows(self._connection, entity, "uses", [(uses[row.urn], row.id) for row in rows])

    def flush(self) -> Changed:
        """Write the pending postings, update what is derived, and return what had changed."""
        self._postings.flush()
        changed, self._changed = self._changed, Changed()
        health = partial(update_health, live_runs=self._timeline)
        updates = update_inheritance, update_assets, health, update_joins, update_deprecation
        for update in updates if changed.aspects else ():
            update(Derivation(self._connection, self._bodies, self._postings, changed))
            self._postings.flush()
        return changed

    def rebuild(self) -> None:
        """Index every entity anew, in a catalog that has nothing derived yet."""
        for table in (posting, edge):
            self._connection.execute(delete(table))
        for ids in chunks(self._connection.scalars(select(entity.c.id)).all()):
            rows = by_id(self._connection, ids).values()
            self._bodies.fetch(digest for row in rows for digest in row.digests.values())
            states = {row.urn: Snapshot(row.digests, row.removed) for row in rows if row.exists}
            self.save(states, {row.urn: Current(row.id, row.urn, uses=row.uses) for row in rows})
            for row in rows:
                self._postings.move(row.id, frozenset(), _usage_terms(row.uses))
        self._postings.flush()
        self._changed = Changed()

    def derive_all(self) -> None:
        """Have the next `flush` take every entity for changed."""
        for id, aspects in self._connection.execute(select(entity.c.id, entity.c.aspects)):
            for name in (*decode_digests(aspects), KEY):
                self._changed.aspects[name].add(id)
        self._changed.aspects[MAY_STATE_JOINS] = self._changed.among(*JOIN_ASPECTS)

    def _note_changed(
        self,
        id: int,
        before: Mapping[str, str],
        after: Mapping[str, str],
        changed: set[str],
        *,
        comes_or_goes: bool,
    ) -> None:
        """Note what has changed of an entity, for all that `flush` derives."""
        noted = self._changed.aspects
        for name in changed:
            noted[name].add(id)
        if comes_or_goes:
            noted[KEY].add(id)
        if _NOTES in changed and self._noted_texts(before) != self._noted_texts(after):
            noted[COLUMN_DESCRIPTIONS].add(id)
        bears_on_all = comes_or_goes or "subTypes" in changed or "dataPlatformInstance" in changed
        for digests in (after, before):
            for name in JOIN_ASPECTS.intersection(digests if bears_on_all else changed):
                if name in digests and may_state_joins(name, self._bodies.get(digests[name])):
                    noted[MAY_STATE_JOINS].add(id)
                    return

    def _key_entries(self, row: Current, title: str | None) -> Entries:
        own = key_entries(row.urn, title, row.removed, self._types)
        return Entries(own.terms | kind_terms(row.kind), own.links)

    def _read_entries(self, name: str, digest: str | None) -> Entries:
        if digest is None or not (name in self._types.aspects or name in INSTANCE_PATHS):
            return _NOTHING
        return aspect_entries(self._types.aspect(name), self._bodies.get(digest))

    def _note_changes(self, after: Mapping[str, str]) -> list[tuple[Entries, Entries]]:
        """Return the steps that leave only the notes on present columns searchable.

        The links of the others stay, since a hard delete finds its references through them.
        """
        notes = self._bodies.get(after[_NOTES])
        if _SCHEMA in after:
            notes = notes_on_present_columns(notes, self._bodies.get(after[_SCHEMA]))
        everything = Entries(self._entries(_NOTES, after[_NOTES]).terms)
        searchable = Entries(aspect_entries(self._types.aspects[_NOTES], notes).terms)
        return [(everything, _NOTHING), (_NOTHING, searchable)]

    def _noted_texts(self, aspects: Mapping[str, str]) -> list[tuple[str, str]]:
        notes = self._bodies.get(aspects[_NOTES]) if _NOTES in aspects else {}
        described = (n for n in values_at(notes, "editableSchemaFieldInfo") if "description" in n)
        return [(each["fieldPath"], each["description"]) for each in described]

    def _title(self, aspects: Mapping[str, str]) -> str | None:
        return title_in(aspects, self._bodies.get, self._types)

    def _new_row(self, urn: str) -> Current:
        if not self._last_id:
            self._last_id = highest(self._connection, entity.c.id)
        self._last_id += 1
        self._ids[urn] = self._last_id
        return Current(self._last_id, urn)

    def _ids_of(self, urns: Iterable[str]) -> Mapping[str, int]:
        """Return the ids of these entities and others. One without a row gets a blank one."""
        if len(self._ids) > _MAX_REMEMBERED_IDS:
            self._ids.clear()
        unknown = sorted({*urns} - self._ids.keys())
        self._ids |= {urn: row.id for urn, row in by_urn(self._connection, unknown).items()}
        blank = [self._new_row(urn) for urn in unknown if urn not in self._ids]
        insert_rows(self._connection, entity, blank)
        return self._ids


def _naming_aspects(types: Registry) -> set[str]:
    """Return the aspects whose changes can reach a column of `entity` other than `aspects`."""
    return {_SCHEMA, *NAMING_ASPECTS, *(each.name for each in types.aspects.values() if each.title)}


def _usage_terms(uses: int) -> frozenset[Term]:
    """Return the term for the band of a count. Each band has twice the uses of the one before."""
    return frozenset([(USES, f"{uses.bit_length():02}", KEY)] if uses else [])


def _row(
    row: Current, state: Snapshot, title: str | None, kind: str | None, types: Registry
) -> Current:
    if not state.aspects:
        return Current(row.id, row.urn, uses=row.uses)
    label = label_of(row.urn, title, types)
    # A table that only a log has named is no proof of how the name is spelt.
    described = "schemaMetadata" in state.aspects or "datasetProperties" in state.aspects
    folded = row.urn.lower() if described and not state.removed else None
    sort_key = label.casefold()[:_SORT_KEY_LENGTH]
    text = canonical(state.aspects).decode()
    return Current(row.id, row.urn, label, sort_key, folded, text, state.removed, row.uses, kind)
