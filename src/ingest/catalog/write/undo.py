"""Rollback and restore: switch runs off or on, and replay the entities that they touch."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from pyroaring import BitMap
from sqlalchemy import Column, Connection, func, insert, select, update

from ingest.api.errors import IngestError
from ingest.catalog.read.renamed_changes import RenamedChanges
from ingest.catalog.replay.diff import EntityChange, changed_keys, count_changes
from ingest.catalog.store import runs, tables
from ingest.catalog.store.bulk import chunks, fetch_among
from ingest.catalog.store.database import Database
from ingest.catalog.store.live import SWITCH_KINDS, Timeline, save_live_runs
from ingest.catalog.store.past import rows_of_runs
from ingest.catalog.store.renamed import moves_switched
from ingest.catalog.store.runs import RunRecord
from ingest.catalog.store.series import visible_points
from ingest.catalog.write.apply import Batch, Refolded, Update, apply
from ingest.catalog.write.refold import Replayer
from ingest.model import Json

_RUN_IDS = "SELECT DISTINCT id FROM run WHERE seq"
_DELETED = "SELECT urn FROM deletion WHERE seq"
_WHY_SEALED = {
    "prune": "A prune cannot be undone.",
    "model": "A change to the model is undone with `ingest model add` or `ingest model remove`.",
}


@dataclass
class Switch:
    """Says what a rollback or restore does."""

    runs: list[RunRecord]
    """Empty if the run is already as asked."""
    live: bool
    id: str | None = field(default=None, compare=False)
    """Its own run id, once it is saved."""
    changes: list[EntityChange] = field(default_factory=list)
    series_values: int = 0
    later_runs: int = 0
    """Live runs of the same writer that come after, and stay."""
    repeated: int = 0
    """Values of the rolled-back run that stay because one of `later_runs` repeated them."""
    counts: dict[str, int] = field(default_factory=dict)
    """Of `changes`, by their verbs."""
    renames: list[Json] = field(default_factory=list)
    """The moves of curation that it makes, as a run's report lists them."""


def switch_run(
    database: Database,
    run_id: str,
    *,
    live: bool,
    and_later: bool = False,
    dry_run: bool = False,
    detailed: int = 0,
    by: str | None = None,
) -> Switch:
    """Roll a run back (`live=False`) or restore it. The run may be a rollback or a restore.

    The first `detailed` changes come with their events.
    """
    with database.reading() as connection:
        target = runs.find_run(database, connection, run_id)
        if target.seq is None:
            raise IngestError(f"Run {target.id} ({target.status}) has published nothing to undo.")
        if dry_run:
            switcher = _Switcher(database, connection, run_id, live, and_later)
            return switcher.carry_out(detailed, save=False)
        former = select(tables.run.c.former_writer).filter_by(id=run_id)
        writers = {target.writer, connection.scalar(former) or target.writer}
    # A run under way has read state that this would take from under it.
    with holding(database, writers) as connection:
        return _Switcher(database, connection, run_id, live, and_later).carry_out(detailed, by=by)


@contextmanager
def holding(database: Database, writers: Iterable[str]) -> Iterator[Connection]:
    """Give a write transaction during which these pipelines have no run under way."""
    pipelines = sorted(name for name in writers if not name.startswith(runs.PERSON))
    with ExitStack() as stack:
        for name in pipelines:
            stack.enter_context(database.lock(name))
        with database.writing() as connection:
            for name in pipelines:
                runs.take_over(connection, name)
            yield connection


def _refuse_sealed(record: RunRecord) -> None:
    if record.sealed:
        why = _WHY_SEALED.get(record.kind, "A prune has made it final.")
        raise IngestError(f"Run {record.id} cannot be rolled back or restored. {why}")


