"""Finding the renames that a run shows for certain: by the system's own ids, or by a log."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from sqlalchemy import Connection, select

from ingest.catalog.index.current import by_urn
from ingest.catalog.index.entries import short_name
from ingest.catalog.replay.fold import Folded
from ingest.catalog.replay.moves import Move, Moves
from ingest.catalog.replay.renaming import Renamer
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks, fetch_rows
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.runs import now
from ingest.catalog.store.tables import listing, live_runs
from ingest.catalog.write.refold import LATEST, Replayer
from ingest.catalog.write.stage import Stage
from ingest.model.links import Column
from ingest.model.urn import PREFIX, entity_type_of

_ASIDE = re.compile(r"(?:old|bak|bkp|backup|prev|previous|orig|tmp|temp|swap|delete|drop|\d|_)+")
_SAME_ID = """
    SELECT l.urn, i.urn FROM listing l JOIN identified i USING (system_id)
    WHERE l.listed AND l.urn <> i.urn AND NOT EXISTS (
        SELECT 1 FROM listing WHERE urn = i.urn AND listed AND system_id IS NOT i.system_id
    )
"""
_OTHER_COLUMNS = """
    SELECT l.urn, i.urn, l.column_ids, i.column_ids
    FROM listing l JOIN identified i USING (system_id)
    WHERE l.listed AND l.column_ids <> i.column_ids
"""
_LOGGED = "SELECT renamed_from, urn FROM identified WHERE renamed_from IS NOT NULL"
_BETWEEN = "SELECT urn FROM entity WHERE urn > ? AND urn < ? AND label IS NOT NULL"
_NEWLY_LISTED = """
    SELECT 1 FROM staged WHERE urn = ?1 AND lists
    AND NOT EXISTS (SELECT 1 FROM listing WHERE urn = ?1 AND listed)
