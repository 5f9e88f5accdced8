"""Making a checkpoint: the little of a replay's state that later runs can still depend on."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set

from ingest.catalog.replay.claim import BodyStore, Claim, SavedClaim
from ingest.catalog.replay.deleted import mentions
from ingest.catalog.replay.fold import Folded
from ingest.catalog.replay.history import Checkpoint, SavedWriter
from ingest.catalog.replay.merge import parts
from ingest.catalog.replay.observed import thinned
from ingest.catalog.replay.statement import LiveRuns, live_spans


def checkpoint_of(
    state: Folded,
    seq: int,
    number: int,
    live_runs: Mapping[str, LiveRuns],
    bodies: BodyStore,
    hard_deleted: Set[str],
) -> Checkpoint:
    """Return the checkpoint of a state that includes the run at `seq` and no later one.

    `hard_deleted` has every entity with a hard delete, also one that is rolled back or has ended.
    """
    claims = [claim for each in state.writers.values() for claim in (each.own, each.notes)]
    # Who changed a value last matters only between claims that both have its aspect by now.
    counts = Counter(name for claim in claims for name in claim.aspects)
    contested = {"status", *(name for name, count in counts.items() if count > 1)}
    writers, mentioned = {}, dict(state.checkpoint.mentions)
    for writer, each in state.writers.items():
        runs, earlier = live_runs[writer], state.checkpoint.writers.get(writer)
        sightings, is_thinned, expired = thinned(each.sightings, runs.horizon)
        writers[writer] = SavedWriter(
            _saved(each.own, contested, bodies),
            _saved(each.notes, contested, bodies) if each.has_notes else None,
            last_stated(state, writer, runs),
            sightings,
            is_thinned or bool(earlier and earlier.is_thinned),
            max(expired, earlier.expired if earlier else 0),
        )
        for _, last, statement in live_spans(state.spans[writer], runs.all) if hard_deleted else ():
            for target in mentions(statement, bodies) & hard_deleted:
                mentioned[target] = max(last, mentioned.get(target, 0))
    deletes = state.deleted_at, state.purged_at
    made = Checkpoint(seq, number, writers, state.edits, *deletes, mentioned, state.is_routed)
    if state.stated:
        made.stated = checkpoint_of(state.stated, seq, number, live_runs, bodies, hard_deleted)
    return made


def digests_by_aspect(checkpoint: Checkpoint) -> Iterator[tuple[str, str]]:
    """Yield its bodies, each with its aspect. Patches and moves make some that nothing else has."""
    for writer in checkpoint.writers.values():
        for claim in filter(None, (writer.own, writer.notes)):
            yield from (item for _, aspects in claim.past for item in aspects.items())
        yield from (sighting.seen[:2] for sighting in writer.sightings)
    if checkpoint.stated:
        yield from digests_by_aspect(checkpoint.stated)


def last_stated(state: Folded, writer: str, runs: LiveRuns) -> dict[str, int]:
    """Return the writer's last live run that carried each aspect of the entity."""
    saved = state.checkpoint.writers.get(writer)
    found = dict(saved.last_stated) if saved else {}
    for _, last, statement in live_spans(state.spans.get(writer, ()), runs.all):
        found |= dict.fromkeys(statement.aspects, last)
    return found


def _saved(claim: Claim, contested: Set[str], bodies: BodyStore) -> SavedClaim:
    names, past = contested & claim.aspects.keys(), claim.past
    places = {place for name in names for place in _last_changes(name, past, bodies)}
    earlier = (past[place] for place in sorted(places - {len(past) - 1}))
    kept = [(seq, {n: aspects[n] for n in names & aspects.keys()}) for seq, aspects in earlier]
    return claim.saved([*kept, *past[-1:]])


def _last_changes(
    name: str, past: Sequence[tuple[int, Mapping[str, str]]], bodies: BodyStore
) -> Iterator[int]:
    """Yield the places in `past` on both sides of the last change of each part of an aspect."""
    aspect = bodies.types.aspect(name)
    unchanged = dict(parts(aspect, bodies.get(past[-1][1][name])))
    for place in range(len(past) - 1, 0, -1):
        digest = past[place - 1][1].get(name)
        if digest == past[place][1].get(name):
            continue
        before = dict(parts(aspect, bodies.get(digest))) if digest else {}
        same = {path: value for path, value in unchanged.items() if before.get(path) == value}
        if len(same) < len(unchanged):
            yield from (place - 1, place)
        if not (unchanged := same):
            return
    yield 0
