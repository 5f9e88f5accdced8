"""Encoding work units as statements, points and bodies, and holding a run's until it publishes."""

from collections.abc import Iterable, Sequence
from typing import Any

from ingest.api.findings import Findings
from ingest.api.run import Run
from ingest.api.work_unit import WorkUnit
from ingest.catalog.replay.statement import Statement
from ingest.catalog.store.bodies import canonical, digest_of, stands_for_itself
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.series import PointKey, point_key
from ingest.io.scratch import scratch_database
from ingest.model import Json, ModelError
from ingest.model.patch import check_patch
from ingest.model.record import Record, deletes_entity
from ingest.model.registry import Registry, values_at

Point = tuple[str, str, int, str, str, bool]
"""A point's key, its digest, and whether it is a tally."""
_SCHEMA = """
CREATE TABLE staged (urn TEXT PRIMARY KEY, json TEXT, lists INT, idempotent INT);
CREATE TABLE identified (urn TEXT PRIMARY KEY, system_id TEXT, column_ids TEXT, renamed_from TEXT);
CREATE TABLE body (digest TEXT PRIMARY KEY, json TEXT);
CREATE TABLE point (
    urn TEXT, aspect TEXT, time INT, key TEXT, digest TEXT, tally INT,
    PRIMARY KEY (urn, aspect, time, key)
);
CREATE TABLE previous (urn TEXT PRIMARY KEY, since INT, json TEXT);
CREATE TABLE previous_point (
    urn TEXT, aspect TEXT, time INT, key TEXT, digest TEXT, tally INT, since INT
);
CREATE TABLE listing (
    urn TEXT PRIMARY KEY, parent TEXT, listed INT, noted INT, scope TEXT, elsewhere INT DEFAULT 0,
    system_id TEXT, column_ids TEXT
);
"""


class StatementEncoder:
    """Encodes the work units of a run, or without one, those of a push."""

    def __init__(self, types: Registry, findings: Findings, run: Run | None = None) -> None:
        self._types = types
        self._findings, self._scope = findings, run.provenance.scope if run else None
        self._lists = bool(run and run.lists)
        self._can_list = bool(run and (run.lists or run.stateful.enabled))
        self.bodies: dict[str, str] = {}
        """By digest. The caller empties it."""

    def points(self, unit: WorkUnit) -> list[Point]:
        """Return the unit's time-series values and tallies."""
        if not unit.series and not unit._tallies:
            return []
        digests: dict[PointKey, str] = {}
        for value in unit.series:
            key = point_key(unit.urn, str(value.aspect), value.body, self._types)
            text = canonical(value.body).decode()
            digest = text if stands_for_itself(text) else self._digest(value.body)
            if digests.setdefault(key, digest) != digest:
                message = "A time series has two values for one moment; the later one stands"
                self._findings.warnings.add(message, f"{unit.urn}: {key.aspect} at {key.time}")
                digests[key] = digest
        tallies = {
            point_key(unit.urn, t.aspect, t.header, self._types): self._digest(t)
            for t in unit._tallies
        }
        return [(*key, digest, key in tallies) for key, digest in (digests | tallies).items()]

    def statement(self, unit: WorkUnit) -> Statement:
        """Return all else that the unit says of its entity."""
        kept = self._findings.gaps.parts.get(unit.urn, ())
        statement = Statement(
            aspects={name: self._digest(body) for name, body in unit.aspects.items()},
            changes=[self._change(unit, r) for r in unit.changes if self._can_apply(unit, r)],
            replaces=self._lists and not self._is_partial(unit),
            keeps=sorted(kept, key=str) if self._lists else [],
            observed=sorted(s._replace(body=self._digest(s.body)) for s in unit._observed),
        )
        if self._lists and unit.annotates and not statement.changes:
            statement.aspects, statement.notes, statement.annotates = {}, statement.aspects, True
            statement.scope = self._scope
            return statement
        # Where the source's earlier value of an aspect stands, a transformer must not replace it.
        for name in unit._invented:
            if name in statement.aspects and (
                not statement.replaces or (name, None) in statement.keeps
            ):
                statement.notes[name] = statement.aspects.pop(name)
        lists = self._can_list and not unit.annotates
        statement.lists = bool(lists and (statement.aspects or statement.changes))
        statement.scope = self._scope if statement.lists else None
        if statement.lists and unit.system_id:
            statement.system_id = unit.system_id
            statement.column_ids = self._digest(unit.column_ids) if unit.column_ids else None
        return statement

    def _digest(self, body: Any) -> str:
        encoded = canonical(body)
        digest = digest_of(encoded)
        self.bodies[digest] = encoded.decode()
        return digest

    def _is_partial(self, unit: WorkUnit) -> bool:
        gaps = self._findings.gaps
        if gaps.unattributed or not gaps.unreadable:
            return gaps.unattributed
        containers = values_at(unit.aspects, "browsePathsV2.path.urn")
        return not gaps.unreadable.isdisjoint([unit.urn, *containers])

    def _change(self, unit: WorkUnit, record: Record) -> tuple[str, str | None, str | None]:
        if record.change != "DELETE":
            return record.change, record.aspect, self._digest(record.body)
        return "DELETE", None if deletes_entity(record, unit.entity_type) else record.aspect, None

    def _can_apply(self, unit: WorkUnit, record: Record) -> bool:
        """Return whether a change can be applied, and report it if not.

        Other sinks pass changes on unread, so only here does it show whether they work.
        """
        if record.aspect is None:
            return True
        aspect = self._types.aspect(record.aspect)
        try:
            if self._types.is_series(aspect.name, record.body):
                raise ModelError("a time series takes UPSERT only")
            if record.change == "PATCH":
                check_patch(self._types, aspect.name, record.body)
        except ModelError as error:
            detail = f"{unit.urn}: {record.change} of {aspect.name}: {error}"
            self._findings.failures.add("The catalog cannot apply a change", detail)
            return False
        return True


