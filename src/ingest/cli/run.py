"""`ingest run` and `ingest check`: carrying out a recipe or a project, or only validating it."""

import shlex
from functools import partial
from pathlib import Path

import click

from ingest.api.errors import ConfigError, IngestError
from ingest.api.plugins import Destination
from ingest.catalog import catalog_location
from ingest.cli import options, report_file, summary
from ingest.cli.checking import check_recipe, steps_of
from ingest.cli.output import command_line, print_error, say
from ingest.cli.process import current_process
from ingest.cli.progress import progress_display
from ingest.io.files import write_error
from ingest.pipeline.new_warnings import NewWarnings
from ingest.pipeline.overlap import refuse_overlap
from ingest.pipeline.project.contents import is_project
from ingest.pipeline.recipe import Recipe, load_recipe, read_document
from ingest.pipeline.report import EXIT_PARTIAL, Report
from ingest.pipeline.runner import Runner


@click.command("run")
@options.recipes_option
@options.only_option
@options.dry_run_option
@click.option(
    "--report-to",
    type=click.Path(path_type=Path),
    help="Write the report here as JSON, however the run ends.",
)
@click.option("--strict-warnings", is_flag=True, help="Exit with 3 if there are warnings.")
@click.option("-q", "--quiet", is_flag=True, help="Print only errors, failures and new warnings.")
@options.allow_removals_option
@click.option(
    "--max-parallel",
    type=click.IntRange(1),
    metavar="N",
    help="How many of a project's recipes run at once. Default: the project's setting, else 4.",
)
# DataHub's, which cron jobs often have.
@click.option("--no-default-report", is_flag=True, expose_value=False, hidden=True)
@click.option("--no-progress", is_flag=True, expose_value=False, hidden=True)
@click.option("--no-spinner", is_flag=True, expose_value=False, hidden=True)
@options.plugins_option
@options.on_catalog
@click.pass_context
def run_command(
    ctx: click.Context,
    locations: tuple[str, ...],
    only: tuple[str, ...],
    dry_run: bool,
    report_to: Path | None,
    strict_warnings: bool,
    quiet: bool,
    allow_removals: bool,
    max_parallel: int | None,
    plugin_folders: tuple[Path, ...],
) -> None:
    """Carry out a recipe, or a project of many.

    Exits with 0 when done, 1 when it failed (only a DataHub may then hold a part), 2 for a bad
    recipe, 3 when it published but some items or recipes failed, and 5 when the pipeline is already
    running.
    """
    if is_project(locations, only):
        from ingest.cli.project.run import ProjectRun

        project_run = ProjectRun(
            locations,
            only,
            plugin_folders,
            dry_run=dry_run,
            strict=strict_warnings,
            quiet=quiet,
            allow_removals=allow_removals,
            max_parallel=max_parallel,
            report_to=report_to,
        )
        ctx.exit(project_run.run())
    (recipe_file,) = locations
    report, catalog = Report(dry_run=dry_run, strict=strict_warnings), options.named_catalog()
    if recipe_file != "-" and "://" not in recipe_file:
        report.recipe = click.format_filename(Path(recipe_file).absolute())
    if report_to and report_to.resolve() == Path(recipe_file).resolve():
        raise ConfigError(f"{report_to} is the recipe and would be lost. Name another file.")
    if report_to:
        report_file.prepare(report_to, report.as_json())
    process, text, recipe, runner = current_process(), "", None, None
    try:
        process.signals.arm()
        text = read_document(recipe_file)
        with process.loading():
            recipe = load_recipe(
                recipe_file,
                report.redact,
                plugin_folders=plugin_folders,
                catalog=catalog,
                text=text,
            )
        report.pipeline, catalog = recipe.writer, recipe.catalog
        if wanted := report_to:
            report_to = None
            refuse_overlap(recipe, wanted)
            report_to = wanted
        runner = Runner(recipe, report, catalog=catalog, allow_removals=allow_removals)
        if not quiet:
            say(f"{'Dry run for' if dry_run else 'Writing to'} {report.destination}", err=True)
        with progress_display(quiet=quiet, may_draw=report.sink != "console") as progress:
            runner.run(progress, process.signals.disarm)
    except BaseException as error:
        process.signals.disarm()
        report.stop_on(error)
    if recipe and not recipe.sink.built_in:
        _check_output_of_sink(report)
    if not runner and not dry_run and not report.interrupted:
        from ingest.pipeline.failed_load import record_failed_load

        record_failed_load(recipe_file, text, report, catalog)
    # What a dry run prints is its result. A real one has its own, whatever becomes of the summary.
    if report.error:
        process.stop_requiring_output()
    elif not dry_run:
        process.note_commit()
    try:
        if report.exit_code or not quiet:
            _print(report, recipe, err=quiet or bool(report.error) or report.sink == "console")
        if recipe and runner and runner.destination and not report.error:
            new = NewWarnings(recipe, runner.destination, report, catalog)
            _print_new_warnings(new, report, recipe, quiet)
    except OSError as error:
        if error is not process.output_failure:
            raise
        report.stop_on(write_error("to standard output", error))
    finally:
        process.stop_requiring_output()
        saved = not report_to or report_file.save(report_to, report.as_json())
    ctx.exit(report.exit_code or (0 if saved else EXIT_PARTIAL))


