"""Carrying out a recipe: the lock, the sink's life cycle, and the report."""

import os
import random
import re
import string
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    nullcontext,
    suppress,
)
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ingest.api.context import Context
from ingest.api.errors import ConfigError, IngestError
from ingest.api.locks import PipelineLock
from ingest.api.plugins import TrackingSink
from ingest.api.run import Outcome, Run
from ingest.api.work_unit import WorkUnit
from ingest.datahub.sink import DataHubSink
from ingest.model import Json
from ingest.pipeline.executor import SpreadingExecutor
from ingest.pipeline.known import LocalCatalog, RemoteCatalog
from ingest.pipeline.local_state import LocalState
from ingest.pipeline.overlap import paths_in, refuse_overlap
from ingest.pipeline.recipe import Recipe
from ingest.pipeline.report import Report, explain
from ingest.pipeline.stream import Progress, blaming, work_units

if TYPE_CHECKING:
    from ingest.pipeline.sweep import Sweep

# Few enough to stay in the processor's cache until the sink has encoded them.
BATCH_SIZE = 8
_ALL_FAILED = "Every item failed, so nothing was published."
_NO_PLAN = (
    "A plan compares with a catalog or with `ingest serve`, and this recipe writes to {}. "
    "Name one with --catalog, or use `ingest run --dry-run`."
)


def new_run_id(source_type: str) -> str:
    suffix = "".join(random.SystemRandom().choices(string.ascii_lowercase + string.digits, k=6))
    name = re.split(r"[.:]", source_type)[-1]
    return f"{name}-{time.strftime('%Y_%m_%d-%H_%M_%S')}-{suffix}"


def _count_records(unit: WorkUnit) -> int:
    aspects = {*unit.aspects, *(seen.aspect for seen in unit._observed if seen.body)}
    return len(aspects) + len(unit.series) + len(unit.changes) + len(unit._tallies)


