"""What a run says of renames: those that it made, those that it suspects, and what it strands."""

from collections.abc import Sequence
from functools import cached_property

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.index.entries import PARENT
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.filters import present
from ingest.catalog.read.left_behind import (
    LABELS,
    LeftBehind,
    curation_of,
    entity_moves,
    lacking,
    move_command,
    on_entity,
    users_of,
    uses_in_words,
)
from ingest.catalog.read.renamed_changes import RenamedChanges
from ingest.catalog.read.subjects import named
from ingest.catalog.replay.diff import EntityChange, Snapshot
from ingest.catalog.replay.fold import Folded
from ingest.catalog.replay.likeness import SUSPECTED_RENAME, Looks, alike_columns, looks_of
from ingest.catalog.replay.moves import Move
from ingest.catalog.replay.rename_diff import SCHEMA, column_types
from ingest.catalog.replay.statement import decode_statement
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.renamed import in_effect_order
from ingest.catalog.write.refold import fold_stored
from ingest.catalog.write.stage import Stage
from ingest.model.links import column_of
from ingest.model.urn import entity_type_of

_LEFT_BEHIND = "Curation is left on something that is gone; `ingest doctor` says what to do"
_SUSPECTED_AT_LENGTH = "This looks like a rename; after the run, `ingest doctor` gives the command"
_LONGEST_COMMAND = 600
"""A report cuts a longer example, and part of a command would move only some of the columns."""
_NEWLY_LISTED = """
    SELECT urn, json FROM staged WHERE lists AND urn NOT IN (SELECT urn FROM listing WHERE listed)
"""


class RenamesReport:
    """Watches a run being applied. Make it before that, and let it `see` each entity."""

    def __init__(
        self, connection: Connection, stage: Stage, moves: Sequence[Move], bodies: Bodies
    ) -> None:
        self._connection, self._stage, self._bodies = connection, stage, bodies
        moves = in_effect_order(moves)
        self.changes = RenamedChanges(connection, moves, bodies)
        self._renamed = {urn for m in moves if not m.old_column for urn in (m.old, m.new)}
        self._went: dict[str, list[str]] = {}
        self._columns: list[LeftBehind] = []

    def see(self, urn: str, change: EntityChange | None, state: Folded) -> None:
        """Take note of one replayed entity."""
        self.changes.see(urn, change, state)
        if change is None:
            return
        is_shared = bool(state.edits) or len(state.writers) > 1
        if change.verb == "removed" and urn not in self._renamed:
            self._went[urn] = on_entity(curation_of(state, self._bodies)) if is_shared else []
        elif is_shared and SCHEMA in change.aspects and not state.removed:
            self._see_columns(change, state)
        if change.verb == "removed" or (change.verb == "changed" and SCHEMA in change.aspects):
            self._see_column_entities(urn, state)

    def warn(self) -> None:
        """Report the curation that the run leaves behind, and the moves that might mend that."""
        warnings, found = self._stage.findings.warnings, [*self._entities(), *self._columns]
        for each in sorted(found, key=lambda each: (not each.move, each.urn, each.column or "")):
            column = f", column {each.column}" if each.column else ""
            place = named(each.urn, self._bodies.types) + column
            warnings.add(_LEFT_BEHIND, f"{place}: {', '.join(each.curation)}")
            if each.move and len(each.move) > _LONGEST_COMMAND:
                warnings.add(_SUSPECTED_AT_LENGTH, place)
            elif each.move:
                warnings.add(SUSPECTED_RENAME, each.move)

    def _see_columns(self, change: EntityChange, state: Folded) -> None:
        curation = curation_of(state, self._bodies)
        if not curation.keys() - {""}:
            return
        after = column_types(Snapshot(state.aspects), self._bodies)
        before = column_types(self.changes.before(change.urn), self._bodies)
        alike, spelt = alike_columns(before, after), {name.lower(): name for name in before}
        for name in (name for name in lacking(curation, after) if name.lower() in spelt):
            old = spelt[name.lower()]
            move = move_command(change.urn, None, {old: alike[old]}) if old in alike else None
            self._columns.append(LeftBehind(change.urn, name, curation[name], move))

    def _see_column_entities(self, table: str, state: Folded) -> None:
        """Find the columns that go, and that another writer has annotated under their own URNs."""
        ids = self._column_ids and self._column_ids & ids_of(self._connection, PARENT, table)
        if not ids:
            return
        before = column_types(self.changes.before(table), self._bodies)
        after = {} if state.removed else column_types(Snapshot(state.aspects), self._bodies)
        for row in by_id(self._connection, ids).values():
            name = column_of(row.urn).name
            if name in before and name not in after and row.urn not in self._renamed:
                folded, bodies = fold_stored(self._connection, row.urn)
                is_listed = any(each.listed for each in folded.listings.values())
                if not is_listed and (curation := on_entity(curation_of(folded, bodies))):
                    self._columns.append(LeftBehind(row.urn, None, curation))

    @cached_property
    def _column_ids(self) -> BitMap:
        return ids_of(self._connection, "type", "schemaField") & present(self._connection)

    def _entities(self) -> list[LeftBehind]:
        labels = (urn for urn in self._went if entity_type_of(urn) in LABELS)
        for urn, users in users_of(self._connection, labels).items():
            # The run may be taking back its own uses too.
            own = {user for some in chunks(users) for user in self._stage.statements(some)}
            self._went[urn] += uses_in_words(users - own - self._went.keys())
        if not any(self._went.values()):
            return []
        rows = by_urn(self._connection, self._went).values()
        went = {row.urn: looks_of(Snapshot(row.digests), self._bodies) for row in rows}
        moves = entity_moves(went, self._came())
        return [LeftBehind(u, None, left, moves.get(u)) for u, left in self._went.items() if left]

    def _came(self) -> dict[str, Looks]:
        """Return the entities that the run lists and that its writer did not."""
        return {
            urn: looks_of(Snapshot(decode_statement(text).aspects), self._bodies)
            for urn, text in self._stage.db.execute(_NEWLY_LISTED).fetchall()
            if urn not in self._renamed
        }
