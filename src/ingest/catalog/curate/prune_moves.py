"""What a prune has to know of moves: whose the statements under a name are, and which moves go."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from sqlalchemy import Connection

from ingest.catalog.replay.deleted import Purges, named_since_delete
from ingest.catalog.replay.history import Past
from ingest.catalog.replay.moves import Move, Moves
from ingest.catalog.replay.pruning import lasting_state, rejoined, scrubbed
from ingest.catalog.replay.routing import Router
from ingest.catalog.replay.shares import Erasure, leaving
from ingest.catalog.replay.statement import Deletion, LiveRuns, Span, Statement
from ingest.catalog.store import tables
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import delete_rows, insert_rows
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.moves import load_moves, save_moves
from ingest.catalog.store.past import load_deletions, load_pasts
from ingest.model.links import Column


class MovePruner:
    """Follows the moves for one prune, which is to keep the history after the run at `baseline`.

    `then` has the runs that are live at the baseline, and `all_runs` all that there are.
    """

    def __init__(
        self,
        connection: Connection,
        bodies: Bodies,
        purges: Purges,
        baseline: int,
        then: Mapping[str, LiveRuns],
        all_runs: Mapping[str, LiveRuns],
    ) -> None:
        self._connection, self._bodies, self._purges = connection, bodies, purges
        self._baseline, self._then, self._all_runs = baseline, then, all_runs
        self._timeline = Timeline(connection)
        self.moves = load_moves(connection, self._timeline)
        rows = self.moves.rows
        settled = Moves(then)
        settled.update(rows)
        self._now = Router(self.moves, self._timeline, bodies)
        self._at_baseline = Router(settled, then, bodies)
        recent = (move for move in rows if move.seq > baseline and not move.pending)
        self._unsettled = self.moves.connected(move.old for move in recent)
        """The names in moves that can still be rolled back or restored."""
        self._deletions = load_deletions(connection, _names(rows))
        self.in_use: set[str] = set()
        """The entities to which an old name brings something that no delete has made void."""

    def concern(self, urn: str, past: Past) -> bool:
        """Return whether any move names the entity, or something that it refers to."""
        if not self.moves:
            return False
        return any(map(self.moves.naming, [urn, *self._now.named_in(*_statements(past))]))

    def erasure(self, urn: str, deletions: list[Deletion]) -> Erasure:
        """Return what hard deletes have done to the things that have had this name."""
        later = {name: self._deletions.get(name, []) for name in self.moves.later_names([urn])}
        return Erasure(self.moves, later | {urn: deletions}, self._timeline)

    def still_named(self, urn: str) -> set[str]:
        """Return the hard-deleted entities that this one has referred to since, by any name."""
        if not self._purges:
            return set()
        pasts = load_pasts(self._connection, sorted(self.moves.earlier_names([urn])))
        spans = self._now.route(urn, pasts, always=True).spans
        return named_since_delete(spans, self._all_runs, self._purges, self._bodies)

    def erased(self, urn: str, past: Past) -> dict[str, list[Span]]:
        """Return the spans under a name without what is hard-deleted, and references to that."""
        erasure, named = self.erasure(urn, past.deletions), dict[str, set[str]]()

        def cleaned(piece: Span) -> Span:
            seq, statement = piece.since, piece.statement
            bearer = self._bearer(urn, seq)
            home = urn if statement.lists else bearer
            if home not in named:
                named[home] = self.still_named(home)
            targets = {name: self._bearer(name, seq) for name in self._now.named_in(statement)}
            gone = {n for n, to in targets.items() if to in self._purges and to not in named[home]}
            return piece._replace(statement=scrubbed(statement, gone, self._bodies))

        spans = {}
        for writer, own in past.spans.items():
            pieces = map(cleaned, self._now.pieces(urn, own, erasure))
            spans[writer] = rejoined(pieces, self._all_runs[writer])
        for since, _, statement in (span for own in spans.values() for span in own):
            if (share := leaving(statement)).edits or statement.observed or not share.is_empty:
                self.in_use.update({self._bearer(urn, since)} - {urn})
        return spans

    def lasting(self, urn: str, past: Past) -> Callable[[Past], object] | None:
        """Return what tells whether two histories of a name are as good as each other.

        None says that this depends on a move which can still be switched.
        """
        if not self._unsettled.isdisjoint([urn, *self._now.named_in(*_statements(past))]):
            return None
        router, moves = self._at_baseline, self._at_baseline.moves
        sources = {name: moves.earlier_names([name]) for name in sorted(moves.later_names([urn]))}
        others = load_pasts(self._connection, sorted(set().union(*sources.values()) - {urn}))
        state = partial(lasting_state, runs=self._then, bodies=self._bodies, purges=self._purges)

        def states(trial: Past) -> object:
            pasts = others | {urn: trial}
            return state(urn, trial), [
                state(name, router.route(name, {each: pasts[each] for each in earlier}))
                for name, earlier in sources.items()
            ]

        return states

    def erased_before(self, urn: str, deletions: list[Deletion], now: int) -> int:
        """Return the run before which the name last stood for what is deleted under a later one."""
        erasure = self.erasure(urn, deletions)
        renames = (move for move in self.moves.out_of(urn) if not move.old_column)
        return max((m.until or now for m in renames if erasure.takes(m.new, m.seq)), default=0)

    def forget(self, erased: set[str]) -> tuple[set[str], set[str]]:
        """Drop the moves that lead to these entities, and those that can never be live again.

        Return the names in the moves that go, and in those that stay.
        """
        moves, kept, dropped, lost = self.moves, Moves(self._timeline), [], []
        for move in moves.rows:
            is_live = moves.is_live(move)
            is_dead = not is_live and move.seq <= self._baseline
            ends = {move.old, move.new}
            if is_live and not move.pending:
                ends = {self._bearer(move.new, move.seq)}
            if not is_dead and erased.isdisjoint(ends):
                kept.update([move])
                continue
            dropped.append(move)
            if not (is_dead or move.pending or move.old_column):
                lost.append((move.old, *Deletion(move.seq, move.writer, "soft")))
        delete_rows(self._connection, tables.move, [move[:3] for move in dropped])
        insert_rows(self._connection, tables.deletion, lost, "keep")
        # A move that goes may be all that has ended one that stays.
        for urn in sorted(_names(dropped)):
            reopened = {move[:3] for move in {*kept.out_of(urn)} - {*moves.out_of(urn)}}
            save_moves(self._connection, (m for m in moves.out_of(urn) if m[:3] in reopened))
        return _names(dropped), _names(kept.rows)

    def _bearer(self, urn: str, seq: int) -> str:
        return self.moves.follow(Column(urn, ""), seq).urn


def _names(moves: Iterable[Move]) -> set[str]:
    return {urn for move in moves for urn in (move.old, move.new)}


def _statements(past: Past) -> list[Statement]:
    return [span.statement for spans in past.spans.values() for span in spans]
