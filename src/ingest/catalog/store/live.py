"""Which of each writer's runs count."""

from pyroaring import BitMap
from sqlalchemy import Connection, select

from ingest.catalog.replay.statement import LiveRuns
from ingest.catalog.store.bulk import fetch_rows, insert_rows
from ingest.catalog.store.tables import live_runs, run, switch

SWITCH_KINDS = ("rollback", "restore")

_STORED = "SELECT seqs, sweeping, newest_event, lifetime FROM live_runs WHERE writer = ?"


def save_live_runs(connection: Connection, writer: str, runs: LiveRuns) -> None:
    sets = BitMap(runs.all), BitMap(runs.sweeping)
    for seqs in sets:
        seqs.run_optimize()
    row = (writer, *(seqs.serialize() for seqs in sets), runs.newest_event, runs.lifetime)
    insert_rows(connection, live_runs, [row], "replace")


class Timeline(dict[str, LiveRuns]):
    """Each writer's live runs, now or just after `as_of`. Assign to one to suppose otherwise."""

    def __init__(self, connection: Connection, as_of: int | None = None) -> None:
        super().__init__()
        self._connection = connection
        self._as_of = as_of

    def __missing__(self, writer: str) -> LiveRuns:
        self[writer] = self._stored(writer) if self._as_of is None else self.supposing(writer, {})
        return self[writer]

    def add(self, writer: str, seq: int) -> None:
        """Count a push or a person's run that is not recorded yet."""
        self[writer] = self[writer].followed_by(seq, False, None, None)

    def supposing(self, writer: str, live: dict[int, bool]) -> LiveRuns:
        """The writer's live runs if those in `live` were switched on or off."""
        rows = self._connection.execute(
            select(run.c.seq, run.c.live, run.c.sweeps, run.c.newest_event, run.c.lifetime)
            .where(run.c.writer == writer, run.c.seq.is_not(None), run.c.kind.not_in(SWITCH_KINDS))
            .order_by(run.c.seq)
        ).all()
        if self._as_of is not None:
            by_then = select(switch).where(switch.c.seq <= self._as_of).order_by(switch.c.seq)
            switched = {row.target: row.live for row in self._connection.execute(by_then)}
            live = {row.seq: row.seq <= self._as_of for row in rows} | switched | live
        counted = [row for row in rows if live.get(row.seq, row.live)]
        return LiveRuns(
            [row.seq for row in counted],
            [row.seq for row in counted if row.sweeps],
            max((row.newest_event or 0 for row in counted), default=0),
            next((row.lifetime for row in reversed(counted) if row.lifetime), None),
        )

    def _stored(self, writer: str) -> LiveRuns:
        for seqs, sweeping, *rest in fetch_rows(self._connection, _STORED, writer):
            all_, some = (BitMap.deserialize(data).to_array() for data in (seqs, sweeping))
            return LiveRuns(all_, some, *rest)
        return LiveRuns([], [])
