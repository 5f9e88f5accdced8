"""One cause of trouble, as `status` lists it and as a notification tells of it."""

from typing import Literal

import msgspec

from ingest.catalog.monitor.finding import Severity

ProblemKind = Literal[
    "failed run",
    "missing run",
    "breaking change",
    "failed test",
    "finding",
    "incident",
    "sensitive column",
    "comment",
    "suggestion",
]

MAX_LISTED = 500
"""Failed tests, and incidents, that are listed one by one."""


class Affected(msgspec.Struct):
    """Names an entity that a problem hits."""

    urn: str
    name: str
    """As people say it, such as `shop.orders (postgres)`."""
    type: str


class Told(msgspec.Struct):
    """Says that a message about a problem was sent, or still waits."""

    recipient: str
    sent_at: str | None
    error: str | None


class Discussion(msgspec.Struct):
    """Says whom a comment or a suggestion concerns. Those are news, and never in the status."""

    thread: str
    by: list[str]
    """The URNs that its author goes by."""
    participants: list[str]
    """Who has written in the thread, or is mentioned in it."""
    members: dict[str, list[str]]
    """Of each group among the participants and the owners."""


class Problem(msgspec.Struct, kw_only=True):
    """Describes one cause, with all that it hits."""

    id: str
    """The same from its beginning to its recovery."""
    kind: ProblemKind
    title: str
    details: list[str] = []
    severity: Severity = "error"
    since: str
    resolved: bool = False
    """It is over."""
    withdrawn: bool = False
    """It is over without a recovery, as by a rollback or a delete."""
    urn: str | None = None
    pipeline: str | None = None
    run_id: str | None = None
    incident: str | None = None
    hits: list[Affected] = []
    """The most important ones first. There are `hit_count` in all."""
    hit_count: int = 0
    more_hits: bool = False
    """The lineage was not followed to its end, so `hit_count` is the least that it hits."""
    owners: list[str] = []
    """Of the entity, and of all that is hit."""
    followers: list[str] = []
    """Likewise."""
    raised_by: list[str] = []
    """The URNs that whoever raised an incident goes by. Empty if they have ended it too."""
    discussion: Discussion | None = None
    told: list[Told] = []

    def goes_with(self, other: "Problem") -> bool:
        """Return whether both are runs that failed with the same error, or that have recovered."""
        if any(each.kind != "failed run" or each.withdrawn for each in (self, other)):
            return False
        if self.resolved or other.resolved:
            return self.resolved == other.resolved
        return bool(self.details) and self.details == other.details


def left_out(kind: ProblemKind, count: int, since: str, run_id: str | None = None) -> Problem:
    """Return a problem that stands for those of a kind which are too many to list."""
    id, title = f"more:{kind}:{run_id or ''}", f"And {count:,} more, which are not listed"
    return Problem(id=id, kind=kind, title=title, severity="warning", since=since, run_id=run_id)


class News(msgspec.Struct):
    """Holds the problems that began or ended in a stretch of the feed, in order."""

    problems: list[Problem]
    cursor: str
    more: bool
