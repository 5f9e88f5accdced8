"""What follows a pipeline through renames, and ends with its retirement: its name and its state."""

from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, select

from ingest.api.provenance import INTO
from ingest.catalog.store.tables import run
from ingest.model import Json


def load_state(connection: Connection, writer: str, before: int | None = None) -> Json:
    """Return the writer's saved state, or else the one that it took over in a rename."""
    return dict(msgspec.json.decode(_saved_state(connection, writer, before) or "{}"))


def _saved_state(connection: Connection, writer: str, before: int | None) -> str | None:
    live = [run.c.live, run.c.seq < before] if before else [run.c.live]
    pipeline, *sink = writer.partition(INTO)
    for ending in _endings(connection, pipeline, *live)[-1:]:
        live.append(run.c.seq > ending.seq)
    saves = select(run.c.state).where(*live, run.c.writer == writer, run.c.state.is_not(None))
    if saved := connection.scalar(saves.order_by(run.c.seq.desc()).limit(1)):
        return str(saved)
    renames = select(run).filter_by(writer=pipeline, kind="rename").order_by(run.c.number.desc())
    for rename in connection.execute(renames.where(*live)).all():
        if inherited := _saved_state(
            connection, "".join([rename.former_writer, *sink]), rename.seq
        ):
            return inherited
    return None


def ending_of(connection: Connection, writer: str) -> Row[Any] | None:
    """Return the rename or retirement that ended a pipeline, unless it has been used since."""
    if not (endings := _endings(connection, writer)):
        return None
    ending = endings[-1]
    later = select(run.c.number).where(of_pipeline(writer), run.c.number > ending.number)
    in_use = later.where(run.c.live | run.c.seq.is_(None))
    return None if connection.scalar(in_use.limit(1)) else ending


def successor_of(connection: Connection, pipeline: str, seq: int) -> str | None:
    """Return the pipeline that now has what this one had before `seq`, or None if retired."""
    if not (endings := _endings(connection, pipeline, run.c.seq >= seq)):
        return pipeline
    ending = endings[0]
    return successor_of(connection, ending.writer, ending.seq) if ending.former_writer else None


def of_pipeline(name: str) -> ColumnElement[bool]:
    """Return the condition for a pipeline's runs, with those that keep state for other sinks."""
    prefix = name + INTO
    is_prefixed = (run.c.writer >= prefix) & (run.c.writer <= f"{prefix}\U0010ffff")
    return (run.c.writer == name) | is_prefixed


def _endings(connection: Connection, writer: str, *conditions: Any) -> list[Row[Any]]:
    """Return the live runs that renamed or retired the pipeline, oldest first."""
    live = select(run).where(run.c.live, *conditions)
    rows = connection.execute(
        live.filter_by(writer=writer, kind="retire").union_all(live.filter_by(former_writer=writer))
    )
    # The retirement of a whole pipeline empties its state, and that of one of its systems does not.
    return sorted((row for row in rows if row.former_writer or row.state), key=lambda row: row.seq)
