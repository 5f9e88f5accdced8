"""What a monitor is asked, and what it finds."""

from typing import Literal

import msgspec

from ingest.io.times import milliseconds
from ingest.model import Json

Check = Literal["freshness", "volume", "nulls", "job", "test", "ingestion", "schema", "metadata"]
Severity = Literal["error", "warning"]

FINDING = "findingInfo"
"""Our aspect on an incident that a monitor has opened. It holds a `StoredFinding`."""
MONITOR = "@ingest:monitor"
"""The writer of the monitor's runs. Like a person, it is no pipeline."""
DELAY = "delay"
"""The kind of finding that makes what is downstream late."""


class Finding(msgspec.Struct, kw_only=True):
    """Describes one thing that is not as expected."""

    urn: str
    check: Check
    message: str
    """A sentence with the entity's name, what was expected and what was seen."""
    expected: str
    seen: str
    since: str | None = None
    """When it began, in ISO 8601, if that is known. It stays the same while the finding lasts."""
    column: str | None = None
    rule: str | None = None
    """The declared rule that it breaks. None for what was learned."""
    pipeline: str | None = None
    """For `ingestion`, the pipeline that has stopped."""
    test: str | None = None
    """The assertion that has failed. Its `check` is `test`, or `freshness` for a dbt source's."""
    direction: Literal["low", "high"] | None = None
    """For `volume`, whether there are too few rows or too many."""
    severity: Severity = "error"
    affected: list[str] = []
    """The other entities that are wrong for the same cause."""
    alongside: list[str] = []
    """Those of `affected` that are not downstream of `urn`, as their common cause has recovered."""
    incident: str | None = None


class StoredFinding(Finding, kw_only=True):
    """Holds a finding as its incident keeps it, with what has become of it."""

    project: str | None = None
    judged_at: int = 0
    """The time that was judged when it was last stored."""
    state: Literal["lasting", "recovered", "gone", "merged"] = "lasting"
    """`gone` if it is not judged any more, and `merged` if it is a part of another incident."""


class MonitorRequest(msgspec.Struct, kw_only=True):
    """Says what to judge by."""

    project: str | None = None
    """Whose `settings` these are. An incident from a rule is closed only under the same name."""
    settings: Json = {}
    """`MonitorSettings`, as JSON."""
    at: int | None = None
    """Judge by the events up to this time. None is now."""
    dry_run: bool = False
    project_run: str | None = None


class Judgement(msgspec.Struct, kw_only=True):
    """Holds what a monitor has found, and what it did about that."""

    findings: list[Finding] = []
    judged: int = 0
    """The tables, jobs and tests that had enough history or a rule."""
    opened: list[str] = []
    closed: list[str] = []
    warnings: list[str] = []
    run_id: str | None = None
    """None if no incident has changed."""


def is_collective(finding: Finding) -> bool:
    """Return whether a finding is about all of its entities alike, and `urn` is just the first."""
    return finding.check in ("ingestion", "metadata")


def key_of(finding: Finding) -> tuple[str | None, ...]:
    """Return what makes two findings the same. A table is late once, whoever says so."""
    if is_collective(finding):
        return finding.check, finding.pipeline, finding.rule
    if finding.check == "test":
        return finding.check, finding.test
    rule = finding.rule if finding.check == "schema" else None
    return finding.check, finding.urn, finding.column, rule


def kind_of(finding: Finding) -> str | None:
    """Return what travels downstream from a finding, if anything does."""
    if finding.check == "nulls":
        return f"nulls in {(finding.column or '').lower()}"
    if finding.check == "schema":
        return f"schema with {finding.seen}, against {finding.rule}"
    return {"freshness": DELAY, "job": DELAY, "volume": "volume"}.get(finding.check)


def began(finding: Finding) -> int:
    """Return a finding's `since` in milliseconds, or 0."""
    return milliseconds(finding.since) if finding.since else 0
