"""The law, for one entity: replay each writer's runs, merge them, and apply what people did."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ingest.catalog.index.entries import short_name
from ingest.catalog.replay.claim import BodyStore, Claim, Digests, Remark
from ingest.catalog.replay.deleted import (
    Purges,
    Spans,
    ends_soft_delete,
    named_since_delete,
    purged_targets,
    statements_after,
    unless_about_nothing,
    without_references,
)
from ingest.catalog.replay.edits import edited, in_force
from ingest.catalog.replay.history import START, Checkpoint, Past, SavedWriter
from ingest.catalog.replay.merge import changed_at, merge, project
from ingest.catalog.replay.observed import Sighting, fold_observations, sightings_in
from ingest.catalog.replay.statement import Edit, LiveRuns, Span, clipped, note_spans, own_spans
from ingest.model.patch import completed
from ingest.model.urn import entity_type_of


class WriterClaims:
    """Holds one writer's claims: its own description, its notes, and what its logs have seen."""

    def __init__(self, bodies: BodyStore, has_notes: bool, start: int = 0) -> None:
        """Start with empty claims. Without `has_notes`, the notes are not replayed, for speed."""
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
        """Take over the claims of a writer that is renamed to this one."""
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
    for seq, writer, statement in sorted(turns, key=lambda turn: turn[0]):
        leaving = statement.inherits or writer
        if leaving not in claims:
            continue
        for name in {writer, leaving}:
            claims[name].replay(spans[name], live_runs[name], seq)
        before, claims[leaving] = claims[leaving], WriterClaims(bodies, leaving in noting, seq)
        if statement.inherits:
            claims[writer].inherit(before, statement.scope)
        elif before.own.lists or before.own.withdrawn_at:
            # As after stale removal, a soft-deleted entity keeps its last metadata.
            claims[writer].own, claims[writer].notes = before.own, before.notes
            for claim in (before.own, before.notes):
                claim.withdraw(claim.withdrawn_at or seq)
    for writer, own in claims.items():
        own.replay(spans[writer], live_runs[writer])
    return claims


class Listing(NamedTuple):
    """Says what one writer's next run could withdraw from an entity, or let expire."""

    listed: bool = False
    noted: bool = False
    parent: str | None = None
    oldest: int | None = None
    expired: int | None = None
    scope: str | None = None
    ids: tuple[str | None, str | None] = (None, None)


@dataclass
class Folded:
    """Holds an entity's state, and the claims and edits that it was merged from."""

    checkpoint: Checkpoint
    """Where the replay began."""
    aspects: Digests = field(default_factory=dict)
    removed: bool = False
    listings: dict[str, Listing] = field(default_factory=dict)
    remarks: list[Remark] = field(default_factory=list)
    writers: dict[str, WriterClaims] = field(default_factory=dict)
    merged: list[Claim] = field(default_factory=list)
    """The claims that were merged: all but the withdrawn ones."""
    edits: list[tuple[int, Edit]] = field(default_factory=list)
    unedited: Digests = field(default_factory=dict)
    """What the sources say, before `edits`."""
    spans: Spans = field(default_factory=dict)
    """Those after the checkpoint that no hard delete has made void."""
    deleted_at: int = 0
    purged_at: int = 0
    """The soft delete and the hard delete that no later run has ended."""
    hides_references: bool = False
    """It lacks references to hard-deleted entities that it would have otherwise."""
    is_routed: bool = False
    """A move has changed some of its statements."""
    stated: "Folded | None" = None
    """Of an entity that has been renamed: the state of just what was said under its own name."""

    @property
    def replayed(self) -> int:
        """The number of statements that were replayed after their writers' first ones."""
        own = sum(len(spans[1:]) for spans in self.spans.values())
        return max(own, self.stated.replayed if self.stated else 0)

    @property
    def depends_on_others(self) -> bool:
        """Whether the end of a hard delete or of a move may change it."""
        return self.hides_references or self.is_routed


def fold(
    urn: str,
    past: Past,
    live_runs: Mapping[str, LiveRuns],
    bodies: BodyStore,
    purges: Purges | None = None,
) -> Folded:
    """Return the entity's state after the live runs. `past` must be sufficient for them."""
    state = Folded(past.checkpoint, spans=past.recent_spans())
    state.is_routed = past.is_routed or past.checkpoint.is_routed
    if past.deletions:
        _apply_deletions(state, past, live_runs, bodies)
    state.writers = replay_writers(state.spans, live_runs, bodies, state.checkpoint)
    state.edits += state.checkpoint.edits
    own = [claims.own for claims in state.writers.values()]
    everyone = [claim for claims in state.writers.values() for claim in claims]

    # A soft-deleted entity keeps what its last lister said.
    has_status = "status" not in bodies.types.entity(entity_type_of(urn)).lacks
    unlisted = has_status and not any(claim.lists for claim in own)
    withdrawn_at = max((claim.withdrawn_at for claim in own), default=0) if unlisted else 0
    for writer in state.writers:
        _conclude(state, writer, live_runs[writer], bodies, is_dropped=withdrawn_at > 0)
    merged = state.merged = [
        c for c in everyone if c.aspects and c.withdrawn_at in (0, withdrawn_at)
    ]

    aspects = _merge_claims(merged, bodies)
    state.unedited, state.edits = dict(aspects), in_force(state.edits)
    for _, edit in state.edits:
        before = bodies.get(aspects[edit.aspect]) if edit.aspect in aspects else None
        if body := edited(
            bodies.types.aspect(edit.aspect), before, edit, short_name(urn, bodies.types)
        ):
            aspects[edit.aspect] = bodies.put(body)
        elif edit.verb == "unlink":
            aspects.pop(edit.aspect, None)
    state.removed = _is_removed(own, merged, withdrawn_at) or bool(state.deleted_at and aspects)
    status = bodies.get(aspects["status"]) if "status" in aspects else {}
    if status.get("removed", False) != state.removed:
        aspects["status"] = bodies.put(status | {"removed": state.removed})
    state.aspects = unless_about_nothing(aspects, state.unedited, bodies)
    if purges:
        _hide_references(state, live_runs, purges, bodies)
    state.removed = state.removed and bool(state.aspects)
    return state


