"""Rollback and restore: switch runs off or on, and replay the entities that they touch."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from pyroaring import BitMap
from sqlalchemy import Column, Connection, insert, select, update

from ingest.api.errors import ConflictError, IngestError
from ingest.catalog.read.renamed_changes import RenamedChanges
from ingest.catalog.replay.diff import EntityChange, changed_keys, count_changes
from ingest.catalog.store import runs, tables
from ingest.catalog.store.bodies import canonical, digest_of
from ingest.catalog.store.bulk import chunks, fetch_among
from ingest.catalog.store.database import Database
from ingest.catalog.store.live import Timeline, save_live_runs
from ingest.catalog.store.past import rows_of_runs
from ingest.catalog.store.renamed import moves_switched
from ingest.catalog.store.runs import RunRecord
from ingest.catalog.store.series import visible_points
from ingest.catalog.write.apply import Batch, Refolded, Update, apply
from ingest.catalog.write.decisions import refuse_second_decision
from ingest.catalog.write.refold import Replayer
from ingest.catalog.write.switched import Chosen, by_writer, choose, refuse_sealed
from ingest.model import Json

_RUN_IDS = "SELECT DISTINCT id FROM run WHERE seq"
_DELETED = "SELECT urn FROM deletion WHERE seq"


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
    """Live runs of the same writers that come after, and stay."""
    repeated: int = 0
    """Values of the rolled-back run that stay because one of `later_runs` repeated them."""
    counts: dict[str, int] = field(default_factory=dict)
    """Of `changes`, by their verbs."""
    renames: list[Json] = field(default_factory=list)
    """The moves of curation that it makes, as a run's report lists them."""
    fingerprint: str = ""
    """Of its runs and its effect. Given as `expect`, it holds a switch to this preview."""


def switch_run(
    database: Database,
    run_id: str,
    *,
    live: bool,
    and_later: bool = False,
    dry_run: bool = False,
    detailed: int = 0,
    by: str | None = None,
    expect: str | None = None,
) -> Switch:
    """Roll a run back (`live=False`) or restore it, be it a project's, a rollback or a restore.

    The first `detailed` changes come with their events. With `expect`, a preview's fingerprint, it
    does what that preview showed, or else raises `ConflictError`.
    """
    with database.reading() as connection:
        chosen = choose(database, connection, run_id, live=live, and_later=and_later)
        if dry_run:
            return _Switcher(database, connection, chosen).carry_out(detailed, save=False)
    # A run under way has read state that this would take from under it.
    with holding(database, held := chosen.writers) as connection:
        chosen = choose(database, connection, run_id, live=live, and_later=and_later)
        if not all(name in held or name.startswith(runs.PERSON) for name in chosen.writers):
            raise IngestError(f"Run {run_id} is still under way. Nothing was changed.")
        return _Switcher(database, connection, chosen).carry_out(detailed, by=by, expect=expect)


def count_later_runs(database: Database, run_id: str) -> int:
    """Return how many live runs of a run's pipelines come after it."""
    with database.reading() as connection:
        later = choose(database, connection, run_id, live=False, and_later=False).later
        return _count_runs(connection, later)


def _count_runs(connection: Connection, seqs: BitMap) -> int:
    return len({*fetch_among(connection, _RUN_IDS, seqs)})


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


