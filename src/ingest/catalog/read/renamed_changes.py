"""Shows the renames among a run's changes as renames, and finds what they break."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from ingest.catalog.index.current import by_urn
from ingest.catalog.index.entries import label_of, short_name
from ingest.catalog.index.naming import title_in
from ingest.catalog.replay.diff import EntityChange, Event, Snapshot
from ingest.catalog.replay.facts import COLUMN_RENAME
from ingest.catalog.replay.fold import Folded
from ingest.catalog.replay.moves import Move
from ingest.catalog.replay.rename_diff import (
    SCHEMA,
    Renames,
    column_types,
    compare_renamed,
    rename_event,
)
from ingest.catalog.store.bodies import Bodies
from ingest.model import Json
from ingest.model.urn import entity_type_of

if TYPE_CHECKING:
    from ingest.catalog.read.impact import Breakage


class RenamedChanges:
    """Watches a run being applied, and then gives its changes with the renames as such.

    Make it before anything is applied, and let it `see` each entity before that is saved.
    """

    def __init__(self, connection: Connection, moves: Sequence[Move], bodies: Bodies) -> None:
        self._connection, self._bodies, self._renames = connection, bodies, Renames(moves)
        self._moves, self._named = moves, {urn for move in moves for urn in (move.old, move.new)}
        rows = by_urn(connection, self._renames.entities).values()
        self._former = {
            self._renames.entities[row.urn]: row for row in rows if row.exists and not row.removed
        }
        self._verbs: dict[str, str] = {}
        self._retold: dict[tuple[str, str], EntityChange | None] = {}
        self._labels = {row.urn: row.label for row in rows}

    def see(self, urn: str, change: EntityChange | None, state: Folded) -> None:
        """Take note of one replayed entity."""
        if not self._renames:
            return
        if urn in self._named and state.aspects:
            types, aspects = self._bodies.types, state.aspects
            title = title_in(aspects, self._bodies.get, types)
            self._labels[urn] = label_of(urn, title, types)
        if change is None:
            return
        after, old = Snapshot(state.aspects, state.removed), self._former.get(urn)
        self._verbs[urn] = change.verb
        if change.events is None or not after.is_visible:
            return
        if change.verb == "changed":
            self._retold[urn, urn] = self._compare(urn, urn, self._present(urn), after)
        if old:
            self._retold[old.urn, urn] = self._compare(old.urn, urn, self.before(urn), after)

    def before(self, urn: str) -> Snapshot:
        """Return the state that the entity just seen had before the run, under whichever name."""
        return Snapshot(row.digests) if (row := self._former.get(urn)) else self._present(urn)

    def counts(self) -> dict[str, int]:
        """Return, if there are any, how many of the added entities are removed ones renamed."""
        count = sum(self._verbs[new] == "added" for new in self._pairs())
        return {"renamed": count} if count else {}

    def listed(self) -> list[Json]:
        """Return the renames as a report lists them."""

        def name(urn: str, column: str) -> str:
            label = self._labels.get(urn) or short_name(urn, self._bodies.types)
            return f"{label}.{column}" if column else label

        return [
            {
                "old": move.old,
                "new": move.new,
                "old_column": move.old_column or None,
                "new_column": move.new_column or None,
                "old_name": name(move.old, move.old_column),
                "new_name": name(move.new, move.new_column),
            }
            for move in self._moves
            if entity_type_of(move.old) != "schemaField"
        ]

    def retell(self, changes: Iterable[EntityChange]) -> Iterator[EntityChange]:
        """Yield the changes, with one for the two names of a renamed entity."""
        pairs = self._pairs()
        olds = {*pairs.values()}
        for change in (change for change in changes if change.urn not in olds):
            if old := pairs.get(change.urn):
                event = rename_event(old, change.urn, self._bodies.types)
                change = change._replace(verb="renamed", events=[event])
            yield self._retold.get((old or change.urn, change.urn)) or change

    def _pairs(self) -> dict[str, str]:
        """Return the removed entity that each has taken the place of.

        The new name need not be added: a log or dbt may have told of it before its source does.
        """
        return {
            new: old.urn
            for new, old in self._former.items()
            if self._verbs.get(old.urn) == "removed"
            and self._verbs.get(new) in ("added", "changed")
        }

    def _present(self, urn: str) -> Snapshot:
        row = by_urn(self._connection, [urn]).get(urn)
        return Snapshot(row.digests) if row and not row.removed else Snapshot()

    def _compare(
        self, old: str, new: str, before: Snapshot, after: Snapshot
    ) -> EntityChange | None:
        return compare_renamed(old, new, before, after, self._renames, self._bodies)


def breakages_with_renames(
    connection: Connection, changes: Sequence[EntityChange], gone: Sequence[str] = ()
) -> list["Breakage"]:
    """List the breaking changes. A rename hits all that a drop of the old name would."""
    # A run that is no plan does without the modules that walk lineage.
    from ingest.catalog.read.impact import breakages

    new_names: dict[tuple[str, str | None], str] = {}
    drops = []
    for change in changes:
        columns = {e.before: e.after for e in change.events or () if e.kind == COLUMN_RENAME}
        if old := change.renamed_from:
            new_names[old, None] = change.urn
            change = EntityChange(old, "removed", {}, [])
        elif columns:
            new_names |= {(change.urn, before): after for before, after in columns.items()}
            change = change._replace(events=[*_as_drops(connection, change, columns)])
        drops.append(change)
    found = breakages(connection, drops, gone)
    for breakage in found:
        breakage.renamed_to = new_names.get((breakage.urn, breakage.column))
    return found


def _as_drops(
    connection: Connection, change: EntityChange, columns: dict[str, str]
) -> Iterator[Event]:
    row = by_urn(connection, [change.urn])[change.urn]
    types = column_types(Snapshot(row.digests), Bodies(connection))
    for event in change.events or ():
        if event.kind == COLUMN_RENAME:
            known = None if types.get(event.before) is True else types.get(event.before)
            yield Event("removed", "schema", "column", SCHEMA, event.before, "", known, None, True)
            yield Event("added", "schema", "column", SCHEMA, event.after)
        elif event.column not in columns.values():
            yield event