def _apply_deletions(
    state: Folded, past: Past, live_runs: Mapping[str, LiveRuns], bodies: BodyStore
) -> None:
    recent = (d for d in past.deletions if d.seq > past.checkpoint.seq)
    live = [d for d in recent if d.seq in live_runs[d.writer].all]
    hard, soft = (max((d.seq for d in live if d.kind == k), default=0) for k in ("hard", "soft"))
    if hard:
        state.spans = {writer: clipped(own, hard) for writer, own in state.spans.items()}
        state.checkpoint = START
    hard, soft = hard or state.checkpoint.purged_at, soft or state.checkpoint.deleted_at
    if hard:
        later = statements_after(state.spans, live_runs, hard)
        state.purged_at = 0 if any(each.aspects or each.changes for each in later) else hard
    if soft > hard and not any(
        ends_soft_delete(s, bodies) for s in statements_after(state.spans, live_runs, soft)
    ):
        state.deleted_at = soft


def _conclude(
    state: Folded, writer: str, runs: LiveRuns, bodies: BodyStore, *, is_dropped: bool
) -> None:
    """Add what one writer's logs still show, what it holds, and its edits."""
    spans, claims = state.spans[writer], state.writers[writer]
    claim, notes, seen = claims.own, claims.notes, claims.seen
    observed = fold_observations(claims.sightings, runs.horizon, bodies, is_dropped=is_dropped)
    seen.assume(observed.aspects)
    scope = claim.scope if claim.lists else notes.scope
    saved = state.checkpoint.writers.get(writer)
    ages = observed.oldest, max(observed.expired, saved.expired if saved else 0) or None
    held = claim.lists, notes.lists
    state.listings[writer] = Listing(*held, claim.parent(), *ages, scope, claim.ids)
    state.remarks += claim.remarks + notes.remarks
    state.edits += (
        (s.since, edit) for s in spans for edit in s.statement.edits if s.since in runs.all
    )


def _hide_references(
    state: Folded, live_runs: Mapping[str, LiveRuns], purges: Purges, bodies: BodyStore
) -> None:
    """Drop the references to hard-deleted entities, unless a later run has made them again."""
    targets, named_at = purged_targets(state.aspects, purges, bodies), state.checkpoint.mentions
    hidden = {urn: purges[urn] for urn in targets if named_at.get(urn, 0) < purges[urn]}
    if not hidden:
        return
    if gone := hidden.keys() - named_since_delete(state.spans, live_runs, hidden, bodies):
        state.aspects = without_references(state.aspects, gone, bodies)
        state.hides_references = True


def _merge_claims(claims: Sequence[Claim], bodies: BodyStore) -> Digests:
    if len(claims) == 1 and not claims[0].patched:
        return dict(claims[0].aspects)
    return {
        name: _merge_aspect(name, [c for c in claims if name in c.aspects], bodies)
        for name in {name for claim in claims for name in claim.aspects}
    }


def _merge_aspect(name: str, claims: Sequence[Claim], bodies: BodyStore) -> str:
    patched = any(name in claim.patched for claim in claims)
    if len(claims) == 1 and not patched:
        return claims[0].aspects[name]
    aspect = bodies.types.aspect(name)
    body = merge(aspect, [claim.history(name) for claim in claims])
    return bodies.put(completed(aspect, body) if patched else body)


def _is_removed(own: Sequence[Claim], merged: Sequence[Claim], withdrawn_at: int) -> bool:
    """Return whether the entity is soft-deleted.

    A listing keeps an entity alive. Failing that, the newest withdrawal or status decides.
    """
    if any(claim.lists and not claim.says_removed() for claim in own):
        return False
    verdicts = [(withdrawn_at, withdrawn_at > 0)]
    for claim in merged:
        if "status" in claim.aspects and not claim.withdrawn_at:
            (history,) = project([claim.history("status")], lambda s: s.get("removed") is True)
            verdicts.append((changed_at(history), history[-1][1]))
    return max(verdicts)[1]
