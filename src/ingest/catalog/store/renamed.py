"""Loading the moves that concern some entities, or that one run makes or takes back."""

from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import Connection

from ingest.catalog.replay.moves import Move, Moves
from ingest.catalog.replay.statement import LiveRuns
from ingest.catalog.store.bulk import fetch_among
from ingest.catalog.store.moves import load_moves

_MADE = f"SELECT {', '.join(Move._fields)} FROM move WHERE NOT pending AND seq"
_SWITCHED = "SELECT target, live FROM switch WHERE target IN (SELECT seq FROM move) AND seq"


def moves_about(
    connection: Connection, urns: Collection[str], live_runs: Mapping[str, LiveRuns] | None = None
) -> Moves:
    """Return the catalog's moves, or none, which is quicker, if none names these entities."""
    moves = load_moves(connection, live_runs)
    moves.prefetch(urns)
    return moves if moves and any(map(moves.naming, urns)) else Moves()


def moves_at(connection: Connection, seqs: Collection[int]) -> list[Move]:
    """Return what the runs at these places did to names, be they rollbacks or restores."""
    made = moves_switched(connection, seqs, live=True)
    switched = fetch_among(connection, _SWITCHED, seqs)
    for live in (True, False):
        made += moves_switched(connection, [seq for seq, to in switched if to == live], live=live)
    return made


def moves_switched(connection: Connection, seqs: Iterable[int], *, live: bool) -> list[Move]:
    """Return the moves of these runs in order, or unless `live`, the moves that take them back."""
    moves = map(Move._make, fetch_among(connection, _MADE, seqs))
    return in_effect_order(moves) if live else taken_back(moves)


def taken_back(moves: Iterable[Move]) -> list[Move]:
    """Return the moves that undo these, in the order in which they take effect."""
    back = (Move(m.seq, m.new, m.new_column, m.old, m.old_column, m.writer, m.time) for m in moves)
    return sorted(back, key=lambda move: (-move.seq, -len(move.old_column), move))


def in_effect_order(moves: Iterable[Move]) -> list[Move]:
    """Sort certain moves by run: a table before its columns, and a field before its struct."""
    certain = (move for move in moves if not move.pending)
    return sorted(certain, key=lambda m: (m.seq, bool(m.old_column), -len(m.old_column), m[:5]))
