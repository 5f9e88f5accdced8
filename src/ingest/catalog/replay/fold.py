"""The law, for one entity: replay each writer's runs, merge them, and apply what people did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ingest.catalog.index.entries import short_name
from ingest.catalog.replay.claim import BodyStore, Claim, Digests, Remark
from ingest.catalog.replay.deleted import (
    Purges,
    Spans,
    after,
    mentions,
    purged_targets,
    said_after,
    stripped,
    vouches,
)
from ingest.catalog.replay.edits import edited, in_force
from ingest.catalog.replay.history import START, Checkpoint, Past
from ingest.catalog.replay.merge import changed_at, merge, project
from ingest.catalog.replay.observed import fold_observations
from ingest.catalog.replay.statement import Edit, LiveRuns
from ingest.catalog.replay.writer_claims import WriterClaims, replay_writers
from ingest.model.builtin import REGISTRY
from ingest.model.patch import completed
from ingest.model.urn import entity_type_of


class Listing(NamedTuple):
    """Says what one writer's next run could withdraw from an entity, or let expire."""

    listed: bool = False
    noted: bool = False
    parent: str | None = None
    oldest: int | None = None
    expired: int | None = None
    scope: str | None = None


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
    heard: list[Claim] = field(default_factory=list)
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


def fold(
    urn: str,
    past: Past,
    live_runs: Mapping[str, LiveRuns],
    bodies: BodyStore,
    purges: Purges | None = None,
) -> Folded:
    """Return the entity's state after the live runs. `past` must be sufficient for them."""
    state = Folded(past.checkpoint, spans=past.recent_spans())
    if past.deletions:
        _apply_deletions(state, past, live_runs, bodies)
    state.writers = replay_writers(state.spans, live_runs, bodies, state.checkpoint)
    state.edits += state.checkpoint.edits
    own = [claims.own for claims in state.writers.values()]
    everyone = [claim for claims in state.writers.values() for claim in claims]

    # A soft-deleted entity keeps what its last lister said.
    has_status = "status" not in REGISTRY.entity(entity_type_of(urn)).lacks
    unlisted = has_status and not any(claim.lists for claim in own)
    withdrawn_at = max((claim.withdrawn_at for claim in own), default=0) if unlisted else 0
    for writer in state.writers:
        _conclude(state, writer, live_runs[writer], bodies, is_dropped=withdrawn_at > 0)
    heard = state.heard = [c for c in everyone if c.aspects and c.withdrawn_at in (0, withdrawn_at)]

    aspects = state.aspects
    for name in {name for claim in heard for name in claim.aspects}:
        aspects[name] = _merge_aspect(name, [c for c in heard if name in c.aspects], bodies)
    state.unedited, state.edits = dict(aspects), in_force(state.edits)
    for _, edit in state.edits:
        before = bodies.get(aspects[edit.aspect]) if edit.aspect in aspects else None
        if body := edited(REGISTRY.aspect(edit.aspect), before, edit, short_name(urn)):
            aspects[edit.aspect] = bodies.put(body)
        elif edit.verb == "unlink":
            aspects.pop(edit.aspect, None)
    state.removed = _is_removed(own, heard, withdrawn_at) or bool(state.deleted_at and aspects)
    status = bodies.get(aspects["status"]) if "status" in aspects else {}
    if status.get("removed", False) != state.removed:
        aspects["status"] = bodies.put(status | {"removed": state.removed})
    if purges:
        _hide_references(state, live_runs, purges, bodies)
    return state


def _apply_deletions(
    state: Folded, past: Past, live_runs: Mapping[str, LiveRuns], bodies: BodyStore
) -> None:
    recent = (d for d in past.deletions if d.seq > past.checkpoint.seq)
    live = [d for d in recent if d.seq in live_runs[d.writer].all]
    hard, soft = (max((d.seq for d in live if d.kind == k), default=0) for k in ("hard", "soft"))
    if hard:
        state.spans, state.checkpoint = after(state.spans, hard), START
    hard, soft = hard or state.checkpoint.purged_at, soft or state.checkpoint.deleted_at
    if hard:
        later = said_after(state.spans, live_runs, hard)
        state.purged_at = 0 if any(said.aspects or said.changes for said in later) else hard
    if soft > hard and not any(
        vouches(s, bodies) for s in said_after(state.spans, live_runs, soft)
    ):
        state.deleted_at = soft


def _conclude(
    state: Folded, writer: str, runs: LiveRuns, bodies: BodyStore, *, is_dropped: bool
) -> None:
    """Add what one writer's logs still show, what it holds, and its edits."""
    spans, claims = state.spans[writer], state.writers[writer]
    claim, notes, seen = claims
    observed = fold_observations(claims.sightings, runs.horizon, bodies, is_dropped=is_dropped)
    seen.assume(observed.aspects)
    scope = claim.scope if claim.lists else notes.scope
    saved = state.checkpoint.writers.get(writer)
    ages = observed.oldest, max(observed.expired, saved.expired if saved else 0) or None
    state.listings[writer] = Listing(claim.lists, notes.lists, claim.parent(), *ages, scope)
    state.remarks += claim.remarks + notes.remarks
    state.edits += (
        (s.since, edit) for s in spans for edit in s.statement.edits if s.since in runs.all
    )


def _hide_references(
    state: Folded, live_runs: Mapping[str, LiveRuns], purges: Purges, bodies: BodyStore
) -> None:
    """References to a hard-deleted entity go, unless a later run has made one here again."""
    gone = purged_targets(state.aspects, purges, bodies)
    gone = {target for target in gone if state.checkpoint.mentions.get(target, 0) < purges[target]}
    for seq in {purges[target] for target in gone}:
        for said in said_after(state.spans, live_runs, seq):
            gone -= {target for target in mentions(said, bodies) if purges.get(target) == seq}
    if gone:
        left = {
            name: stripped(name, digest, gone, bodies) for name, digest in state.aspects.items()
        }
        state.aspects = {name: digest for name, digest in left.items() if digest}
        state.hides_references = True


def _merge_aspect(name: str, claims: Sequence[Claim], bodies: BodyStore) -> str:
    patched = any(name in claim.patched for claim in claims)
    if len(claims) == 1 and not patched:
        return claims[0].aspects[name]
    aspect = REGISTRY.aspect(name)
    body = merge(aspect, [claim.history(name) for claim in claims])
    return bodies.put(completed(aspect, body) if patched else body)


def _is_removed(own: Sequence[Claim], merged: Sequence[Claim], withdrawn_at: int) -> bool:
    """A listing keeps an entity alive. Failing that, the newest withdrawal or status decides."""
    if any(claim.lists and not claim.says_removed() for claim in own):
        return False
    verdicts = [(withdrawn_at, withdrawn_at > 0)]
    for claim in merged:
        if "status" in claim.aspects and not claim.withdrawn_at:
            (history,) = project([claim.history("status")], lambda s: s.get("removed") is True)
            verdicts.append((changed_at(history), history[-1][1]))
    return max(verdicts)[1]
