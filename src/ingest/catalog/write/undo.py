"""Rollback and restore: switch runs off or on, and replay the entities that they touch."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Connection, Table, func, insert, select, update

from ingest.api.errors import IngestError
from ingest.catalog.replay.diff import EntityChange, changed_keys, count_changes
from ingest.catalog.store import runs, tables
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.database import Database
from ingest.catalog.store.live import SWITCH_KINDS, Timeline, save_live_runs
from ingest.catalog.store.runs import RunRecord
from ingest.catalog.store.series import visible_points
from ingest.catalog.write.refold import REFOLD_CHUNK, Refolder

_WHY_SEALED = {
    "prune": "A prune cannot be undone.",
    "model": "A change to the model is undone with `ingest model add` or `ingest model remove`.",
}


@dataclass
class Switch:
    """What a rollback or restore does."""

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
    """A write transaction during which these pipelines have no run under way."""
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
        first, own = target.seq or 0, {*runs.seqs_of(connection, run_id)}
        onward = [seq for seq in self._now[self._writer].all if seq >= first]
        self._later = [seq for seq in onward if seq not in own]
        if target.kind in SWITCH_KINDS:
            self._live = (target.kind == "restore") == live
            switched = select(tables.switch.c.target).where(tables.switch.c.seq == first)
            alive = set(self._now[self._writer].all)
            self._seqs = sorted(
                s for s in connection.scalars(switched) if (s in alive) != self._live
            )
            self._later = []
        elif target.live == live:
            self._seqs = [] if live or not and_later else self._later
        elif live:
            self._seqs = self._rolled_back_with(first)
        else:
            self._seqs = [seq for seq in onward if and_later or seq in own]
        # A person's later runs are edits and deletes of their own, which repeat nothing.
        if live or and_later or self._writer.startswith(runs.PERSON):
            self._later = []

    def carry_out(self, detailed: int, *, save: bool = True, by: str | None = None) -> Switch:
        connection = self._connection
        result = Switch(
            runs.records_at(self._database, connection, self._seqs),
            self._live,
            counts=count_changes(()),
        )
        if not result.runs:
            return result
        for record in result.runs:
            _refuse_sealed(record)
        result.later_runs = len(runs.records_at(self._database, connection, self._later))
        seq = runs.next_seq(connection)
        after = self._supposing(self._seqs, self._live)
        # A value is owed to a repeat if it is as it would be with this run and without the later
        # ones, and not as it would be without any of them.
        only_this = self._supposing(self._later, False)
        neither = self._supposing(self._seqs + self._later, False)

        sweeps = any(record.sweeps for record in result.runs)
        ages = after[self._writer].horizon != self._now[self._writer].horizon
        deleted = {
            u for c in chunks(self._seqs) for u in self._deleted(tables.deletion.c.seq.in_(c))
        }
        said = self._ever_said() if ages else self._touched(tables.statement, sweeps=sweeps)
        touched = deleted.union(said)
        refolder = Refolder(connection, seq, after, save=save, detailed=detailed)
        reached = refolder.settle_purges(touched & self._deleted(tables.deletion.c.kind == "hard"))
        for urns in chunks(sorted(touched.union(reached)), REFOLD_CHUNK):
            pasts = refolder.load(urns)
            refolder.expect(pasts.values())
            states = {urn: refolder.fold(urn, pasts[urn]) for urn in urns}
            for urn in urns if self._later else ():
                own, bare = (
                    refolder.fold(urn, pasts[urn], t).aspects for t in (only_this, neither)
                )
                result.repeated += len(
                    changed_keys(own, bare).keys() - changed_keys(own, states[urn].aspects).keys()
                )
            result.changes += refolder.refold(states, None if deleted else self._writer)

        for urns in chunks(sorted(deleted.union(self._touched(tables.point, sweeps=False)))):
            before, left = (visible_points(connection, urns, t) for t in (self._now, after))
            differing = {key for key, _ in before.items() ^ left.items()}
            result.series_values += len(differing)
            refolder.count_uses(sorted({key.urn for key in differing}))
            if self._later:
                with_it, without = (
                    visible_points(connection, urns, t) for t in (only_this, neither)
                )
                result.repeated += len((with_it.items() - without.items()) & left.items())
        refolder.finish()
        result.counts = count_changes(result.changes)
        if save:
            self._record(seq, result, by)
            save_live_runs(connection, self._writer, after[self._writer])
        return result

    def _deleted(self, condition: ColumnElement[bool]) -> set[str]:
        return set(self._connection.scalars(select(tables.deletion.c.urn).where(condition)))

    def _supposing(self, seqs: Sequence[int], live: bool) -> Timeline:
        timeline = Timeline(self._connection)
        timeline[self._writer] = timeline.supposing(self._writer, dict.fromkeys(seqs, live))
        return timeline

    def _rolled_back_with(self, target: int) -> list[int]:
        """The run, and the later ones whose last switch was the same rollback as its own."""
        switch = tables.switch
        last = select(switch.c.target, func.max(switch.c.seq)).where(switch.c.target >= target)
        switched = {seq: by for seq, by in self._connection.execute(last.group_by(switch.c.target))}  # noqa: C416
        return sorted(seq for seq, by in switched.items() if by == switched[target])

    def _touched(self, table: Table, *, sweeps: bool) -> Sequence[str]:
        """A sweep bears on all that the writer said before, and not only on its own statements."""
        query = select(table.c.urn).distinct().order_by(table.c.urn)
        query = query.where(table.c.writer == self._writer, table.c.since <= self._seqs[-1])
        if not sweeps:
            query = query.where(table.c.until.is_(None) | (table.c.until > self._seqs[0]))
        return self._connection.scalars(query).all()

    def _ever_said(self) -> Sequence[str]:
        said = tables.statement.c
        query = select(said.urn).distinct().where(said.writer == self._writer).order_by(said.urn)
        return self._connection.scalars(query).all()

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
        result.id = runs.record_act(connection, seq, self._writer, kind, report)
