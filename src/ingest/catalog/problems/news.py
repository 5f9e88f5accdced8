"""Finds the problems that began or ended after a place in the feed.

What a run's news is follows from the history up to that run, whenever it is read.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from sqlalchemy import Connection, Row, select

from ingest.catalog.feed.cursors import Feed, Place
from ingest.catalog.problems.breaking import (
    KINDS,
    breaking_problem,
    broken_at,
    broken_by,
    is_first_to_break,
    mended_by,
    still_broken,
)
from ingest.catalog.problems.discussion import discussion_news
from ingest.catalog.problems.incidents import incident_news
from ingest.catalog.problems.problem import News, Problem
from ingest.catalog.problems.runs import run_news
from ingest.catalog.problems.sensitive import sensitive_news
from ingest.catalog.store.live import SWITCH_KINDS
from ingest.catalog.store.runs import iso_time
from ingest.catalog.store.tables import run, switch

PAGE_RUNS, PAGE_PROBLEMS = 500, 50
"""A page ends with the run that reaches either number."""


def news_after(connection: Connection, after: str | None) -> News:
    """Return the news of the next runs after a cursor. None is the start of history."""
    feed, problems = Feed(connection), list[Problem]()
    # A prune must not stop notifications, so they go on with what it has left.
    place = feed.place(after, allow_gap=True)
    for row in islice(feed.runs_after(place), PAGE_RUNS):
        problems += _news_of(connection, row)
        place = Place(row.position)
        if len(problems) >= PAGE_PROBLEMS:
            break
    return News(problems, feed.cursor(place), place.position < feed.end.position)


def _news_of(connection: Connection, row: Row[Any]) -> Iterator[Problem]:
    if row.kind == "run":
        yield from run_news(connection, row)
    if row.seq is None:
        return
    if row.kind in SWITCH_KINDS:
        yield from _switched_breakages(connection, row)
    elif row.kind in KINDS:
        for breaker, broken in mended_by(connection, row):
            problem = breaking_problem(connection, breaker, broken, row.seq)
            problem.resolved, problem.details = True, [f"The run {row.id} has put it back."]
            yield problem
        if broken_at(connection, [row.seq]) and is_first_to_break(connection, row):
            yield breaking_problem(connection, row, broken_by(connection, row.id), row.seq)
    yield from incident_news(connection, row)
    yield from sensitive_news(connection, row)
    yield from discussion_news(connection, row)


def _switched_breakages(connection: Connection, row: Row[Any]) -> Iterator[Problem]:
    """Yield the breaking changes that a rollback has ended, or a restore has brought back."""
    targets = select(switch.c.target).where(switch.c.seq == row.seq)
    query = select(run).where(run.c.seq.in_(targets), run.c.kind.in_(KINDS))
    rows, told = {each.seq: each for each in connection.execute(query)}, set[str]()
    for seq in broken_at(connection, [*rows]):
        if rows[seq].id in told:
            continue
        told.add(rows[seq].id)
        broken = broken_by(connection, rows[seq].id)
        # A later run may have mended it already, or may say the same.
        before, after = (still_broken(connection, broken, at) for at in (row.seq - 1, row.seq))
        if before == after:
            continue
        problem = breaking_problem(connection, rows[seq], broken, row.seq)
        if row.kind == "rollback":
            problem.resolved, problem.details = True, [f"The run {problem.run_id} was rolled back."]
            problem.withdrawn = True
        else:
            problem.since = iso_time(row.ended_at)
        yield problem
