"""What happened in a project's run, as data."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

import msgspec

from ingest.catalog import Judgement
from ingest.model import Json
from ingest.pipeline.report import EXIT_PARTIAL, Report

Status = Literal["succeeded", "partial", "failed", "busy", "skipped"]


class RecipeResult(msgspec.Struct):
    """Says how one recipe of a project has ended."""

    name: str
    status: Status
    report: Json | None = None
    """As `ingest run` writes it for a single recipe. None if it was skipped."""
    reason: str | None = None
    """Why it was skipped."""
    traceback: str = ""
    new_warnings: dict[str, list[str]] = {}

    @property
    def has_published(self) -> bool:
        return self.status in ("succeeded", "partial")

    @property
    def exit_code(self) -> int | None:
        return self.report["exit_code"] if self.report else None


@dataclass
class Notifications:
    """Says what became of a project's messages."""

    sent: list[str] = field(default_factory=list)
    waiting: int = 0
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class ProjectReport:
    """Holds what a project's run has done so far."""

    own: Report
    """Its id, its start, its secrets, and the error that has ended it as a whole."""
    name: str | None = None
    results: list[RecipeResult] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    judgement: Judgement | None = None
    monitor_errors: list[str] = field(default_factory=list)
    notifications: Notifications | None = None

    @property
    def has_published(self) -> bool:
        return any(result.has_published for result in self.results)

    @property
    def status(self) -> str:
        if not self.has_published:
            return "failed"
        is_clean = all(result.status == "succeeded" for result in self.results)
        return (
            "succeeded" if is_clean and not (self.own.error or self.monitor_errors) else "partial"
        )

    @property
    def exit_code(self) -> int:
        codes = {result.exit_code for result in self.results} - {None}
        if self.has_published:
            return 0 if self.status == "succeeded" and codes == {0} else EXIT_PARTIAL
        # All bad, or all busy, means what it does for one recipe.
        return self.own.error_code or (len(codes) == 1 and codes.pop()) or 1

    def as_json(self) -> Json:
        """Return the report, which starts with `run_id` as that of a recipe does."""
        own, monitor = self.own, None
        if self.judgement or self.monitor_errors:
            monitor = msgspec.to_builtins(self.judgement or Judgement())
            monitor["errors"] = self.monitor_errors
        return {
            "run_id": own.run_id,
            "project": self.name,
            "status": self.status,
            "exit_code": self.exit_code,
            "error": own.error,
            "dry_run": own.dry_run,
            "started_at": f"{datetime.fromtimestamp(own.started, UTC):%Y-%m-%dT%H:%M:%SZ}",
            "seconds": round(own.seconds, 3),
            "recipes": [
                {key: getattr(result, key) for key in ("name", "status", "reason", "report")}
                for result in self.results
            ],
            "ignored": self.ignored,
            "monitor": monitor,
            "notifications": msgspec.to_builtins(self.notifications),
        }
