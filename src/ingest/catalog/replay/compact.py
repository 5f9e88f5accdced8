"""Folding one writer's old statements about an entity into the few that still matter. Pure.

A statement may go if the replay up to the baseline leaves the same state without it, including all
that a later merge can ask of that state. So whatever is tried here, the result is exact.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ingest.catalog.replay.claim import BodyStore, Claim
from ingest.catalog.replay.deleted import Purges, mentions, said_after
from ingest.catalog.replay.fold import fold
from ingest.catalog.replay.history import Past
from ingest.catalog.replay.merge import changed_at, parts
from ingest.catalog.replay.observed import unexpired
from ingest.catalog.replay.statement import LiveRuns, Span, within
from ingest.model.builtin import REGISTRY

_MAX_TRIALS = 60


def compacted(
    urn: str,
    past: Past,
    baseline: int,
    then: Mapping[str, LiveRuns],
    bodies: BodyStore,
    purges: Purges,
) -> dict[str, list[Span]]:
    """`then` has the runs that are live at the baseline, and none after it."""
    spans = {
        writer: _without_dead(own, then[writer], baseline) for writer, own in past.spans.items()
    }
    for writer, own in spans.items():
        old = sum(span.until is not None and span.until <= baseline + 1 for span in own)
        if not old or (len(own) < 2 and not own[0].statement.edits):
            continue

        def essence(trial: list[Span], writer: str = writer) -> object:
            return _essence(urn, past._replace(spans=spans | {writer: trial}), then, bodies, purges)

        wanted, trials, size = essence(own), 0, old
        while size and trials < _MAX_TRIALS:
            at = 0
            while at < old and trials < _MAX_TRIALS:
                trials, end = trials + 1, min(at + size, old)
                if essence(trial := _without(own, at, end)) == wanted:
                    own, old = trial, old - (end - at)
                else:
                    at = end
            size = min(size // 2, old)
        spans[writer] = _thinned(own, old, essence, wanted)
    return spans


def _thinned(
    spans: list[Span], old: int, essence: Callable[[list[Span]], object], wanted: object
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
                said = spans[at].statement
                left = {key: body for key, body in getattr(said, field).items() if key != name}
                thinner = spans[at]._replace(statement=replace(said, **{field: left}))
                if essence(trial := [*spans[:at], thinner, *spans[at + 1 :]]) == wanted:
                    spans = trial
    return spans


def _without_dead(spans: Sequence[Span], runs: LiveRuns, baseline: int) -> list[Span]:
    return [
        span
        for span in spans
        if span.until is None
        or span.until > baseline + 1
        or within(runs.all, span.since, span.until)
    ]


def _without(spans: list[Span], start: int, end: int) -> list[Span]:
    """The one before takes their place, since a sweep reads a gap as a withdrawal."""
    if start and spans[start - 1].until == spans[start].since:
        return [
            *spans[: start - 1],
            spans[start - 1]._replace(until=spans[end - 1].until),
            *spans[end:],
        ]
    return [*spans[:start], *spans[end:]]


def _essence(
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
        {
            target
            for seq in {*purges.values()}
            for said in said_after(state.spans, runs, seq)
            for target in mentions(said, bodies)
            if purges.get(target) == seq
        },
    )


def _seniority(claims: Sequence[Claim]) -> list[int]:
    """The places of the claims that list the entity, from the one that has done so longest."""
    listing = (place for place, claim in enumerate(claims) if claim.lists)
    return sorted(listing, key=lambda place: claims[place].listed_since)


def _ages(claim: Claim, claims: Sequence[Claim]) -> dict[tuple[Any, ...], int]:
    """When each part last changed, in the aspects where that can decide between writers."""
    ages = {}
    for name in claim.aspects:
        if name == "status" or any(name in other.aspects for other in claims if other is not claim):
            aspect = REGISTRY.aspect(name)
            history = [(seq, dict(parts(aspect, body))) for seq, body in claim.history(name)]
            for path in history[-1][1]:
                ages[name, *path] = changed_at([(seq, each.get(path)) for seq, each in history])
    return ages
