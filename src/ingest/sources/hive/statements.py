"""What is needed to ask a server, short of its client, which is an extra."""

from typing import Any

from ingest.relational.profiling.profiler import QueryError

Row = tuple[Any, ...]


class StatementError(QueryError):
    """One statement failed, and others may yet work."""


def quoted(*parts: str) -> str:
    return ".".join("`{}`".format(part.replace("`", "``")) for part in parts)