class _Switcher:
    """Applies a rollback or restore as one run, however many writers it switches."""

    def __init__(self, database: Database, connection: Connection, chosen: Chosen) -> None:
        self._database, self._connection = database, connection
        self._live, self._seqs, self._later = chosen.live, chosen.seqs, chosen.later
        self._by_writer = by_writer(connection, self._seqs)
        self._now = Timeline(connection)

    def carry_out(
        self, detailed: int, *, save: bool = True, by: str | None = None, expect: str | None = None
    ) -> Switch:
        connection = self._connection
        records = runs.records_at(self._database, connection, self._seqs)
        result = Switch(records, self._live, counts=count_changes(()))
        if not records:
            return result
        for record in records:
            refuse_sealed(record)
        if self._live:
            refuse_second_decision(connection, records)
        result.later_runs = _count_runs(connection, self._later)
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
        touched = deleted | self._touched({record.writer for record in records if record.sweeps})
        (writer, own), *others = ((name, after[name]) for name in self._by_writer)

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

            update = Update(
                seq, writer, own, sorted(touched), used, alters=first, others=dict(others)
            )
            applied = apply(batch, update, detailed=detailed, inspect=inspect)
            result.fingerprint = self._fingerprint(applied.changes, result.series_values)
            if expect not in (None, result.fingerprint):
                raise ConflictError(
                    "Other runs have come or gone since the preview, and this would now do "
                    "something else. Nothing was changed."
                )
        changes = renamed.retell(applied.changes) if detailed else applied.changes
        result.changes = sorted(changes, key=lambda change: change.urn)
        result.counts = count_changes(applied.changes) | renamed.counts()
        result.renames = renamed.listed()
        if save:
            self._record(seq, (by or runs.PERSON) if others else writer, result, by)
            for name in self._by_writer:
                save_live_runs(connection, name, after[name])
        return result

    def _fingerprint(self, changes: Iterable[EntityChange], series_values: int) -> str:
        effect = {change.urn: (change.verb, change.aspects) for change in changes}
        return digest_of(canonical([self._live, [*self._seqs], effect, series_values]))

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
        for writer, own in by_writer(self._connection, seqs).items():
            timeline[writer] = timeline.switched(writer, own, live=live)
        return timeline

    def _own_rows(self, *columns: Column[Any]) -> Iterator[Any]:
        for writer, seqs in self._by_writer.items():
            yield from rows_of_runs(self._connection, writer, seqs.min(), seqs.max(), *columns)

    def _touched(self, sweeping: Iterable[str]) -> set[str]:
        """Return the entities that the runs name, and what these writers may have withdrawn."""
        connection, named = self._connection, tables.statement.c
        urns = {urn for (urn,) in self._own_rows(named.urn)}
        for writer in sweeping:
            urns.update(connection.scalars(select(tables.listing.c.urn).filter_by(writer=writer)))
            # What it took over and has withdrawn since may never have been in its listing.
            renames = select(tables.run.c.seq).filter_by(writer=writer, kind="rename")
            for seq in connection.scalars(renames).all():
                taken_over = select(named.urn).filter_by(writer=writer, until=seq + 1)
                urns.update(connection.scalars(taken_over))
        return urns

    def _record(self, seq: int, writer: str, result: Switch, by: str | None) -> None:
        connection, run = self._connection, tables.run
        kind = "restore" if self._live else "rollback"
        for seqs in chunks(self._seqs):
            connection.execute(update(run).where(run.c.seq.in_(seqs)).values(live=self._live))
        rows = [{"target": target, "seq": seq, "live": self._live} for target in self._seqs]
        connection.execute(insert(tables.switch), rows)
        ids = [record.id for record in result.runs]
        what = ", ".join(ids[:3]) + " and more" * (len(ids) > 3)
        report: Json = {"by": by, "runs": ids, "changes": result.counts}
        if len(ids) == 1 and result.runs[0].writer.startswith(runs.PERSON):
            # With `urn`, a prune that erases the entity takes its name out of this summary too.
            said = result.runs[0].report
            what, report["urn"] = f"“{said.get('summary', what)}”", said.get("urn")
        report |= {"summary": f"{kind.capitalize()} of {what}", "notes": [*_notes(result)]}
        result.id = runs.record_whole_run(connection, seq, writer, kind, report)


def _notes(result: Switch) -> Iterator[str]:
    if result.repeated:
        remain = "remains" if result.repeated == 1 else "remain"
        yield f"{result.repeated:,} of its values {remain}, as later runs said the same."
    elif not (result.changes or result.series_values):
        yield "Nothing has changed, as other runs say the same or have replaced what it said."
