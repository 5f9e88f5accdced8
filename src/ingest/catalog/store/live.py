"""Which of each writer's runs are live, that is, published and not rolled back."""

from typing import Any

from pyroaring import BitMap
from sqlalchemy import Column, Connection, select

from ingest.catalog.replay.statement import LiveRuns
from ingest.catalog.store.bulk import fetch_among, fetch_rows, insert_rows
from ingest.catalog.store.tables import live_runs, run, switch

SWITCH_KINDS = ("rollback", "restore")

_STORED = "SELECT seqs, sweeping, newest_event, lifetime FROM live_runs WHERE writer = ?"
_RUNS = "SELECT seq, sweeps, newest_event, lifetime FROM run WHERE seq"


def save_live_runs(connection: Connection, writer: str, runs: LiveRuns) -> None:
    """Store the writer's live runs."""
    for seqs in (runs.all, runs.sweeping):
        seqs.run_optimize()
    row = (writer, runs.all.serialize(), runs.sweeping.serialize(), *runs[2:])
    insert_rows(connection, live_runs, [row], "replace")


class Timeline(dict[str, LiveRuns]):
    """Maps each writer to its live runs, now or just after the run at `as_of`. It loads lazily."""

    def __init__(self, connection: Connection, as_of: int | None = None) -> None:
        super().__init__()
        self._connection = connection
        self._as_of = as_of

    def __missing__(self, writer: str) -> LiveRuns:
        self[writer] = self._stored(writer) if self._as_of is None else self._then(writer)
        return self[writer]

    def switched(self, writer: str, seqs: BitMap, *, live: bool) -> LiveRuns:
        """Return the writer's stored live runs as they would be with these switched on or off."""
        now, rows = self._stored(writer), fetch_among(self._connection, _RUNS, seqs)
        if live:
            sweeping = BitMap(seq for seq, sweeps, *_ in rows if sweeps)
            after = now._replace(all=now.all | seqs, sweeping=now.sweeping | sweeping)
        else:
            after = now._replace(all=now.all - seqs, sweeping=now.sweeping - seqs)
        if not any(newest_event or lifetime for *_, newest_event, lifetime in rows):
            return after

        def first(column: Column[Any], order: Column[Any]) -> Any:
            """Return the column of the run that will be live, has it, and is last in that order."""
            query = select(run.c.seq, order, column).where(run.c.writer == writer, column > 0)
            stored = query.where(run.c.live).order_by(order.desc()).limit(len(seqs) + 1)
            among = query.where(run.c.seq >= seqs.min(), run.c.seq <= seqs.max())
            found = (row for q in (stored, among) for row in self._connection.execute(q))
            return max((row[1:] for row in found if row[0] in after.all), default=[None])[-1]

        return after._replace(
            newest_event=first(run.c.newest_event, run.c.newest_event) or 0,
            lifetime=first(run.c.lifetime, run.c.seq),
        )

    def _stored(self, writer: str) -> LiveRuns:
        for seqs, sweeping, *rest in fetch_rows(self._connection, _STORED, writer):
            return LiveRuns(BitMap.deserialize(seqs), BitMap.deserialize(sweeping), *rest)
        return LiveRuns(BitMap(), BitMap())

    def _then(self, writer: str) -> LiveRuns:
        rows = self._connection.execute(
            select(run.c.seq, run.c.sweeps, run.c.newest_event, run.c.lifetime)
            .where(run.c.writer == writer, run.c.seq <= self._as_of)
            .where(run.c.kind.not_in(SWITCH_KINDS))
            .order_by(run.c.seq)
        ).all()
        by_then = select(switch).where(switch.c.seq <= self._as_of).order_by(switch.c.seq)
        switched = {row.target: row.live for row in self._connection.execute(by_then)}
        counted = [row for row in rows if switched.get(row.seq, True)]
        return LiveRuns(
            BitMap(row.seq for row in counted),
            BitMap(row.seq for row in counted if row.sweeps),
            max((row.newest_event or 0 for row in counted), default=0),
            next((row.lifetime for row in reversed(counted) if row.lifetime), None),
        )
