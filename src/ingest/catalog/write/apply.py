"""`apply`, which every run, push, edit, delete and rollback goes through to take effect."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import chain
from typing import NamedTuple, Self

from pyroaring import BitMap
from sqlalchemy import Connection, select

from ingest.catalog.feed.notes import note_new_series
from ingest.catalog.feed.sensitive import note_sensitive_columns
from ingest.catalog.index.current import Current, by_urn
from ingest.catalog.index.graph import references_to
from ingest.catalog.index.writer import Indexer
from ingest.catalog.replay.checkpoint import checkpoint_of, digests_by_aspect
from ingest.catalog.replay.deleted import unless_about_nothing, without_targets
from ingest.catalog.replay.diff import EntityChange, Snapshot, compare
from ingest.catalog.replay.fold import Folded
from ingest.catalog.replay.history import Past
from ingest.catalog.replay.moves import Move
from ingest.catalog.replay.statement import LiveRuns
from ingest.catalog.store.bodies import Bodies, Staged, canonical
from ingest.catalog.store.bulk import chunks, delete_rows, fetch_among, insert_rows
from ingest.catalog.store.listed import crossing_horizon, save_listing
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.moves import load_moves, save_moves
from ingest.catalog.store.past import drop_checkpoints, save_checkpoints
from ingest.catalog.store.series import recent_uses, with_renamed
from ingest.catalog.store.tables import deletion, hides_references, purge, version
from ingest.catalog.write.forwarding import ended_by_run, with_other_ends
from ingest.catalog.write.refold import Replayer, Statements, load_purges, with_hidden_references

REFOLD_CHUNK = 200
"""Entities whose bodies are held in memory together."""
CHECKPOINT_AFTER = 5
"""An entity gets a checkpoint once so many statements have followed their writers' first ones."""

_ABSENT = Snapshot()
_HARD_DELETED = "SELECT DISTINCT urn FROM deletion WHERE kind = 'hard' AND urn"


@dataclass(frozen=True)
class Update:
    """Describes a run to `apply`. Its statements, points and deletions are stored by then."""

    seq: int
    """The run's place in the replay."""
    writer: str
    live_runs: LiveRuns
    """The writer's live runs from now on."""
    urns: Iterable[str]
    """The entities that the run affects directly, each once. Without `statements`, a collection.
    One that is no collection may leave out those of which the run only repeats something."""
    used: Iterable[str] = ()
    """The entities whose usage values or test results may have changed."""
    statements: Statements | None = None
    """Those of a source's run or a push. In a dry run they are not stored."""
    alters: int | None = None
    """The earliest run whose effect on `urns` this one alters, as a rollback does. 0 is all."""
    moves: Sequence[Move] = ()
    """The renames that are part of the run. `apply` stores them."""
    others: Mapping[str, LiveRuns] = field(default_factory=dict)
    """The live runs from now on of the other writers, if a rollback switches several."""


class Refolded(NamedTuple):
    """Holds one entity that `apply` has replayed, for a caller that wants to check it."""

    urn: str
    past: Past
    state: Folded
    change: EntityChange | None


@dataclass
class Applied:
    """Holds what a run has changed."""

    changes: list[EntityChange] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    """Of the changes, by their verbs."""


