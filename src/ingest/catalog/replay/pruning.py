"""Rewriting an entity's statements for a prune: erasing what was hard-deleted, and compacting.

A statement may go if the replay up to the baseline leaves the same state without it, including all
that a later merge can ask of that state. So whatever compaction tries, the result is exact.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from ingest.catalog.replay.claim import BodyStore, Claim
from ingest.catalog.replay.deleted import (
    Purges,
    named_since_delete,
    stripped,
    without_references,
)
from ingest.catalog.replay.fold import fold
from ingest.catalog.replay.history import Past
from ingest.catalog.replay.merge import changed_at, parts
from ingest.catalog.replay.observed import unexpired
from ingest.catalog.replay.shares import NOTHING, leaving, staying
from ingest.catalog.replay.statement import LiveRuns, Span, Statement, within
from ingest.model import ModelError
from ingest.model.links import holder_of, targets_in
from ingest.model.patch import apply_patch
from ingest.model.registry import AspectType

_MAX_TRIALS = 60


def from_run(since: int, until: int | None, seq: int, runs: LiveRuns) -> int | None:
    """Return where a span starts without the runs before `seq`, or None if no run is left."""
    if since > seq:
        return since
    later = within(runs.all, seq, until)
    return runs.all[later[0]] if later else None


def is_dead(since: int, until: int | None, runs: LiveRuns, baseline: int) -> bool:
    """Return whether a span ends by the baseline, and all of its runs are rolled back."""
    return until is not None and until <= baseline + 1 and not within(runs.all, since, until)


def after_hard_delete(past: Past, seq: int, runs: Mapping[str, LiveRuns]) -> dict[str, list[Span]]:
    """Return the spans that the hard delete at `seq` has not made void."""
    return {
        writer: [
            span._replace(since=since)
            for span in spans
            if (since := from_run(span.since, span.until, seq, runs[writer]))
        ]
        for writer, spans in past.spans.items()
    }


def rejoined(pieces: Iterable[Span], runs: LiveRuns) -> list[Span]:
    """Return the pieces that have a run, with equal neighbours as one span."""
    spans: list[Span] = []
    for piece in pieces:
        if spans and (spans[-1].until, spans[-1].statement) == (piece.since, piece.statement):
            spans[-1] = spans[-1]._replace(until=piece.until)
        elif own := within(runs.all, piece.since, piece.until):
            spans.append(piece._replace(since=runs.all[own[0]]))
    return spans


def scrubbed(statement: Statement, gone: set[str], bodies: BodyStore) -> Statement:
    """Return the statement without its references to those entities."""

    def body(name: str, digest: str) -> str:
        return stripped(name, digest, gone, bodies) or bodies.put({})

    changes = []
    for change, name, digest in statement.changes:
        if name and digest and change == "PATCH":
            digest = bodies.put(_patch_without(bodies.types.aspect(name), bodies.get(digest), gone))
        elif name and digest and not (digest := stripped(name, digest, gone, bodies)):
            change = "DELETE"
        changes.append((change, name, digest))
    aspects = without_references(statement.aspects, gone, bodies)
    # An aspect that was nothing but such a reference still took the place of an earlier one.
    emptied = [("DELETE", name, None) for name in sorted(statement.aspects.keys() - aspects.keys())]
    return replace(
        statement,
        aspects=aspects,
        notes=without_references(statement.notes, gone, bodies),
        changes=[*emptied, *changes],
        observed=[seen._replace(body=body(seen.aspect, seen.body)) for seen in statement.observed],
        edits=[edit for edit in statement.edits if edit.target not in gone],
    )


def _patch_without(aspect: AspectType, patch: Any, gone: set[str]) -> Any:
    envelope = patch if isinstance(patch, dict) else {}

    def is_clean(operation: Any) -> bool:
        steps = operation["path"].split("/")
        named = {holder_of(step.replace("~1", "/").replace("~0", "~")) for step in steps}
        with suppress(ModelError):
            result = apply_patch(aspect, None, envelope | {"patch": [operation]})
            named |= targets_in(aspect, result)
        return named.isdisjoint(gone)

    operations = [*filter(is_clean, envelope.get("patch", patch))]
    return envelope | {"patch": operations} if envelope else operations


def compacted(
    past: Past,
    baseline: int,
    then: Mapping[str, LiveRuns],
    lasting: Callable[[Past], object] | None,
) -> dict[str, list[Span]]:
    """Return an entity's spans without the needless ones up to the baseline.

    `then` has the runs that are live at the baseline, and none after it. `lasting` returns what
    must stay as it is. Without it, only the spans that are rolled back go.
    """
    spans = {
        writer: [s for s in own if not is_dead(s.since, s.until, then[writer], baseline)]
        for writer, own in past.spans.items()
    }
    if lasting is None:
        return spans
    for writer, own in spans.items():
        old = sum(span.until is not None and span.until <= baseline + 1 for span in own)
        if not old or (len(own) < 2 and not own[0].statement.edits):
            continue

        def state_of(trial: list[Span], writer: str = writer) -> object:
            return lasting(past._replace(spans=spans | {writer: trial}))

        wanted, trials, size = state_of(own), 0, old
        while size and trials < _MAX_TRIALS:
            at = 0
            while at < old and trials < _MAX_TRIALS:
                trials, end = trials + 1, min(at + size, old)
                if state_of(trial := _without(own, at, end)) == wanted:
                    own, old = trial, old - (end - at)
                else:
                    at = end
            size = min(size // 2, old)
        spans[writer] = _thinned(own, old, state_of, wanted)
    return spans


def _thinned(
    spans: list[Span], old: int, state_of: Callable[[list[Span]], object], wanted: object
) -> list[Span]:
    """Take the bodies that later ones have replaced out of the first `old` spans.

    Such a span may have to stay, as it shows since when an entity is listed. Its old SQL need not.
    """
    spans = [*spans]
    for at in range(min(old, _MAX_TRIALS)):
        for field in ("aspects", "notes"):
            newest = getattr(spans[-1].statement, field)
            for name, digest in getattr(spans[at].statement, field).items():
                if newest.get(name) == digest:
                    continue
                statement = spans[at].statement
                left = {key: body for key, body in getattr(statement, field).items() if key != name}
                thinner = spans[at]._replace(statement=replace(statement, **{field: left}))
                if state_of(trial := [*spans[:at], thinner, *spans[at + 1 :]]) == wanted:
                    spans = trial
    return spans


def _without(spans: list[Span], start: int, end: int) -> list[Span]:
    """Return the spans without those in [start, end).

    The one before takes their place, since a sweep reads a gap as a withdrawal.
    """
    if start and spans[start - 1].until == spans[start].since:
        return [
            *spans[: start - 1],
            spans[start - 1]._replace(until=spans[end - 1].until),
            *spans[end:],
        ]
    return [*spans[:start], *spans[end:]]


def lasting_state(
    urn: str, past: Past, runs: Mapping[str, LiveRuns], bodies: BodyStore, purges: Purges
) -> object:
    """Return all of the entity's state that a later run, merge or rename can depend on."""
    own = _lasting_state(urn, past, runs, bodies, purges)
    # A rename parts a writer's listings from its other statements, and either may cover the other.
    moving = _shared(past, leaving)
    if all(span.statement.is_empty for spans in moving.spans.values() for span in spans):
        return own, None
    return own, [_claimed(urn, each, runs, bodies) for each in (moving, _shared(past, staying))]


