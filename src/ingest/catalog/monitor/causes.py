"""Folds findings into the ones upstream that have caused them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.assets import load_members
from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.index.entries import DOWNSTREAM, UPSTREAM
from ingest.catalog.index.graph import edges_at
from ingest.catalog.monitor.finding import DELAY, Finding, began, kind_of
from ingest.catalog.read.filters import present
from ingest.io.times import DAY, HOUR
from ingest.model.urn import entity_type_of

_IN_FLIGHT = 12 * HOUR
"""How far apart one load may reach two tables, or be seen in them."""
_SPREAD = 2 * DAY
"""How long after a bad load a table downstream may first show it."""


@dataclass
class Evidence:
    """Holds what the readings say of each entity, also of a healthy one."""

    updated: dict[str, int] = field(default_factory=dict)
    """When a table was last updated."""
    succeeded: dict[str, int] = field(default_factory=dict)
    """When a job last succeeded, or the time of judging if it has not run since."""
    measured: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For `volume`, `nulls` and `schema`, the tables that were judged."""

    def last_good(self, finding: Finding) -> int:
        """Return when a late table or a failing job last delivered, or 0."""
        return (self.succeeded if finding.check == "job" else self.updated).get(finding.urn, 0)


def fold_causes(connection: Connection, findings: list[Finding], facts: Evidence) -> list[Finding]:
    """Return a finding for each cause, with the entities of the others as `affected`."""
    by_kind = defaultdict(list)
    for finding in findings:
        by_kind[kind_of(finding)].append(finding)
    folded = by_kind.pop(None, [])
    starts = {finding.urn for own in by_kind.values() if len(own) > 1 for finding in own}
    graph = _downstream(connection, starts)
    _join_flows(graph, {finding.urn for finding in by_kind[DELAY]})
    for own in by_kind.values():
        folded += _Folder(graph, own, facts).roots()
    return folded


def joined(root: Finding, others: Collection[Finding]) -> Finding:
    """Return a finding that stands for others too. It is as severe as the worst of them."""
    affected = {urn for each in (root, *others) for urn in (each.urn, *each.affected)}
    severity = "error" if any(each.severity == "error" for each in others) else root.severity
    return replace(root, affected=sorted(affected - {root.urn}), severity=severity)


class _Folder:
    """Finds the causes among findings of one kind."""

    def __init__(
        self, graph: dict[str, set[str]], findings: list[Finding], facts: Evidence
    ) -> None:
        self._graph, self._facts = graph, facts
        # In a cycle, the one that began first is the cause.
        self._findings = sorted(findings, key=lambda f: (began(f), f.check != "job", f.urn))
        self._at: dict[str, list[int]] = defaultdict(list)
        for index, finding in enumerate(self._findings):
            self._at[finding.urn].append(index)

    def roots(self) -> Iterator[Finding]:
        effects: dict[int, set[int]] = {}
        explained: set[int] = set()
        for index in range(len(self._findings)):
            if index not in explained:
                own = self._effects(index)
                effects[index] = own.union(*(effects.pop(other, ()) for other in own))
                explained |= own
        for index, own in effects.items():
            yield joined(self._findings[index], [self._findings[other] for other in own])

    def _effects(self, index: int) -> set[int]:
        cause = self._findings[index]
        found, seen, pending = set[int](), {cause.urn}, [cause.urn]
        if cause.check == "job":
            found.update(self._explained(cause, cause.urn))
        while pending:
            for urn in self._graph.get(pending.pop(), set()) - seen:
                seen.add(urn)
                hit = self._explained(cause, urn)
                found.update(hit)
                if hit or (urn not in self._at and self._passes_through(cause, urn)):
                    pending.append(urn)
        return found - {index}

    def _explained(self, cause: Finding, urn: str) -> list[int]:
        """Return an entity's findings, if the cause explains the first. That may be its build."""
        own = sorted(self._at.get(urn, ()), key=lambda i: self._findings[i].check != "job")
        own = [index for index in own if self._findings[index] is not cause]
        return own if own and self._explains(cause, self._findings[own[0]]) else []

    def _explains(self, cause: Finding, effect: Finding) -> bool:
        start, effects_start = began(cause), began(effect)
        if kind_of(cause) == DELAY:
            # Neither may have delivered well after the other went wrong.
            slack = 0 if effect.check == "job" else _IN_FLIGHT
            carried_on = self._facts.last_good(effect) > start + slack
            return not carried_on and self._facts.last_good(cause) <= effects_start
        is_opposite = {cause.direction, effect.direction} == {"low", "high"}
        return not is_opposite and -_IN_FLIGHT <= effects_start - start <= _SPREAD

    def _passes_through(self, cause: Finding, urn: str) -> bool:
        """Return False if an entity without a finding is known to be unharmed."""
        if kind_of(cause) == DELAY:
            return self._facts.updated.get(urn, -1) < began(cause)
        return urn not in self._facts.measured[cause.check]


def _downstream(connection: Connection, urns: Iterable[str]) -> dict[str, set[str]]:
    """Return the lineage below these entities, with an asset as one node. A flow has its tasks."""
    rows = by_urn(connection, urns)
    if not rows:
        return {}
    live, pairs, heads = present(connection), list[tuple[int, int]](), dict[int, int]()
    seen = frontier = BitMap(row.id for row in rows.values())
    flows = [row.id for urn, row in rows.items() if entity_type_of(urn) == "dataFlow"]
    tasks = edges_at(connection, "target", flows, 0, relationship="IsPartOf")
    found = [(edge.target, edge.source) for edge in tasks if edge.source in live]
    while frontier:
        for members in load_members(connection, frontier).values():
            heads |= dict.fromkeys(members, members[0])
            found += ((members[0], member) for member in members)
        # An edge counts while the entity that states it is not deleted.
        readers = edges_at(connection, "target", frontier, UPSTREAM)
        found += ((edge.target, edge.source) for edge in readers if edge.source in live)
        found += (edge[:2] for edge in edges_at(connection, "source", frontier & live, DOWNSTREAM))
        frontier = BitMap(end for _, end in found) - seen
        seen, found, pairs = seen | frontier, [], pairs + found
    names, graph = {id: row.urn for id, row in by_id(connection, seen).items()}, defaultdict(set)
    for start, end in pairs:
        graph[names[heads.get(start, start)]].add(names[heads.get(end, end)])
    return graph


def _join_flows(graph: dict[str, set[str]], failing: set[str]) -> None:
    """Make a flow an effect of its failing tasks, if it has any, instead of their cause."""
    for flow in [urn for urn in failing if entity_type_of(urn) == "dataFlow"]:
        for task in graph.get(flow, set()) & failing:
            graph[flow] = set()
            graph.setdefault(task, set()).add(flow)