class Runner:
    def __init__(
        self,
        recipe: Recipe,
        report: Report,
        *,
        catalog: str | None = None,
        allow_removals: bool = False,
        plans: bool = False,
    ) -> None:
        """If it `plans`, a dry run leaves its changes in `sink.planned`."""
        for output in paths_in(recipe.sink.plugin.config):
            refuse_overlap(recipe, output)
        self._recipe = recipe
        self._report, self._plans = report, plans
        configs = [
            recipe.source.plugin.config,
            *(step.plugin.config for step in recipe.transformers),
        ]
        self._run = run = Run(
            id=recipe.run_id or new_run_id(recipe.source.type),
            writer=recipe.writer,
            lists=recipe.source.plugin.lists,
            stateful=recipe.stateful,
            provenance=recipe.provenance,
            is_unnamed=not recipe.named,
            allow_removals=allow_removals,
            dry_run=report.dry_run,
            warnings=report.warnings,
            failures=report.failures,
            pipeline_name=recipe.writer if recipe.named else None,
            has_transformers=bool(recipe.transformers),
        )
        for config in configs:
            run.additive = dict(config._additive()) | run.additive
        self._executor = run.executor = SpreadingExecutor(recipe.executor, report.warnings)
        report.traced = self._executor.traced
        self._ctx = Context(run)
        self.sink = sink = recipe.sink.plugin
        self._tracker = sink if isinstance(sink, TrackingSink) else None
        self._remote = sink if isinstance(sink, DataHubSink) else None
        # A file's name may well change from run to run, but a server's does not.
        self._place = recipe.sink.type
        if self._remote:
            server = self._remote.server or recipe.server
            self._place = f"DataHub at {server.server}" if server else self._remote.destination
        self._catalog = catalog
        self._local_state = LocalState(run, self._place, catalog, report.as_json)
        self._known = RemoteCatalog(recipe.server) if recipe.server else LocalCatalog(catalog)
        self._sweep: Sweep | None = None
        run.load_state = self._local_state.load
        run.find_dataset, run.find_named = self._known.find_dataset, self._known.find_named
        run.find_aspect = self._known.aspect
        run.server = self._known if isinstance(self._known, RemoteCatalog) else None
        # The catalog can work out a run's effect without writing. Other sinks are left alone.
        self._uses_sink = bool(self._tracker) or not report.dry_run

        report.run_id, report.pipeline = self._run.id, recipe.writer
        report.source, report.sink = recipe.source.type, recipe.sink.type
        with blaming(recipe.sink):
            report.destination = report.redact(self.sink.destination)
        for warning in recipe.warnings:
            report.warnings.add(*warning)
        self._sweeps = bool(
            recipe.stateful.enabled and (self._remote or recipe.sink.type == "file")
        )
        if recipe.stateful.removes and not (self._tracker or self._sweeps):
            detail = "stale removal works with the catalog, DataHub and file sinks"
            self._ctx.warn("Nothing will be removed", detail)
        if plans and not (self._tracker or (self._remote and self._remote.server)):
            raise ConfigError(_NO_PLAN.format(report.destination))
        if recipe.server and self._tracker:
            self._ctx.warn("`datahub_api` gives no schemas, as those come from the catalog")

    def check_connections(self) -> None:
        """Try the source and the sink, writing nothing. Needs a dry run's report."""
        with ExitStack() as stack:
            stack.callback(self._local_state.abort)
            stack.callback(self._known.close)
            if isinstance(self._known, RemoteCatalog):
                self._known.check()
            stack.callback(self._executor.close)
            self._executor.check()
            for step in (self._recipe.sink, self._recipe.source):
                with blaming(step):
                    step.plugin.check(self._ctx)

    def run(
        self,
        progress: Progress = lambda *_: None,
        before_commit: Callable[[], None] = lambda: None,
    ) -> None:
        """Whatever goes wrong ends up in the report; this does not raise."""
        with ExitStack() as stack:
            try:
                self._meet_server()
                stack.enter_context(self._lock())
                self._begin(stack)
                units = work_units(
                    self._recipe.source, self._recipe.transformers, self._ctx, progress
                )
                with closing(self._executor), closing(units):
                    self._deliver(self._sweep.with_removals(units) if self._sweep else units)
                progress("Publishing", self._report.entities, self._report.entities)
                self._run.past_recall = before_commit
                self._commit()
            except BaseException as error:
                before_commit()
                self._report.stop_on(error)

    def _meet_server(self) -> None:
        """Only its reply tells whether a server is DataHub or our own."""
        if not self._remote:
            return
        with blaming(self._recipe.sink):
            ours = self._remote.replacement(dry_run=self._run.dry_run)
        if ours:
            self.sink = self._tracker = ours
            self._remote = self._run.server = None
            self._uses_sink, self._sweeps = True, False
        else:
            self._recipe.source.plugin.config._suit_datahub()
        if self._plans and not ours:
            raise ConfigError(_NO_PLAN.format(self._report.destination))

    def _lock(self) -> AbstractContextManager[Any]:
        """The catalog keeps its own locks, beside its file."""
        if self._tracker or self._run.dry_run:
            return nullcontext()
        user = os.getuid() if hasattr(os, "getuid") else "user"
        # A relative path is another file in each folder, and one file has many spellings.
        place = [*map(str, paths_in(self.sink.config))] or self._report.destination
        scope = f"{place} {None if self._recipe.named else self._recipe.path}"
        folder = Path(tempfile.gettempdir(), f"ingest-locks-{user}")
        return PipelineLock(folder, self._run.writer, scope)

    def _begin(self, stack: ExitStack) -> None:
        stack.callback(self._abort_if_failed)
        stack.callback(self._known.close)
        if self._sweeps:
            from ingest.pipeline.sweep import Sweep

            sweep = Sweep(self._run, self._place, self._catalog)
            self._sweep = stack.enter_context(closing(sweep))
        if self._tracker:
            if self._run.lists:
                self._run.stateful = self._run.stateful.on_by_default()
            self._tracker.track(self._run, self._describe)
            self._tracker.planned = [] if self._plans else None
        try:
            if self._uses_sink:
                with blaming(self._recipe.sink):
                    self.sink.begin(self._ctx)
        finally:
            self._report.run_id, self._report.pipeline = self._run.id, self._run.writer

    def _deliver(self, units: Iterator[WorkUnit]) -> None:
        report = self._report
        while batch := list(islice(units, BATCH_SIZE)):
            report.entities += len(batch)
            report.records += sum(map(_count_records, batch))
            if self._uses_sink:
                with blaming(self._recipe.sink):
                    self.sink.write(batch)
        report.left_out = self._run.left_out
        if not report.entities:
            if report.failures.count:
                raise IngestError(_ALL_FAILED)
            self._ctx.warn("The run has no entities")

    def _commit(self) -> None:
        # A server may take long to confirm, and has a part already.
        if not self._tracker and not self._remote:
            self._run.past_recall()
        if self._uses_sink:
            with blaming(self._recipe.sink):
                self.sink.commit()
        if self._tracker:
            return
        self._run.past_recall()
        report, sweep = self._report, self._sweep
        if self._remote and self._uses_sink:
            report.delivered = self._remote.delivered
            if report.failures.count and not report.delivered:
                raise IngestError(_ALL_FAILED)
        try:
            if sweep:
                sweep.save()
                report.removed, report.kept = sweep.removed, sweep.kept
            self._local_state.save()
        except Exception as error:
            self._ctx.fail("The data was delivered, but the state was not saved", explain(error))
            with suppress(Exception):
                self._local_state.abort()

    def _describe(self, outcome: Outcome) -> Json:
        self._report.run_id, self._report.outcome = self._run.id, outcome
        return self._report.as_json()

    def _abort_if_failed(self) -> None:
        if not self._report.error:
            return
        # On a full disk even this fails. The run then reads as abandoned.
        with suppress(Exception):
            if self._tracker:
                self._tracker.record_failure(self._report.as_json())
            self._local_state.abort()
        try:
            if self._uses_sink:
                self.sink.abort()
        except Exception as error:
            self._ctx.warn(f"The {self._recipe.sink} could not clean up", explain(error))
        if self._remote and self._uses_sink:
            self._report.note_partial_delivery(self._remote.delivered)
