"""One recipe's part in a project's run."""

import os
from contextlib import suppress
from dataclasses import dataclass

from ingest.api.errors import IngestError, PipelineBusyError
from ingest.pipeline.failed_load import record_failed_load
from ingest.pipeline.new_warnings import NewWarnings
from ingest.pipeline.project.loading import ProjectRecipe
from ingest.pipeline.project.report import RecipeResult, Status
from ingest.pipeline.report import Report
from ingest.pipeline.runner import Runner
from ingest.pipeline.signals import StopSignals


@dataclass(frozen=True)
class RunOptions:
    """Holds what the command asks of each recipe."""

    project_run: str
    catalog: str | None = None
    into_catalog: bool = False
    dry_run: bool = False
    strict: bool = False
    allow_removals: bool = False


@dataclass(frozen=True)
class Job:
    """Runs one recipe of a project, and reports on it."""

    recipe: ProjectRecipe
    options: RunOptions

    def run(self, signals: StopSignals) -> RecipeResult:
        """Load and run the recipe. Whatever goes wrong is in the result."""
        options, report, recipe, runner = self.options, self._new_report(), None, None
        try:
            signals.arm()
            recipe = self.recipe.load(
                report.redact, catalog=options.catalog, into_catalog=options.into_catalog
            )
            report.pipeline = recipe.writer
            runner = Runner(
                recipe,
                report,
                catalog=recipe.catalog,
                allow_removals=options.allow_removals,
                project_run=options.project_run,
            )
            runner.run(disable_cancellation=signals.disarm)
        except BaseException as error:
            signals.disarm()
            report.stop_on(error)
        if not runner:
            self._record_failure(report)
        result = self._result(report)
        if recipe and runner and runner.destination and not report.error:
            warnings = NewWarnings(recipe, runner.destination, report, recipe.catalog)
            result.new_warnings = warnings.found
            # If they cannot be kept, they are new again next time.
            with suppress(IngestError, OSError):
                if not options.dry_run:
                    warnings.remember()
        return result

    def fail(self, error: BaseException) -> RecipeResult:
        """Report for a process that could not."""
        report = self._new_report()
        report.stop_on(error)
        self._record_failure(report)
        return self._result(report)

    def _new_report(self) -> Report:
        path = os.fsencode(self.recipe.path).decode(errors="replace")
        return Report(dry_run=self.options.dry_run, strict=self.options.strict, recipe=path)

    def _record_failure(self, report: Report) -> None:
        recipe, options = self.recipe, self.options
        if not (report.dry_run or report.interrupted or options.into_catalog):
            record_failed_load(
                recipe.location,
                recipe.text or "",
                report,
                options.catalog,
                project=recipe.project,
                project_run=options.project_run,
            )

    def _result(self, report: Report) -> RecipeResult:
        is_busy = report.error_code == PipelineBusyError.exit_code
        status: Status = "busy" if is_busy else report.status
        return RecipeResult(self.recipe.name, status, report.as_json(), traceback=report.traceback)
