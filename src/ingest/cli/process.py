"""Keeps a command's exit code true, whatever happens to its output and whichever signal comes.

Until a command commits a change, lost output or a signal ends it with 1, and nothing has changed.
From the commit on, neither does: the exit code then says that the change was made.
"""

import gc
import io
import os
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

import click

from ingest.pipeline.signals import StopSignals, handle_stop_signals


class _Output(io.FileIO):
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


def _guard_streams() -> tuple[_Output, _Output]:
    """Put an `_Output` under standard output and under standard error, and return the two."""
    for descriptor in (0, 1, 2):
        try:
            os.fstat(descriptor)
        except OSError:
            # Or the next file to be opened would get this number, and what is printed.
            # This one reads as empty and refuses writes.
            os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())
    out, err = _Output(1, "w", closefd=False), _Output(2, "w", closefd=False)
    sys.stdout, sys.stderr = _as_text(out, sys.stdout), _as_text(err, sys.stderr)
    return out, err


def _as_text(output: _Output, original: TextIO | None) -> TextIO:
    encoding = original.encoding if original else "utf-8"
    return io.TextIOWrapper(
        io.BufferedWriter(output), encoding, "backslashreplace", line_buffering=True
    )


class Process:
    """Holds the signals and streams of one command. It touches neither outside `in_charge`."""

    def __init__(self) -> None:
        self.signals = StopSignals()
        self.has_committed = False
        self._out: _Output | None = None
        self._err: _Output | None = None

    @property
    def output_failure(self) -> OSError | None:
        return self._out.failure if self._out else None

    @property
    def has_lost_errors(self) -> bool:
        """Whether something that was printed to standard error did not arrive."""
        return bool(self._err and self._err.failure)

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        """Take over the signals and the standard streams, around all that the program does."""
        self.signals.install()
        self._out, self._err = _guard_streams()
        self._out.is_required = True
        try:
            try:
                yield
            finally:
                # Python's own shutdown would give them their usual effect again.
                handle_stop_signals(signal.SIG_IGN)
                with suppress(ValueError):  # A plugin has closed it.
                    sys.stdout.flush()
        except OSError as error:
            if error is not self.output_failure:
                raise
            sys.exit(1)
        finally:
            self.stop_requiring_output()
            # Whoever closes a pipe, as `head` does, has read enough.
            if (failure := self.output_failure) and not isinstance(failure, BrokenPipeError):
                click.echo(f"Cannot write to standard output: {failure.strerror}.", err=True)

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Wrap imports. What they make lasts, so the garbage collector need not look at it."""
        if not self._out:
            yield
            return
        gc.disable()
        try:
            yield
        finally:
            gc.freeze()
            gc.enable()

    def require_output(self) -> None:
        """Raise unless all that has been printed to standard output has arrived."""
        sys.stdout.flush()
        if self.output_failure:
            raise self.output_failure

    def stop_requiring_output(self) -> None:
        """From here on, drop what standard output does not take."""
        if self._out:
            self._out.is_required = False

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Wrap the step that makes a change for good. From then on, signals are ignored."""
        if not self.has_committed:
            self.require_output()
        self.signals.disarm()
        yield
        self.note_commit()

    def note_commit(self) -> None:
        """Note that a change has been made, so that lost output no longer fails the command."""
        self.has_committed = True
        self.stop_requiring_output()


def current_process() -> Process:
    """Return the running command's `Process`."""
    return click.get_current_context().find_root().ensure_object(Process)
