"""Pushes: small, atomic writes that replace only the aspects they carry, and take no lock.

Each has its own place in the replay. Those under one run id are listed and undone as one run.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, bindparam, select

from ingest.api.findings import Findings
from ingest.api.work_unit import WorkUnit
from ingest.catalog.index.writer import indexed_series
from ingest.catalog.replay.diff import EntityChange
from ingest.catalog.replay.moves import Move
from ingest.catalog.store import runs, tables
from ingest.catalog.store.bodies import canonical, save_bodies
from ingest.catalog.store.bulk import fetch_for
from ingest.catalog.store.database import CatalogBusyError
from ingest.catalog.store.past import save_single_run
from ingest.catalog.write.apply import Batch, Refolded, Update, apply
from ingest.catalog.write.publish_warnings import warn_of_effects
from ingest.catalog.write.renames import RenameFinder
from ingest.catalog.write.stage import Point, StatementEncoder
from ingest.model import Json, ModelError
from ingest.model.patch import check_patched
from ingest.model.registry import Registry

_COUNTS = ("added", "changed", "unchanged", "removed", "series_values")
_UNDER_GIVEN_ID = select(tables.run).filter_by(given_id=bindparam("given_id"))
_CHANGED_IN_RUN = """
    SELECT column1 FROM given WHERE (
        SELECT 1 FROM version CROSS JOIN run
        WHERE urn = column1 AND version.seq >= ? AND run.seq = version.seq AND id = ? LIMIT 1
    ) IS NOT NULL
