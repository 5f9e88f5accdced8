"""Which parts of a statement stay with a name, which go with a rename, and which are erased."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ingest.catalog.replay.moves import Moves
from ingest.catalog.replay.statement import Deletion, LiveRuns, Statement
from ingest.model.links import Column
from ingest.model.observation import Observation

# They say where a name is and whether it is in use, so they stay with it.
_OF_THE_NAME = frozenset(["status", "container", "browsePaths", "browsePathsV2"])
NOTHING = Statement()
"""No statement at all. An equal one is still a mention, which stale removal tells from silence."""


def staying(statement: Statement) -> Statement:
    """Return what stays with an old name: the last that its sources listed under it."""
    if statement.lists:
        return statement
    left = Statement(
        aspects={name: digest for name, digest in statement.aspects.items() if _is_of_name(name)},
        changes=[change for change in statement.changes if _is_of_name(change[1])],
        protected=statement.protected,
    )
    return NOTHING if left == NOTHING else left


def leaving(statement: Statement) -> Statement:
    """Return what goes to the new name. A source that listed the old one lists that anew."""
    if statement.lists:
        return NOTHING
    return replace(
        statement,
        aspects={name: d for name, d in statement.aspects.items() if not _is_of_name(name)},
        notes={name: d for name, d in statement.notes.items() if not _is_of_name(name)},
        changes=[change for change in statement.changes if not _is_of_name(change[1])],
        protected=False,
    )


def observing(statement: Statement, observed: list[Observation]) -> Statement:
    """Return the statement with just these observations."""
    return statement if observed == statement.observed else replace(statement, observed=observed)


class Erasure:
    """Tells what hard deletes have made void, wherever moves have taken it by then.

    `deletions` has those of every name on the way.
    """

    def __init__(
        self,
        moves: Moves,
        deletions: Mapping[str, Sequence[Deletion]],
        live_runs: Mapping[str, LiveRuns],
    ) -> None:
        self._moves = moves
        self._hard = {
            name: [d.seq for d in own if d.kind == "hard" and d.seq in live_runs[d.writer].all]
            for name, own in deletions.items()
        }
        self.seqs = {seq for own in self._hard.values() for seq in own}
        """The runs that deleted."""

    def takes(self, name: str, seq: int, time: int = 0) -> bool:
        """Return whether what had this name in the run at `seq` was hard-deleted later."""
        for move in self._moves.path(Column(name, ""), seq, time):
            if any(seq < at < move.seq for at in self._hard.get(name, ())):
                return True
            name, seq = move.new, max(seq, move.seq)
        return self._takes_name(name, seq)

    def left_of(self, name: str, statement: Statement, seq: int) -> Statement:
        """Return what is left of a statement that the run at `seq` made about this name."""
        if not self.seqs:
            return statement
        stays, goes = not self._takes_name(name, seq), not self.takes(name, seq)
        if statement.inherits or statement.retires:
            has_moved = any(not move.old_column for move in self._moves.out_of(name))
            return statement if stays or has_moved else NOTHING
        observed = [
            seen
            for seen in statement.observed
            if (stays if seen.drops else not self.takes(name, seq, seen.time))
        ]
        if not stays:
            statement = leaving(statement) if goes else NOTHING
        elif not goes:
            statement = staying(statement)
        return observing(statement, observed)

    def _takes_name(self, name: str, seq: int) -> bool:
        return any(seq < at for at in self._hard.get(name, ()))


def _is_of_name(aspect: str | None) -> bool:
    return aspect is None or aspect in _OF_THE_NAME or aspect.endswith("Key")
