"""Carrying out a recipe: from its source, through its transformers, into its destination."""

import random
import re
import string
import time
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from ingest.api.context import Context
from ingest.api.errors import IngestError
from ingest.api.plugins import Destination, Source
from ingest.api.run import Run
from ingest.api.work_unit import WorkUnit
from ingest.pipeline.destinations import Delivery, destination_for
from ingest.pipeline.executor import SpreadingExecutor
from ingest.pipeline.known import DataHubView, LocalView
from ingest.pipeline.overlap import paths_in, refuse_overlap
from ingest.pipeline.recipe import Recipe, Step
from ingest.pipeline.report import ALL_FAILED, Report, explain
from ingest.pipeline.stream import Progress, batches, blaming, work_units


def new_run_id(source_type: str) -> str:
    suffix = "".join(random.SystemRandom().choices(string.ascii_lowercase + string.digits, k=6))
    name = re.split(r"[.:]", source_type)[-1]
    return f"{name}-{time.strftime('%Y_%m_%d-%H_%M_%S')}-{suffix}"


def _count_records(unit: WorkUnit) -> int:
    aspects: Collection[str] = unit.aspects
    if unit._observed:
        aspects = {*aspects, *(seen.aspect for seen in unit._observed if seen.body)}
    return len(aspects) + len(unit.series) + len(unit.changes) + len(unit._tallies)


class Runner:
    """Runs one recipe once, and fills in its report."""

    def __init__(
        self,
        recipe: Recipe,
        report: Report,
        *,
        catalog: str | None = None,
        allow_removals: bool = False,
        is_plan: bool = False,
        project_run: str | None = None,
    ) -> None:
        for output in paths_in(recipe.sink.plugin.config):
            refuse_overlap(recipe, output)
        self._recipe, self._report, self._catalog = recipe, report, catalog
        configs = [recipe.source.plugin.config, *(s.plugin.config for s in recipe.transformers)]
        self._request = Run(
            id=recipe.run_id or new_run_id(recipe.source.type),
            writer=recipe.writer,
            lists=recipe.source.plugin.lists,
            stateful=recipe.stateful,
            provenance=recipe.provenance,
            is_named=recipe.named,
            allow_removals=allow_removals,
            dry_run=report.dry_run,
            is_plan=is_plan,
            has_transformers=bool(recipe.transformers),
            additive=dict(ChainMap(*(dict(config.additive_aspects()) for config in configs))),
            project_run=project_run,
        )
        self._executor = SpreadingExecutor(recipe.executor, report.warnings)
        self.destination: Destination | None = None
        """Set once the run has started."""
        report.traced = self._executor.traced
        report.run_id, report.pipeline = self._request.id, recipe.writer
        report.source, report.sink = recipe.source.type, recipe.sink.type
        with blaming(recipe.sink):
            report.destination = report.redact(recipe.sink.plugin.destination)
        for warning in recipe.warnings:
            report.warnings.add(*warning)

    def check_connections(self) -> None:
        """Try the source and the sink, writing nothing. Needs a dry run's report."""
        recipe = self._recipe
        with ExitStack() as resources:
            delivery = Delivery(recipe, recipe.sink.plugin, self._catalog)
            resources.callback(delivery.abort)
            resources.callback(self._executor.close)
            ctx = self._open(delivery, resources)
            if isinstance(ctx.datahub, DataHubView):
                ctx.datahub.check()
            self._executor.check()
            for step in (recipe.sink, recipe.source):
                with blaming(step):
                    step.plugin.check(ctx)

    def run(
        self,
        progress: Progress = lambda *_: None,
        disable_cancellation: Callable[[], None] = lambda: None,
    ) -> None:
        """Run the recipe. Whatever goes wrong ends up in the report; this does not raise."""
        recipe, report, resources = self._recipe, self._report, ExitStack()
        try:
            with blaming(recipe.sink):
                destination = destination_for(recipe, self._catalog, dry_run=report.dry_run)
                self.destination = destination
                ctx = self._open(destination, resources)
                destination.begin(ctx)
            source = _for_datahub(recipe.source) if ctx.run.target == "datahub" else recipe.source
            units = work_units(source, recipe.transformers, ctx, report.findings, progress)
            with closing(self._executor), closing(units):
                self._write(units, destination)
            progress("Publishing", report.entities, report.entities)
            with blaming(recipe.sink):
                report.receipt = destination.publish(report.as_json, disable_cancellation)
            report.run_id = report.receipt.run_id
        except BaseException as error:
            disable_cancellation()
            report.stop_on(error)
            if self.destination:
                self._abort(self.destination)
        finally:
            resources.close()

    def _open(self, destination: Destination, resources: ExitStack) -> Context:
        findings = self._report.findings
        run = destination.open(self._request, findings)
        self._report.run_id, self._report.pipeline = run.id, run.writer
        server = self._recipe.server
        is_ours = run.target == "catalog" and server is self._recipe.sink.plugin.config
        datahub = DataHubView(server, resources) if server and not is_ours else None
        return Context(
            run,
            findings,
            catalog=destination.catalog or datahub or LocalView(self._catalog, resources),
            datahub=datahub,
            past=destination,
            executor=self._executor,
        )

    def _write(self, units: Iterable[WorkUnit], destination: Destination) -> None:
        report = self._report
        for batch in batches(units):
            report.entities += len(batch)
            report.records += sum(map(_count_records, batch))
            with blaming(self._recipe.sink):
                destination.write(batch)
        if not report.entities:
            if report.failures.count:
                raise IngestError(ALL_FAILED)
            report.warnings.add("The run has no entities")

    def _abort(self, destination: Destination) -> None:
        # On a full disk even this fails. The run then reads as abandoned.
        with suppress(Exception):
            destination.record_failure(self._report.as_json())
        try:
            destination.abort()
        except Exception as error:
            self._report.warnings.add(f"The {self._recipe.sink} could not clean up", explain(error))
        if destination.delivered is not None:
            self._report.note_partial_delivery(destination.delivered)


def _for_datahub(source: Step[Source]) -> Step[Source]:
    """Return the source with its `datahub_defaults`, where the recipe has not chosen."""
    config = source.plugin.config
    defaults = {
        k: v for k, v in config.datahub_defaults.items() if k not in config.model_fields_set
    }
    if not defaults:
        return source
    return replace(source, plugin=type(source.plugin)(config.model_copy(update=defaults)))
