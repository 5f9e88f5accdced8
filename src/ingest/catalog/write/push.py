"""Pushes: small, atomic writes that replace only the aspects they carry, and take no lock.

Each has its own place in the replay. Those under one run id are listed and undone as one run.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, select, update

from ingest.api.findings import Findings
from ingest.api.work_unit import WorkUnit
from ingest.catalog.replay.diff import EntityChange
from ingest.catalog.replay.fold import Folded
from ingest.catalog.replay.statement import Span
from ingest.catalog.store import runs, tables
from ingest.catalog.store.bodies import Bodies, canonical, save_bodies
from ingest.catalog.store.bulk import chunks, insert_rows
from ingest.catalog.store.database import CatalogBusyError
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.model_store import model_stamp
from ingest.catalog.store.series import usage_aspects
from ingest.catalog.write.encoder import Point, StatementEncoder
from ingest.catalog.write.publish_warnings import warn_of_effects
from ingest.catalog.write.refold import REFOLD_CHUNK, Refolder
from ingest.model import Json, ModelError
from ingest.model.builtin import REGISTRY
from ingest.model.patch import check_patched

_COUNTS = ("added", "changed", "unchanged", "removed", "series_values")


class Origin(msgspec.Struct, frozen=True):
    writer: str
    run_id: str | None
    """None for a run of its own."""
    by: str | None
    via: str
    """The protocol that it came by."""


class Push(msgspec.Struct):
    """Checked and encoded, so that little is left to do while other writers wait."""

    origin: Origin
    said: dict[str, str]
    points: list[Point]
    bodies: dict[str, str]
    model: str


class Pushed(msgspec.Struct):
    run_id: str
    pipeline: str
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    removed: int = 0
    series_values: int = 0
    warnings: list[str] = []


def prepare_push(origin: Origin, units: Iterable[WorkUnit]) -> Push:
    """The units are valid, and no entity comes twice."""
    runs.check_name(origin.writer, "A pipeline's name")
    runs.check_name(origin.run_id or origin.writer, "A run id")
    findings = Findings()
    encoder, said, points = StatementEncoder(findings), {}, []
    for unit in units:
        if not (statement := encoder.statement(unit)).is_empty:
            said[unit.urn] = canonical(statement).decode()
        points += encoder.points(unit)
    _refuse_failures(findings)
    return Push(origin, said, points, encoder.bodies, model_stamp())


def _refuse_failures(findings: Findings) -> None:
    for group in findings.failures.groups():
        raise ModelError(group["examples"][0])


def push_all(connection: Connection, pushes: Iterable[Push]) -> list[Pushed]:
    """Together they rewrite the index once. After an error, the transaction must not commit."""
    pusher = _Pusher(connection)
    results = [*map(pusher.push, pushes)]
    pusher.finish()
    return results


def first_request(connection: Connection, origin: Origin) -> Row[Any] | None:
    """A run that has been rolled back or pruned is over, and its id starts another."""
    if origin.run_id is None:
        return None
    alike = select(tables.run).filter_by(given_id=origin.run_id, writer=origin.writer)
    newest = connection.execute(alike.order_by(tables.run.c.number.desc()).limit(1)).first()
    return newest if newest and newest.live and not newest.sealed else None


class _Pusher:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._timeline = Timeline(connection)
        self._staged: dict[str, str] = {}
        self._refolder = Refolder(
            connection,
            runs.next_seq(connection) - 1,
            self._timeline,
            Bodies(connection, self._staged.get),
        )
        self._writers: set[str] = set()

    def push(self, push: Push) -> Pushed:
        if push.model != model_stamp():
            raise CatalogBusyError("The catalog's model has just been changed.")
        origin, refolder = push.origin, self._refolder
        refolder.seq += 1
        self._save_claims(push)
        self._timeline.add(origin.writer, refolder.seq)
        first = first_request(self._connection, origin)
        findings, changes, repeated = Findings(), [], set[str]()
        reached = refolder.settle_purges([urn for urn in push.said if urn in refolder.purges])
        for urns in chunks({**push.said, **reached}, REFOLD_CHUNK):
            pasts = refolder.load(urns)
            refolder.expect(p for p in pasts.values() if sum(map(len, p.spans.values())) > 1)
            states = {urn: refolder.fold(urn, past) for urn, past in pasts.items()}
            for urn in (urn for urn in urns if urn in push.said):
                *earlier, span = pasts[urn].spans[origin.writer]
                self._check(findings, origin.writer, urn, span, states[urn])
                if first and earlier and earlier[-1].since >= first.seq:
                    repeated.add(urn)
            changes += refolder.refold(states, origin.writer)
        usage = usage_aspects()
        refolder.count_uses(sorted({point[0] for point in push.points if point[1] in usage}))
        counts = _counts(push, changes)
        if first:
            run_id = self._go_on(first, origin, self._new_to(first, push, changes, repeated))
        else:
            run_id = self._begin(origin, counts)
        groups = findings.warnings.groups()
        warnings = [f"{g['message']}: {e}" for g in groups for e in g["examples"]]
        return Pushed(run_id, origin.writer, warnings=warnings, **counts)

    def finish(self) -> None:
        self._refolder.finish()

    def _save_claims(self, push: Push) -> None:
        connection, writer, seq = self._connection, push.origin.writer, self._refolder.seq
        # An open span would count this push as a repeat of the writer's last whole run.
        for table in () if writer in self._writers else (tables.statement, tables.point):
            connection.execute(update(table).filter_by(writer=writer, until=None).values(until=seq))
        self._writers.add(writer)
        span = writer, seq, seq + 1
        self._staged |= push.bodies
        save_bodies(connection, push.bodies.items())
        said = ((urn, *span, text) for urn, text in push.said.items())
        insert_rows(connection, tables.statement, said)
        insert_rows(connection, tables.point, ((*p[:4], *span, *p[4:]) for p in push.points))

    def _check(self, findings: Findings, writer: str, urn: str, span: Span, state: Folded) -> None:
        warn_of_effects(findings, writer, urn, span, state)
        _refuse_failures(findings)
        patched = {name for change, name, _ in span.statement.changes if change == "PATCH"}
        for name in patched & state.aspects.keys():
            try:
                check_patched(
                    REGISTRY, str(name), self._refolder.bodies.get(state.aspects[str(name)])
                )
            except ModelError as error:
                raise ModelError(
                    f"{urn}: the patch would leave {name} malformed: {error}"
                ) from None

    def _new_to(
        self, first: Row[Any], push: Push, changes: Sequence[EntityChange], repeated: set[str]
    ) -> Counter[str]:
        """The run counts an entity once, however many requests bring its aspects."""
        version, run = tables.version.c, tables.run.c
        in_run = select(version.urn).join(tables.run, run.seq == version.seq)
        in_run = in_run.where(run.id == first.id, version.seq >= first.seq)
        counted = {
            urn
            for chunk in chunks(change.urn for change in changes if change.urn in repeated)
            for urn in self._connection.scalars(in_run.where(version.urn.in_(chunk)))
        }
        counts = _counts(push, [change for change in changes if change.urn not in counted])
        counts["unchanged"] -= len(repeated)
        return counts

    def _begin(self, origin: Origin, counts: Counter[str]) -> str:
        report: Json = {"summary": f"Push through {origin.via}", "by": origin.by, "requests": 1}
        report["changes"] = {name: counts[name] for name in _COUNTS}
        return runs.record_act(
            self._connection,
            self._refolder.seq,
            origin.writer,
            "push",
            report,
            wanted_id=origin.run_id,
            live=True,
            given_id=origin.run_id,
        )

    def _go_on(self, first: Row[Any], origin: Origin, counts: Counter[str]) -> str:
        report: Json = msgspec.json.decode(first.report)
        report["changes"] = {name: report["changes"][name] + counts[name] for name in _COUNTS}
        report["requests"] += 1
        if origin.by and origin.by not in (authors := (report["by"] or "").split(", ")):
            report["by"] = ", ".join(filter(None, [*authors, origin.by]))
        runs.continue_run(self._connection, first, self._refolder.seq, report, origin.by)
        return str(first.id)


def _counts(push: Push, changes: Sequence[EntityChange]) -> Counter[str]:
    counts = Counter[str](change.verb for change in changes)
    counts["unchanged"] = len(push.said.keys() - {change.urn for change in changes})
    counts["series_values"] = len(push.points)
    return counts
