"""Replaying entities from what the catalog stores. Nothing here writes."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from sqlalchemy import Connection, select

from ingest.catalog.replay.fold import Folded, fold
from ingest.catalog.replay.history import Past
from ingest.catalog.replay.statement import Span, decode_statement
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import fetch_rows
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.past import load_pasts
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
    """Return the entities whose references to hard-deleted ones are hidden."""
    return connection.scalars(select(hides_references.c.urn)).all()


def fold_stored(connection: Connection, urn: str) -> tuple[Folded, Bodies]:
    """Replay one entity as it is stored. The bodies include those that the replay has made."""
    bodies = Bodies(connection)
    replayer = Replayer(connection, Timeline(connection), bodies, load_purges(connection))
    return replayer.fold(urn, replayer.load([urn])[urn]), bodies


class Replayer:
    """Loads entities' histories and folds them, starting at a checkpoint wherever one will do.

    It uses only checkpoints that precede the run at `before`. `newest` is the place, the writer and
    the statements of the newest run, which need not be stored.
    """

    def __init__(
        self,
        connection: Connection,
        timeline: Timeline,
        bodies: Bodies,
        purges: Mapping[str, int] | None = None,
        *,
        before: int = LATEST,
        newest: tuple[int, str, Statements] | None = None,
    ) -> None:
        self._connection, self._timeline, self._bodies = connection, timeline, bodies
        self._purges, self._before, self._newest = purges, before, newest

    def load(self, urns: Sequence[str], *, whole: bool = False) -> dict[str, Past]:
        """Return these entities' histories. The newest run has a span of its own in each."""
        pasts = load_pasts(self._connection, urns, 0 if whole else self._before)
        if self._newest:
            seq, writer, statements = self._newest
            texts = statements(urns)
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
        if not past.is_sufficient(live_runs):
            past = self.load([urn], whole=True)[urn]
        return fold(urn, past, live_runs, self._bodies, self._purges)
