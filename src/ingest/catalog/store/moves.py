"""Storing and loading the renames of entities and columns."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection

from ingest.catalog.replay.moves import Move, Moves
from ingest.catalog.replay.statement import LiveRuns
from ingest.catalog.store.bulk import fetch_rows, insert_rows
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.tables import move

_ROWS = f"SELECT {', '.join(Move._fields)} FROM move"


def load_moves(connection: Connection, live_runs: Mapping[str, LiveRuns] | None = None) -> Moves:
    """Return the catalog's moves. By default, those of the stored live runs are live."""
    moves, rows = Moves(), map(Move._make, fetch_rows(connection, _ROWS))
    moves.reset(rows, Timeline(connection) if live_runs is None else live_runs)
    return moves


def save_moves(connection: Connection, moves: Iterable[Move]) -> None:
    """Store new moves, and changes to stored ones."""
    insert_rows(connection, move, (m._replace(pending=bool(m.pending)) for m in moves), "replace")
