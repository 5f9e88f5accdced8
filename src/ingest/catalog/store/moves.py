"""Storing and loading the renames of entities and columns."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from sqlalchemy import Connection

from ingest.catalog.replay.moves import Move, Moves
from ingest.catalog.replay.statement import LiveRuns
from ingest.catalog.store.bulk import chunks, fetch_rows, insert_rows
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.remembered import fetch_once
from ingest.catalog.store.tables import move

_ROWS = f"SELECT {', '.join(Move._fields)} FROM move"


def load_moves(connection: Connection, live_runs: Mapping[str, LiveRuns] | None = None) -> Moves:
    """Return the catalog's moves, for use within the transaction.

    By default, those of the stored live runs are live.
    """
    ((changed,),) = fetch_once(connection, "SELECT max(changed) FROM move")
    live_runs = Timeline(connection) if live_runs is None else live_runs
    if changed is None:
        return Moves(live_runs)
    return Moves(live_runs, partial(_read, connection), changed)


def save_moves(connection: Connection, moves: Iterable[Move]) -> None:
    """Store new moves, and changes to stored ones."""
    insert_rows(connection, move, (m._replace(pending=bool(m.pending)) for m in moves), "replace")


def _read(connection: Connection, urns: list[str] | None) -> Iterator[Move]:
    if urns is None:
        yield from map(Move._make, fetch_rows(connection, _ROWS))
    for chunk in chunks(urns or ()):
        marks = ",".join("?" * len(chunk))
        query = f"{_ROWS} WHERE old IN ({marks}) OR new IN ({marks})"
        yield from map(Move._make, fetch_rows(connection, query, *chunk, *chunk))
