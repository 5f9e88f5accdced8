"""Renames of entities and columns, and which of today's names an earlier one stands for. Pure."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from ingest.catalog.replay.claim import BodyStore
from ingest.catalog.replay.deleted import ends_soft_delete
from ingest.catalog.replay.statement import LiveRuns, Statement
from ingest.model.field_paths import simple_path
from ingest.model.links import Column
from ingest.model.registry import values_at

_SINGLE_READS = 8
"""After so many reads of the moves of a few names, it is cheaper to read them all."""


class Move(NamedTuple):
    """Holds one rename. That of a column has its table's URN as both `old` and `new`."""

    seq: int
    old: str
    old_column: str
    new: str
    new_column: str
    writer: str
    time: int
    """When the run was published."""
    pending: bool = False
    """A log has shown it, but a source still listed the old name. By itself it moves nothing."""
    until: int | None = None
    """The live run that first used the old name for something else."""
    changed: int = 0
    """The last run that made it, rolled it back, restored it or changed its `until`."""

    def covers(self, place: Column) -> bool:
        """Return whether it renames the entity or the column, or something that holds that."""
        return not self.old_column or f"{place.name}.".startswith(f"{self.old_column}.")

    def applied_to(self, place: Column) -> Column:
        """Return the new name of something that it covers."""
        return Column(self.new, self.new_column + place.name.removeprefix(self.old_column))

    def is_ended_by(self, statement: Statement, bodies: BodyStore) -> bool:
        """Return whether a later statement about `old` shows that the old name is in use again."""
        if not self.old_column:
            return ends_soft_delete(statement, bodies)
        schema = statement.aspects.get("schemaMetadata")
        paths = values_at(bodies.get(schema), "fields.fieldPath") if schema else ()
        return self.old_column in map(simple_path, paths)


Reader = Callable[[list[str] | None], Iterable[Move]]
"""Returns the stored moves from or to any of these entities, or with None all of them."""


