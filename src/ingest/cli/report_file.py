"""The file that `--report-to` names."""

import json
from contextlib import suppress
from pathlib import Path

from ingest.api.errors import IngestError
from ingest.cli.output import say
from ingest.io.files import AtomicFile
from ingest.model import Json

_START = b'{\n  "run_id": '


def save(path: Path, report: Json) -> bool:
    """Write the report, or print why not. Return whether it is written."""
    try:
        _write(path, report)
    except IngestError as error:
        say(f"Error: {error}", err=True, fg="red")
        return False
    return True


def prepare(path: Path, report: Json) -> None:
    """Check that the report can be written, and replace an earlier run's with "running".

    The earlier one would pass for this run's after a `kill -9`. Any other file is left for now, as
    it may turn out to be an input of the run.
    """
    if not _holds_a_report(path):
        if not path.is_fifo():
            AtomicFile(path).discard()
        return
    try:
        _write(path, report | {"status": "running", "exit_code": None})
    except IngestError:
        # Emptying it needs neither space nor a writable folder.
        with suppress(OSError):
            path.write_bytes(b"")
        raise


def _write(path: Path, report: Json) -> None:
    file = AtomicFile(path)
    try:
        file.write(json.dumps(report, indent=2).encode() + b"\n")
        file.commit()
    finally:
        file.discard()


def _holds_a_report(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(_START)) == _START
    return False
