"""Chooses the runs that a rollback or restore switches."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pyroaring import BitMap
from sqlalchemy import Connection, func, select

from ingest.api.errors import IngestError
from ingest.catalog.store import runs
from ingest.catalog.store.bulk import fetch_among
from ingest.catalog.store.database import Database
from ingest.catalog.store.live import SWITCH_KINDS, Timeline
from ingest.catalog.store.run_record import PROJECT, RunRecord
from ingest.catalog.store.tables import run, switch

_WRITERS = "SELECT writer, seq FROM run WHERE seq"
_FORMER_WRITERS = "SELECT former_writer FROM run WHERE former_writer IS NOT NULL AND seq"
_PROJECT_RUNS = "SELECT DISTINCT project_run FROM run WHERE project_run IS NOT NULL AND seq"
_LIVE_PARTS = "SELECT seq FROM run WHERE live AND kind != 'run' AND project_run"
_WHY_SEALED = {
    "prune": "A prune cannot be undone.",
    "model": "A change to the model is undone with `ingest model add` or `ingest model remove`.",
}


class Chosen(NamedTuple):
    """Holds the runs to switch, by their places in the replay."""

    seqs: BitMap
    live: bool
    """What they become. Rolling back a rollback restores."""
    later: BitMap
    """The live runs of the same pipelines that come after, and stay."""
    writers: set[str]
    """Those that must have no run under way."""


def choose(
    database: Database, connection: Connection, run_id: str, *, live: bool, and_later: bool
) -> Chosen:
    """Return what it takes to roll back or restore the run with this id, or raise."""
    target = runs.find_run(database, connection, run_id)
    if target.seq is None:
        raise IngestError(f"Run {target.id} ({target.status}) has published nothing to undo.")
    refuse_sealed(target)
    own, later = BitMap(runs.seqs_of(connection, run_id)), BitMap()
    if target.kind in SWITCH_KINDS:
        live = (target.kind == "restore") == live
        own = BitMap(connection.scalars(select(switch.c.target).filter_by(seq=target.seq)))
    elif live:
        own = _rolled_back_with(connection, own - _live_among(connection, own), target)
    elif target.kind == PROJECT:
        later = _after_project(connection, run_id, with_monitors=and_later) - own
    # A person's later runs are edits and deletes of their own, which repeat nothing.
    elif and_later or not target.writer.startswith(runs.PERSON):
        later = Timeline(connection)[target.writer].all - BitMap(range(target.seq)) - own
    if and_later:
        own, later = own | later, BitMap()
    alive = _live_among(connection, own)
    seqs = own - alive if live else alive
    writers = {*connection.scalars(select(run.c.writer).where(runs.named(run_id)))}
    writers.update(by_writer(connection, seqs))
    writers.update(name for (name,) in fetch_among(connection, _FORMER_WRITERS, own))
    return Chosen(seqs, live, later, writers)


def refuse_sealed(record: RunRecord) -> None:
    """Raise if the run is final."""
    if record.sealed:
        why = _WHY_SEALED.get(record.kind, "A prune has made it final.")
        raise IngestError(f"Run {record.id} cannot be rolled back or restored. {why}")


def by_writer(connection: Connection, seqs: Iterable[int]) -> dict[str, BitMap]:
    """Group places in the replay by their runs' writers."""
    found: dict[str, BitMap] = defaultdict(BitMap)
    for writer, seq in sorted(fetch_among(connection, _WRITERS, seqs)):
        found[writer].add(seq)
    return dict(found)


def _live_among(connection: Connection, seqs: BitMap) -> BitMap:
    timeline = Timeline(connection)
    return seqs & BitMap().union(*(timeline[name].all for name in by_writer(connection, seqs)))


def _rolled_back_with(connection: Connection, seqs: BitMap, target: RunRecord) -> BitMap:
    """Return these runs, and the later ones whose last switch was the same rollback as theirs."""
    if not seqs:
        return seqs
    last = select(switch.c.target, func.max(switch.c.seq)).where(switch.c.target >= seqs.min())
    switched = {seq: by for seq, by in connection.execute(last.group_by(switch.c.target))}  # noqa: C416
    rollbacks = {switched[seq] for seq in seqs}
    found = BitMap(seq for seq, by in switched.items() if by in rollbacks)
    return found if target.kind == PROJECT else by_writer(connection, found)[target.writer]


def _after_project(connection: Connection, run_id: str, *, with_monitors: bool) -> BitMap:
    """Return the later live runs of a project's pipelines, also of those that failed this time.

    `with_monitors` adds the monitors' runs that judged those.
    """
    parts = select(run.c.writer, run.c.number).filter_by(project_run=run_id, kind="run")
    later = BitMap()
    for writer, number in connection.execute(parts).all():
        after = select(run.c.seq).where(run.c.writer == writer, run.c.number > number, run.c.live)
        later.update(connection.scalars(after.where(run.c.kind.not_in(SWITCH_KINDS))))
    if with_monitors:
        ids = {id for (id,) in fetch_among(connection, _PROJECT_RUNS, later)}
        later.update(seq for (seq,) in fetch_among(connection, _LIVE_PARTS, ids))
    return later
