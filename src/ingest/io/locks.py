"""One run at a time for each pipeline.

A lock is an exclusive transaction on an empty SQLite file. That works on every system, between
threads too, and ends with the process however it dies.
"""

import hashlib
import sqlite3
from contextlib import closing
from pathlib import Path

from ingest.api.errors import IngestError, PipelineBusyError

# Long enough to outlast another process's look at the lock.
_PATIENCE_SECONDS = 0.3


class PipelineLock:
    """Locks a pipeline by a file, or raises `PipelineBusyError` if another run has it."""

    def __init__(self, folder: Path, pipeline: str, scope: str = "") -> None:
        name = hashlib.sha256(f"{scope}\0{pipeline}".encode()).hexdigest()[:32]
        self._path = folder / name
        self._pipeline = pipeline
        self._holder: sqlite3.Connection | None = None

    def __enter__(self) -> "PipelineLock":
        try:
            self._path.parent.mkdir(exist_ok=True)
            self._holder = sqlite3.connect(
                self._path, _PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._holder.execute("PRAGMA journal_mode=OFF")
            self._holder.execute("BEGIN EXCLUSIVE")
        except (OSError, sqlite3.Error) as error:
            self.__exit__()
            if is_busy(error):
                raise busy(self._pipeline) from None
            raise IngestError(
                f"Cannot take a lock in {self._path.parent}: {error}. "
                "Check that the folder is writable and its disk is not full."
            ) from error
        return self

    def __exit__(self, *_: object) -> None:
        if self._holder:
            self._holder.close()
            self._holder = None

    def is_held(self) -> bool:
        if not self._path.exists():
            return False
        try:
            with closing(sqlite3.connect(self._path, 0)) as probe:
                probe.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            return is_busy(error)
        return False


def busy(pipeline: str) -> PipelineBusyError:
    return PipelineBusyError(
        f"Another run of {pipeline} is under way. Try again when it has ended."
    )


def is_busy(error: BaseException | None) -> bool:
    return str(getattr(error, "sqlite_errorname", "")).startswith("SQLITE_BUSY")
