"""Health: which assets have a failed test or an active incident, and what lies downstream.

Each such test or incident has a derived row, a `Cause`. The assets that causes are on are posted
as failing or warning, and all that a failing one feeds, itself included, as reached.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.assets import HAS_SIBLING, load_members
from ingest.catalog.index.assets.members import SIBLINGS, load_siblings
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.derived import Derivation, load_derived, save_derived
from ingest.catalog.index.entries import DOWNSTREAM, KEY, LIVE, STATE, UPSTREAM, lineage_aspects
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.postings import ids_of, sets_starting, union
from ingest.catalog.replay.statement import LiveRuns
from ingest.catalog.store.bodies import Bodies, canonical, load_texts
from ingest.catalog.store.bulk import chunks, fetch_rows
from ingest.catalog.store.series import newest_points
from ingest.model import Json
from ingest.model.links import holder_of, targets_in
from ingest.model.registry import values_at

HEALTH = "~health"
"""The kind of the postings, and of the derived rows."""
FAILING, WARNING, REACHED = "failing", "warning", "reached"
RESULTS = "assertionRunEvent"
Outcome = Literal["failed", "error", "warned", "passed"]

_TEST, _INCIDENT, _FINDING = "assertionInfo", "incidentInfo", "findingInfo"
_OUTCOMES: dict[str, Outcome] = {"FAILURE": "failed", "ERROR": "error", "SUCCESS": "passed"}
# A missing owner or a stopped pipeline is no fault in the data, and does not travel with it.
_NOT_OF_DATA = ("metadata", "ingestion")
_NEWEST_EVENTS = 5  # Some only say that a test has started.
_NONE = frozenset[Any]()


class Cause(msgspec.Struct, omit_defaults=True):
    """Says how a test or an incident bears on health."""

    kind: Literal["test", "incident"]
    state: Literal["failing", "warning"]
    on: list[str]
    test: str | None = None
    """The test that an incident is about. Its newest result counts, and not the incident."""


_decode = msgspec.json.Decoder(Cause).decode


def outcome_of(result_type: str, severity: object) -> Outcome | None:
    """Return how a test has ended, if it has. A success that has a severity is a warning."""
    return "warned" if result_type == "SUCCESS" and severity else _OUTCOMES.get(result_type)


def load_causes(connection: Connection) -> dict[int, Cause]:
    """Return the tests that do not pass and the active incidents, by their ids."""
    rows = fetch_rows(connection, "SELECT entity, json FROM derived WHERE kind = ?", HEALTH)
    return {id: _decode(text) for id, text in rows}


def update_health(derivation: Derivation, live_runs: Mapping[str, LiveRuns]) -> None:
    """Bring health into line with the entities and the test results that have changed."""
    connection, changed = derivation.connection, derivation.changed
    regrouped = changed.among(KEY, SIBLINGS) | changed.unlinked.get(SIBLINGS, BitMap())
    lineage = lineage_aspects(derivation.bodies.types)
    relinked = changed.among(*lineage) | union(changed.unlinked.get(n, BitMap()) for n in lineage)
    has_news = _update_causes(derivation, live_runs)
    if not (has_news or regrouped or relinked):
        return
    before = dict.fromkeys((FAILING, WARNING, REACHED), BitMap()) | sets_starting(
        connection, HEALTH
    )
    after = dict(before)
    if has_news or regrouped:
        after |= _own_states(connection)
    if before[FAILING] or after[FAILING]:
        graph = Flows(connection)
        regrouped.update(load_siblings(connection, regrouped & graph.with_siblings))
        touched = regrouped | relinked | (before[FAILING] ^ after[FAILING])
        after[REACHED] = _reached(graph, before[REACHED], after[FAILING], touched)
    for value, ids in after.items():
        term = frozenset([(HEALTH, value, KEY)])
        for id in ids - before[value]:
            derivation.postings.move(id, _NONE, term)
        for id in before[value] - ids:
            derivation.postings.move(id, term, _NONE)


def _update_causes(derivation: Derivation, live_runs: Mapping[str, LiveRuns]) -> bool:
    """Store the causes that have begun, changed or ended, and return whether any has."""
    connection, changed, has_news = derivation.connection, derivation.changed, False
    ids = changed.among(RESULTS, _TEST, _INCIDENT, _FINDING)
    if coming_or_going := changed.among(KEY):
        ids |= coming_or_going & ids_of(connection, "type", "assertion", "incident")
    for some in chunks(ids):
        live = [row for row in by_id(connection, some).values() if not row.removed]
        causes = dict(_of_tests(connection, derivation.bodies, live, live_runs))
        causes.update(_of_incidents(derivation.bodies, live))
        stored = load_derived(connection, HEALTH, some)
        texts = {id: canonical(causes[id]).decode() if id in causes else None for id in some}
        if differing := {id: text for id, text in texts.items() if text != stored.get(id)}:
            save_derived(connection, HEALTH, differing)
            has_news = True
    return has_news


def _of_tests(
    connection: Connection, bodies: Bodies, rows: list[Current], live_runs: Mapping[str, LiveRuns]
) -> Iterator[tuple[int, Cause]]:
    tests = {row.urn: row for row in rows if _TEST in row.digests}
    newest = newest_points(connection, [*tests], live_runs, [RESULTS], _NEWEST_EVENTS)
    texts = load_texts(
        connection, (d for own in newest.values() for _, s in own for d in s.digests)
    )
    for urn, values in newest.items():
        events = (stored.body(texts) for _, stored in reversed(values))
        outcome, event = next(_ended(events), ("passed", {}))
        if outcome == "passed":
            continue
        info = bodies.get(tests[urn].digests[_TEST])
        if "false" not in values_at(info, "customProperties.enabled"):
            on = targets_in(bodies.types.aspect(_TEST), info) or {holder_of(event["asserteeUrn"])}
            is_mild = outcome == "warned"
            yield tests[urn].id, Cause("test", "warning" if is_mild else "failing", sorted(on))


def _ended(events: Iterable[Json]) -> Iterator[tuple[Outcome, Json]]:
    for event in events:
        for result_type in values_at(event, "result.type"):
            if outcome := outcome_of(str(result_type), any(values_at(event, "result.severity"))):
                yield outcome, event


def _of_incidents(bodies: Bodies, rows: list[Current]) -> Iterator[tuple[int, Cause]]:
    incidents = {row.id: digests for row in rows if _INCIDENT in (digests := row.digests)}
    bodies.fetch(digest for digests in incidents.values() for digest in digests.values())
    for id, digests in incidents.items():
        info = bodies.get(digests[_INCIDENT])
        if info["status"]["state"] == "ACTIVE":
            finding = bodies.get(digests[_FINDING]) if _FINDING in digests else {}
            is_mild = finding.get("severity") == "warning" or finding.get("check") in _NOT_OF_DATA
            on, test = sorted({*map(holder_of, info["entities"])}), finding.get("test")
            about = test if isinstance(test, str) else None
            yield id, Cause("incident", "warning" if is_mild else "failing", on, about)


def _own_states(connection: Connection) -> dict[str, BitMap]:
    causes = [cause for cause in load_causes(connection).values() if not cause.test]
    return {
        state: sharing(connection, {urn for c in causes if c.state == state for urn in c.on})
        for state in (FAILING, WARNING)
    }


def sharing(connection: Connection, urns: Iterable[str]) -> BitMap:
    """Return those of these entities that are live, with their tasks and their assets' members."""
    rows = by_urn(connection, urns).values()
    if not (ids := BitMap(row.id for row in rows if row.exists and not row.removed)):
        return ids
    flows = ids & ids_of(connection, "type", "dataFlow")
    ids.update(e.source for e in edges_at(connection, "target", flows, 0, relationship="IsPartOf"))
    ids.update(member for members in load_members(connection, ids).values() for member in members)
    return ids & ids_of(connection, STATE, LIVE)


