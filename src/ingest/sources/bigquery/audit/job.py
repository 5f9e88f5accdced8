"""A finished job, in the same terms whichever record it comes from."""

from functools import lru_cache
from typing import Literal

from msgspec import Struct


class Job(Struct, array_like=True, gc=False):
    """Tables are named `project.dataset.table`."""

    project: str
    id: str
    end: int
    place: str
    """Where the log has it, for messages."""
    kind: Literal["query", "copy", "load"] = "query"
    user: str | None = None
    sql: str = ""
    truncated: bool = False
    statement_type: str = ""
    default_dataset: str | None = None
    destination: str | None = None
    replaces: bool = False
    """Nothing that the destination held before is left."""
    inputs: tuple[str, ...] = ()
    """The tables that BigQuery says it read, or a load's URIs."""
    script: str | None = None
    """The id of the job that it is a statement of."""
    session: str | None = None
    start: int = 0
    old_format: bool = False
    files: tuple[tuple[str, list[str]], ...] = ()
    """Tables that it defines over files, each with its URIs."""


@lru_cache(10_000)
def split_table(name: str) -> tuple[str, ...]:
    """A project's id may hold dots, but the other two parts cannot."""
    return tuple(name.rsplit(".", 2))
