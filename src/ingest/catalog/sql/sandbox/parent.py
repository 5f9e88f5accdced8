"""Starts the process that holds DuckDB, calls it, and ends it."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, NamedTuple, Self, cast

import msgspec

from ingest.api.errors import ConfigError, needing_extra
from ingest.model import Json

_KEPT_VARIABLES = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME")


class Limits(NamedTuple):
    """Bounds one query. The time does not count building the tables, and the memory does."""

    seconds: float = 30
    memory: int = 2_000_000_000
    size: int = 100_000_000
    """Of the result, in bytes of JSON."""


def require_duckdb() -> None:
    """Raise an error that names the extra to install, unless queries can run here."""
    with needing_extra("sql"):
        for name in ("duckdb", "pytz"):
            if not find_spec(name):
                raise ModuleNotFoundError(name=name)


class Sandbox:
    """Stands for the child process. It can write in `folder`, and otherwise touches no file."""

    def __init__(self, limits: Limits, folder: Path | None = None) -> None:
        require_duckdb()
        self._limits = limits
        environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ingest.catalog.sql.sandbox.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=Path(sys.executable).anchor,
            env=environment | {"TZ": "UTC", "OPENBLAS_NUM_THREADS": "1"},
        )
        self._calls = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._send([limits.memory, limits.seconds, folder and str(folder.absolute())])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._replies.close()
        with suppress(OSError):
            self._calls.close()

    def load(self, table: str, columns: Sequence[str], batches: Iterable[list[Json]]) -> None:
        """Fill a table. The child parses each batch while the next is being read."""
        self._send(["begin", table, columns])
        for batch in filter(None, batches):
            self._send(["add"], msgspec.json.encode(batch), b"\n")

    def call(self, method: str, *arguments: object) -> Any:
        """Return what a method of `Child` returns."""
        self._send([method, *arguments])
        return self._reply()

    def _send(self, call: list[object], *more: bytes) -> None:
        try:
            self._calls.writelines([json.dumps(call).encode(), b"\n", *more])
            self._calls.flush()
        except OSError:
            # It has ended, and its last reply says why.
            self._reply()

    def _reply(self) -> Any:
        started = time.monotonic()
        line = self._replies.readline()
        if not line.endswith(b"\n"):
            seconds = self._limits.seconds
            if time.monotonic() - started >= seconds * 0.95:
                raise ConfigError(f"The query was stopped at its limit of {seconds:g} seconds.")
            raise ConfigError("DuckDB has stopped, most likely since it ran out of memory.")
        reply = msgspec.json.decode(line)
        if "error" in reply:
            raise ConfigError(reply["error"])
        return reply["result"]
