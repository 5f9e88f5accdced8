"""What a run finds besides its work units: problems, gaps and state."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import msgspec

from ingest.model import Json

_MAX_EXAMPLES = 10
_MAX_GROUPS = 100
_MAX_LENGTH = 600
_MAX_DISTINCT = 20_000

Part = tuple[str, str | None]
"""An aspect, or one top-level field of it."""


class Problems:
    """Warnings or failures, grouped so that a thousand alike make one line."""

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
        """Yield each message with each of its examples, also those that `groups` leaves out."""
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


@dataclass
class Gaps:
    """What a source did not report although it may still exist."""

    unreadable: set[str] = field(default_factory=set)
    filtered: set[str] = field(default_factory=set)
    denied: set[str] = field(default_factory=set)
    """What the recipe names as unwanted. No other gap keeps it, or what is in it."""
    parts: dict[str, set[Part]] = field(default_factory=dict)
    filtered_parts: set[tuple[str, str]] = field(default_factory=set)
    """Those of `parts` that the recipe left out, as (entity, aspect)."""
    unattributed: bool = False
    """Something failed and nobody can say which entity it was, so none may be removed."""
    confirmed: bool = False
    """What the source no longer gives was deleted on purpose, however much that is."""


@dataclass
class Findings:
    """Collects what plugins report through their `Context`, for the destination and the report."""

    warnings: Problems = field(default_factory=Problems)
    failures: Problems = field(default_factory=Problems)
    gaps: Gaps = field(default_factory=Gaps)
    left_out: int = 0
    """Entities that a filter or a transformer dropped."""
    containers: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    """The name and the parent of each container that the source gave."""
    state: Json | None = None
    """None until the source asks for it."""
    failures_apart_from_state: int = 0
    """So many failures are no reason to leave the state unsaved."""
    newest_event: int | None = None
    lifetime: int | None = None
    """For a log: the milliseconds before the writer's newest event at which evidence expires."""

    def has_plain_state(self) -> bool:
        try:
            return bool(msgspec.json.decode(msgspec.json.encode(self.state)) == self.state)
        except TypeError:
            return False

    def state_to_save(self, ignore_new_state: bool) -> Json | None:
        if self.state is None or ignore_new_state:
            return None
        if self.failures.count > self.failures_apart_from_state:
            self.warnings.add("The pipeline's state is not saved, so the next run tries this again")
            return None
        return self.state
