"""Joins the stored versions under an entity's names into one history."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, case, select

from ingest.catalog.index.current import decode_digests
from ingest.catalog.replay.diff import Snapshot, changed_keys
from ingest.catalog.replay.moves import Move, Moves
from ingest.catalog.store.tables import run, version

# A pipeline's report may be large, and names nobody else.
_REPORT = case((run.c.kind.not_in(["run", "push", "monitor"]), run.c.report)).label("report")
_VERSIONS = (
    select(version, run.c.id, run.c.writer, run.c.kind, run.c.ended_at, _REPORT)
    .join(run, run.c.seq == version.c.seq)
    .where(version.c.urn == bindparam("urn"), version.c.seq < bindparam("end"))
    .order_by(version.c.seq)
)


class Step(NamedTuple):
    """Holds one stored version, with its run in `row`."""

    urn: str
    row: Row[Any]
    state: Snapshot
    number: str | None
    """Its semantic version, if the earlier ones that give it have been pruned."""
    move: Move | None = None
    """The move that joins it to the step before, which has another name."""
    carried_later: Sequence[str] = ()
    """The aspects that followed only when a person confirmed that move."""


def story_of(connection: Connection, urn: str, moves: Moves, end: int = 2**31 - 1) -> list[Step]:
    """Return the versions before the run at `end` of the entity that had this name then."""
    rows = connection.execute(_VERSIONS, {"urn": urn, "end": end})
    own = [
        Step(urn, row, Snapshot(decode_digests(row.aspects), row.removed), row.number)
        for row in rows
    ]
    # What came before the name was used again is another entity's history.
    reuses = (m.until or end for m in moves.out_of(urn) if not m.old_column)
    start = max((seq for seq in reuses if seq < end), default=0)
    own = [step for step in own if step.row.seq >= start]
    arrivals = [move for move in moves.into(urn) if start <= move.seq < end]
    if not (own and arrivals):
        return own
    move = arrivals[-1]
    return _joined(story_of(connection, move.old, moves, move.seq), own, move, connection)


def _joined(former: list[Step], own: list[Step], move: Move, connection: Connection) -> list[Step]:
    came = _last_arrival(own, move.seq)
    there = [place for place, step in enumerate(former) if step.state.is_visible]
    if came is None or own[came].number:
        return own
    if not there:
        return [own[came]._replace(number=_pruned_number(connection, move)), *own[came + 1 :]]
    former, after = former[: there[-1] + 1], former[there[-1] + 1 :]
    went = after[0].row.seq if after else move.seq
    later = [step for step in own[came:] if step.row.seq >= went]
    # A person may move curation onto a table that is older, and that has a history of its own.
    is_older = own[came].row.seq < min(went, former[0].row.seq + 1)
    if is_older and went != move.seq:
        return own
    if after and not (later and later[0].row.seq <= move.seq):
        # Nothing had to follow, so the rename made no version of the new name.
        later.insert(0, own[-len(later) - 1]._replace(row=after[0].row))
    if not later:
        return own
    carried = [
        name
        for before, step in pairwise(later)
        if step.row.seq == move.seq
        for name in changed_keys(before.state.aspects, step.state.aspects)
    ]
    return [*former, later[0]._replace(move=move, carried_later=carried), *later[1:]]


def _last_arrival(steps: Sequence[Step], seq: int) -> int | None:
    """Return the place of the last step up to a run in which the entity came to be there."""
    arrivals = (
        place
        for place, step in enumerate(steps)
        if step.row.seq <= seq and step.state.is_visible
        if not (place and steps[place - 1].state.is_visible)
    )
    return max(arrivals, default=None)


def _pruned_number(connection: Connection, move: Move) -> str | None:
    """Return the number of a rename, of whose old name a prune has left only the removal."""
    numbers = select(version.c.number).where(version.c.urn == move.old, version.c.seq <= move.seq)
    number = connection.scalar(numbers.order_by(version.c.seq).limit(1))
    return f"{number.partition('.')[0]}.0.0" if number else None