class Flows:
    """Follows lineage by ids alone. The members of an asset lead to each other."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._live = connection, ids_of(connection, STATE, LIVE)
        self.with_siblings = ids_of(connection, STATE, HAS_SIBLING)

    def steps(self, ids: BitMap, way: int, *, dead: bool = False) -> Iterator[tuple[int, int]]:
        """Yield each entity with those one hop away. With `dead`, deleted ones' edges count too."""
        for edge in edges_at(self._connection, "source", ids if dead else ids & self._live, way):
            yield edge.source, edge.target
        for edge in edges_at(self._connection, "target", ids, -way):
            if dead or edge.source in self._live:
                yield edge.target, edge.source
        for id, members in load_members(self._connection, ids & self.with_siblings).items():
            yield from ((id, member) for member in members if member != id)

    def spread(self, start: BitMap, way: int, among: BitMap, *, outside: bool = False) -> BitMap:
        """Return `start`, and all that it leads to within a set, or `outside` of it."""
        found, frontier = BitMap(start), start
        while frontier:
            met = BitMap(there for _, there in self.steps(frontier, way))
            frontier = (met - among if outside else met & among) - found
            found |= frontier
        return found


def _reached(graph: Flows, before: BitMap, failing: BitMap, touched: BitMap) -> BitMap:
    """Return all that the failing entities lead to, given that before the `touched` changed.

    First all goes that may have depended on those, and then what is still fed comes back.
    """
    if not failing:
        return BitMap()
    near = touched | BitMap(there for _, there in graph.steps(touched, DOWNSTREAM, dead=True))
    doubtful = graph.spread((near & before) - failing, DOWNSTREAM, before - failing)
    kept = (before - doubtful) | failing
    fed = (id for id, above in graph.steps((near | doubtful) - kept, UPSTREAM) if above in kept)
    return kept | graph.spread(BitMap(fed), DOWNSTREAM, kept, outside=True)
