"""Finds the pipelines whose last run failed or was killed, and those that miss their runs."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection, Row, func, select

from ingest.api.provenance import INTO
from ingest.catalog.read.schedule import HISTORY, MINUTE, next_due
from ingest.catalog.store.database import Database
from ingest.catalog.store.runs import find_run, iso_time
from ingest.catalog.store.succession import ending_of
from ingest.catalog.store.tables import run
from ingest.catalog.write.failed_loads import mended_since
from ingest.io.times import DAY, HOUR

_MAX_RUNS = 7000
_IRREGULAR_RUNS = 10
_MISSED_GAPS = 3
_QUIET_DAYS = 30
_QUICK_RUNS, _QUICK_PIPELINES = 2000, 15


class Stopped(msgspec.Struct):
    """Describes a pipeline that no longer keeps the catalog up to date."""

    pipeline: str
    last_success: str | None
    reason: str
    state: Literal["failed", "killed", "missing"]
    since: str
    """When its last run started, or for `missing` when the next one was due."""
    last_run: str


def last_runs(connection: Connection, at: int) -> list[Row[Any]]:
    """Return the last run by a time of each pipeline that has not been renamed or retired."""
    started = (run.c.kind == "run") & (run.c.started_at <= at)
    newest = select(func.max(run.c.number)).where(started).group_by(run.c.writer)
    query = select(run).where(
        run.c.number.in_(newest), run.c.writer.not_in(mended_since(connection))
    )
    rows = connection.execute(query.order_by(run.c.writer)).all()
    renamed = select(run.c.former_writer).where(run.c.former_writer.is_not(None))
    suspects = {*connection.scalars(renamed.union(select(run.c.writer).filter_by(kind="retire")))}
    ended = {name for name in suspects if ending_of(connection, name)}
    return [row for row in rows if row.writer.partition(INTO)[0] not in ended]


def has_many_runs(connection: Connection) -> bool:
    """Return whether judging every pipeline would take too long for a page to wait for it."""
    if (connection.scalar(select(func.max(run.c.number))) or 0) > _QUICK_RUNS:
        return True
    pipelines = select(func.count(run.c.writer.distinct())).filter_by(kind="run")
    return (connection.scalar(pipelines) or 0) > _QUICK_PIPELINES


def stopped_pipelines(
    connection: Connection,
    at: int,
    database: Database | None = None,
    among: list[Row[Any]] | None = None,
) -> Iterator[Stopped]:
    """Yield the pipelines that had stopped at a time.

    Only with the `database`, whose locks tell, is a killed run seen before the next one starts.
    `among` are some or all of `last_runs`.
    """
    for last in last_runs(connection, at) if among is None else among:
        status = last.status if (last.ended_at or 0) <= at else "running"
        if last.status == "running" and database:
            status = find_run(database, connection, last.id).status
        own = run.c.kind == "run", run.c.writer == last.writer, run.c.number <= last.number
        published = select(run.c.ended_at).where(*own, run.c.live, run.c.ended_at <= at)
        time = connection.scalar(published.order_by(run.c.number.desc()).limit(1))
        known, started = (last.writer, iso_time(time) if time else None), iso_time(last.started_at)
        # A run that takes long is under way, and not missing, for a day.
        is_under_way = status == "running" and at - last.started_at <= DAY
        if status == "failed":
            yield Stopped(*known, "its last run failed", "failed", started, last.id)
        elif status == "abandoned":
            yield Stopped(*known, "its last run was killed", "killed", started, last.id)
        elif not is_under_way and (silence := silence_after(connection, last, at)):
            yield Stopped(*known, silence[0], "missing", iso_time(silence[1]), last.id)


def silence_after(connection: Connection, row: Row[Any], at: int) -> tuple[str, int] | None:
    """Say why the run after this one is missing at a time, and since when, if it is."""
    own = run.c.kind == "run", run.c.writer == row.writer, run.c.number <= row.number
    starts = select(run.c.started_at).where(*own).order_by(run.c.number.desc())
    times = sorted(connection.scalars(starts.limit(_MAX_RUNS)))
    last = times[-1]
    quiet = _span(at - last)
    if due := next_due([time for time in times if time >= last - HISTORY]):
        usual = _span(due.every).removeprefix("1 ")
        reason = f"it ran about every {usual}, and has not for {quiet}"
        return (reason, due.time) if at > due.missing_after else None
    # What was loaded in one sitting was never promised again.
    if last - times[0] <= DAY / 2:
        return None
    # Runs by hand come in bursts, and only the gaps between those say how often it is run.
    gaps = [later - earlier for earlier, later in pairwise(times) if later - earlier > DAY / 2]
    gaps = gaps[-_IRREGULAR_RUNS:]
    allowed = _MISSED_GAPS * int(median(gaps)) if len(gaps) > 2 else _QUIET_DAYS * DAY
    allowed = max([allowed, *(gap + DAY for gap in gaps)])
    return (f"it has not run for {quiet}", last + allowed) if at > last + allowed else None


def _span(milliseconds: int) -> str:
    for unit, length in (("day", DAY), ("hour", HOUR)):
        if milliseconds == length:
            return f"1 {unit}"
        if milliseconds >= 2 * length:
            return f"{round(milliseconds / length)} {unit}s"
    minutes = round(milliseconds / MINUTE)
    return f"{minutes} minute{'s' * (minutes != 1)}"