def _shared(past: Past, share_of: Callable[[Statement], Statement]) -> Past:
    spans = {
        writer: [
            span._replace(statement=share)
            for span in own
            if (share := share_of(span.statement)) is not NOTHING
        ]
        for writer, own in past.spans.items()
    }
    return past._replace(spans=spans)


def _claimed(urn: str, past: Past, runs: Mapping[str, LiveRuns], bodies: BodyStore) -> object:
    claims = [claim for own in fold(urn, past, runs, bodies).writers.values() for claim in own]
    return [(c.aspects, c.withdrawn_at, c.patched, _ages(c, claims)) for c in claims]


def _lasting_state(
    urn: str, past: Past, runs: Mapping[str, LiveRuns], bodies: BodyStore, purges: Purges
) -> object:
    state = fold(urn, past, runs, bodies, purges)
    claims = [claim for own in state.writers.values() for claim in own]
    return (
        (state.aspects, state.removed, state.deleted_at, state.purged_at),
        {writer: each._replace(expired=None) for writer, each in state.listings.items()},
        state.edits,
        [(c.aspects, c.withdrawn_at, c.patched, c.is_whole, _ages(c, claims)) for c in claims],
        _seniority([own.own for own in state.writers.values()]),
        [{*unexpired(own.sightings, runs[w].horizon)} for w, own in state.writers.items()],
        # Naming an entity after its hard delete brings the references to it back.
        named_since_delete(state.spans, runs, purges, bodies),
    )


def _seniority(claims: Sequence[Claim]) -> list[int]:
    """Return the places of the claims that list the entity, the longest-standing one first."""
    listing = (place for place, claim in enumerate(claims) if claim.lists)
    return sorted(listing, key=lambda place: claims[place].listed_since)


def _ages(claim: Claim, claims: Sequence[Claim]) -> dict[tuple[Any, ...], int]:
    """Return when each part last changed, in the aspects where that can decide between writers."""
    ages = {}
    for name in claim.aspects:
        if name == "status" or any(name in other.aspects for other in claims if other is not claim):
            aspect = claim.types.aspect(name)
            history = [(seq, dict(parts(aspect, body))) for seq, body in claim.history(name)]
            for path in history[-1][1]:
                ages[name, *path] = changed_at([(seq, each.get(path)) for seq, each in history])
    return ages
