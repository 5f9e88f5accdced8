"""From work units to what the catalog stores: statements, points, and their bodies."""

from typing import Any

from ingest.api.findings import Findings
from ingest.api.run import Run
from ingest.api.work_unit import WorkUnit
from ingest.catalog.replay.statement import Statement
from ingest.catalog.store.bodies import canonical, digest_of
from ingest.catalog.store.series import PointKey, point_key
from ingest.model import ModelError
from ingest.model.builtin import REGISTRY
from ingest.model.patch import check_patch
from ingest.model.record import Record, deletes_entity
from ingest.model.registry import values_at

Point = tuple[str, str, int, str, str, bool]
"""A point's key, its digest, and whether it is a tally."""


class StatementEncoder:
    """Encodes the work units of a run, or without one, those of a push."""

    def __init__(self, findings: Findings, run: Run | None = None) -> None:
        self._findings, self._scope = findings, run.provenance.scope if run else None
        self._lists = bool(run and run.lists)
        self._vouches = bool(run and (run.lists or run.stateful.enabled))
        self.bodies: dict[str, str] = {}
        """By digest. The caller empties it."""

    def points(self, unit: WorkUnit) -> list[Point]:
        if not unit.series and not unit._tallies:
            return []
        digests: dict[PointKey, str] = {}
        for value in unit.series:
            key = point_key(unit.urn, str(value.aspect), value.body)
            digest = self._digest(value.body)
            if digests.setdefault(key, digest) != digest:
                message = "A time series has two values for one moment; the later one stands"
                self._findings.warnings.add(message, f"{unit.urn}: {key.aspect} at {key.time}")
                digests[key] = digest
        tallies = {point_key(unit.urn, t.aspect, t.header): self._digest(t) for t in unit._tallies}
        return [(*key, digest, key in tallies) for key, digest in (digests | tallies).items()]

    def statement(self, unit: WorkUnit) -> Statement:
        kept = self._findings.gaps.parts.get(unit.urn, ())
        said = Statement(
            aspects={name: self._digest(body) for name, body in unit.aspects.items()},
            changes=[self._change(unit, r) for r in unit.changes if self._can_apply(unit, r)],
            replaces=self._lists and not self._is_partial(unit),
            keeps=sorted(kept, key=str) if self._lists else [],
            observed=sorted(s._replace(body=self._digest(s.body)) for s in unit._observed),
        )
        if self._lists and unit.annotates and not said.changes:
            said.aspects, said.notes, said.annotates = {}, said.aspects, True
            said.scope = self._scope
            return said
        # Where the source's earlier value of an aspect stands, a transformer must not replace it.
        for name in unit._invented:
            if name in said.aspects and (not said.replaces or (name, None) in said.keeps):
                said.notes[name] = said.aspects.pop(name)
        vouches = self._vouches and not unit.annotates
        said.lists = bool(vouches and (said.aspects or said.changes))
        said.scope = self._scope if said.lists else None
        return said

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
        """Other sinks pass changes on unread, so only here does it show whether they work."""
        if record.aspect is None:
            return True
        aspect = REGISTRY.aspect(record.aspect)
        try:
            if REGISTRY.is_series(aspect.name, record.body):
                raise ModelError("a time series takes UPSERT only")
            if record.change == "PATCH":
                check_patch(REGISTRY, aspect.name, record.body)
        except ModelError as error:
            detail = f"{unit.urn}: {record.change} of {aspect.name}: {error}"
            self._findings.failures.add("The catalog cannot apply a change", detail)
            return False
        return True