def _check_output_of_sink(report: Report) -> None:
    """Report a failure if data that a plugin's sink has left in the buffer cannot be printed."""
    try:
        current_process().require_output()
    except OSError as error:
        report.failures.add("What the sink printed is lost", error.strerror)


def _print_new_warnings(warnings: NewWarnings, report: Report, recipe: Recipe, quiet: bool) -> None:
    if quiet and warnings.found:
        if not report.exit_code:
            say(f"{summary.headline(report.as_json())}: {report.pipeline}", err=True, bold=True)
        for line in summary.new_warnings(warnings.found, summary.catalog_of(recipe)):
            say(line, err=True)
        if current_process().has_lost_errors:
            return
    if not report.dry_run:
        try:
            warnings.remember()
        except (IngestError, OSError) as error:
            if quiet:
                say(report.redact(f"Warnings may be repeated next time. {error}"), err=True)


def _print(report: Report, recipe: Recipe | None, *, err: bool) -> None:
    if recipe and report.run_id:
        data = summary.naming_catalog(report.as_json(), summary.catalog_of(recipe))
        say(summary.headline(data), err=err, fg=summary.COLOURS[report.status], bold=True)
        for line in summary.details(data):
            say(line, err=err)
        if report.outcome and not report.dry_run and isinstance(recipe.sink.plugin, Destination):
            catalog = catalog_location(getattr(recipe.sink.plugin.config, "url", None))
            undo = command_line(catalog, "rollback", "--run-id", report.run_id)
            say(summary.row("Undo", undo), err=err)
        elif (data["delivered"] or report.outcome) and not report.dry_run and recipe.server:
            url = recipe.server.server
            words = ["ingest", "rollback", "--run-id", report.run_id, "--catalog", url]
            say(summary.row("Undo", shlex.join(words)), err=err)
    if report.error:
        print_error(report)


@click.command("check")
@options.recipes_option
@options.only_option
@click.option("--connect", is_flag=True, help="Also try the source and the sink.")
@options.plugins_option
@options.on_catalog
@click.pass_context
def check_command(
    ctx: click.Context,
    locations: tuple[str, ...],
    only: tuple[str, ...],
    connect: bool,
    plugin_folders: tuple[Path, ...],
) -> None:
    """Validate a recipe or a project, and optionally try the connections. Writes nothing."""
    if is_project(locations, only):
        from ingest.cli.project.check import check_project

        ctx.exit(check_project(locations, only, plugin_folders, connect))
    report, catalog = Report(dry_run=True), options.named_catalog()
    load = partial(
        load_recipe, locations[0], report.redact, plugin_folders=plugin_folders, catalog=catalog
    )
    recipe = check_recipe(load, report, connect)
    if recipe is None:
        print_error(report)
        ctx.exit(report.exit_code)
    connects = " and connects" if connect and not report.failures.count else ""
    say(f"The recipe is valid{connects}: {steps_of(recipe, report)}")
    for line in summary.problems(report.as_json(), full=True):
        say(line)
    ctx.exit(1 if report.failures.count else 0)
