"""Warnings and failures, grouped so that a thousand alike make one line."""

import zlib
from collections.abc import Callable, Iterable, Iterator

from ingest.model import Json

_MAX_EXAMPLES = 10
_MAX_GROUPS = 100
_MAX_LENGTH = 600
_MAX_DISTINCT = 20_000


class Problems:
    def __init__(self, redact: Callable[[str], str] = str) -> None:
        self._redact = redact
        self._groups: dict[str, Json] = {}
        self._distinct: dict[tuple[str, str], None] = {}
        self._checksum_of_rest = 0
        self.count = 0

    def add(self, message: str, detail: str | None = None) -> None:
        self.count += 1
        message = self._redact(message)[:_MAX_LENGTH]
        self.note_distinct([(message, detail or "")])
        if message not in self._groups and len(self._groups) >= _MAX_GROUPS:
            message, detail = "Other problems", message
        group = self._groups.setdefault(message, {"message": message, "count": 0, "examples": []})
        group["count"] += 1
        if detail and len(group["examples"]) < _MAX_EXAMPLES:
            group["examples"].append(self._redact(detail)[:_MAX_LENGTH])

    def note_distinct(self, problems: Iterable[tuple[str, str]]) -> None:
        """Add to `distinct` alone, as for problems that another process has counted."""
        for problem in problems:
            if len(self._distinct) < _MAX_DISTINCT:
                message, detail = problem
                # Masked before it is cut, or the start of a secret would stay.
                is_long = len(detail) > _MAX_LENGTH
                self._distinct[
                    message, self._redact(detail)[:_MAX_LENGTH] if is_long else detail
                ] = None
            elif problem not in self._distinct:
                self._checksum_of_rest += zlib.crc32(ascii(problem).encode())

    def distinct(self) -> Iterator[tuple[str, str]]:
        """Each message with each of its examples, also those that `groups` leaves out."""
        for message, detail in self._distinct:
            yield message, self._redact(detail)
        if self._checksum_of_rest:
            yield (
                f"There are over {_MAX_DISTINCT:,}",
                f"checksum of the rest: {self._checksum_of_rest:#x}",
            )

    def resume(self, groups: list[Json]) -> None:
        """Go on from those of another process, in place of any here."""
        self._groups = {group["message"]: group for group in groups}
        self.count = sum(group["count"] for group in groups)

    def groups(self) -> list[Json]:
        return list(self._groups.values())
