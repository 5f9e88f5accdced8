"""Output files that are replaced whole or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from ingest.api.errors import IngestError
from ingest.model import Json

_CURES = {
    errno.ENOENT: "Create its folder first.",
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Free some space and run again."),
}


def write_error(path: object, error: OSError) -> IngestError:
    cure = _CURES.get(error.errno or 0, "Check the path and its permissions.")
    return IngestError(f"Cannot write {path}: {error.strerror or error}. {cure}")


class AtomicFile:
    """Writes beside `path` and renames on `commit`. Devices and pipes are written directly."""

    def __init__(self, path: Path) -> None:
        self._name = path
        self._draft: Path | None = None
        try:
            if path.exists() and not path.is_file():
                self._stream: BinaryIO = path.open("wb")
                return
            self._target = path.resolve()
            _refuse_database(self._target)
            self._draft = self._target.with_name(f".ingest-{secrets.token_hex(4)}.partial")
            self._stream = self._draft.open("xb")
        except OSError as error:
            raise write_error(path, error) from error

    def write(self, data: bytes) -> None:
        try:
            self._stream.write(data)
        except OSError as error:
            raise write_error(self._name, error) from error

    def commit(self) -> None:
        try:
            self._stream.flush()
            if self._draft:
                os.fsync(self._stream.fileno())
            self._stream.close()
            if self._draft:
                if self._target.exists():
                    shutil.copymode(self._target, self._draft)
                self._draft.replace(self._target)
        except OSError as error:
            raise write_error(self._name, error) from error

    def discard(self) -> None:
        """Safe to call at any time, also after `commit`."""
        with suppress(OSError):
            self._stream.close()
        if self._draft:
            self._draft.unlink(missing_ok=True)


def _refuse_database(path: Path) -> None:
    """One slip between `--catalog` and an output path would otherwise erase all history."""
    if path.exists():
        with path.open("rb") as existing:
            if existing.read(15) == b"SQLite format 3":
                raise IngestError(
                    f"{path} is a database and will not be replaced. Name another file."
                )


class JsonArrayWriter:
    """Streams a JSON array with one entry on each line."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._separator = b"[\n"

    def extend(self, entries: Iterable[Json]) -> None:
        if lines := [msgspec.json.encode(entry) for entry in entries]:
            self._write(self._separator + b",\n".join(lines))
            self._separator = b",\n"

    def finish(self) -> None:
        self._write(b"[]\n" if self._separator == b"[\n" else b"\n]\n")
