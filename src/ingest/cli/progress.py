"""Shows a progress bar on a terminal, and a plain line now and then anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ingest.cli.output import say
from ingest.pipeline.stream import Progress

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress_display(*, quiet: bool, may_draw: bool) -> Iterator[Progress]:
    """Give a function that shows a run's progress in the way that suits standard error."""
    if quiet:
        yield lambda *_: None
    elif may_draw and sys.stderr.isatty():
        with _bar() as progress:
            yield progress
    else:
        yield _Lines()


class _Lines:
    def __init__(self) -> None:
        self._printed_at = time.monotonic()

    def __call__(self, phase: str, done: int, total: int | None) -> None:
        if time.monotonic() - self._printed_at >= _SECONDS_BETWEEN_LINES:
            self._printed_at = time.monotonic()
            say(f"{time.strftime('%H:%M:%S')} {phase}: {_count(done, total)}", err=True)


def _count(done: int, total: int | None) -> str:
    return f"{done:,} entities" if total is None else f"{done:,} of {total:,} entities"


@contextmanager
def _bar() -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    columns = (
        "{task.description}",
        rich.BarColumn(),
        "{task.fields[count]}",
        rich.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with rich.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Connecting", total=None, count="")
        yield lambda phase, done, total: bar.update(
            task, description=phase, completed=done, total=total, count=_count(done, total)
        )
