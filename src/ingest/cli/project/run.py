"""Carries out a project: its recipes, then its monitors and its notifications."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click

from ingest.api.config import walk_options
from ingest.api.errors import ConfigError
from ingest.cli import options, report_file
from ingest.cli.output import counted, print_error, say
from ingest.cli.process import current_process
from ingest.cli.project.summary import print_new_warnings, print_summary
from ingest.io.files import write_error
from ingest.pipeline.project.catalogs import address_of, catalogs_of
from ingest.pipeline.project.contents import is_project_file, is_recipe, start_of
from ingest.pipeline.project.job import Job, RunOptions
from ingest.pipeline.project.loading import Project, load_project, prints_records, salvage_project
from ingest.pipeline.project.monitoring import Monitoring
from ingest.pipeline.project.report import ProjectReport, RecipeResult
from ingest.pipeline.project.running import run_recipes
from ingest.pipeline.project.settings import ProjectSettings
from ingest.pipeline.report import EXIT_PARTIAL, Report
from ingest.pipeline.runner import new_run_id
from ingest.pipeline.signals import Stopped

_SECONDS_BETWEEN_LINES = 15


@dataclass
class ProjectRun:
    """Holds the options of `ingest run`, and carries them out for a project."""

    locations: Sequence[str]
    only: Sequence[str]
    plugin_folders: Sequence[Path]
    dry_run: bool
    strict: bool
    quiet: bool
    allow_removals: bool
    max_parallel: int | None
    report_to: Path | None

    def run(self) -> int:
        """Run the project, print its summary, write its report, and return its exit code."""
        report = ProjectReport(Report(dry_run=self.dry_run, strict=self.strict))
        if self.report_to:
            _refuse_to_replace_a_recipe(self.report_to, self.locations)
            report_file.prepare(self.report_to, report.as_json())
        process, project = current_process(), None
        try:
            process.signals.arm()
            project, settings = self._load(report)
            self._carry_out(project, settings, report)
        except BaseException as error:
            process.signals.disarm()
            report.own.stop_on(error)
        process.signals.disarm()
        if report.own.interrupted and report.has_published:
            report.own.error = f"{str(report.own.error).partition('.')[0]}."
        try:
            self._print(project, report)
        finally:
            process.stop_requiring_output()
            saved = not self.report_to or report_file.save(self.report_to, report.as_json())
        return report.exit_code or (0 if saved else EXIT_PARTIAL)

    def _load(self, report: ProjectReport) -> tuple[Project, list[ProjectSettings]]:
        try:
            project = load_project(
                self.locations, only=self.only, plugin_folders=self.plugin_folders
            )
            return project, project.settings(report.own.redact, with_notifications=not self.dry_run)
        except ConfigError as error:
            if remains := salvage_project(self.locations, self.only):
                self._check_report_file(remains)
                if not self.dry_run:
                    _record_failure(remains, error, report)
            raise

    def _check_report_file(self, project: Project) -> None:
        if wanted := self.report_to:
            self.report_to = None
            _refuse_overlap(project, wanted)
            self.report_to = wanted

    def _carry_out(
        self, project: Project, settings: Sequence[ProjectSettings], report: ProjectReport
    ) -> None:
        process, catalog = current_process(), options.named_catalog()
        report.name, report.ignored = project.name, [*map(click.format_filename, project.ignored)]
        self._check_report_file(project)
        report.own.run_id = run_id = _new_id(project)
        monitoring = Monitoring(project, settings, catalog, report)
        if not self.quiet:
            kind, recipes = "Dry run of" if self.dry_run else "Running", len(project.recipes)
            into = " and ".join(str(address_of(each)) for each in catalogs_of(project, catalog))
            line = f"{kind} {project.name}: {counted(recipes, 'recipe')}{into and f' for {into}'}"
            say(report.own.redact(line), err=True)
        if not self.dry_run:
            process.stop_requiring_output()
            monitoring.start_listening()
        asked = RunOptions(
            run_id,
            catalog,
            dry_run=self.dry_run,
            strict=self.strict,
            allow_removals=self.allow_removals,
        )
        watch = _Progress(len(project.recipes), self.quiet)
        report.results = run_recipes(
            project, asked, process.signals, max_parallel=self.max_parallel, watch=watch
        )
        if cause := process.signals.received:
            raise Stopped(cause.name)
        # If they are all busy, so is the project, and its other run will take these steps.
        if not self.dry_run and any(r.status not in ("busy", "skipped") for r in report.results):
            process.signals.arm()
            monitoring.monitor(options.default_person())
            monitoring.notify(partial(say, err=_has_console_sink(project)))

    def _print(self, project: Project | None, report: ProjectReport) -> None:
        process, told = current_process(), report.notifications
        is_news = (report.judgement and report.judgement.opened) or (told and told.errors)
        try:
            if project and report.results:
                if report.exit_code or is_news or not self.quiet:
                    err = self.quiet or not report.has_published or _has_console_sink(project)
                    print_summary(project, report, err=err)
                if self.quiet:
                    print_new_warnings(project, report)
        except OSError as error:
            if error is not process.output_failure:
                raise
            # What a dry run prints is its result.
            report.results = []
            report.own.stop_on(write_error("to standard output", error))
        if report.own.error:
            print_error(report.own)


def _new_id(project: Project) -> str:
    return new_run_id(re.sub(r"[^\w-]+", "-", project.name).strip("-")[:100] or "project")


def _record_failure(project: Project, error: ConfigError, report: ProjectReport) -> None:
    """Leave a failed run for each recipe of a project that did not load, and send word of it."""
    catalog, redact = options.named_catalog(), report.own.redact
    report.name, report.own.run_id = project.name, _new_id(project)
    settings = [ProjectSettings(file.name) for file in project.files]
    with suppress(ConfigError):
        settings = project.settings(redact)
    monitoring = Monitoring(project, settings, catalog, report)
    monitoring.start_listening()
    for recipe in project.recipes:
        Job(recipe, RunOptions(report.own.run_id, catalog)).fail(ConfigError(redact(str(error))))
    monitoring.notify(partial(say, err=True))


def _has_console_sink(project: Project) -> bool:
    return any(map(prints_records, project.recipes))


class _Progress:
    """Prints a line as each recipe ends, and now and then which are running."""

    def __init__(self, total: int, quiet: bool) -> None:
        self._total, self._quiet = total, quiet
        self._told, self._printed_at = 0, time.monotonic()

    def __call__(self, ended: Sequence[RecipeResult], running: Sequence[str]) -> None:
        for result in ended[self._told :]:
            self._told += 1
            self._say(f"{self._told} of {self._total}: {result.name} {result.status}")
        if running and time.monotonic() - self._printed_at >= _SECONDS_BETWEEN_LINES:
            self._say(f"Running: {', '.join(running)}")

    def _say(self, line: str) -> None:
        self._printed_at = time.monotonic()
        if not self._quiet:
            say(f"{time.strftime('%H:%M:%S')} {line}", err=True, dim=True)


def _refuse_to_replace_a_recipe(report_to: Path, locations: Sequence[str]) -> None:
    """Check before the project is read, since a report is written even if that fails."""
    is_named = report_to.resolve() in (Path(location).resolve() for location in locations)
    is_yaml = report_to.suffix.lower() in (".yml", ".yaml", ".toml")
    could_be_one = report_to.is_file() and (is_yaml or "source" in start_of(report_to))
    if is_named or is_project_file(report_to) or (could_be_one and is_recipe(report_to)):
        raise ConfigError(f"{report_to} is of the project and would be lost. Name another file.")


def _refuse_overlap(project: Project, report_to: Path) -> None:
    target = report_to.resolve()
    for recipe in project.recipes:
        values = (value for _, value in walk_options(recipe.outline.sections.get("source")))
        named = (value for value in values if isinstance(value, str) and "\0" not in value)
        inputs = {Path(os.path.realpath(os.path.expanduser(value))) for value in named}  # noqa: PTH111
        if target in {*inputs, recipe.path.resolve()} and target.is_file():
            raise ConfigError(
                f"{report_to} is an input of {recipe.name} and would be lost. Name another file."
            )
        if recipe.outline.source_type == "file" and target.parent in inputs:
            raise ConfigError(
                f"{report_to} is in the folder that {recipe.name} reads. Write it elsewhere."
            )
