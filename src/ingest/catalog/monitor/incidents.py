"""Keeps one incident for each finding: works out what is to change, and stores that as a run."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import asdict, replace
from sqlalchemy import Connection

from ingest.catalog.curate.incidents import MAX_TITLE
from ingest.catalog.curate.manual_run import ManualRun
from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.monitor.finding import FINDING, MONITOR, Finding, MonitorRequest, StoredFinding
from ingest.catalog.monitor.subjects import subjects_of
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.incidents import ACTIVE, INFO, RESOLVED, in_state
from ingest.catalog.replay.statement import Edit, Statement
from ingest.catalog.store.bodies import canonical, digest_of, save_bodies
from ingest.catalog.store.bulk import fetch_rows
from ingest.catalog.store.moves import load_moves
from ingest.catalog.store.runs import iso_time, now
from ingest.model import Json
from ingest.model.links import Column
from ingest.model.urn import make_urn

Key = tuple[str | None, ...]
Ending = Literal["recovered", "gone", "merged"]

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


def key_of(finding: Finding) -> Key:
    """Return what makes two findings the same. A table is late once, whoever says so."""
    if finding.check == "ingestion":
        return finding.check, finding.pipeline
    if finding.check == "test":
        return finding.check, finding.test
    rule = finding.rule if finding.check in ("schema", "metadata") else None
    return finding.check, finding.urn, finding.column, rule


def kind_of(finding: Finding) -> str | None:
    """Return what travels downstream from a finding, if anything does."""
    if finding.check == "nulls":
        return f"nulls in {(finding.column or '').lower()}"
    return {"freshness": "delay", "job": "delay", "volume": "volume"}.get(finding.check)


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

    def __init__(self, tracked: list[Tracked], request: MonitorRequest, at: int) -> None:
        self._tracked, self._project, self._at = tracked, request.project, at
        self._stamp = {"time": now(), "actor": make_urn("corpuser", "ingest")}
        self.aspects: dict[str, Json] = {}
        """By incident."""
        self.opened: list[str] = []
        self.closed: list[str] = []

    def match(
        self, findings: Iterable[Finding], endings: Mapping[str, Ending | None]
    ) -> list[Finding]:
        """Return the findings with their incidents.

        `endings` says how an incident ends if it has no finding. With None, that is not known.
        """
        by_key, of_entity, covering = defaultdict(list), defaultdict(list), {}
        for each in self._tracked:
            by_key[key_of(each.finding)].append(each)
            if kind := kind_of(each.finding):
                of_entity[kind, each.finding.urn].append(each)
                if self._is_anothers_rule(each):
                    covering |= {(kind, urn): each for urn in each.finding.affected}
        pairs = [(f, [t for t in by_key[key_of(f)] if not _has_relapsed(t, f)]) for f in findings]
        settled, result = {each.urn for _, own in pairs for each in own}, []
        for finding, own in pairs:
            kind = kind_of(finding) or ""
            hit = [t for urn in (finding.urn, *finding.affected) for t in of_entity[kind, urn]]
            hit = [each for each in hit if each.urn not in settled]
            settled.update(each.urn for each in hit)
            hit = [each for each in hit if each.is_active and not self._is_anothers_rule(each)]
            if own:
                finding = replace(finding, since=own[0].stored.since or finding.since)
            elif hit:
                # What is hit was noticed before its cause, whose incident this becomes.
                own = [hit.pop(0)]
                self._update(own[0], finding)
            elif (kind, finding.urn) in covering:
                result.append(replace(finding, incident=covering[kind, finding.urn].urn))
                continue
            if own and own[0].stored.project in (None, self._project):
                self._update(own[0], finding)
            for each in hit:
                self._end(each, "merged")
            result.append(replace(finding, incident=own[0].urn if own else self._open(finding)))
        for each in self._tracked:
            if each.urn in settled:
                continue
            if each.is_deleted and each.finding.check != "ingestion":
                self._end(each, "gone")
            elif not self._is_anothers_rule(each) and (ending := endings[each.urn]):
                self._end(each, ending)
        return result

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
        if tracked.is_active and stored != replace(tracked.stored, judged_at=self._at):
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
    return not tracked.is_active and (finding.since or "") > iso_time(tracked.stored.judged_at)


def _body(stored: StoredFinding) -> Json:
    return {name: value for name, value in asdict(stored).items() if value is not None}


def _described(finding: Finding) -> Json:
    """Return the fields of `incidentInfo` that follow from a finding."""
    title, text = " ".join(finding.message.split()), finding.message
    if len(title) > MAX_TITLE:
        title = f"{title[: MAX_TITLE - 3]}..."
    if count := len(finding.affected):
        text += f"\n\nIt affects {count:,} {'entity' if count == 1 else 'entities'}."
    entities = [*dict.fromkeys([finding.urn, *finding.alongside])][:_MOST_ENTITIES]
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
