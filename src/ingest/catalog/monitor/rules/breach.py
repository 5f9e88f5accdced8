"""What one check of a rule says about one entity, and how that becomes a finding."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ingest.catalog.monitor.finding import Check, Finding
from ingest.catalog.monitor.settings import Rule
from ingest.catalog.store.runs import iso_time

_NAMED = 3


class Breach(NamedTuple):
    """Says how an entity breaks a rule."""

    check: Check
    expected: str
    seen: str
    since: int | None = None
    column: str | None = None
    direction: Literal["low", "high"] | None = None

    def finding(self, rule: Rule, urn: str, name: str) -> Finding:
        return Finding(
            urn=urn,
            check=self.check,
            message=f"{name} breaks the rule “{rule.name}”: expected {self.expected}, "
            f"but saw {self.seen}.",
            expected=self.expected,
            seen=self.seen,
            since=None if self.since is None else iso_time(self.since),
            column=self.column,
            direction=self.direction,
            rule=rule.name,
            severity=rule.severity,
        )


class Unknown(NamedTuple):
    """Says what the catalog lacks to judge an entity by a rule."""

    lacking: str
    """Such as `row count`."""
    cause: Literal["unrecorded", "not yet read"] = "unrecorded"


def listed(words: Sequence[str], last: str = "and") -> str:
    """Return words as a sentence lists them."""
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def some_of(names: Sequence[str]) -> str:
    """Return the first few names, and the number of the others."""
    rest = len(names) - _NAMED
    return listed([*names[:_NAMED], f"{rest:,} more"] if rest > 1 else names)