"""


class Origin(msgspec.Struct, frozen=True):
    """Says who pushes, and as part of which run."""

    writer: str
    run_id: str | None
    """None for a run of its own."""
    by: str | None
    via: str
    """The protocol that it came by."""


class Push(msgspec.Struct):
    """Holds a push that is checked and encoded, so that little is left to do while others wait."""

    origin: Origin
    statements: dict[str, str]
    """Its encoded statements, by entity."""
    points: list[Point]
    bodies: dict[str, str]
    model: str
    renames: list[tuple[str, str]] = []
    """The old URN and the new one of each entity that it saw renamed."""


class Pushed(msgspec.Struct):
    """Counts what a push has changed."""

    run_id: str
    pipeline: str
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    removed: int = 0
    series_values: int = 0
    warnings: list[str] = []


def prepare_push(origin: Origin, units: Iterable[WorkUnit], types: Registry) -> Push:
    """Encode units as a push. They must be valid, and no entity may come twice."""
    runs.check_name(origin.writer, "A pipeline's name")
    runs.check_name(origin.run_id or origin.writer, "A run id")
    findings = Findings()
    encoder, statements, points, renames = StatementEncoder(types, findings), {}, [], []
    for unit in units:
        if not (statement := encoder.statement(unit)).is_empty:
            statements[unit.urn] = canonical(statement).decode()
        points += encoder.points(unit)
        if unit.renamed_from:
            renames.append((unit.renamed_from, unit.urn))
    _refuse_failures(findings)
    return Push(origin, statements, points, encoder.bodies, types.stamp, renames)


def _refuse_failures(findings: Findings) -> None:
    for group in findings.failures.groups():
        raise ModelError(group["examples"][0])


def push_all(connection: Connection, pushes: Iterable[Push]) -> list[Pushed]:
    """Store and apply the pushes in order. After an error, the transaction must not commit."""
    staged: dict[str, str] = {}
    with Batch(connection, lambda some: {d: staged[d] for d in some if d in staged}) as batch:
        results = []
        for seq, push in enumerate(pushes, runs.next_seq(connection)):
            staged |= push.bodies
            results.append(_Pusher(batch, push, seq).carry_out())
        return results


def first_request(connection: Connection, origin: Origin) -> Row[Any] | None:
    """Return the first request of the run that a push continues, if it continues one.

    A run that has been rolled back or pruned is over, and its id starts another.
    """
    if origin.run_id is None:
        return None
    alike = connection.execute(_UNDER_GIVEN_ID, {"given_id": origin.run_id})
    own = (row for row in alike if row.writer == origin.writer)
    newest = max(own, key=lambda row: row.number, default=None)
    return newest if newest and newest.live and not newest.sealed else None


class _Pusher:
    """Stores one push, applies it, and records it as a run or as a further request of one."""

    def __init__(self, batch: Batch, push: Push, seq: int) -> None:
        self._batch, self._connection, self._push, self._seq = batch, batch.connection, push, seq
        self._first = first_request(batch.connection, push.origin)
        self._findings = Findings()
        self._repeated: set[str] = set()
        """The entities that an earlier request of the same run has named."""

    def carry_out(self) -> Pushed:
        push, origin, first = self._push, self._push.origin, self._first
        indexed = indexed_series()
        if push.model != self._batch.bodies.types.stamp:
            raise CatalogBusyError("The catalog's model has just been changed.")
        moves = self._moves() if push.renames else []
        save_bodies(self._connection, push.bodies.items())
        save_single_run(
            self._connection, origin.writer, self._seq, push.statements.items(), push.points
        )
        update = Update(
            self._seq,
            origin.writer,
            self._batch.timeline[origin.writer].followed_by(self._seq),
            push.statements,
            sorted({point[0] for point in push.points if point[1] in indexed}),
            lambda urns: {urn: push.statements[urn] for urn in urns if urn in push.statements},
            moves=moves,
        )
        changes = apply(self._batch, update, inspect=self._inspect).changes
        counts = _counts(push, changes)
        if first:
            run_id = self._go_on(first, origin, self._new_to(first, changes))
        else:
            run_id = self._begin(origin, counts)
        groups = self._findings.warnings.groups()
        warnings = [f"{g['message']}: {e}" for g in groups for e in g["examples"]]
        return Pushed(run_id, origin.writer, warnings=warnings, **counts)

    def _moves(self) -> list[Move]:
        renames = RenameFinder(
            self._connection, self._batch.moves, self._push.origin.writer, self._seq
        )
        renames.add_logged(self._push.renames)
        return renames.moves()

    def _inspect(self, entity: Refolded) -> None:
        """Refuse a change that cannot be applied, and note the warnings and the repeats."""
        urn, state, writer = entity.urn, entity.state, self._push.origin.writer
        bodies = self._batch.bodies
        if urn not in self._push.statements:
            return
        *earlier, span = entity.past.spans[writer]
        if self._first and earlier and (earlier[-1].until or 0) > self._first.seq:
            self._repeated.add(urn)
        warn_of_effects(self._findings, writer, urn, span, state)
        _refuse_failures(self._findings)
        patched = {str(name) for change, name, _ in span.statement.changes if change == "PATCH"}
        for name in patched & state.aspects.keys():
            try:
                check_patched(bodies.types, name, bodies.get(state.aspects[name]))
            except ModelError as error:
                message = f"{urn}: the patch would leave {name} malformed: {error}"
                raise ModelError(message) from None

    def _new_to(self, first: Row[Any], changes: Sequence[EntityChange]) -> Counter[str]:
        """Return what the request adds to its run's counts, in which an entity counts once."""
        again = ((change.urn,) for change in changes if change.urn in self._repeated)
        rows = fetch_for(self._connection, _CHANGED_IN_RUN, again, first.seq, first.id)
        counted = {urn for (urn,) in rows}
        counts = _counts(self._push, [change for change in changes if change.urn not in counted])
        counts["unchanged"] -= len(self._repeated)
        return counts

    def _begin(self, origin: Origin, counts: Counter[str]) -> str:
        report: Json = {"summary": f"Push through {origin.via}", "by": origin.by, "requests": 1}
        report["changes"] = {name: counts[name] for name in _COUNTS}
        ids = {"wanted_id": origin.run_id, "given_id": origin.run_id}
        return runs.record_whole_run(
            self._connection, self._seq, origin.writer, "push", report, live=True, **ids
        )

    def _go_on(self, first: Row[Any], origin: Origin, counts: Counter[str]) -> str:
        report: Json = msgspec.json.decode(first.report)
        report["changes"] = {name: report["changes"][name] + counts[name] for name in _COUNTS}
        report["requests"] += 1
        if origin.by and origin.by not in (authors := (report["by"] or "").split(", ")):
            report["by"] = ", ".join(filter(None, [*authors, origin.by]))
        runs.continue_run(self._connection, first, self._seq, report, origin.by)
        return str(first.id)


def _counts(push: Push, changes: Sequence[EntityChange]) -> Counter[str]:
    counts = Counter[str](change.verb for change in changes)
    counts["unchanged"] = len(push.statements.keys() - {change.urn for change in changes})
    counts["series_values"] = len(push.points)
    return counts