class Stage:
    """Holds a run in a scratch database, so that no set of URNs is in memory.

    `staged`, `body` and `point` have its statements, bodies and time series, and `identified` has
    what may show a rename. Publishing copies the writer's stored rows into
    `previous`, `previous_point` and `listing`, to compare them.
    """

    def __init__(self, run: Run, findings: Findings, types: Registry) -> None:
        self.findings, self._types = findings, types
        self.db = scratch_database(_SCHEMA)
        self.units = 0
        self.found_assets = False
        self._encoder = StatementEncoder(types, findings, run)

    def add(self, batch: Sequence[WorkUnit]) -> None:
        """Encode work units, and keep them."""
        encoder, rows, points, ids = self._encoder, [], [], []
        for unit in batch:
            statement = encoder.statement(unit)
            if not statement.is_empty:
                text = canonical(statement).decode()
                rows.append((unit.urn, text, statement.lists, not statement.changes))
            points += encoder.points(unit)
            if statement.system_id or unit.renamed_from:
                ids.append((unit.urn, statement.system_id, statement.column_ids, unit.renamed_from))
            if statement.lists:
                self.found_assets |= not self._types.entity(unit.entity_type).scaffolding
        self.db.executemany("INSERT INTO staged VALUES (?, ?, ?, ?)", rows)
        self.db.executemany("INSERT INTO identified VALUES (?, ?, ?, ?)", ids)
        self.db.executemany("INSERT INTO point VALUES (?, ?, ?, ?, ?, ?)", points)
        self.db.executemany("INSERT OR IGNORE INTO body VALUES (?, ?)", encoder.bodies.items())
        encoder.bodies.clear()
        self.units += len(batch)

    def statements(self, urns: Sequence[str]) -> dict[str, str]:
        """Return the run's encoded statements about those of these entities that have one."""
        query = f"SELECT urn, json FROM staged WHERE urn IN ({','.join('?' * len(urns))})"
        return {urn: text for urn, text in self.db.execute(query, urns) if text}

    def leave_out(self, urn: str, instead: str | None) -> None:
        """Forget all that the run says of an entity. It may make another statement `instead`."""
        for table in ("staged", "point", "identified"):
            self.db.execute(f"DELETE FROM {table} WHERE urn = ?", (urn,))
        if instead:
            self.db.execute("INSERT INTO staged VALUES (?, ?, 0, 0)", (urn, instead))
        else:
            self.units -= 1

    def replace_value(self, urn: str, digest: str, body: Json) -> None:
        """Put another body in the place of one of an entity's time-series values."""
        text = canonical(body)
        new = digest_of(text)
        self.db.execute("INSERT OR IGNORE INTO body VALUES (?, ?)", (new, text.decode()))
        self.db.execute(
            "UPDATE point SET digest = ? WHERE urn = ? AND digest = ?", (new, urn, digest)
        )

    def bodies(self, digests: Iterable[str]) -> dict[str, str]:
        """Return the JSON of those of these bodies that the run has."""
        found: dict[str, str] = {}
        for chunk in chunks(digests):
            query = f"SELECT digest, json FROM body WHERE digest IN ({','.join('?' * len(chunk))})"
            found.update(self.db.execute(query, chunk))
        return found

    def close(self) -> None:
        """Discard the run."""
        self.db.close()
