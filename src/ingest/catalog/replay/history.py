"""An entity's history as the replay reads it: a checkpoint, and what has happened since."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from ingest.catalog.replay.claim import SavedClaim
from ingest.catalog.replay.observed import Sighting
from ingest.catalog.replay.statement import Deletion, Edit, LiveRuns, Span, clipped
from ingest.model.observation import UNDATED


class SavedWriter(msgspec.Struct, array_like=True, gc=False):
    """Holds one writer's part of a checkpoint."""

    own: SavedClaim
    notes: SavedClaim | None
    """None if the writer had made no notes, so that none were replayed."""
    last_stated: dict[str, int]
    """The last live run that carried each aspect."""
    sightings: list[Sighting]
    is_thinned: bool
    """Outdated sightings were left out, which is exact only while all of them have a time."""
    expired: int
    """The time of the newest sighting that was left out because it had expired, or 0."""


class Checkpoint(msgspec.Struct, omit_defaults=True, gc=False):
    """Holds the state of an entity's replay just after the run at `seq`.

    It is derived, and is valid until a run up to `seq` that affects the entity is rolled back or
    restored. The default is the start of history.
    """

    seq: int = 0
    number: int = 0
    """Its place among the entity's checkpoints, from 1."""
    writers: dict[str, SavedWriter] = {}
    edits: list[tuple[int, Edit]] = []
    deleted_at: int = 0
    purged_at: int = 0
    mentions: dict[str, int] = {}
    """The last live run that referred to each entity which has ever been hard-deleted."""
    is_routed: bool = False
    """A move has changed some of the statements that it sums up."""
    stated: "Checkpoint | None" = None
    """Of an entity that has been renamed: that of just what was said under its own name."""


START = Checkpoint()


class Past(NamedTuple):
    """Holds one entity's history. Spans that ended before the checkpoint may be missing."""

    spans: dict[str, list[Span]]
    """By writer, oldest first."""
    deletions: list[Deletion]
    checkpoint: Checkpoint = START
    is_routed: bool = False
    """A move has changed some of the spans."""

    def recent_spans(self) -> dict[str, list[Span]]:
        """Return each writer's spans from the checkpoint on."""
        if self.checkpoint is START:
            return self.spans
        writers, start = {*self.spans, *self.checkpoint.writers}, self.checkpoint.seq + 1
        return {writer: clipped(self.spans.get(writer, ()), start) for writer in writers}

    def is_sufficient(self, live_runs: Mapping[str, LiveRuns]) -> bool:
        """Return False if the replay needs something that the checkpoint has left out."""
        if self.checkpoint is START:
            return True
        for writer, spans in self.recent_spans().items():
            statements = [span.statement for span in spans]
            if any(each.inherits or each.retires for each in statements):
                return False
            if (saved := self.checkpoint.writers.get(writer)) is None:
                continue
            if saved.notes is None and any(each.notes for each in statements):
                return False
            if saved.is_thinned and any(o.time == UNDATED for s in statements for o in s.observed):
                return False
            if saved.expired and live_runs[writer].horizon <= saved.expired:
                return False
        return True
