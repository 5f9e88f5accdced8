"""Makes problems of failed, killed, partial and missing runs.

A pipeline's consecutive failures are one problem, named after the first. So are its consecutive
partial runs, which failures in between do not interrupt.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection, Row, func, select

from ingest.catalog.index.entries import LIVE, STATE
from ingest.catalog.index.postings import ids_of, sets_starting
from ingest.catalog.problems.problem import Problem
from ingest.catalog.problems.reach import MAX_HITS_NAMED, affected
from ingest.catalog.read.assets import representatives
from ingest.catalog.read.search import most_used
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.runs import iso_time
from ingest.catalog.store.tables import entity, run, statement

PUBLISHED = ("succeeded", "partial")
_DOWN = ("failed", "abandoned")
_MAX_FAILURES, _MAX_ERROR = 3, 500


def run_news(connection: Connection, row: Row[Any]) -> Iterator[Problem]:
    """Yield the problems that a recipe's run began or ended."""
    down = _first_of_streak(connection, row, _DOWN, PUBLISHED)
    if row.status not in PUBLISHED:
        if down is None:
            yield _problem(connection, row, row)
        return
    partial = _first_of_streak(connection, row, ("partial",), ("succeeded",))
    for first in filter(None, [down, partial if row.status == "succeeded" else None]):
        problem = _problem(connection, first, first)
        problem.resolved, problem.details = True, [f"The run {row.id} has published."]
        yield problem
    if row.status == "partial" and partial is None:
        yield _problem(connection, row, row)


def lasting_failure(connection: Connection, last: Row[Any]) -> Problem:
    """Return the problem of a pipeline whose last run failed, was killed or was partial."""
    kinds = (("partial",), ("succeeded",)) if last.status == "partial" else (_DOWN, PUBLISHED)
    first = _first_of_streak(connection, last, *kinds) or last
    problem = _problem(connection, first, last)
    if first.number != last.number:
        problem.details.append(f"It has been so since the run {first.id}.")
    return problem


def past_failures(connection: Connection, since: int, limit: int) -> Iterator[Problem]:
    """Yield the problem of each of the newest runs since a time that failed or were partial."""
    flawed = run.c.status.in_([*_DOWN, "partial"]), run.c.started_at >= since
    query = select(run).where(run.c.kind == "run", *flawed).order_by(run.c.number.desc())
    covered: dict[tuple[str, bool], int] = {}
    for row in connection.execute(query).all():
        key = row.writer, row.status == "partial"
        if row.number < covered.get(key, row.number + 1) and (limit := limit - 1) >= 0:
            problem = lasting_failure(connection, row)
            first = select(run.c.number).filter_by(id=problem.id.partition(":")[2])
            covered[key] = connection.scalar(first) or 0
            yield problem


def missing_run(connection: Connection, last: Row[Any], reason: str, since: str) -> Problem:
    """Return the problem that no run has followed this one when it should have."""
    problem = Problem(
        id=f"missing:{last.id}",
        kind="missing run",
        title=f"The pipeline {last.writer} has not run",
        details=[f"{reason[0].upper()}{reason[1:]}."],
        since=since,
        pipeline=last.writer,
        run_id=last.id,
    )
    _add_outdated(connection, problem, last.writer)
    return problem


def _first_of_streak(
    connection: Connection, row: Row[Any], statuses: tuple[str, ...], ended_by: tuple[str, ...]
) -> Row[Any] | None:
    """Return the first of the runs with these statuses that came just before a run, if any did."""
    earlier = [run.c.writer == row.writer, run.c.kind == "run", run.c.position.is_not(None)]
    if row.position is not None:
        earlier.append(run.c.position < row.position)
    last_good = select(run.c.number, run.c.position).where(*earlier, run.c.status.in_(ended_by))
    good = connection.execute(last_good.order_by(run.c.number.desc()).limit(1)).first()
    streak = [*earlier, run.c.status.in_(statuses), run.c.position > (good.position if good else 0)]
    first = connection.scalar(select(func.min(run.c.position)).where(*streak))
    return connection.execute(select(run).filter_by(position=first)).one() if first else None


def _problem(connection: Connection, first: Row[Any], last: Row[Any]) -> Problem:
    report = msgspec.json.decode(last.report or "{}")
    verbs = {"failed": "failed", "partial": "ran with failures"}
    details = [report["error"][:_MAX_ERROR]] if report.get("error") else []
    for group in report.get("failures", [])[:_MAX_FAILURES]:
        times = f" ({group['count']:,} times)" if group["count"] > 1 else ""
        details.append(": ".join([group["message"] + times, *group["examples"][:1]])[:_MAX_ERROR])
    problem = Problem(
        id=f"run:{first.id}",
        kind="failed run",
        title=f"The pipeline {last.writer} {verbs.get(last.status, 'was killed')}",
        details=details,
        severity="warning" if last.status == "partial" else "error",
        since=iso_time(first.started_at),
        pipeline=last.writer,
        run_id=last.id,
    )
    # A partial run has brought all up to date but what it had to keep.
    kept = report.get("kept", []) if last.status == "partial" else None
    _add_outdated(connection, problem, last.writer, kept)
    return problem


def _add_outdated(
    connection: Connection, problem: Problem, pipeline: str, among: list[str] | None = None
) -> None:
    """Give a problem the assets that a pipeline last told of, and their owners."""
    query = select(entity.c.id).join(statement, statement.c.urn == entity.c.urn)
    query = query.where(statement.c.writer == pipeline, statement.c.until.is_(None))
    ids = BitMap(
        connection.scalars(query if among is None else query.where(entity.c.urn.in_(among)))
    )
    types = types_of(connection)
    ids &= ids_of(connection, "type", *(k.name for k in types.entities.values() if k.asset))
    ids = representatives(connection, ids & ids_of(connection, STATE, LIVE))
    problem.hits = [affected(row, types) for row in most_used(connection, ids, MAX_HITS_NAMED)]
    problem.hit_count = len(ids)
    owned = sets_starting(connection, "owner") if ids else {}
    problem.owners = sorted(owner for owner, own in owned.items() if own.intersect(ids))
