"""Lists what is wrong now."""

from ingest.catalog.problems.problem import Problem
from ingest.catalog.store.database import Database


def status(database: Database, since: int | None) -> list[Problem]:
    """List the problems that last, and the breaking changes and failed runs since a time."""
    raise NotImplementedError
