"""Finds who follows what a problem hits."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from ingest.catalog.discussion.following import followers_of
from ingest.catalog.problems.problem import Problem
from ingest.catalog.read.people import users_named
from ingest.catalog.store.runs import PERSON
from ingest.catalog.store.tables import run


def followers(connection: Connection, problem: Problem, urns: Iterable[str]) -> list[str]:
    """Return who follows any of these entities, but not the person whose run is the problem."""
    if not (found := followers_of(connection, urns)) or not problem.run_id:
        return found
    writers = connection.scalars(select(run.c.writer).filter_by(id=problem.run_id).distinct())
    people = [writer for writer in writers if writer.startswith(PERSON)]
    own = {urn for name in people for urn in users_named(connection, name)}
    return [urn for urn in found if urn not in own]