"""


class RenameFinder:
    """Collects the moves of the run at `seq`."""

    def __init__(self, connection: Connection, known: Moves, writer: str, seq: int) -> None:
        self._connection, self._known, self._writer, self._seq = connection, known, writer, seq
        self._time = now()
        self._found: list[Move] = []
        self.renamed: dict[str, str] = {}
        """The new URN of each entity that is renamed."""

    def add(self, old: Column, new: Column, *, pending: bool = False) -> None:
        """Take one rename for certain."""
        self._found.append(Move(self._seq, *old, *new, self._writer, self._time, pending))
        if not (old.name or pending):
            self.renamed[old.urn] = new.urn

    def add_listed(self, stage: Stage, gone: Collection[str]) -> None:
        """Compare a staged run with its writer's `listing`. `gone` is what the run withdraws."""
        pairs = self._from_gone_to_new(stage, {*gone}) if gone else set()
        olds, news = Counter(old for old, _ in pairs), Counter(new for _, new in pairs)
        elsewhere = _listed_by_others(self._connection, self._writer, olds)
        for old, new in sorted(pairs):
            if olds[old] == news[new] == 1 and old not in elsewhere and _are_alike(old, new):
                self.add(Column(old, ""), Column(new, ""))
        bodies = Bodies(self._connection, stage.bodies)
        for old, new, before, after in stage.db.execute(_OTHER_COLUMNS).fetchall():
            if self.renamed.get(old, old) == new:
                for names in _renamed_columns(bodies.get(before), bodies.get(after)):
                    self.add(*(Column(new, name) for name in names))

    def add_logged(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Take the renames that a log shows, each as the old URN and the new one."""
        logged = {*pairs}
        olds, news = ({pair[end] for pair in (*logged, *self.renamed.items())} for end in (0, 1))
        self._known.prefetch(old for old, _ in logged)
        for stated, new in sorted(logged):
            # A name that is both given up and taken is swapped, and keeps its curation.
            is_swap = stated in news or new in olds or self._is_set_aside(new)
            old = self._name_here(stated)
            own = (
                m for urn in {stated, old} for m in self._live_from(urn) if m.writer == self._writer
            )
            made = self._known.path(Column(stated, ""), LATEST)
            is_known = any(m.new == new for m in (*made, *own))
            if is_swap or is_known or old in self.renamed or not _are_alike(old, new):
                continue
            replayer = Replayer(
                self._connection, Timeline(self._connection), Bodies(self._connection)
            )
            before, after = (replayer.fold(*each) for each in replayer.load([old, new]).items())
            listed_since, withdrawn_at = _listed_since(after), _withdrawn_at(before)
            is_unconfirmed = not listed_since and (withdrawn_at or _sets_aside(old, new))
            if _listed_since(before) or is_unconfirmed:
                # The run that lists the new name in place of the old one will make the move.
                self.add(Column(old, ""), Column(new, ""), pending=True)
            elif listed_since >= withdrawn_at > 0 or not (listed_since or self._is_described(new)):
                self.add(Column(old, ""), Column(new, ""))

    def add_logged_in(self, stage: Stage) -> None:
        """Take the renames that the units of a staged run have seen in a log."""
        self.add_logged(stage.db.execute(_LOGGED))

    def moves(self) -> list[Move]:
        """Return all that were found, and those of the columns that are entities themselves."""
        if not self._found:
            return []
        own = Moves()
        own.update(self._found)
        fields = {
            urn: new
            for table in sorted({move.old for move in self._found if not move.pending})
            for urn in _field_entities(self._connection, table)
            if (new := Renamer(urn, own.follow).reference(urn)) != urn and urn not in self.renamed
        }
        of_fields = (
            Move(self._seq, old, "", new, "", self._writer, self._time)
            for old, new in fields.items()
        )
        return [*self._found, *of_fields]

    def not_restated(self, stage: Stage, urns: Collection[str]) -> list[str]:
        """Return these entities, less the old names of those that a staged run gives anew."""
        self._known.prefetch(urns)
        today = ((urn, self._known.follow(Column(urn, "")).urn) for urn in urns)
        return [urn for urn, name in today if name == urn or not stage.statements([name])]

    def _live_from(self, urn: str) -> list[Move]:
        return [m for m in self._known.naming(urn) if m.old == urn and self._known.is_live(m)]

    def _name_here(self, urn: str) -> str:
        """Return the name that the catalog has for the table which a log calls so.

        That is a later one if the log is read again, or an earlier one if a move is still pending.
        """
        if (later := self._known.follow(Column(urn, "")).urn) != urn:
            return later
        waiting = (m for m in self._known.naming(urn) if m.pending and m.new == urn)
        olds = {m.old for m in waiting if self._known.is_live(m)}
        olds = {old for old in olds if self._known.follow(Column(old, "")).urn == old}
        return olds.pop() if len(olds) == 1 and not self._is_described(urn) else urn

    def _is_set_aside(self, urn: str) -> bool:
        """Return whether a log has shown that this name was freed for another table."""
        return any(m.pending and _sets_aside(m.old, m.new) for m in self._live_from(urn))

    def _is_described(self, urn: str) -> bool:
        row = by_urn(self._connection, [urn]).get(urn)
        return row is not None and "schemaMetadata" in row.digests and not row.removed

    def _from_gone_to_new(self, stage: Stage, gone: set[str]) -> set[tuple[str, str]]:
        self._known.prefetch(gone)
        logged = [(urn, move.new) for urn in gone for move in self._live_from(urn) if move.pending]
        logged += stage.db.execute(_LOGGED)
        pairs = {(old, new) for old, new in stage.db.execute(_SAME_ID) if old in gone}
        return pairs | {
            (old, new)
            for old, new in logged
            if old in gone and stage.db.execute(_NEWLY_LISTED, (new,)).fetchone()
        }


def _renamed_columns(
    before: Mapping[str, str], after: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Yield the old and the new name of each id whose old name is gone and whose new one is new."""
    counts = Counter([*before.values(), *after.values()])
    added = {id: name for name, id in after.items() if name not in before and counts[id] == 2}
    pairs = {old: added[id] for old, id in before.items() if old not in after and id in added}
    for old, new in pairs.items():
        parent, _, field = old.rpartition(".")
        if parent not in pairs or new != f"{pairs[parent]}.{field}":
            yield old, new


def _sets_aside(old: str, new: str) -> bool:
    """Return whether a rename looks like the first step of a swap, whose rest a later log has."""
    before, after = (short_name(urn).lower().rpartition(".")[2] for urn in (old, new))
    return before in after and bool(_ASIDE.fullmatch(after.replace(before, "", 1)))


def _are_alike(old: str, new: str) -> bool:
    return old != new and entity_type_of(old) == entity_type_of(new)


def _listed_by_others(connection: Connection, writer: str, urns: Iterable[str]) -> set[str]:
    others = select(live_runs.c.writer).where(live_runs.c.writer != writer)
    listed = select(listing.c.urn).where(listing.c.writer.in_(others), listing.c.listed)
    queries = (listed.where(listing.c.urn.in_(chunk)) for chunk in chunks(urns))
    return {urn for query in queries for urn in connection.scalars(query)}


def _field_entities(connection: Connection, table: str) -> Iterable[str]:
    start = f"{PREFIX}schemaField:({table},"
    return [urn for (urn,) in fetch_rows(connection, _BETWEEN, start, f"{start[:-1]}-")]


def _listed_since(state: Folded) -> int:
    claims = (each.own for each in state.writers.values())
    return min((claim.listed_since for claim in claims if claim.lists), default=0)


def _withdrawn_at(state: Folded) -> int:
    return max((each.own.withdrawn_at for each in state.writers.values()), default=0)
