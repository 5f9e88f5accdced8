"""Replaying entities from what the catalog stores. Nothing here writes."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from sqlalchemy import Connection, select

from ingest.catalog.replay.fold import Folded, Listing, fold
from ingest.catalog.replay.history import Past
from ingest.catalog.replay.moves import Moves
from ingest.catalog.replay.routing import Router
from ingest.catalog.replay.statement import Span, decode_statement
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import fetch_rows
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.moves import load_moves
from ingest.catalog.store.past import load_pasts, load_since
from ingest.catalog.store.tables import hides_references

EVERY_CHANGE = 2**63
"""As `detailed`, it asks for the events of all changes."""
LATEST = 2**31 - 1
"""A place in the replay after every run."""

Statements = Callable[[Sequence[str]], Mapping[str, str]]
"""Returns a run's encoded statements about those of the given entities that it has any for."""


def load_purges(connection: Connection) -> dict[str, int]:
    """Return the entities that are hard-deleted, each with the run that did it."""
    return dict(fetch_rows(connection, "SELECT urn, seq FROM purge"))


def with_hidden_references(connection: Connection) -> Sequence[str]:
    """Return the entities whose state a hard delete or a move of another has changed."""
    return connection.scalars(select(hides_references.c.urn)).all()


def fold_stored(connection: Connection, urn: str, *, whole: bool = False) -> tuple[Folded, Bodies]:
    """Replay one entity as it is stored, and with `whole` from the start of its history.

    The bodies include those that the replay has made.
    """
    bodies, timeline = Bodies(connection), Timeline(connection)
    moves = load_moves(connection, timeline)
    replayer = Replayer(connection, timeline, bodies, load_purges(connection), moves)
    return replayer.fold(urn, replayer.load([urn], whole=whole)[urn]), bodies


class Replayer:
    """Loads entities' histories and folds them, starting at a checkpoint wherever one will do.

    It uses only checkpoints that precede the run at `before`. `newest` is the place, the writer and
    the statements of the newest run, which need not be stored. Without `moves`, an entity has what
    was said under its own name.
    """

    def __init__(
        self,
        connection: Connection,
        timeline: Timeline,
        bodies: Bodies,
        purges: Mapping[str, int] | None = None,
        moves: Moves | None = None,
        *,
        before: int = LATEST,
        newest: tuple[int, str, Statements] | None = None,
    ) -> None:
        self._connection, self._timeline, self._bodies = connection, timeline, bodies
        self._purges, self._before, self._newest = purges, before, newest
        self._router = Router(Moves() if moves is None else moves, timeline, bodies)

    def load(self, urns: Sequence[str], *, whole: bool = False) -> dict[str, Past]:
        """Return these entities' histories. The newest run has a span of its own in each."""
        self._router.moves.prefetch(urns)
        pasts = load_pasts(self._connection, urns, 0 if whole else self._before)
        return self._with_newest(pasts)

    def _with_newest(self, pasts: dict[str, Past]) -> dict[str, Past]:
        if self._newest:
            seq, writer, statements = self._newest
            texts = statements([*pasts])
            for urn, past in pasts.items():
                spans = past.spans[writer]
                if spans and spans[-1].since == seq:
                    continue
                if spans and (spans[-1].until or LATEST) > seq:
                    spans[-1] = spans[-1]._replace(until=seq)
                if urn in texts:
                    spans.append(Span(seq, None, decode_statement(texts[urn])))
        return pasts

    def prefetch(self, pasts: Iterable[Past]) -> None:
        """Fetch at once what folding these is likely to read, which saves a round trip for each."""
        digests: list[str] = []
        for past in pasts:
            latest = (span for spans in past.spans.values() for span in spans[-2:])
            digests += (digest for span in latest for digest in span.statement.digests())
            digests += (s.seen.body for w in past.checkpoint.writers.values() for s in w.sightings)
        self._bodies.fetch(digests)

    def fold(self, urn: str, past: Past, timeline: Timeline | None = None) -> Folded:
        """Return the entity's state, by default with the runs that are live."""
        live_runs = self._timeline if timeline is None else timeline
        router, moves = self._router, self._router.moves
        if not moves:
            past = _as_stated(past)
        if not (_as_stated(past).is_sufficient(live_runs) and router.can_resume(urn, past)):
            past = self.load([urn], whole=True)[urn]
        if not moves:
            return fold(urn, past, live_runs, self._bodies, self._purges)
        pasts = {urn: past}
        if earlier := sorted(moves.earlier_names([urn]) - {urn}):
            pasts |= self._with_newest(load_since(self._connection, earlier, past.checkpoint.seq))
        routed = router.route(urn, pasts)
        others = (pasts[name] for name in earlier)
        if not all(each.is_sufficient(live_runs) for each in (routed, *others)):
            return self.fold(urn, self.load([urn], whole=True)[urn], timeline)
        state = fold(urn, routed, live_runs, self._bodies, self._purges)
        if moves.renamed([urn]):
            self._list_as_stated(urn, _as_stated(past), state, live_runs)
        return state

    def _list_as_stated(self, urn: str, past: Past, state: Folded, live_runs: Timeline) -> None:
        """Make the listings say what writers gave under this name, to compare their next runs."""
        state.stated = noting = fold(urn, past, live_runs, self._bodies)
        if self._router.is_deleted_old_name(urn, past):
            # Notes that have moved on outlast a delete of the name, until their writer drops them.
            noting = fold(urn, past._replace(deletions=[]), live_runs, self._bodies)
        for writer in state.stated.listings.keys() | state.listings.keys():
            own, ages, notes = (
                each.listings.get(writer, Listing()) for each in (state.stated, state, noting)
            )
            state.listings[writer] = own._replace(
                noted=notes.noted,
                scope=own.scope or notes.scope,
                oldest=ages.oldest,
                expired=ages.expired,
            )


def _as_stated(past: Past) -> Past:
    """Return the history with the checkpoint of just what was said under the entity's name."""
    return past._replace(checkpoint=stated) if (stated := past.checkpoint.stated) else past
