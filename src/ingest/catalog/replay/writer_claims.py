"""Each writer's claims on one entity, after a replay of its runs, renames and retirements. Pure."""

from collections.abc import Iterator, Mapping, Sequence

from ingest.catalog.replay.claim import BodyStore, Claim
from ingest.catalog.replay.deleted import Spans
from ingest.catalog.replay.history import Checkpoint, SavedWriter
from ingest.catalog.replay.observed import Sighting, sightings_in
from ingest.catalog.replay.statement import LiveRuns, Span, clipped, note_spans, own_spans


class WriterClaims:
    """What one writer says: as its own description, as notes, and as what its logs have seen."""

    def __init__(self, bodies: BodyStore, has_notes: bool, start: int = 0) -> None:
        """Without `has_notes`, it saves the time of replaying those."""
        self.own, self.notes, self.seen = Claim(bodies), Claim(bodies), Claim(bodies)
        self.sightings: list[Sighting] = []
        """All that `seen` is worked out from."""
        self.has_notes, self._replayed_to = has_notes, start

    def __iter__(self) -> Iterator[Claim]:
        return iter((self.own, self.notes, self.seen))

    def resume(self, saved: SavedWriter, seq: int) -> None:
        """Start from a checkpoint that includes the run at `seq`."""
        self.own.resume(saved.own)
        if saved.notes:
            self.notes.resume(saved.notes)
            self.has_notes = True
        self.sightings, self._replayed_to = [*saved.sightings], seq + 1

    def replay(self, spans: Sequence[Span], runs: LiveRuns, end: int | None = None) -> None:
        """Go on from where the last call stopped, up to but without the run at `end`."""
        start = self._replayed_to
        if end or (spans and spans[0].since < start):
            spans = clipped(spans, start, end)
        self.own.replay(own_spans(spans), runs, start, end)
        if self.has_notes:
            self.notes.replay(note_spans(spans), runs, start, end)
        self.sightings += sightings_in(spans, runs)
        self._replayed_to = end or 0

    def inherit(self, former: "WriterClaims", scope: str | None) -> None:
        self.own.inherit(former.own, scope)
        self.notes.inherit(former.notes, scope)
        self.sightings[:0] = former.sightings


def replay_writers(
    spans: Spans, live_runs: Mapping[str, LiveRuns], bodies: BodyStore, start: Checkpoint
) -> dict[str, WriterClaims]:
    """Replay the spans that follow a checkpoint, and return the claims in order of writer."""
    turns = [
        (span.since, writer, span.statement)
        for writer, own in spans.items()
        for span in own
        if span.statement.inherits or span.statement.retires
        if span.since in live_runs[writer].all
    ]
    noting = {writer for writer, own in spans.items() if any(s.statement.notes for s in own)}
    if noting and turns:
        noting.update(spans)
    claims = {writer: WriterClaims(bodies, writer in noting) for writer in sorted(spans)}
    for writer, saved in start.writers.items():
        claims[writer].resume(saved, start.seq)
    for seq, writer, said in sorted(turns, key=lambda turn: turn[0]):
        leaving = said.inherits or writer
        if leaving not in claims:
            continue
        for name in {writer, leaving}:
            claims[name].replay(spans[name], live_runs[name], seq)
        before, claims[leaving] = claims[leaving], WriterClaims(bodies, leaving in noting, seq)
        if said.inherits:
            claims[writer].inherit(before, said.scope)
        elif before.own.lists or before.own.withdrawn_at:
            # As after stale removal, a soft-deleted entity keeps its last metadata.
            claims[writer].own, claims[writer].notes = before.own, before.notes
            for claim in (before.own, before.notes):
                claim.withdraw(claim.withdrawn_at or seq)
    for writer, own in claims.items():
        own.replay(spans[writer], live_runs[writer])
    return claims
