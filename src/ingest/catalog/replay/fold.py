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
from ingest.catalog.replay.merge import changed_at, merge, project
from ingest.catalog.replay.observed import fold_observations
from ingest.catalog.replay.statement import Edit, LiveRuns, Past
from ingest.catalog.replay.writer_claims import WriterClaims, replay_writers
from ingest.model.builtin import REGISTRY
from ingest.model.patch import completed
from ingest.model.urn import entity_type_of


class Hold(NamedTuple):
    """What a writer's next run could withdraw or expire."""

    listed: bool = False
    noted: bool = False
    parent: str | None = None
    oldest: int | None = None
    scope: str | None = None


@dataclass
class Folded:
    aspects: Digests = field(default_factory=dict)
    removed: bool = False
    holds: dict[str, Hold] = field(default_factory=dict)
    remarks: list[Remark] = field(default_factory=list)
    writers: dict[str, WriterClaims] = field(default_factory=dict)
    heard: list[Claim] = field(default_factory=list)
    edits: list[tuple[int, Edit]] = field(default_factory=list)
    unedited: Digests = field(default_factory=dict)
    """What the sources say, before `edits`."""
    spans: Spans = field(default_factory=dict)
    """Those that no hard delete has made void."""
    deleted_at: int = 0
    purged_at: int = 0
    """The soft delete and the hard delete that no later run has ended."""
    withholds: bool = False
    """It lacks references to hard-deleted entities that it would have otherwise."""


def fold(
    urn: str,
    past: Past,
    live_runs: Mapping[str, LiveRuns],
    bodies: BodyStore,
    purges: Purges | None = None,
) -> Folded:
    state = Folded(spans=past.spans)
    if past.deletions:
        _apply_deletions(state, past, live_runs, bodies)
    state.writers = replay_writers(state.spans, live_runs, bodies)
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
    state.removed = _is_removed([*own, *heard], withdrawn_at) or bool(state.deleted_at and aspects)
    status = bodies.get(aspects["status"]) if "status" in aspects else {}
    if status.get("removed", False) != state.removed:
        aspects["status"] = bodies.put(status | {"removed": state.removed})
    if purges:
        _withhold(state, live_runs, purges, bodies)
    return state


def _apply_deletions(
    state: Folded, past: Past, live_runs: Mapping[str, LiveRuns], bodies: BodyStore
) -> None:
    live = [d for d in past.deletions if live_runs[d.writer].has(d.seq)]
    hard, soft = (max((d.seq for d in live if d.kind == k), default=0) for k in ("hard", "soft"))
    if hard:
        state.spans = after(past.spans, hard)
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
    state.holds[writer] = Hold(claim.lists, notes.lists, claim.parent(), observed.oldest, scope)
    state.remarks += claim.remarks + notes.remarks
    notes.lists = False
    state.edits += (
        (s.since, edit) for s in spans for edit in s.statement.edits if runs.has(s.since)
    )


def _withhold(
    state: Folded, live_runs: Mapping[str, LiveRuns], purges: Purges, bodies: BodyStore
) -> None:
    """References to a hard-deleted entity go, unless a later run has made one here again."""
    gone = purged_targets(state.aspects, purges, bodies)
    for seq in {purges[target] for target in gone}:
        for said in said_after(state.spans, live_runs, seq):
            gone -= {target for target in mentions(said, bodies) if purges.get(target) == seq}
    if gone:
        left = {
            name: stripped(name, digest, gone, bodies) for name, digest in state.aspects.items()
        }
        state.aspects = {name: digest for name, digest in left.items() if digest}
        state.withholds = True


def _merge_aspect(name: str, claims: Sequence[Claim], bodies: BodyStore) -> str:
    patched = any(name in claim.patched for claim in claims)
    if len(claims) == 1 and not patched:
        return claims[0].aspects[name]
    aspect = REGISTRY.aspect(name)
    body = merge(aspect, [claim.history(name) for claim in claims])
    return bodies.put(completed(aspect, body) if patched else body)


def _is_removed(claims: Sequence[Claim], withdrawn_at: int) -> bool:
    """A listing keeps an entity alive. Failing that, the newest withdrawal or status decides."""
    if any(claim.lists and not claim.says_removed() for claim in claims):
        return False
    verdicts = [(withdrawn_at, withdrawn_at > 0)]
    for claim in claims:
        if "status" in claim.aspects and not claim.withdrawn_at:
            (history,) = project([claim.history("status")], lambda s: s.get("removed") is True)
            verdicts.append((changed_at(history), history[-1][1]))
    return max(verdicts)[1]
