"""Turning a DataHub source's records into work units that mean the same."""

import re
import time
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import msgspec

from ingest.api.context import Context
from ingest.api.work_unit import WorkUnit
from ingest.model.record import Record
from ingest.model.wire import read_entry
from ingest.pipeline.bridge.filters import Filters, definition_of, name_in
from ingest.pipeline.bridge.kinds import Role

MALFORMED = "A record is malformed"
_RECORDS_IN_A_UNIT = 100
_MENTIONS = ("tagKey", "glossaryTermKey")
"""DataHub adds these for each label that a source uses."""
_LINEAGE, _SCHEMA = "upstreamLineage", "schemaMetadata"
_STAMP = re.compile(rb'"time":(\d{13}),"actor":')


class Units:
    """Joins neighbouring records of an entity, and at the end marks what has to be kept.

    DataHub's server keeps whatever a run does not send again, while a run that lists replaces all
    that its writer has said. So what the source means to stay has to be marked.
    """

    def __init__(self, ctx: Context, role: Role, *, reads_history: bool, started: float) -> None:
        self._started = int(started) * 1000
        self._ctx, self._role, self._reads_history = ctx, role, reads_history
        self._unit: WorkUnit | None = None
        self._size = 0
        self._listed: set[str] = set()
        self._mentioned: set[str] = set()
        self._patched: set[tuple[str, str]] = set()
        self._replaced: dict[str, set[str]] = {}
        """By aspect, the entities that got a whole one."""
        self._without_columns: set[str] = set()
        self._warned_of: set[str] = set()
        self._raised_for: set[str] = set()

    def add(self, entry: Any, *, is_primary: bool) -> Iterator[WorkUnit]:
        """Take an entry of a metadata file, and yield the units that it completes."""
        try:
            urn, records = read_entry(entry)
        except ValueError as error:
            self._ctx.fail(MALFORMED, error)
            return
        for record in records:
            if self._is_automatic_status(urn, record):
                continue
            annotates = self._role == "annotates" or not is_primary or record.aspect in _MENTIONS
            if self._ctx.run.target == "catalog":
                record.body = self._without_the_clock(record.body)
            if self._role == "lists":
                self._note(urn, record, annotates)
            unit = self._unit
            if unit is None or not self._takes(unit, urn, record, annotates):
                if unit:
                    yield unit
                unit = self._unit = WorkUnit(urn, annotates=annotates)
                self._size = 0
            unit.add(record)
            self._size += 1

    def note_warning(self, detail: str | None) -> None:
        """Remember what a warning is about: DataHub puts that first."""
        context, exception, _ = f" {detail or ''}".lower().partition(" <class ")
        if words := context.split():
            subjects = (context.strip(), words[0].rstrip(":,"))
            self._warned_of.update(subjects)
            if exception:
                self._raised_for.update(subjects)

    def finish(self, filters: Filters) -> Iterator[WorkUnit]:
        """Yield the last unit, and mark what stays although the source did not send it."""
        if self._unit:
            yield self._unit
        if self._role != "lists":
            return
        added_to = set(self._patched)
        if self._reads_history:
            added_to |= {(u, _LINEAGE) for u in self._listed if u.startswith("urn:li:dataset:")}
        for urn, aspect in added_to:
            if urn not in self._replaced.get(aspect, ()):
                self._ctx.keep(urn, aspect=aspect)
        for urn in filter(self._is_warned_of, self._without_columns):
            self._ctx.keep(urn, aspect=_SCHEMA)
        parents = dict(self._ctx.listed_earlier())
        missing = parents.keys() - self._listed
        history = {*filter(self._is_history, missing)}
        for urn in (*history, *filter(self._is_warned_of, missing)):
            self._keep(urn, missing)
        filters.mark(missing - history, parents)
        for urn in missing & self._mentioned:
            if not self._ctx.mark_of(urn):
                self._ctx.keep(urn)

    def _takes(self, unit: WorkUnit, urn: str, record: Record, annotates: bool) -> bool:
        """Whether a record belongs in the unit that is being filled."""
        if self._size == _RECORDS_IN_A_UNIT or (unit.urn, unit.annotates) != (urn, annotates):
            return False
        # Two rows of a sheet add up, and the runner merges only what comes in separate units.
        return self._role != "annotates" or record.aspect not in unit.aspects

    def _keep(self, urn: str, missing: set[str]) -> None:
        """Keep an entity, and if it is a view, the query that defines it."""
        self._ctx.keep(urn)
        if (query := definition_of(urn)) in missing:
            self._ctx.keep(query)

    def _is_history(self, urn: str) -> bool:
        """A job's run or a logged query is sent only while it is recent."""
        if urn.startswith("urn:li:query:"):
            return self._reads_history and not urn.startswith("urn:li:query:view_")
        return urn.startswith("urn:li:dataProcessInstance:")

    def _is_automatic_status(self, urn: str, record: Record) -> bool:
        """DataHub says of all that a source names that it exists, even of a table in an old log."""
        if record.aspect != "status" or record.body != {"removed": False}:
            return False
        # The runner gives a status to whatever has more than time series.
        return self._role in ("annotates", "logs") or urn in self._listed

    def _without_the_clock(self, body: Any) -> Any:
        """Zero the audit stamps that give this run's own time, or every run would be a change."""

        def zeroed(stamp: re.Match[bytes]) -> bytes:
            is_now = self._started <= int(stamp[1]) <= time.time() * 1000
            return b'"time":0,"actor":' if is_now else stamp[0]

        text, found = _STAMP.subn(zeroed, msgspec.json.encode(body))
        return msgspec.json.decode(text) if found else body

    def _note(self, urn: str, record: Record, annotates: bool) -> None:
        (self._mentioned if annotates else self._listed).add(urn)
        aspect = record.aspect or ""
        if record.change == "PATCH":
            self._patched.add((urn, aspect))
        else:
            self._replaced.setdefault(aspect, set()).add(urn)
            if (
                aspect == _SCHEMA
                and isinstance(record.body, dict)
                and not record.body.get("fields")
            ):
                self._without_columns.add(urn)

    def _is_warned_of(self, urn: str) -> bool:
        """Whether a warning names the entity, or an exception's names its schema or database."""
        if not self._warned_of or not (name := name_in(urn)):
            return False
        parts = name.split(".")
        names = {urn.lower(), *(".".join(parts[start:]) for start in range(len(parts)))}
        parents = (".".join(parts[start:end]) for start, end in combinations(range(len(parts)), 2))
        return not (self._warned_of.isdisjoint(names) and self._raised_for.isdisjoint(parents))
