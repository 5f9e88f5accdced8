"""What follows a pipeline through renames, and ends with its retirement: its name and its state."""

from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, select

from ingest.api.run import INTO
from ingest.catalog.store.tables import run
from ingest.model import Json


def load_state(connection: Connection, writer: str, before: int | None = None) -> Json:
    """The writer's saved state, or else the one that it took over in a rename."""
    return dict(msgspec.json.decode(_saved_state(connection, writer, before) or "{}"))


def _saved_state(connection: Connection, writer: str, before: int | None) -> str | None:
    live = select(run).where(run.c.live).order_by(run.c.seq.desc())
    live = live.where(run.c.seq < before) if before else live
    pipeline, *sink = writer.partition(INTO)
    if ending := connection.execute(live.where(_ends(pipeline)).limit(1)).first():
        live = live.where(run.c.seq > ending.seq)
    saves = live.where(run.c.writer == writer, run.c.state.is_not(None))
    if saved := connection.execute(saves.limit(1)).first():
        return str(saved.state)
    renames = live.where(run.c.writer == pipeline, run.c.former_writer.is_not(None))
    for rename in connection.execute(renames).all():
        if inherited := _saved_state(
            connection, "".join([rename.former_writer, *sink]), rename.seq
        ):
            return inherited
    return None


def ending_of(connection: Connection, writer: str) -> Row[Any] | None:
    """The rename or the retirement that ended a pipeline, unless it has been used since."""
    newest = select(run).where(run.c.live, _ends(writer)).order_by(run.c.seq.desc())
    if (ending := connection.execute(newest.limit(1)).first()) is None:
        return None
    later = select(run.c.number).where(of_pipeline(writer), run.c.number > ending.number)
    in_use = later.where(run.c.live | run.c.seq.is_(None))
    return None if connection.scalar(in_use.limit(1)) else ending


def successor_of(connection: Connection, pipeline: str, seq: int) -> str | None:
    """Who holds now what a pipeline held before the run at `seq`. None if it was retired."""
    endings = select(run).where(run.c.live, _ends(pipeline), run.c.seq >= seq)
    if (ending := connection.execute(endings.order_by(run.c.seq).limit(1)).first()) is None:
        return pipeline
    return successor_of(connection, ending.writer, ending.seq) if ending.former_writer else None


def of_pipeline(name: str) -> ColumnElement[bool]:
    """Its runs, with those that keep its state for other sinks."""
    prefix = name + INTO
    is_prefixed = (run.c.writer >= prefix) & (run.c.writer <= f"{prefix}\U0010ffff")
    return (run.c.writer == name) | is_prefixed


def _ends(writer: str) -> ColumnElement[bool]:
    # The retirement of a whole pipeline empties its state, and that of one of its systems does not.
    retires = (run.c.writer == writer) & (run.c.kind == "retire") & run.c.state.is_not(None)
    return retires | (run.c.former_writer == writer)
