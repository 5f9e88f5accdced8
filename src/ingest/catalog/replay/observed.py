"""What one writer's logs, taken together, still show of one entity."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ingest.catalog.replay.claim import BodyStore, Digests
from ingest.catalog.replay.statement import LiveRuns, Span, live_spans
from ingest.model.observation import (
    UNDATED,
    Observation,
    expiry_times,
    is_old,
    united,
    without_citations,
)


class Sighting(NamedTuple):
    """Holds an observation, with the first and the last live run that brought it."""

    seen: Observation
    first_run: int
    last_run: int

    def precedes(self, other: "Sighting") -> bool:
        """Return whether this happened before the other.

        Events of one moment, and undated ones, go by the runs that brought them.
        """
        if self.seen.time == UNDATED:
            return self.last_run < (other.first_run if other.seen.time else other.last_run)
        if other.seen.time == UNDATED:
            return self.first_run < other.last_run
        return (self.seen.time, self.first_run) < (other.seen.time, other.first_run)


class Observed(NamedTuple):
    """Holds what one writer's logs show of an entity."""

    aspects: Digests
    oldest: int | None
    """The time of what will next grow old."""
    expired: int
    """The time of what last grew old, or 0."""


def sightings_in(spans: Sequence[Span], runs: LiveRuns) -> list[Sighting]:
    """Return the observations in the spans that have a live run."""
    if not (observing := [span for span in spans if span.statement.observed]):
        return []
    logs = live_spans(observing, runs.all)
    return [Sighting(seen, first, last) for first, last, each in logs for seen in each.observed]


def unexpired(sightings: Sequence[Sighting], horizon: int) -> list[Sighting]:
    """Return each observation once, unless it has expired."""
    expiry = expiry_times([sighting.seen for sighting in sightings], horizon)
    return [s for s in _distinct(sightings) if not is_old(s.seen.time, expiry[s.seen.aspect])]


def thinned(sightings: Sequence[Sighting], horizon: int) -> tuple[list[Sighting], bool, int]:
    """Leave out the sightings that have expired, and those that a later one makes needless.

    Return the rest, whether any could be left out, and the time of the newest expired one or 0.
    """
    times = [sighting.seen.time for sighting in sightings]
    if not times or UNDATED in times:
        return _distinct(sightings), False, 0
    expiry = expiry_times([sighting.seen for sighting in sightings], horizon)
    kept, expired, newest = [], 0, dict[tuple[object, ...], int]()
    for sighting in sorted(_distinct(sightings), key=lambda s: s.seen.time, reverse=True):
        seen = sighting.seen
        # A better reading of the query would cancel the later sighting, but then this one too.
        superseding = seen.aspect, seen.cause, seen.schema_score, seen.drops
        own = superseding if seen.supersedes else (*superseding, seen.body)
        if seen.time < max(newest.setdefault(own, seen.time), newest.get(superseding, 0)):
            continue
        if is_old(seen.time, expiry[seen.aspect]):
            expired = max(expired, seen.time)
        else:
            kept.append(sighting)
    return kept, True, expired


def fold_observations(
    sightings: Sequence[Sighting], horizon: int, bodies: BodyStore, *, is_dropped: bool
) -> Observed:
    """Return the aspects that the sightings add up to.

    `is_dropped` says that the source which listed the entity no longer does.
    """
    if not sightings:
        return Observed({}, None, 0)
    expiry = expiry_times([sighting.seen for sighting in sightings], horizon)
    expired = max((s.seen.time for s in sightings if is_old(s.seen.time, horizon)), default=0)
    sightings = _best_informed(_distinct(sightings))
    superseders: dict[tuple[str, bool], Sighting] = {}
    for sighting in sightings:
        kind = sighting.seen.aspect, sighting.seen.time == UNDATED
        if sighting.seen.supersedes and not sighting.precedes(superseders.get(kind, sighting)):
            superseders[kind] = sighting

    current, newest = defaultdict(list), dict[tuple[str, str], int]()
    for sighting in sightings:
        aspect, digest, time = sighting.seen[:3]
        later = (other for (name, _), other in superseders.items() if name == aspect)
        has_expired = is_old(time, horizon if is_dropped else expiry[aspect])
        if not has_expired and not any(map(sighting.precedes, later)):
            newest[aspect, digest] = max(time, newest.get((aspect, digest), time))
    for (aspect, digest), time in newest.items():
        # An empty body only marks the moment from which earlier ones are outdated.
        if body := bodies.get(digest):
            current[aspect].append(without_citations(body) if is_old(time, horizon) else body)
    aspects = {
        name: bodies.put(united(bodies.types.aspect(name), b)) for name, b in current.items()
    }
    recent = (time for time in newest.values() if time != UNDATED and time >= horizon)
    return Observed(aspects, min(recent, default=None), expired)


def _distinct(sightings: Iterable[Sighting]) -> list[Sighting]:
    found: dict[Observation, Sighting] = {}
    for seen, first, last in sightings:
        earlier = found.get(seen) or Sighting(seen, first, last)
        found[seen] = Sighting(seen, min(first, earlier.first_run), max(last, earlier.last_run))
    return [*found.values()]


def _best_informed(sightings: list[Sighting]) -> list[Sighting]:
    """Leave out those whose query was read with more knowledge at that time or later."""
    best: dict[str, int] = {}
    kept = []
    for sighting in sorted(
        sightings, key=lambda s: (s.seen.time, s.seen.schema_score), reverse=True
    ):
        cause, schema_score = sighting.seen.cause, sighting.seen.schema_score
        if not cause or schema_score >= best.get(cause, schema_score):
            best[cause] = schema_score
            kept.append(sighting)
    return kept
