"""Gives the problems of `status` a page at a time, and finds the hits only of those shown."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from pyroaring import BitMap
from sqlalchemy import Connection, Select, func, select

from ingest.catalog.index.assets import load_members
from ingest.catalog.index.current import by_urn
from ingest.catalog.index.health import Cause, load_causes
from ingest.catalog.index.postings import ids_of
from ingest.catalog.problems.page import PAGE_SIZE, Overview
from ingest.catalog.problems.problem import Problem
from ingest.catalog.problems.reach import Reach
from ingest.catalog.problems.status import (
    of_breaking_runs,
    of_causes,
    runs_that_may_break,
    troubled_pipelines,
    worst_first,
)
from ingest.catalog.read.past_index import Index
from ingest.catalog.read.people import identities
from ingest.catalog.read.stopped import has_many_runs
from ingest.catalog.store.database import Database
from ingest.catalog.store.runs import now
from ingest.catalog.store.tables import statement, version
from ingest.io.times import DAY
from ingest.model.links import Column

_MOST_FOLLOWED = 100
# Past these, a page could not be served at once.
_QUICK_VERSIONS, _QUICK_STATEMENTS, _QUICK_FAILURES, _QUICK_CAUSES = 300, 10_000, 5, 60


def overview(
    database: Database,
    person: str | None,
    *,
    page: int = 1,
    shown: int = PAGE_SIZE,
    only_own: bool = False,
    quick: bool = False,
) -> Overview | None:
    """Return the first `shown` problems of a page, and those on what a person owns.

    With `quick`, return None if that means going through large runs, or many runs or problems.
    """
    with database.reading() as connection:
        if quick and has_many_runs(connection):
            return None
        at = now()
        troubled = troubled_pipelines(database, connection, at)
        recent = runs_that_may_break(connection, at - DAY)
        causes = load_causes(connection)
        if quick and len(causes) > _QUICK_CAUSES:
            return None
        if quick and not _is_quick(connection, [name for name, _ in troubled], recent):
            return None
        of_runs = [make() for _, make in troubled]
        of_runs += of_breaking_runs(connection, recent, at, _MOST_FOLLOWED)
        names = identities(connection, person) if person and (of_runs or causes) else set()
        reach = _LaterReach(Index(connection), _MOST_FOLLOWED)
        own = [problem for problem in of_runs if names.intersection(problem.owners)]
        own = worst_first([*own, *of_causes(reach, _owned(connection, causes, names), of_runs, at)])
        every = own if only_own else worst_first([*of_runs, *of_causes(reach, causes, of_runs, at)])
        problems = every[(page - 1) * PAGE_SIZE :][:shown]
        reach.finish(problems)
        return Overview(problems, len(every), own[:shown], len(own))


class _LaterReach(Reach):
    """Puts off following the lineage until it is known which problems are shown."""

    def __init__(self, index: Index, most_followed: int) -> None:
        super().__init__(index, most_followed)
        self._waiting: dict[str, Callable[[], object]] = {}

    def add_hits(self, problem: Problem, origins: Sequence[Column], **how: Any) -> list[str]:
        """Note what `finish` has to do for a problem."""
        self._waiting[problem.id] = partial(super().add_hits, problem, origins, **how)
        return []

    def finish(self, problems: Sequence[Problem]) -> None:
        """Give these problems their hits and owners."""
        for problem in problems:
            if add_hits := self._waiting.get(problem.id):
                add_hits()


def _is_quick(connection: Connection, troubled: list[str], recent: Collection[int]) -> bool:
    def count(query: Select[Any], most: int) -> int:
        some = query.limit(most + 1).subquery()
        return connection.scalar(select(func.count()).select_from(some)) or 0

    if len(troubled) > _QUICK_FAILURES:
        return False
    said = select(statement.c.since).where(
        statement.c.writer.in_(troubled), statement.c.until.is_(None)
    )
    if count(said, _QUICK_STATEMENTS) > _QUICK_STATEMENTS:
        return False
    # What a change hit is found by taking back all that has changed since.
    since = select(version.c.seq).where(version.c.seq >= min(recent, default=0))
    return not recent or count(since, _QUICK_VERSIONS) <= _QUICK_VERSIONS


def _owned(connection: Connection, causes: dict[int, Cause], names: set[str]) -> dict[int, Cause]:
    """Return the causes that are on an asset of these owners."""
    if not (names and (owned := ids_of(connection, "owner", *names))):
        return {}
    rows = by_urn(connection, {urn for cause in causes.values() for urn in cause.on})
    members = load_members(connection, [row.id for row in rows.values()])
    own = {u for u, row in rows.items() if owned.intersect(BitMap(members.get(row.id, [row.id])))}
    return {id: cause for id, cause in causes.items() if own.intersection(cause.on)}
