"""Runs a project's recipes side by side, each in a process of its own."""

import json
import os
import pickle
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress

from ingest.api.errors import IngestError
from ingest.pipeline.project import child
from ingest.pipeline.project.fork_server import ForkServer
from ingest.pipeline.project.job import Job, RunOptions
from ingest.pipeline.project.loading import Project, ProjectRecipe
from ingest.pipeline.project.report import RecipeResult
from ingest.pipeline.signals import Stopped, StopSignals

_POLL_SECONDS = 0.02
_WHY_NOT = {"failed": "failed", "busy": "is running elsewhere", "skipped": "was skipped"}

Watcher = Callable[[Sequence[RecipeResult], Sequence[str]], None]
"""Is told again and again which recipes have ended, and the names of those that are running."""


def run_recipes(
    project: Project,
    options: RunOptions,
    signals: StopSignals,
    *,
    max_parallel: int | None = None,
    watch: Watcher = lambda *_: None,
) -> list[RecipeResult]:
    """Run the recipes, and return their results in the project's order.

    It disarms `signals`. When one comes, it stops the recipes that are running and skips the rest.
    """
    signals.disarm()
    limit = max_parallel or project.max_parallel
    ended: dict[str, RecipeResult] = {}
    running: dict[str, _Process] = {}
    with closing(ForkServer(child.__name__)) as server, ExitStack() as processes:
        while len(ended) < len(project.recipes):
            for recipe in _due(project, ended, running):
                if reason := _reason_to_skip(recipe, ended, signals):
                    ended[recipe.name] = RecipeResult(recipe.name, "skipped", reason=reason)
                elif len(running) < limit:
                    job = Job(recipe, options)
                    try:
                        running[recipe.name] = _Process(job, server)
                        processes.callback(running[recipe.name].close)
                    except OSError as error:
                        cause = IngestError(f"Cannot start its process: {error.strerror}.")
                        ended[recipe.name] = job.fail(cause)
            time.sleep(_POLL_SECONDS)
            for name, process in [*running.items()]:
                if signals.received:
                    process.stop(signals.received)
                if result := process.result():
                    ended[name] = result
                    running.pop(name).close()
            watch([*ended.values()], [*running])
    return [ended[recipe.name] for recipe in project.recipes]


def _due(
    project: Project, ended: Mapping[str, object], running: Mapping[str, object]
) -> Iterator[ProjectRecipe]:
    for recipe in project.recipes:
        is_waiting = recipe.name not in ended and recipe.name not in running
        if is_waiting and all(name in ended for name in recipe.waits_for):
            yield recipe


def _reason_to_skip(
    recipe: ProjectRecipe, ended: Mapping[str, RecipeResult], signals: StopSignals
) -> str | None:
    if signals.received:
        return f"the project was stopped by {signals.received.name}"
    lacking = (ended[name] for name in recipe.after if not ended[name].has_published)
    return next((f"{each.name} {_WHY_NOT[each.status]}" for each in lacking), None)


class _Process:
    """Runs a job in a child, which also ends if this process goes: it watches the job's pipe."""

    def __init__(self, job: Job, server: ForkServer) -> None:
        self._job, self._server = job, server
        self._code: int | None = None
        self._stopped_by: signal.Signals | None = None
        self._kill_at = 0.0
        with ExitStack() as files:
            self._results = files.enter_context(tempfile.TemporaryFile())
            theirs, ours = os.pipe()
            requests = files.enter_context(os.fdopen(ours, "wb", buffering=0))
            try:
                self._pid = server.fork([theirs, self._results.fileno()])
            finally:
                os.close(theirs)
            self._files = files.pop_all()
        unsent = pickle.dumps(sys.path) + pickle.dumps(job)
        # If the child has died already, `result` says so.
        with suppress(BrokenPipeError):
            while unsent:
                unsent = unsent[requests.write(unsent) :]

    def stop(self, cause: signal.Signals) -> None:
        """Pass a signal on. Call it again and again: it kills a child that takes too long."""
        if not self._stopped_by:
            self._stopped_by, self._kill_at = cause, time.monotonic() + child.SECONDS_TO_STOP
            self._send(cause)
        elif time.monotonic() > self._kill_at:
            self._send(signal.SIGKILL)

    def result(self) -> RecipeResult | None:
        """Return how the recipe has ended, or None while it runs."""
        if (code := self._poll()) is None:
            return None
        if code or self._stopped_by:
            self._kill_group()
        self._results.seek(0)
        with suppress(ValueError):
            return RecipeResult(**json.load(self._results))
        if self._stopped_by and code == -self._stopped_by:
            return self._job.fail(Stopped(self._stopped_by.name))
        how = f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"
        is_unexplained = code == -signal.SIGKILL and not self._stopped_by
        hint = " It may have run out of memory." if is_unexplained else ""
        return self._job.fail(IngestError(f"Its process {how} before it had finished.{hint}"))

    def close(self) -> None:
        """End the child if it is still running, and close its files."""
        while self._poll() is None:
            self._kill_group()
            time.sleep(_POLL_SECONDS)
        self._files.close()

    def _poll(self) -> int | None:
        if self._code is None:
            self._code = self._server.poll(self._pid)
        return self._code

    def _send(self, cause: signal.Signals) -> None:
        with suppress(ProcessLookupError):
            os.kill(self._pid, cause)

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, signal.SIGKILL)
