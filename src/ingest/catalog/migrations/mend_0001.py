"""Bringing what format 0001 holds into line with the present rules, once its tables are upgraded.

This needs the catalog's own replay, so it runs after the last migration and not inside one.
"""

import msgspec
from sqlalchemy import Connection, delete, exists, func, insert, select, union, update

from ingest.api.provenance import Provenance
from ingest.catalog.curate.manual_run import ManualRun
from ingest.catalog.index.writer import Indexer
from ingest.catalog.replay.statement import Statement, decode_statement
from ingest.catalog.store import runs
from ingest.catalog.store.bodies import Bodies, canonical
from ingest.catalog.store.bulk import insert_rows, update_rows
from ingest.catalog.store.model_store import adopt_model
from ingest.catalog.store.tables import (
    checkpoint,
    listing,
    live_runs,
    point,
    run,
    statement,
    switch,
    version,
)
from ingest.catalog.write.apply import Batch

_SHEET = "csv-enricher"


def mend(connection: Connection) -> None:
    """Recompute the entities that are concerned, as a run of its own if any of them changes."""
    adopt_model(connection)
    Indexer(connection, Bodies(connection)).rebuild()
    logs = connection.scalars(select(live_runs.c.writer).where(live_runs.c.lifetime.is_not(None)))
    cut_short = connection.scalars(select(run.c.writer).filter_by(status="abandoned"))
    writers = {*logs, *cut_short, *_turn_sheets_into_notes(connection)}
    unrecorded = _record_unrecorded_run(connection)
    urns = select(statement.c.urn).where(statement.c.writer.in_(writers))
    touched = select(version.c.urn).where(version.c.seq == (unrecorded or 0))
    counted = select(point.c.urn).where(point.c.since == (unrecorded or 0)).distinct()

    act = ManualRun(connection, "ingest", "upgrade")
    concerned = {*connection.scalars(union(urns, touched))}
    act.apply(sorted(concerned), sorted(connection.scalars(counted)), alters=0)
    if unrecorded:
        connection.execute(insert(switch).values(target=unrecorded, seq=act.seq, live=False))
    if unrecorded or act.changes:
        act.record("Upgrade from format 0001", sealed=True)
    else:
        # They would claim to include the next run, which now gets this place in the replay.
        connection.execute(delete(checkpoint))
    with Batch(connection) as batch:
        batch.indexer.derive_all()


def _record_unrecorded_run(connection: Connection) -> int | None:
    """Give a run that published after losing its lock its place, as one that is rolled back.

    Its rows are at the next place in the replay, so each later write collided with them.
    """
    seq = runs.next_seq(connection)
    found = (select(table.c.writer).where(table.c.since == seq) for table in (statement, point))
    writer = connection.scalar(union(*found).limit(1))
    if writer is None and not connection.scalar(select(exists().where(version.c.seq == seq))):
        return None
    lost = select(func.max(run.c.number)).filter_by(status="abandoned")
    number = connection.scalar(lost.filter_by(writer=writer) if writer else lost)
    if number is None:
        run_id = runs.start_run(connection, "unrecorded", writer or "unknown", Provenance())
        number = connection.scalar(select(run.c.number).filter_by(id=run_id))
    values = {"seq": seq, "status": "succeeded", "ended_at": runs.now(), "sealed": True}
    values["position"] = runs.next_position(connection)
    connection.execute(update(run).filter_by(number=number).values(values))
    return seq


def _turn_sheets_into_notes(connection: Connection) -> set[str]:
    """Restate sheets' runs as annotations, which later runs can withdraw. Returns their writers."""
    sheets = set[str]()
    reports = select(run.c.writer, run.c.report).where(run.c.kind == "run", run.c.seq.is_not(None))
    for writer, report in connection.execute(reports.order_by(run.c.seq)):
        source = msgspec.json.decode(report or "{}").get("source", writer.partition(":")[0])
        (sheets.add if source == _SHEET else sheets.discard)(writer)
    rows = connection.execute(select(statement).where(statement.c.writer.in_(sheets))).all()
    found = ((row, decode_statement(row.json)) for row in rows)
    notes = (
        (canonical(Statement(notes=s.notes | s.aspects, annotates=True)).decode(), *row[:3])
        for row, s in found
        if s.aspects and not (s.lists or s.changes)
    )
    update_rows(connection, statement, "json", notes)
    # A rollback finds in `listing` what a run may have withdrawn, so each needs a row there.
    unlisted = ((row.writer, row.urn, None, False, False, *[None] * 5) for row in rows)
    insert_rows(connection, listing, unlisted, "keep")
    return sheets
