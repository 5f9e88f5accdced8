"""Finds the renames that a log's transactions took back."""

import re
from collections.abc import Iterable

from ingest.lineage.log.executions import Execution

_CONTROL = re.compile(
    r"\s*(?:(?P<begins>begin|start\s+transaction)|(?P<undoes>rollback|abort)|commit|end)\b"
    r"(?P<to_savepoint>(?:\s+(?:work|transaction))?\s+to\b)?",
    re.IGNORECASE,
)


class Rollbacks:
    """Follows each connection's transaction. A rollback to a savepoint counts for all of it."""

    def __init__(self) -> None:
        self.urns: set[str] = set()
        """The old and the new names of the renames that were rolled back."""
        self._open: dict[str | None, set[str]] = {}

    def note_statement(self, shape: str, execution: Execution) -> None:
        if not (found := _CONTROL.match(shape)):
            return
        connection = execution.session or execution.user
        if found["undoes"]:
            self.urns |= self._open.get(connection, set())
        if found["begins"]:
            self._open.setdefault(connection, set())
        elif not found["to_savepoint"]:
            self._open.pop(connection, None)

    def note_renames(self, renames: Iterable[tuple[str, str]], execution: Execution) -> None:
        if (pending := self._open.get(execution.session or execution.user)) is not None:
            pending.update(urn for pair in renames for urn in pair)
