"""Finds who follows what a problem hits."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from ingest.catalog.discussion.following import followers_of
from ingest.catalog.index.entries import short_name
from ingest.catalog.problems.problem import Problem
from ingest.catalog.read.people import users_named
from ingest.catalog.read.view import present_aspect
from ingest.catalog.store.runs import PERSON
from ingest.catalog.store.tables import run
from ingest.model.registry import values_at


def followers(connection: Connection, problem: Problem, urns: Iterable[str]) -> list[str]:
    """Return who follows any of these entities, but not the person who caused the problem."""
    if not (found := followers_of(connection, urns)):
        return []
    actors = []
    if problem.kind == "incident" and problem.incident:
        info = present_aspect(connection, problem.incident, "incidentInfo")
        actors += map(short_name, values_at(info, "created.actor"))
    elif problem.run_id:
        writers = connection.scalars(select(run.c.writer).filter_by(id=problem.run_id).distinct())
        actors += (writer for writer in writers if writer.startswith(PERSON))
    own = {urn for name in actors for urn in users_named(connection, name)}
    return [urn for urn in found if urn not in own]
