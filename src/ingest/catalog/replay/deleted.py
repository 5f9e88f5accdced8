"""What a delete does to the replay. Pure."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from ingest.catalog.replay.claim import BodyStore, Digests
from ingest.catalog.replay.statement import LiveRuns, Span, Statement, clipped, live_spans
from ingest.model import ModelError
from ingest.model.discussion import COMMENT_INFO, THREAD_INFO
from ingest.model.links import may_refer, targets_in, without
from ingest.model.patch import apply_patch

Purges = Mapping[str, int]
"""The entities that are hard-deleted, each with the run that did it."""
Spans = Mapping[str, Sequence[Span]]
"""One entity's statements by writer, oldest first."""

_SUBJECTS = {"incidentInfo": "entities", THREAD_INFO: "subjects", COMMENT_INFO: "thread"}
"""The aspects of entities that exist only to be about others, each with the field naming those."""


def unless_about_nothing(aspects: Digests, before: Mapping[str, str], bodies: BodyStore) -> Digests:
    """Return an entity's aspects, or none if it is such as an incident and has lost its subjects.

    That is so once they are hard-deleted, or the run that named them is rolled back. One that had
    none `before` either stays, as a source has given it so.
    """
    for name in _SUBJECTS.keys() & aspects.keys():
        field = _SUBJECTS[name]
        is_lost = not bodies.get(aspects[name]).get(field)
        if is_lost and (name not in before or bodies.get(before[name]).get(field)):
            return {}
    return aspects


def statements_after(
    spans: Spans, live_runs: Mapping[str, LiveRuns], seq: int
) -> Iterator[Statement]:
    """Yield the statements of the live runs later than `seq`."""
    for writer, own in spans.items():
        yield from (each for *_, each in live_spans(clipped(own, seq), live_runs[writer].all))


def ends_soft_delete(statement: Statement, bodies: BodyStore) -> bool:
    """Return whether the statement ends a soft delete."""
    if status := statement.aspects.get("status"):
        return bodies.get(status).get("removed") is not True
    return statement.lists or any(aspect == "status" for _, aspect, _ in statement.changes)


def mentions(statement: Statement, bodies: BodyStore) -> set[str]:
    """Return the entities that a statement refers to."""
    given = [
        *statement.aspects.items(),
        *statement.notes.items(),
        *(seen[:2] for seen in statement.observed),
    ]
    found = {edit.target for edit in statement.edits if edit.verb == "add" and edit.target}
    for name, digest in given:
        found |= targets_in(bodies.types.aspect(name), bodies.get(digest))
    for change, changed, body in statement.changes:
        if changed and body:
            aspect, value = bodies.types.aspect(changed), bodies.get(body)
            with suppress(ModelError):
                value = apply_patch(aspect, None, value) if change == "PATCH" else value
                found |= targets_in(aspect, value)
    return found


def named_since_delete(
    spans: Spans, live_runs: Mapping[str, LiveRuns], purges: Purges, bodies: BodyStore
) -> set[str]:
    """Return the hard-deleted entities that a live run has referred to since their delete."""
    first = min(purges.values(), default=math.inf)
    return {
        target
        for writer, own in spans.items()
        for _, last, statement in live_spans(own, live_runs[writer].all)
        if last > first
        for target in mentions(statement, bodies)
        if last > purges.get(target, last)
    }


def purged_targets(aspects: Digests, purges: Purges, bodies: BodyStore) -> set[str]:
    """Return the hard-deleted entities that these aspects refer to."""
    linked = (name for name in aspects if may_refer(bodies.types.aspect(name)))
    targets = (targets_in(bodies.types.aspect(name), bodies.get(aspects[name])) for name in linked)
    return {target for found in targets for target in found if target in purges}


def without_references(aspects: Digests, gone: set[str], bodies: BodyStore) -> Digests:
    """Return the aspects without their references to those entities."""
    left = {
        name: without_targets(name, digest, gone, bodies)
        if _refers(name, digest, gone, bodies)
        else digest
        for name, digest in aspects.items()
    }
    return unless_about_nothing({n: d for n, d in left.items() if d}, aspects, bodies)


def stripped(name: str, digest: str, gone: set[str], bodies: BodyStore) -> str | None:
    """Return the body without its references to those entities, or None if nothing is left."""
    return without_references({name: digest}, gone, bodies).get(name)


def _refers(name: str, digest: str, gone: set[str], bodies: BodyStore) -> bool:
    aspect = bodies.types.aspect(name)
    return may_refer(aspect) and not gone.isdisjoint(targets_in(aspect, bodies.get(digest)))


def without_targets(name: str, digest: str, gone: set[str], bodies: BodyStore) -> str | None:
    """Return what `stripped` would, for a body that is known to refer to one of them."""
    left = without(bodies.types.aspect(name), bodies.get(digest), gone.__contains__)
    return None if left is None else bodies.put(left)