class Moves:
    """Holds a catalog's moves, and follows the live ones. It reads them as they are needed.

    What was said of a name belongs to the thing that had the name then. Once that is renamed, the
    old name goes on meaning it, until something else takes that name.
    """

    def __init__(
        self,
        live_runs: Mapping[str, LiveRuns] | None = None,
        read: Reader | None = None,
        changed: int = 0,
    ) -> None:
        """Without `live_runs`, all of them count as live."""
        self._live_runs, self._read, self._reads = live_runs, read, 0
        self.changed = changed
        """The last run that changed any of them."""
        self._by_name: dict[str, dict[tuple[object, ...], Move]] = {}
        self._asked: set[str] = set()
        self._out_of: dict[str, list[Move]] = {}

    def __bool__(self) -> bool:
        return bool(self._read or self._by_name)

    def update(self, moves: Iterable[Move]) -> None:
        """Take new moves and changes to stored ones. Call it too once a run of one is switched."""
        for move in moves:
            self.changed = max(self.changed, move.changed)
            for urn in (move.old, move.new):
                self._by_name.setdefault(urn, {})[move[:3]] = move
        self._out_of.clear()

    def prefetch(self, urns: Iterable[str] | None) -> None:
        """Read at once the moves of these entities, or with None of all."""
        if not (read := self._read):
            return
        wanted = None if urns is None else [urn for urn in urns if urn not in self._asked]
        if wanted == []:
            return
        self._reads += 1
        if wanted is None or self._reads > _SINGLE_READS:
            wanted, self._read = None, None
        self._asked.update(wanted or ())
        for move in read(wanted):
            for urn in (move.old, move.new):
                self._by_name.setdefault(urn, {}).setdefault(move[:3], move)

    @property
    def rows(self) -> list[Move]:
        """All of them, live or not, oldest first."""
        self.prefetch(None)
        own = (m for urn, each in self._by_name.items() for m in each.values() if m.old == urn)
        return sorted(own, key=_order)

    @property
    def live(self) -> list[Move]:
        """Those that are not rolled back, oldest first. Some may be pending."""
        return [*filter(self.is_live, self.rows)]

    def is_live(self, move: Move) -> bool:
        """Return whether the move's run is not rolled back."""
        return self._live_runs is None or move.seq in self._live_runs[move.writer].all

    def naming(self, urn: str) -> list[Move]:
        """Return all moves from, to or within an entity, live or not, oldest first."""
        if self._read and urn not in self._asked:
            self.prefetch([urn])
        return sorted(self._by_name[urn].values(), key=_order) if urn in self._by_name else []

    def renamed(self, urns: Iterable[str]) -> set[str]:
        """Return those that are either name of an entity which any move, live or not, renames."""
        self.prefetch(urns := [*urns] if self else [])
        return {u for u in urns if any(not (m.old_column or m.pending) for m in self.naming(u))}

    def out_of(self, urn: str) -> list[Move]:
        """Return the live moves of an entity and of its columns, oldest first.

        Their `until` also takes into account that another move may bring the old name back in use.
        """
        if urn in self._out_of:
            return self._out_of[urn]
        if not (made := self._made(urn)):
            return made
        own = [_closed(move, made) for move in made if move.old == urn]
        # The next table of this name has columns of its own.
        ends = [move.until for move in own if move.until and not move.old_column]
        self._out_of[urn] = [_ended(move, ends) if move.old_column else move for move in own]
        return self._out_of[urn]

    def into(self, urn: str) -> list[Move]:
        """Return the live moves that gave an entity this name, oldest first."""
        return [move for move in self._made(urn) if move.old != urn]

    def path(self, place: Column, seq: int, time: int = 0) -> Iterator[Move]:
        """Yield the moves that lead on from a name which the run at `seq` used.

        `time` is that of the event, for what a log saw. One after a move cannot mean what it moved.
        """
        taken: list[Move] = []
        while True:
            for move in self.out_of(place.urn):
                is_open = (move.until is None or seq < move.until) and time <= move.time
                if is_open and move.covers(place) and move not in taken:
                    break
            else:
                return
            yield move
            taken.append(move)
            # It goes on with what had the new name just after this move, whoever has it by now.
            place, seq = move.applied_to(place), move.seq

    def follow(self, place: Column, seq: int = 2**31, time: int = 0) -> Column:
        """Return today's name for one that the run at `seq` used, by default one of today."""
        for move in self.path(place, seq, time):
            place = move.applied_to(place)
        return place

    def later_names(self, urns: Iterable[str]) -> set[str]:
        """Return these URNs, and all that live moves lead to from them."""
        return self._reachable(urns, lambda urn: (move.new for move in self.out_of(urn)))

    def earlier_names(self, urns: Iterable[str]) -> set[str]:
        """Return these URNs, and all that live moves lead from to them."""
        return self._reachable(urns, lambda urn: (move.old for move in self.into(urn)))

    def connected(self, urns: Iterable[str]) -> set[str]:
        """Return these URNs, and all that any moves, live or not, connect them with."""

        def neighbours(urn: str) -> Iterator[str]:
            return (end for m in self.naming(urn) if not m.pending for end in (m.old, m.new))

        return self._reachable(urns, neighbours)

    def _made(self, urn: str) -> list[Move]:
        return [move for move in self.naming(urn) if not move.pending and self.is_live(move)]

    def _reachable(self, urns: Iterable[str], step: Callable[[str], Iterable[str]]) -> set[str]:
        found = {*urns}
        newest = found if self else set()
        while newest:
            self.prefetch(newest)
            newest = {further for urn in newest for further in step(urn)} - found
            found |= newest
        return found


def _order(move: Move) -> tuple[object, ...]:
    """Within a run, a table gets its new name before its columns, and a field before its struct."""
    return move.seq, bool(move.old_column), -len(move.old_column), move.old, move.old_column


def _closed(move: Move, others: Iterable[Move]) -> Move:
    """Return the move as ended by the first later one that gives its old name to something."""
    name = move.old, move.old_column
    return _ended(move, (other.seq for other in others if (other.new, other.new_column) == name))


def _ended(move: Move, seqs: Iterable[int]) -> Move:
    later = [seq for seq in (*seqs, move.until or 0) if seq > move.seq]
    return move._replace(until=min(later)) if later else move
