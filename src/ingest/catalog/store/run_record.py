"""A run as it is listed, and a project's run as the sum of its parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, Self

import msgspec

from ingest.api.provenance import Provenance
from ingest.model import Json

RunStatus = Literal["succeeded", "partial", "rolled_back", "failed", "running", "abandoned"]
PROJECT = "project"
"""The kind of the record that stands for all the runs of one run of a project."""
UNKNOWN_SCOPE = "unknown"
"""What commands call the scope of an entity that format 0001 listed."""

decode_provenance = msgspec.json.Decoder(Provenance).decode


def iso_time(milliseconds: int) -> str:
    """Return a time in ISO 8601, in UTC."""
    moment = datetime.fromtimestamp(milliseconds / 1000, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class RunRecord:
    """Holds one run as it is listed, with its present status."""

    id: str
    writer: str
    kind: str
    status: str
    started_at: int
    ended_at: int | None
    seq: int | None
    live: bool
    sweeps: bool
    sealed: bool
    report: Json
    project_run: str | None = None

    def as_json(self) -> Json:
        """Return the run as `list-runs --json` shows it."""
        return {
            "run_id": self.id,
            "pipeline": self.writer,
            "status": self.status,
            "kind": self.kind,
            "started_at": iso_time(self.started_at),
            "ended_at": iso_time(self.ended_at) if self.ended_at else None,
            "changes": self.report.get("changes"),
            "summary": self.report.get("summary"),
            "by": self.report.get("by"),
            "can_undo": self.seq is not None and not self.sealed,
            "project_run": self.project_run,
        }


def project_record(run_id: str, parts: Sequence[RunRecord]) -> RunRecord:
    """Return one record for a project's run. Its report lists the `parts`."""
    published = [part for part in parts if part.seq is not None]
    statuses, is_live = {part.status for part in parts}, any(part.live for part in published)
    if "running" in statuses:
        status = "running"
    elif not is_live:
        status = "rolled_back" if published else "failed"
    else:
        status = "succeeded" if statuses == {"succeeded"} else "partial"
    summary = f"A project's run, which published {len(published):,} of {len(parts):,}"
    return RunRecord(
        run_id,
        "",
        PROJECT,
        status,
        min(part.started_at for part in parts),
        None if status == "running" else max(part.ended_at or part.started_at for part in parts),
        seq=min((part.seq or 0 for part in published), default=None),
        live=is_live,
        sweeps=any(part.sweeps for part in published),
        sealed=any(part.sealed for part in published),
        report={"summary": summary, "parts": [part.as_json() for part in parts]},
        project_run=run_id,
    )


class RunSummary(msgspec.Struct):
    """Describes a run, as `ingest list-runs --json` does."""

    run_id: str
    pipeline: str
    status: str
    kind: str
    started_at: str
    ended_at: str | None
    changes: dict[str, int] | None
    summary: str | None
    by: str | None
    can_undo: bool
    project_run: str | None

    @classmethod
    def of(cls, record: RunRecord, **more: Any) -> Self:
        return cls(**record.as_json() | more)
