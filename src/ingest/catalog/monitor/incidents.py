"""Keeps one incident for each finding: works out what is to change, and stores that as a run."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import asdict, replace
from sqlalchemy import Connection

from ingest.catalog.curate.incidents import MAX_TITLE
from ingest.catalog.curate.manual_run import ManualRun
from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.monitor.finding import (
    FINDING,
    MONITOR,
    Finding,
    StoredFinding,
    began,
    is_collective,
    key_of,
    kind_of,
)
from ingest.catalog.monitor.subjects import subjects_of
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.incidents import ACTIVE, INFO, RESOLVED, in_state
from ingest.catalog.replay.statement import Edit, Statement
from ingest.catalog.store.bodies import canonical, digest_of, save_bodies
from ingest.catalog.store.bulk import fetch_rows
from ingest.catalog.store.moves import load_moves
from ingest.catalog.store.runs import now
from ingest.model import Json
from ingest.model.links import Column
from ingest.model.urn import make_urn

Ending = Literal["recovered", "gone", "merged"]

_Place = tuple[str | None, str]
"""A kind of finding, and an entity."""
_MOST_ENTITIES = 1000
_TYPES = {
    "freshness": "FRESHNESS",
    "volume": "VOLUME",
    "nulls": "FIELD",
    "schema": "DATA_SCHEMA",
    "job": "OPERATIONAL",
    "ingestion": "OPERATIONAL",
}
_ENDINGS = {
    "recovered": "It is as expected again.",
    "gone": "It is not judged any more.",
    "merged": "It has the same cause as another incident, and is a part of that now.",
}
_TOUCHED_BY_OTHERS = """
    SELECT DISTINCT urn FROM statement
    WHERE urn > 'urn:li:incident:' AND urn < 'urn:li:incident;' AND writer <> ?
"""


class Tracked(NamedTuple):
    """Holds an incident that is active, or that a person has resolved while its finding lasts."""

    urn: str
    info: Json
    stored: StoredFinding
    finding: StoredFinding
    """The same, under today's names."""
    is_deleted: bool
    """Its entity is."""

    @property
    def is_active(self) -> bool:
        return bool(self.info["status"]["state"] == ACTIVE)


def load_tracked(connection: Connection) -> list[Tracked]:
    """Return the incidents that the monitor keeps, active ones first and then the oldest."""
    touched = by_urn(
        connection, (u for (u,) in fetch_rows(connection, _TOUCHED_BY_OTHERS, MONITOR))
    )
    rows = {*by_id(connection, in_state(connection, ACTIVE)).values(), *touched.values()}
    own = (row for row in rows if {FINDING, INFO} <= row.digests.keys() and not row.removed)
    moves, found = load_moves(connection), []
    for urn, aspects in bodies_of(connection, own, [INFO, FINDING]).items():
        with suppress(msgspec.ValidationError):
            stored = msgspec.convert(aspects[FINDING], StoredFinding)
            if stored.state == "lasting" or aspects[INFO]["status"]["state"] == ACTIVE:
                place = moves.follow(Column(stored.urn, stored.column or ""))
                found.append((urn, aspects[INFO], stored, place))
    subjects, tracked = subjects_of(connection, (place.urn for *_, place in found)), []
    for urn, info, stored, place in found:
        subject = subjects.get(place.urn)
        finding = replace(stored, urn=(subject or place).urn, column=place.name or None)
        tracked.append(Tracked(urn, info, stored, finding, subject is None))
    return sorted(tracked, key=lambda t: (not t.is_active, t.info["created"]["time"], t.urn))


