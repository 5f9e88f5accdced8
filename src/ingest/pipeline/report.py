"""What happened in a run, as data."""

import contextlib
import sqlite3
import time
import traceback
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from ingest.api.errors import IngestError
from ingest.api.findings import Findings, Problems
from ingest.api.run import Outcome, Receipt
from ingest.config.redaction import Redactor
from ingest.lineage.secrets.masking import mask_secrets
from ingest.model import Json

EXIT_PARTIAL = 3
_MAX_NAMED = 1000
_CALLERS = ("pipeline", "relational", "lineage", "api", "transformers/call.py")
_FRAMEWORK = (contextlib.__file__, *(str(Path(__file__).parents[1] / name) for name in _CALLERS))
ALL_FAILED = "Every item failed, so nothing was published."
_UNPUBLISHED = "Nothing was published."


@dataclass
class Report:
    """What the runner has learnt of a run so far."""

    dry_run: bool = False
    strict: bool = False
    redact: Redactor = field(default_factory=Redactor)
    run_id: str | None = None
    pipeline: str | None = None
    recipe: str | None = None
    """The absolute path of its file."""
    source: str | None = None
    sink: str | None = None
    destination: str | None = None
    entities: int = 0
    records: int = 0
    traced: dict[str, int] = field(default_factory=dict)
    receipt: Receipt | None = None
    interrupted: bool = False
    error: str | None = None
    error_code: int = 0
    traceback: str = ""
    started: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        self.warnings, self.failures = Problems(self._masked), Problems(self._masked)
        self.findings = Findings(self.warnings, self.failures)

    @property
    def outcome(self) -> Outcome | None:
        return self.receipt.outcome if self.receipt else None

    def _masked(self, text: str) -> str:
        """Without the recipe's secrets, and without those in any SQL that it quotes."""
        return mask_secrets(self.redact(text), is_code=False)

    @property
    def seconds(self) -> float:
        return time.time() - self.started

    @property
    def status(self) -> Literal["succeeded", "partial", "failed"]:
        return "failed" if self.error else "partial" if self.failures.count else "succeeded"

    @property
    def exit_code(self) -> int:
        flawed = self.failures.count or (self.strict and self.warnings.count)
        return self.error_code or (EXIT_PARTIAL if flawed else 0)

    def stop_on(self, error: BaseException) -> None:
        """Note what ended the run. Only the first cause counts."""
        if self.error:
            return
        self.receipt, self.interrupted = None, isinstance(error, KeyboardInterrupt)
        self.error_code = error.exit_code if isinstance(error, IngestError) else 1
        self.error = self._masked(explain(error))
        self.traceback = self._masked("".join(traceback.format_exception(error)))

    def note_partial_delivery(self, records: int) -> None:
        self.receipt, cause = Receipt(str(self.run_id), delivered=records), self.error or ""
        if records:
            self.error = (
                f"{cause.replace(f' {_UNPUBLISHED}', '')}\n{records:,} records were delivered, of "
                f"{self.records:,} or more. They stay; running again sends everything anew."
            )
        elif "published" not in cause:
            self.error = f"{cause}\n0 records were delivered for certain."

    def as_json(self, receipt: Receipt | None = None) -> Json:
        """Return the report as it is, or as it would be with this receipt."""
        receipt = receipt or self.receipt or Receipt("")
        outcome = receipt.outcome or Outcome()
        counted = ("added", "changed", "unchanged", "removed", "series_values")
        changes = {name: getattr(outcome, name) for name in counted}
        changes |= {"gone": len(outcome.gone), "kept": len(outcome.kept)}
        changes |= {"renamed": outcome.renamed} if outcome.renamed else {}
        return {
            "run_id": receipt.run_id or self.run_id,
            "pipeline": self.pipeline,
            "status": self.status,
            "exit_code": self.exit_code,
            "error": self.error,
            "dry_run": self.dry_run,
            "recipe": self.recipe,
            "source": self.source,
            "sink": self.sink,
            "destination": self.destination,
            "started_at": f"{datetime.fromtimestamp(self.started, UTC):%Y-%m-%dT%H:%M:%SZ}",
            "seconds": round(self.seconds, 3),
            "entities": self.entities + len(receipt.removed),
            "records": self.records + len(receipt.removed),
            "filtered": self.findings.left_out,
            "traced": self.traced,
            "delivered": receipt.delivered,
            "removed": len(receipt.removed) or outcome.removed,
            "stale": receipt.removed[:_MAX_NAMED],
            "changes": changes if receipt.outcome else None,
            "gone": outcome.gone[:_MAX_NAMED],
            "kept": (outcome.kept or receipt.kept)[:_MAX_NAMED],
            "renames": outcome.renames[:_MAX_NAMED],
            "failures": self.failures.groups(),
            "warnings": self.warnings.groups(),
        }


def explain(error: BaseException) -> str:
    if isinstance(error, IngestError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return f"Stopped by {str(error) or 'SIGINT'}. {_UNPUBLISHED}"
    if isinstance(error, MemoryError):
        return "Out of memory. Give the run more, or have the recipe read less at a time."
    if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return (
            f"Cannot write to the temporary folder: {error}. "
            "Free some space, or set TMPDIR to a larger disk."
        )
    return f"{raised_at(error)}. Run with --debug for the traceback."


def raised_at(error: BaseException) -> str:
    """Describe an exception, with the first line outside the framework that it came through."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((f for f in frames if not f.filename.startswith(_FRAMEWORK)), None)
    place = f" ({Path(frame.filename).name}:{frame.lineno})" if frame else ""
    return f"{type(error).__name__}: {str(error).rstrip('.')}{place}"