class Batch:
    """Holds what the updates of one transaction share. Leaving it writes the index, once for all.

    In a dry run nothing is written. `staged` returns the text of a body that is not stored yet.
    """

    def __init__(
        self,
        connection: Connection,
        staged: Staged = lambda _: {},
        *,
        dry_run: bool = False,
    ) -> None:
        self.connection, self.dry_run = connection, dry_run
        self.timeline = Timeline(connection)
        self.bodies = Bodies(connection, staged)
        self.purges = load_purges(connection)
        self.moves = load_moves(connection, self.timeline)
        self.indexer = Indexer(connection, self.bodies, self.timeline)
        self.noted_seqs: list[int] = []
        """The runs whose newly sensitive columns the feed is to tell of."""
        self.changed_moves: list[Move] = []
        self.used: set[str] = set()
        """The entities whose uses are to be counted again."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            for urns in chunks(sorted(self.used)):
                self.indexer.save_uses(recent_uses(self.connection, urns, self.timeline))
            changed = self.indexer.flush()
            if seqs := self.noted_seqs:
                moves = self.changed_moves
                note_sensitive_columns(self.connection, self.bodies, changed, seqs, moves)


def apply(
    batch: Batch,
    update: Update,
    *,
    detailed: int = 0,
    only_counts: bool = False,
    inspect: Callable[[Refolded], None] = lambda _: None,
) -> Applied:
    """Replay the entities that a run affects, update all that is derived, and return the changes.

    The first `detailed` changes come with their events. With `only_counts` the changes are not
    kept, so that memory stays flat. `inspect` is given each replayed entity, and may raise.
    """
    after = {update.writer: update.live_runs, **update.others}
    before = {writer: batch.timeline[writer] for writer in after}
    batch.timeline.update(after)
    applier, result = _Applier(batch, update, detailed), Applied()
    moved = applier.update_moves(before)
    referrers, stripped = applier.update_purges(moved)
    horizons = ((writer, before[writer].horizon, after[writer].horizon) for writer in after)
    aged = (urn for each in horizons for urn in crossing_horizon(batch.connection, *each))
    others = dict.fromkeys([*referrers, *aged, *moved])

    def affected() -> Iterator[str]:
        renamed = set[str]()
        for urns in chunks(update.urns, REFOLD_CHUNK):
            renamed |= batch.moves.renamed(urns)
            for urn in urns:
                others.pop(urn, None)
                stripped.pop(urn, None)
                yield urn
        # What is said of an old name may belong to a later one.
        yield from others | dict.fromkeys(sorted(batch.moves.later_names(renamed) - renamed))

    def collect(changes: list[EntityChange]) -> None:
        result.counts.update(change.verb for change in changes)
        if not only_counts:
            result.changes += changes

    for urns in chunks(affected(), REFOLD_CHUNK):
        collect(applier.refold(urns, inspect))
    for urns in chunks(sorted(stripped), REFOLD_CHUNK):
        collect(applier.hide_references({urn: stripped[urn] for urn in urns}))
    if not batch.dry_run:
        batch.used.update(with_renamed(batch.moves, update.used, moved))
    if update.statements and not batch.dry_run:
        note_new_series(batch.connection, update.seq, update.writer)
    # A prune, an upgrade or a person's move only restates what the catalog had.
    if not (batch.dry_run or update.alters == 0 or (update.moves and not update.statements)):
        batch.noted_seqs.append(update.seq)
    return result


def to_replay_if_repeated(
    batch: Batch, deleted: Collection[str], since: int
) -> Collection[str] | None:
    """Return the entities of which a statement may do more than in a run at `since`; None is all.

    `deleted` has those that people have deleted since then.
    """
    moves = batch.moves
    if moves.changed > since:
        ends = (move.until for urn in {m.old for m in moves.live} for move in moves.out_of(urn))
        if any(until and until > since for until in ends):
            # Whatever gives a name that something else has taken now means something else.
            return None
    hiding = with_hidden_references(batch.connection) if deleted else ()
    return moves.earlier_names([*deleted, *hiding])


class _Applier:
    """Carries out the steps of one `apply`."""

    def __init__(self, batch: Batch, update: Update, detailed: int) -> None:
        self._batch, self._update, self._detailed = batch, update, detailed
        self._connection, self._bodies = batch.connection, batch.bodies
        self._may_have_dependents = bool(batch.purges or batch.moves or update.alters == 0)
        self._replayer = Replayer(
            batch.connection,
            batch.timeline,
            batch.bodies,
            batch.purges,
            batch.moves,
            before=update.seq if update.alters is None else update.alters,
            newest=(update.seq, update.writer, update.statements) if update.statements else None,
        )

    def update_moves(self, before: Mapping[str, LiveRuns]) -> list[str]:
        """Find the moves that begin, end or are switched, and return the entities they affect.

        `before` has the writers' live runs without this update.
        """
        batch, update, moves = self._batch, self._update, self._batch.moves
        changed = [*update.moves, *(self._altered_moves(before) if moves else ())]
        if not changed:
            return []
        stamped = {move[:3]: move._replace(changed=update.seq) for move in changed}
        if not batch.dry_run:
            save_moves(self._connection, stamped.values())
        moves.update(stamped.values())
        batch.changed_moves += stamped.values()
        names = moves.connected(urn for m in changed if not m.pending for urn in (m.old, m.new))
        # No edge leads to a reference that is hidden by a hard delete, or by a routed edit.
        may_return = update.alters is not None or not names.isdisjoint(batch.purges)
        names.update(each.source for each in references_to(self._connection, [*names]))
        return sorted(names.union(with_hidden_references(self._connection) if may_return else ()))

    def _altered_moves(self, before: Mapping[str, LiveRuns]) -> list[Move]:
        """Return the stored moves that the run switches, or gives another `until`."""
        update, moves = self._update, self._batch.moves
        if not (update.statements or update.alters):
            return []
        if isinstance(update.urns, Collection):
            moves.prefetch(update.urns)
            named = [move for urn in update.urns for move in moves.naming(urn) if move.old == urn]
        else:
            named = moves.rows
        if update.statements:
            return ended_by_run(named, update.seq, update.statements, self._bodies)
        switched = (runs.all ^ self._batch.timeline[writer].all for writer, runs in before.items())
        seqs, first = BitMap().union(*switched), update.alters or 0
        recent = moves.rows if first <= moves.changed else ()
        return [move for move in recent if move.seq in seqs] + with_other_ends(
            self._connection, named, first, self._replayer.load, self._batch.timeline, self._bodies
        )

    def update_purges(self, moved: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
        """Find the hard deletes that begin or end, and return the entities that refer to those.

        First come those that need a replay. If this very run deletes, none does: they come second,
        each with its aspects that hold such a reference.
        """
        purges, begun, ended = self._batch.purges, dict[str, int](), list[str]()
        for urns in chunks(self._purge_candidates(moved)):
            for urn, past in self._replayer.load(urns).items():
                seq = self._replayer.fold(urn, past).purged_at
                if seq != purges.get(urn, 0):
                    if purges.pop(urn, None):
                        ended.append(urn)
                    if seq:
                        begun[urn] = seq
        purges.update(begun)
        if not self._batch.dry_run:
            delete_rows(self._connection, purge, [(urn,) for urn in ended])
            insert_rows(self._connection, purge, begun.items())
        hiding = with_hidden_references(self._connection) if ended else ()
        referring: dict[str, list[str]] = {}
        for reference in references_to(self._connection, begun):
            referring.setdefault(reference.source, []).append(reference.aspect)
        if self._update.seq in begun.values():
            return [urn for urn in hiding if urn not in referring], referring
        return [*hiding, *referring], {}

    def refold(
        self, urns: Sequence[str], inspect: Callable[[Refolded], None]
    ) -> list[EntityChange]:
        """Replay these entities, and store what follows from their new states."""
        pasts = self._replayer.load(urns)
        self._replayer.prefetch(pasts.values())
        states = {urn: self._replayer.fold(urn, past) for urn, past in pasts.items()}
        current = by_urn(self._connection, urns)
        snapshots = {urn: Snapshot(state.aspects, state.removed) for urn, state in states.items()}
        changes = self._compare(_snapshots(current), snapshots)
        for urn, state in states.items():
            inspect(Refolded(urn, pasts[urn], state, changes.get(urn)))
        if not self._batch.dry_run:
            self._save_listing(pasts, states)
            self._save_checkpoints(pasts, states)
            if self._may_have_dependents:
                cleared = [(urn,) for urn, state in states.items() if not state.depends_on_others]
                delete_rows(self._connection, hides_references, cleared)
        hiding = [urn for urn, state in states.items() if state.depends_on_others]
        self._save({urn: snapshots[urn] for urn in changes}, current, hiding)
        return [*changes.values()]

    def hide_references(self, referring: Mapping[str, list[str]]) -> list[EntityChange]:
        """Take the references to what this run hard-deletes out of these entities' aspects.

        No run is later than this one, so their present state gives what a replay would.
        """
        current, after = by_urn(self._connection, referring), {}
        before = _snapshots(current)
        self._bodies.fetch(
            before[urn].aspects[name] for urn, names in referring.items() for name in names
        )
        strip = lru_cache(None)(partial(without_targets, gone=self._deleted, bodies=self._bodies))
        for urn, (digests, removed) in before.items():
            aspects = dict(digests)
            for name in {*referring[urn]}:
                if left := strip(name, aspects.pop(name)):
                    aspects[name] = left
            aspects = unless_about_nothing(aspects, digests, self._bodies)
            after[urn] = Snapshot(aspects, removed and bool(aspects))
        changes = self._compare(before, after)
        self._save({urn: after[urn] for urn in changes}, current, referring)
        return [*changes.values()]

    @cached_property
    def _deleted(self) -> set[str]:
        return {urn for urn, seq in self._batch.purges.items() if seq == self._update.seq}

    @cached_property
    def _ever_deleted(self) -> set[str]:
        return set(self._connection.scalars(select(deletion.c.urn).filter_by(kind="hard")))

    def _purge_candidates(self, moved: Sequence[str]) -> list[str]:
        """Return the entities whose hard delete may begin or end."""
        moves, purges = self._batch.moves, self._batch.purges
        if statements := self._update.statements:
            earlier = chunks(moves.earlier_names(purges))
            named = moves.later_names(urn for urns in earlier for urn in statements(urns))
        else:
            named = moves.later_names(self._update.urns)
        rows = fetch_among(self._connection, _HARD_DELETED, named.union(moved))
        return sorted(urn for (urn,) in rows)

    def _compare(
        self, before: Mapping[str, Snapshot], after: Mapping[str, Snapshot]
    ) -> dict[str, EntityChange]:
        changes = {}
        for urn, state in after.items():
            bodies = self._bodies if self._detailed > 0 else None
            if change := compare(urn, before.get(urn, _ABSENT), state, bodies):
                changes[urn] = change
                self._detailed -= 1
        return changes

    def _save(
        self, changed: Mapping[str, Snapshot], current: Mapping[str, Current], hiding: Iterable[str]
    ) -> None:
        """Store the new versions and index them, and forget the bodies that the replay has made."""
        if not self._batch.dry_run:
            rows = (
                (urn, self._update.seq, canonical(aspects).decode(), removed, None)
                for urn, (aspects, removed) in changed.items()
            )
            insert_rows(self._connection, version, rows)
            insert_rows(self._connection, hides_references, [(urn,) for urn in hiding], "keep")
            self._batch.indexer.save(changed, current)
            self._bodies.keep(chain.from_iterable(s.aspects.values() for s in changed.values()))
        self._bodies.release()

    def _save_listing(self, pasts: Mapping[str, Past], states: Mapping[str, Folded]) -> None:
        writers = {self._update.writer, *self._update.others}
        # Only through a delete, a rename or a move does one writer's run affect what another lists.
        if (
            self._update.alters == 0
            or any(past.deletions for past in pasts.values())
            or any(map(_was_renamed, states.values()))
            or self._batch.moves.renamed(states)
        ):
            writers.update(writer for state in states.values() for writer in state.listings)
        for writer in writers:
            listings = {urn: state.listings.get(writer) for urn, state in states.items()}
            save_listing(self._connection, writer, listings)

    def _save_checkpoints(self, pasts: Mapping[str, Past], states: Mapping[str, Folded]) -> None:
        if self._update.alters is not None:
            drop_checkpoints(self._connection, [*states], self._update.alters)
        made = {
            urn: checkpoint_of(
                state,
                self._update.seq,
                pasts[urn].checkpoint.number + 1,
                self._batch.timeline,
                self._bodies,
                self._ever_deleted,
            )
            for urn, state in states.items()
            if state.replayed >= CHECKPOINT_AFTER
        }
        save_checkpoints(self._connection, made)
        self._bodies.keep(digest for each in made.values() for _, digest in digests_by_aspect(each))


def _snapshots(rows: Mapping[str, Current]) -> dict[str, Snapshot]:
    return {urn: Snapshot(row.digests, row.removed) for urn, row in rows.items()}


def _was_renamed(state: Folded) -> bool:
    return len(state.spans) > 1 and any(
        span.statement.inherits for spans in state.spans.values() for span in spans
    )