class _Switcher:
    """Chooses the runs that a rollback or restore switches, and applies that."""

    def __init__(
        self, database: Database, connection: Connection, run_id: str, live: bool, and_later: bool
    ) -> None:
        self._database = database
        self._connection = connection
        self._live = live
        target = runs.find_run(database, connection, run_id)
        _refuse_sealed(target)
        self._writer = target.writer
        self._now = Timeline(connection)
        first, own = target.seq or 0, BitMap(runs.seqs_of(connection, run_id))
        alive = self._now[self._writer].all
        onward = alive - BitMap(range(first))
        self._later = onward - own
        if target.kind in SWITCH_KINDS:
            self._live = (target.kind == "restore") == live
            targets = select(tables.switch.c.target).where(tables.switch.c.seq == first)
            switched = BitMap(connection.scalars(targets))
            self._seqs = switched - alive if self._live else switched & alive
            self._later = BitMap()
        elif target.live == live:
            self._seqs = BitMap() if live or not and_later else self._later
        elif live:
            self._seqs = self._rolled_back_with(first)
        else:
            self._seqs = onward if and_later else onward & own
        # A person's later runs are edits and deletes of their own, which repeat nothing.
        if live or and_later or self._writer.startswith(runs.PERSON):
            self._later = BitMap()

    def carry_out(self, detailed: int, *, save: bool = True, by: str | None = None) -> Switch:
        connection, writer = self._connection, self._writer
        records = runs.records_at(self._database, connection, self._seqs)
        result = Switch(records, self._live, counts=count_changes(()))
        if not records:
            return result
        for record in records:
            _refuse_sealed(record)
        result.later_runs = len({*fetch_among(connection, _RUN_IDS, self._later)})
        seq, first = runs.next_seq(connection), self._seqs.min()
        after = self._supposing(self._seqs, self._live)
        # A value is owed to a repeat if it is as it would be with this run and without the later
        # ones, and not as it would be without any of them.
        without_later = [
            self._supposing(seqs, False)
            for seqs in ((self._later, self._seqs | self._later) if self._later else ())
        ]
        deleted = {urn for (urn,) in fetch_among(connection, _DELETED, self._seqs)}
        used = self._compare_series(deleted, after, without_later, result)
        touched = deleted | self._touched(sweeps=any(record.sweeps for record in records))

        with Batch(connection, dry_run=not save) as batch:
            replayer = Replayer(
                connection, after, batch.bodies, batch.purges, batch.moves, before=first
            )
            moves = moves_switched(connection, self._seqs, live=self._live)
            renamed = RenamedChanges(connection, moves, batch.bodies)

            def inspect(entity: Refolded) -> None:
                renamed.see(entity.urn, entity.change, entity.state)
                if without_later:
                    urn, past = entity.urn, entity.past
                    own, bare = (replayer.fold(urn, past, t).aspects for t in without_later)
                    lost = changed_keys(own, entity.state.aspects)
                    result.repeated += len(changed_keys(own, bare).keys() - lost.keys())

            update = Update(seq, writer, after[writer], sorted(touched), used, alters=first)
            applied = apply(batch, update, detailed=detailed, inspect=inspect)
        changes = renamed.retell(applied.changes) if detailed else applied.changes
        result.changes = sorted(changes, key=lambda change: change.urn)
        result.counts = count_changes(applied.changes) | renamed.counts()
        result.renames = renamed.listed()
        if save:
            self._record(seq, result, by)
            save_live_runs(connection, writer, after[writer])
        return result

    def _compare_series(
        self, deleted: set[str], after: Timeline, without_later: Sequence[Timeline], result: Switch
    ) -> list[str]:
        """Count the time-series values that change or are repeated, and return who has changed."""
        point, changed = tables.point.c, set[str]()
        starts: dict[str, int] = {}
        aspects = set[str]()
        for urn, aspect, time in self._own_rows(point.urn, point.aspect, point.time):
            starts[urn] = min(time, starts.get(urn, time))
            aspects.add(aspect)
        for urns in chunks(sorted(deleted.union(starts))):
            start = min(starts[urn] for urn in urns) if deleted.isdisjoint(urns) else None
            names = None if start is None else aspects
            timelines = [self._now, after, *without_later]
            before, left, *others = (
                visible_points(self._connection, urns, t, names, start, follow=not names).items()
                for t in timelines
            )
            differing = {key for key, _ in before ^ left}
            result.series_values += len(differing)
            changed.update(key.urn for key in differing)
            if others:
                result.repeated += len((others[0] - others[1]) & left)
        return sorted(changed)

    def _supposing(self, seqs: BitMap, live: bool) -> Timeline:
        timeline = Timeline(self._connection)
        timeline[self._writer] = timeline.switched(self._writer, seqs, live=live)
        return timeline

    def _rolled_back_with(self, target: int) -> BitMap:
        """Return the run, and the later ones whose last switch was the same rollback as its own."""
        switch = tables.switch
        last = select(switch.c.target, func.max(switch.c.seq)).where(switch.c.target >= target)
        switched = {seq: by for seq, by in self._connection.execute(last.group_by(switch.c.target))}  # noqa: C416
        return BitMap(seq for seq, by in switched.items() if by == switched[target])

    def _own_rows(self, *columns: Column[Any]) -> Iterator[Any]:
        seqs = self._seqs
        return rows_of_runs(self._connection, self._writer, seqs.min(), seqs.max(), *columns)

    def _touched(self, *, sweeps: bool) -> set[str]:
        """Return the entities that the runs name, and those that they may have withdrawn."""
        connection, writer, named = self._connection, self._writer, tables.statement.c
        urns = {urn for (urn,) in self._own_rows(named.urn)}
        if sweeps:
            urns.update(connection.scalars(select(tables.listing.c.urn).filter_by(writer=writer)))
            # What it took over and has withdrawn since may never have been in its listing.
            renames = select(tables.run.c.seq).filter_by(writer=writer, kind="rename")
            for seq in connection.scalars(renames).all():
                taken_over = select(named.urn).filter_by(writer=writer, until=seq + 1)
                urns.update(connection.scalars(taken_over))
        return urns

    def _record(self, seq: int, result: Switch, by: str | None) -> None:
        connection, run = self._connection, tables.run
        kind = "restore" if self._live else "rollback"
        for seqs in chunks(self._seqs):
            connection.execute(update(run).where(run.c.seq.in_(seqs)).values(live=self._live))
        rows = [{"target": target, "seq": seq, "live": self._live} for target in self._seqs]
        connection.execute(insert(tables.switch), rows)
        ids = [record.id for record in result.runs]
        report = {
            "summary": f"{kind.capitalize()} of {', '.join(ids[:3])}{' and more' * (len(ids) > 3)}",
            "by": by,
            "runs": ids,
            "changes": result.counts,
        }
        result.id = runs.record_whole_run(connection, seq, self._writer, kind, report)
