"""Stale removal for a sink that is not the catalog."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

import msgspec

from ingest.api.findings import Findings
from ingest.api.provenance import system_in
from ingest.api.run import Run
from ingest.api.views import Listed
from ingest.api.work_unit import WorkUnit
from ingest.catalog.store import delivered
from ingest.catalog.store.listed import delivered_after
from ingest.catalog.store.location import local_catalog
from ingest.catalog.store.opening import open_database
from ingest.catalog.write.stale import FILTERED_BUT_KEPT, find_absent, refuse_suspicious_drop
from ingest.io.scratch import scratch_database
from ingest.model.builtin import BUILT_IN_TYPES

_SCHEMA = """
CREATE TABLE held (unit BLOB);
CREATE TABLE staged (urn TEXT PRIMARY KEY, parent TEXT, lists INT);
CREATE TABLE listing (
    urn TEXT PRIMARY KEY, parent TEXT, scope TEXT,
    listed INT DEFAULT 1, noted INT DEFAULT 0, elsewhere INT DEFAULT 0
);
"""
_NEXT_LISTING = """
SELECT urn, parent, ? FROM staged WHERE lists UNION ALL
SELECT urn, parent, scope FROM listing WHERE urn NOT IN (SELECT urn FROM staged WHERE lists)
"""
_OVERLAPS = """
SELECT scope, 2 * count(staged.urn) > count(*) FROM listing LEFT JOIN staged USING (urn)
WHERE scope <> ? GROUP BY scope
"""
# They record events, so that a run does not name them says nothing.
_NEVER_STALE = ("query", "dataProcessInstance")


class Sweep:
    """Holds a run's units until the guards have seen all, since a server takes nothing back.

    `place` names the destination in the local catalog.
    """

    def __init__(self, run: Run, findings: Findings, place: str, catalog: str | None) -> None:
        self._run, self.findings, self._place = run, findings, place
        with ExitStack() as resources:
            database = open_database(local_catalog(catalog), create=not run.dry_run)
            self._database = resources.enter_context(database)
            # Before the source is read, so that a catalog which cannot keep the state fails early.
            if not run.dry_run:
                database.require_writable()
            self.db = resources.enter_context(closing(scratch_database(_SCHEMA)))
            self.close = resources.pop_all().close
        self.units = 0
        self.found_assets = False
        self.removed: list[str] = []
        self.kept: list[str] = []
        self._forgotten: set[str] = set()
        """No longer this pipeline's: it deleted them, or another lists them."""

    def listed_after(self, after: str) -> list[Listed]:
        """Return a page of what the pipeline has listed in the destination."""
        with self._database.reading() as connection:
            writer, scope = self._run.writer, self._run.provenance.only_scope
            return delivered_after(connection, self._place, writer, scope, after)

    def hold(self, units: Iterable[WorkUnit]) -> None:
        """Keep units back, and note which entities they list."""
        for unit in units:
            self._hold(unit)

    def with_removals(self) -> Iterator[WorkUnit]:
        """Yield the units that were held, and then one for each stale entity."""
        if self._run.stateful.removes:
            self._find_stale()
        decode = msgspec.json.Decoder(WorkUnit).decode
        stale = {urn: WorkUnit(urn) for urn in self.removed}
        for (data,) in self.db.execute("SELECT unit FROM held"):
            # A log may still name a table that has gone, and no entity may come twice.
            if (unit := decode(data)).urn in stale:
                stale[unit.urn] = unit
            else:
                yield unit
        for unit in stale.values():
            unit.aspects["status"] = {"removed": True}
            yield unit

    def save(self) -> None:
        """Store what is listed, once the sink has confirmed. A refused removal is sent again."""
        run = self._run
        if run.dry_run or run.stateful.ignore_new_state:
            return
        refused = {*self.findings.gaps.parts, *self.findings.gaps.unreadable}
        self.removed = [urn for urn in self.removed if urn not in refused]
        with self._database.writing() as connection:
            if not run.stateful.removes and not run.stateful.ignore_old_state:
                self._load(delivered.listed_by(connection, self._place, run.writer))
            dropped = ((urn,) for urn in (*self.removed, *self._forgotten))
            self.db.executemany("DELETE FROM listing WHERE urn = ?", dropped)
            listing = self.db.execute(_NEXT_LISTING, (run.provenance.scope,))
            delivered.replace_listing(connection, self._place, run.writer, listing)

    def _hold(self, unit: WorkUnit) -> None:
        entity = BUILT_IN_TYPES.entity(unit.entity_type)
        if unit.is_deleted:
            self._forgotten.add(unit.urn)
        elif not unit.annotates and (unit.aspects or unit.changes):
            self.found_assets |= not entity.scaffolding
            if "status" not in entity.lacks and entity.name not in _NEVER_STALE:
                # It may have been removed before.
                if not any(change.aspect == "status" for change in unit.changes):
                    unit.aspects.setdefault("status", {"removed": False})
                parent = unit.aspects.get("container", {}).get("container")
                self.db.execute("INSERT INTO staged VALUES (?, ?, 1)", (unit.urn, parent))
        self.db.execute("INSERT INTO held VALUES (?)", (msgspec.json.encode(unit),))
        self.units += 1

    def _load(self, listing: Iterable[delivered.Delivered]) -> None:
        self.db.executemany("INSERT INTO listing (urn, parent, scope) VALUES (?, ?, ?)", listing)

    def _mark_other_systems(self) -> None:
        """Spare what a recipe with a variable has listed from the systems that it did not read."""
        mine = self._run.provenance
        overlaps = self.db.execute(_OVERLAPS, (mine.scope,)).fetchall() if mine.varies else ()
        for scope, is_mostly_here in overlaps:
            if not (is_mostly_here and system_in(scope) == system_in(mine.scope)):
                self.db.execute("UPDATE listing SET elsewhere = 1 WHERE scope = ?", (scope,))

    def _find_stale(self) -> None:
        run = self._run
        with self._database.reading() as connection:
            self._load(delivered.listed_by(connection, self._place, run.writer))
            places = delivered.places_of(connection, run.writer)
            if places and self._place not in places:
                message = (
                    "The pipeline has listed nothing in this destination yet, so removes nothing"
                )
                self.findings.warnings.add(message, f"earlier it wrote to {', '.join(places)}")
            self._mark_other_systems()
            absent = find_absent(self)
            gone = [urn for urn in absent.gone if urn not in self._forgotten]
            shared = delivered.listed_by_others(connection, self._place, run.writer, gone)
        refuse_suspicious_drop(self, run, replace(absent, gone=gone))
        self._forgotten |= shared
        self.removed = [urn for urn in gone if urn not in shared]
        self.kept = absent.unreadable + absent.filtered + sorted(shared)
        for urn in absent.filtered:
            self.findings.warnings.add(FILTERED_BUT_KEPT, urn)
