"""Standard streams whose failure cannot falsify the exit code."""

import io
import os
import select
import sys
from typing import Any, TextIO


class Output(io.FileIO):
    """A descriptor that remembers its first failure, and writes nothing after it."""

    failure: OSError | None = None
    is_required = False
    """A failure is raised to the writer. Otherwise the text is dropped."""

    def write(self, data: Any, /) -> int:
        if self.failure is None:
            try:
                # The parent may have left a pipe non-blocking.
                while (written := super().write(data)) is None:
                    select.select([], [self], [])
                return written
            except OSError as error:
                self.failure = error
        if self.is_required:
            raise self.failure
        return len(data)


def guard_streams() -> tuple[Output, Output]:
    """Put an `Output` under standard output and under standard error, and return the two."""
    for descriptor in (0, 1, 2):
        try:
            os.fstat(descriptor)
        except OSError:
            # Or the next file to be opened would get this number, and what is printed.
            # This one reads as empty and refuses writes.
            os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())
    out, err = Output(1, "w", closefd=False), Output(2, "w", closefd=False)
    sys.stdout, sys.stderr = _as_text(out, sys.stdout), _as_text(err, sys.stderr)
    return out, err


def _as_text(output: Output, original: TextIO | None) -> TextIO:
    encoding = original.encoding if original else "utf-8"
    return io.TextIOWrapper(
        io.BufferedWriter(output), encoding, "backslashreplace", line_buffering=True
    )