class Changes:
    """Matches findings with incidents, and collects what must be stored."""

    def __init__(self, tracked: list[Tracked], project: str | None, at: int) -> None:
        self._tracked, self._project, self._at = tracked, project, at
        self._stamp = {"time": now(), "actor": make_urn("corpuser", "ingest")}
        self.aspects: dict[str, Json] = {}
        """By incident."""
        self.opened: list[str] = []
        self.closed: list[str] = []
        self._lasting: set[str] = set()
        """The incidents that a finding accounts for."""
        self._of_entity: dict[_Place, list[Tracked]] = defaultdict(list)
        self._covering: dict[_Place, Tracked] = {}
        """What the rules of other projects have found, which this call does not judge by."""
        for each in tracked:
            if kind := kind_of(each.finding):
                self._of_entity[kind, each.finding.urn].append(each)
                if self._is_anothers_rule(each) and not each.is_deleted:
                    urns = each.finding.urn, *each.finding.affected
                    self._covering |= {(kind, urn): each for urn in urns}

    def match(
        self, findings: Iterable[Finding], ending_of: Callable[[Tracked], Ending | None]
    ) -> list[Finding]:
        """Return the findings with their incidents.

        `ending_of` says how an incident ends that has no finding. With None, it stays.
        """
        by_key = defaultdict(list)
        for each in self._tracked:
            by_key[key_of(each.finding)].append(each)
        pairs = [(f, [t for t in by_key[key_of(f)] if not _has_relapsed(t, f)]) for f in findings]
        self._lasting.update(each.urn for _, own in pairs for each in own)
        matched = [self._settle(finding, own[0] if own else None) for finding, own in pairs]
        for each in (each for each in self._tracked if each.urn not in self._lasting):
            if each.is_deleted and not is_collective(each.finding):
                self._end(each, "gone")
            elif not self._is_anothers_rule(each) and (ending := ending_of(each)):
                self._end(each, ending)
        return matched

    def _settle(self, finding: Finding, own: Tracked | None) -> Finding:
        """Open or update a finding's incident, and merge those of its effects into it."""
        kind = kind_of(finding)
        urns = (finding.urn, *finding.affected)
        effects = [t for urn in urns for t in self._of_entity.get((kind, urn), ())]
        effects = [
            t for t in effects if t.urn not in self._lasting and not _has_relapsed(t, finding)
        ]
        self._lasting.update(each.urn for each in effects)
        effects = [t for t in effects if t.is_active and not self._is_anothers_rule(t)]
        if own:
            finding = replace(finding, since=own.stored.since or finding.since)
            if own.stored.project in (None, self._project):
                self._update(own, finding)
        elif effects:
            # An effect was noticed before its cause, whose incident this becomes.
            own = effects.pop(0)
            self._update(own, finding)
        else:
            own = self._covering.get((kind, finding.urn))
        for each in effects:
            self._end(each, "merged")
        return replace(finding, incident=own.urn if own else self._open(finding))

    def _is_anothers_rule(self, tracked: Tracked) -> bool:
        return tracked.stored.rule is not None and tracked.stored.project != self._project

    def _stored(self, finding: Finding) -> StoredFinding:
        return StoredFinding(**asdict(finding), project=self._project, judged_at=self._at)

    def _open(self, finding: Finding) -> str:
        urn = make_urn("incident", str(uuid.uuid4()))
        status = {"state": ACTIVE, "lastUpdated": self._stamp}
        info = _described(finding) | {"created": self._stamp, "status": status}
        self.aspects[urn] = {INFO: info, FINDING: _body(self._stored(finding))}
        self.opened.append(urn)
        return urn

    def _update(self, tracked: Tracked, finding: Finding) -> None:
        stored = self._stored(finding)
        # A message may say for how long something has been so.
        before = replace(tracked.stored, judged_at=self._at, message=finding.message)
        if tracked.is_active and stored != before:
            kept = {name: tracked.info[name] for name in ("created", "status")}
            self.aspects[tracked.urn] = {INFO: _described(finding) | kept, FINDING: _body(stored)}

    def _end(self, tracked: Tracked, ending: Ending) -> None:
        stored = replace(tracked.stored, state=ending, judged_at=self._at)
        self.aspects[tracked.urn] = {FINDING: _body(stored)}
        if tracked.is_active:
            status = {"state": RESOLVED, "message": _ENDINGS[ending], "lastUpdated": self._stamp}
            self.aspects[tracked.urn][INFO] = tracked.info | {"status": status}
            self.closed.append(tracked.urn)


def _has_relapsed(tracked: Tracked, finding: Finding) -> bool:
    """Return whether a finding has begun anew since a person resolved its incident."""
    return not tracked.is_active and began(finding) > tracked.stored.judged_at


def _body(stored: StoredFinding) -> Json:
    return {name: value for name, value in asdict(stored).items() if value is not None}


def _described(finding: Finding) -> Json:
    """Return the fields of `incidentInfo` that follow from a finding."""
    title, text = " ".join(finding.message.split()), finding.message
    if len(title) > MAX_TITLE:
        title = f"{title[: MAX_TITLE - 3]}..."
    if count := len(finding.affected):
        text += f"\n\nIt affects {count:,} {'entity' if count == 1 else 'entities'}."
    peers = finding.affected if is_collective(finding) else finding.alongside
    entities = [*dict.fromkeys([finding.urn, *peers])][:_MOST_ENTITIES]
    info: Json = {"title": title, "description": text, "entities": entities}
    info["type"] = _TYPES.get(finding.check, "CUSTOM")
    if info["type"] == "CUSTOM":
        info["customType"] = finding.check
    if finding.test:
        info["source"] = {"type": "ASSERTION_FAILURE", "sourceUrn": finding.test}
    return info


def store(connection: Connection, person: str, changes: Changes, **columns: Any) -> str | None:
    """Store the changes as a run of the monitor, and return its id. `columns` are the run's."""
    statements, bodies, closed = {}, {}, {*changes.closed}
    for urn, aspects in changes.aspects.items():
        statements[urn] = Statement()
        for name, body in aspects.items():
            encoded = canonical(body)
            statements[urn].aspects[name] = digest = digest_of(encoded)
            bodies[digest] = encoded.decode()
        if urn in closed:
            # Otherwise a person's reopening would stand against whatever a writer says.
            statements[urn].edits = [Edit("withdraw", INFO, "status", None)]
    act = ManualRun(connection, person, "monitor", pipeline=MONITOR)
    save_bodies(connection, bodies.items())
    act.store(statements)
    act.apply(statements)
    return act.record(_summary(changes.opened, closed, statements), None, **columns).run_id


def _summary(opened: Collection[str], closed: Collection[str], every: Collection[str]) -> str:
    updated = len(every) - len(opened) - len(closed)
    counts = {"opened": len(opened), "closed": len(closed), "updated": updated}
    said = ", ".join(f"{count:,} {verb}" for verb, count in counts.items() if count)
    return f"Incidents: {said}" if said else "The monitor's settings have changed"
