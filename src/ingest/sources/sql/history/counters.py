"""Tells how often each statement has run since the pipeline last looked."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ingest import Json, guid

_STATE_KEY = "statement_counts"


class Entry(NamedTuple):
    """Holds what a server has counted of one statement."""

    id: str
    """The server's `queryid` or digest, by which a person can look it up."""
    scope: str | None
    """Tells apart entries with one id, and lasts when a role is renamed or dropped."""
    database: str | None
    user: str | None
    text: str
    calls: int
    since: str
    """Changes when the count starts again from nothing."""
    time: int
    """When it last ran, or else now, in milliseconds."""
    may_be_cut: bool = False

    @property
    def key(self) -> str:
        return guid({"id": self.id, "scope": self.scope})[:16]


class Snapshot(NamedTuple):
    """Holds all that a server has counted."""

    entries: Sequence[Entry]
    place: str
    """What an entry's id is, for messages."""
    is_dated: bool
    hidden: str | None = None
    """Why the login sees only some of the entries."""
    overflow: str | None = None
    """Why the server does not count some statements."""


class Calls(NamedTuple):
    """Holds some calls of one statement."""

    time: int
    number: int


class Counters:
    """Keeps in the pipeline's state how far each entry has been counted. It holds no SQL.

    With `bucket`, in milliseconds, it also keeps the calls of the present bucket of time.
    """

    def __init__(
        self, state: Json, snapshot: Snapshot, databases: Collection[str], bucket: int | None
    ) -> None:
        earlier = state.get(_STATE_KEY, {})
        known = earlier.get("databases", [])
        is_revealed = earlier.get("hidden") and not snapshot.hidden
        self.has_backlog = bool(is_revealed) or not set(known).issuperset(databases)
        """Whether the run sees some entries for the first time that may be much older."""
        self.is_newly_hidden = bool(snapshot.hidden) and earlier.get("hidden") is False
        present = {entry.key for entry in snapshot.entries}
        # An entry that has gone was evicted or reset, unless it is only hidden.
        counts = earlier.get("counts", {})
        self._counts = {k: v for k, v in counts.items() if k in present or snapshot.hidden}
        self._earlier_calls = earlier.get("recent", {})
        now = max((entry.time for entry in snapshot.entries), default=0)
        self._bucket_start = now - now % bucket if bucket else math.inf
        self._recent = {k: v for k, v in self._earlier_calls.items() if v[0] >= self._bucket_start}
        state[_STATE_KEY] = {
            "counts": self._counts,
            "recent": self._recent,
            "databases": sorted({*known, *databases}),
            "hidden": bool(snapshot.hidden),
        }

    def new_calls(self, entry: Entry) -> int:
        calls, since = self._counts.get(entry.key, (0, entry.since))
        was_reset = since != entry.since or entry.calls < calls
        return entry.calls - (0 if was_reset else int(calls))

    def earlier_calls(self, entry: Entry) -> Calls | None:
        """Return the calls that were counted in the bucket in which the last run fell."""
        found = self._earlier_calls.get(entry.key)
        return Calls(*found) if found else None

    def skip(self, entry: Entry) -> None:
        """Pass over an entry's new calls for good."""
        self._counts[entry.key] = [entry.calls, entry.since]

    def take(self, entry: Entry) -> Calls:
        """Return an entry's new calls, which are then no longer new."""
        calls = Calls(entry.time, self.new_calls(entry))
        if calls.time >= self._bucket_start:
            _, before = self._recent.get(entry.key, (0, 0))
            self._recent[entry.key] = [calls.time, before + calls.number]
        self.skip(entry)
        return calls


def has_counts(state: Json) -> bool:
    """Return whether an earlier run has read the server's counts."""
    return _STATE_KEY in state
