"""Renames of entities and columns, and which of today's names an earlier one stands for. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ingest.catalog.replay.claim import BodyStore
from ingest.catalog.replay.deleted import ends_soft_delete
from ingest.catalog.replay.statement import LiveRuns, Statement
from ingest.model.field_paths import simple_path
from ingest.model.links import Column
from ingest.model.registry import values_at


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


class Moves:
    """Holds a catalog's moves, and follows the live ones.

    What was said of a name belongs to the thing that had the name then. Once that is renamed, the
    old name goes on meaning it, until something else takes that name.
    """

    def __init__(self) -> None:
        self.reset((), {})

    def reset(self, rows: Iterable[Move], live_runs: Mapping[str, LiveRuns]) -> None:
        """Hold these moves in place of the present ones."""
        self.rows = sorted(rows, key=_order)
        self.live = [move for move in self.rows if move.seq in live_runs[move.writer].all]
        made = [move for move in self.rows if not move.pending]
        self.changed = max((move.changed for move in made), default=0)
        self.old_names = {move.old for move in made}
        """The entities that any move, live or not, renames or renames a column of."""
        self.entities = {urn for m in made if not m.old_column for urn in (m.old, m.new)}
        """Both names of each entity that any move renames."""
        self._from: dict[str, list[Move]] = defaultdict(list)
        self._into: dict[str, list[Move]] = defaultdict(list)
        taken: dict[str, int] = {}
        for move in reversed([move for move in self.live if not move.pending]):
            if not move.old_column:
                move = move._replace(until=_earliest(move.until, taken.get(move.old)))
                taken[move.new] = move.seq
                self._into[move.new].insert(0, move)
            self._from[move.old].insert(0, move)

    def __bool__(self) -> bool:
        return bool(self.old_names)

    def out_of(self, urn: str) -> list[Move]:
        """Return the live moves of an entity and of its columns, oldest first."""
        return self._from.get(urn, [])

    def into(self, urn: str) -> list[Move]:
        """Return the live moves that gave an entity this name, oldest first."""
        return self._into.get(urn, [])

    def is_reused(self, urn: str, after: int) -> bool:
        """Return whether something else has taken an old name of the entity after a run."""
        return any((move.until or 0) > after for move in self.out_of(urn))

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
            place, seq = move.applied_to(place), max(seq, move.seq)

    def follow(self, place: Column, seq: int = 2**31, time: int = 0) -> Column:
        """Return today's name for one that the run at `seq` used, by default one of today."""
        for move in self.path(place, seq, time):
            place = move.applied_to(place)
        return place

    def later_names(self, urns: Iterable[str]) -> set[str]:
        """Return these URNs, and all that live moves lead to from them."""
        return _reachable(urns, self._from, "new")

    def earlier_names(self, urns: Iterable[str]) -> set[str]:
        """Return these URNs, and all that live moves lead from to them."""
        return _reachable(urns, self._into, "old")


def _order(move: Move) -> tuple[object, ...]:
    """Within a run, a table gets its new name before its columns, and a field before its struct."""
    return move.seq, bool(move.old_column), -len(move.old_column), move.old, move.old_column


def _earliest(*seqs: int | None) -> int | None:
    return min(filter(None, seqs), default=None)


def _reachable(urns: Iterable[str], moves: Mapping[str, list[Move]], end: str) -> set[str]:
    found = {*urns}
    pending = [*found]
    while pending:
        further = {getattr(move, end) for move in moves.get(pending.pop(), ())} - found
        found |= further
        pending += further
    return found
