"""Leads from the old name of an entity or a column to the one that it has now, or had then."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from ingest.catalog.index.current import Current, by_urn
from ingest.catalog.replay.diff import Snapshot
from ingest.catalog.replay.moves import Move, Moves
from ingest.catalog.replay.rename_diff import column_types
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.renamed import moves_about
from ingest.catalog.store.tables import version
from ingest.model.field_paths import simple_path
from ingest.model.links import Column, column_of
from ingest.model.urn import field_urn


def present_urn(connection: Connection, urn: str) -> str:
    """Return today's URN of an entity or a column. A name that is in use again stays."""
    old = column_of(urn)
    if not (moves := moves_about(connection, [old.urn, urn])):
        return urn
    table = moves.follow(Column(old.urn, "")).urn
    if not old.name or moves.out_of(urn):
        return moves.follow(Column(urn, "")).urn
    new = Column(table, present_column(connection, table, old.name))
    return urn if new == old else field_urn(*new)


def present_rows(connection: Connection, rows: list[Current]) -> list[Current]:
    """Return the entities that these are by now, each once."""
    if not any(row.removed for row in rows):
        return rows
    moves = moves_about(connection, [row.urn for row in rows])
    urns = sorted({moves.follow(Column(row.urn, "")).urn for row in rows})
    found = by_urn(connection, urns)
    return [found.get(urn) or Current(0, urn) for urn in urns]


def present_column(connection: Connection, urn: str, typed: str) -> str:
    """Return today's name of a column that the entity had, or else what was typed."""
    moves, wanted = moves_about(connection, [urn]), simple_path(typed)
    renames = [move for move in column_moves(moves, urn) if _is_spelt(move, wanted.lower())]
    if not renames:
        return typed
    row = by_urn(connection, [urn]).get(urn) or Current(0, urn)
    if wanted.lower() in map(str.lower, column_types(Snapshot(row.digests), Bodies(connection))):
        return typed
    last = renames[-1]
    if last.until and last.old == urn:
        # Another column has had the name since.
        return typed
    field = wanted[len(last.old_column) :]
    return moves.follow(Column(last.new, last.new_column + field), last.seq).name


def column_moves(moves: Moves, urn: str) -> Sequence[Move]:
    """Return the live moves of an entity's columns, under any of its names, oldest first."""
    found = (move for name in moves.earlier_names([urn]) for move in moves.out_of(name))
    own = (m for m in found if m.old_column and moves.follow(Column(m.new, ""), m.seq).urn == urn)
    return sorted(own, key=lambda move: move[:5])


def urn_at(connection: Connection, urn: str, seq: int) -> str:
    """Return the name that the entity had just after a run. A name in use then means its bearer."""
    moves = moves_about(connection, [urn])
    if not moves or _was_there(connection, urn, seq):
        return urn
    earlier, before = urn, 2**31
    while later := [move for move in moves.into(earlier) if seq < move.seq < before]:
        earlier, before = later[-1].old, later[-1].seq
        if _was_there(connection, earlier, seq):
            return earlier
    for move in moves.path(Column(urn, ""), seq):
        if move.seq <= seq:
            urn = move.new
    return urn


def _is_spelt(move: Move, column: str) -> bool:
    return f"{column}.".startswith(f"{move.old_column.lower()}.")


def _was_there(connection: Connection, urn: str, seq: int) -> bool:
    states = select(version.c.aspects, version.c.removed).filter_by(urn=urn)
    last = states.where(version.c.seq <= seq).order_by(version.c.seq.desc()).limit(1)
    return any(aspects != "{}" and not removed for aspects, removed in connection.execute(last))
