"""What happened in a run, as data."""

import sqlite3
import time
import traceback
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from ingest.api.errors import IngestError
from ingest.api.problems import Problems
from ingest.api.redaction import Redactor
from ingest.api.run import Outcome
from ingest.model import Json
from ingest.sql.secrets.masking import mask_secrets

EXIT_PARTIAL = 3
_MAX_NAMED = 1000
_UNPUBLISHED = "Nothing was published."


@dataclass
class Report:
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
    left_out: int = 0
    traced: dict[str, int] = field(default_factory=dict)
    outcome: Outcome | None = None
    delivered: int | None = None
    """The records that a server has confirmed."""
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """These two are of stale removal in a sink other than the catalog."""
    interrupted: bool = False
    error: str | None = None
    error_code: int = 0
    traceback: str = ""
    started: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        self.warnings, self.failures = Problems(self._masked), Problems(self._masked)

    def _masked(self, text: str) -> str:
        """Without the recipe's secrets, and without those in any SQL that it quotes."""
        return mask_secrets(self.redact(text), is_code=False)

    @property
    def seconds(self) -> float:
        return time.time() - self.started

    @property
    def status(self) -> str:
        return "failed" if self.error else "partial" if self.failures.count else "succeeded"

    @property
    def exit_code(self) -> int:
        flawed = self.failures.count or (self.strict and self.warnings.count)
        return self.error_code or (EXIT_PARTIAL if flawed else 0)

    def stop_on(self, error: BaseException) -> None:
        """Note what ended the run. Only the first cause counts."""
        if self.error:
            return
        self.outcome, self.interrupted = None, isinstance(error, KeyboardInterrupt)
        self.error_code = error.exit_code if isinstance(error, IngestError) else 1
        self.error = self._masked(explain(error))
        self.traceback = self._masked("".join(traceback.format_exception(error)))

    def note_partial_delivery(self, records: int) -> None:
        self.delivered, cause = records, self.error or ""
        if records:
            self.error = (
                f"{cause.replace(f' {_UNPUBLISHED}', '')}\n{records:,} records were delivered, of "
                f"{self.records:,} or more. They stay; running again sends everything anew."
            )
        elif "published" not in cause:
            self.error = f"{cause}\n0 records were delivered for certain."

    def as_json(self) -> Json:
        outcome = self.outcome or Outcome()
        counted = ("added", "changed", "unchanged", "removed", "series_values")
        changes = {name: getattr(outcome, name) for name in counted}
        changes |= {"gone": len(outcome.gone), "kept": len(outcome.kept)}
        return {
            "run_id": self.run_id,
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
            "entities": self.entities,
            "records": self.records,
            "filtered": self.left_out,
            "traced": self.traced,
            "delivered": self.delivered,
            "removed": len(self.removed) or outcome.removed,
            "stale": self.removed[:_MAX_NAMED],
            "changes": changes if self.outcome else None,
            "gone": outcome.gone[:_MAX_NAMED],
            "kept": (outcome.kept or self.kept)[:_MAX_NAMED],
            "failures": self.failures.groups(),
            "warnings": self.warnings.groups(),
        }


def explain(error: BaseException) -> str:
    if isinstance(error, IngestError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return f"Stopped by {str(error) or 'SIGINT'}. {_UNPUBLISHED}"
    if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return (
            f"Cannot write to the temporary folder: {error}. "
            "Free some space, or set TMPDIR to a larger disk."
        )
    return f"{raised_at(error)}. Run with --debug for the traceback."


def raised_at(error: BaseException) -> str:
    """The exception, and the first line outside the runner that it came through."""
    frames = traceback.extract_tb(error.__traceback__)
    own = Path(__file__).parent
    caller = own.parent / "transformers" / "call.py"
    outside = [f for f in frames if Path(f.filename).parent != own]
    frame = next((f for f in outside if Path(f.filename) != caller), next(iter(outside), None))
    place = f" ({Path(frame.filename).name}:{frame.lineno})" if frame else ""
    return f"{type(error).__name__}: {str(error).rstrip('.')}{place}"
