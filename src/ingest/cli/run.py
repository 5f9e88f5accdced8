"""`ingest run` and `ingest check`: carrying out a recipe, or only validating it."""

import json
import shlex
from contextlib import suppress
from pathlib import Path

import click

from ingest.api.errors import ConfigError, IngestError
from ingest.api.plugins import Destination
from ingest.catalog import catalog_location
from ingest.cli import options, summary
from ingest.cli.output import command_line, print_error, say
from ingest.cli.process import current_process
from ingest.cli.progress import progress_display
from ingest.io.files import AtomicFile, write_error
from ingest.model import Json
from ingest.pipeline.failed_load import record_failed_load
from ingest.pipeline.new_warnings import NewWarnings
from ingest.pipeline.overlap import refuse_overlap
from ingest.pipeline.recipe import Recipe, load_recipe, read_document
from ingest.pipeline.report import EXIT_PARTIAL, Report
from ingest.pipeline.runner import Runner

_COLOURS = {"succeeded": "green", "partial": "yellow", "failed": "red"}
_START = b'{\n  "run_id": '


@click.command("run")
@options.recipe_option
@options.dry_run_option
@click.option(
    "--report-to",
    type=click.Path(path_type=Path),
    help="Write the report here as JSON, however the run ends.",
)
@click.option("--strict-warnings", is_flag=True, help="Exit with 3 if there are warnings.")
@click.option("-q", "--quiet", is_flag=True, help="Print only errors, failures and new warnings.")
@options.allow_removals_option
# DataHub's, which cron jobs often have.
@click.option("--no-default-report", is_flag=True, expose_value=False, hidden=True)
@click.option("--no-progress", is_flag=True, expose_value=False, hidden=True)
@click.option("--no-spinner", is_flag=True, expose_value=False, hidden=True)
@options.plugins_option
@options.on_catalog
@click.pass_context
def run_command(
    ctx: click.Context,
    recipe_file: str,
    dry_run: bool,
    report_to: Path | None,
    strict_warnings: bool,
    quiet: bool,
    allow_removals: bool,
    plugin_folders: tuple[Path, ...],
) -> None:
    """Carry out a recipe.

    Exits with 0 when done, 1 when it failed (only a DataHub may then hold a part), 2 for a bad
    recipe, 3 when it published but some items failed, and 5 when the pipeline is already running.
    """
    report, catalog = Report(dry_run=dry_run, strict=strict_warnings), options.named_catalog()
    if recipe_file != "-" and "://" not in recipe_file:
        report.recipe = click.format_filename(Path(recipe_file).absolute())
    if report_to and report_to.resolve() == Path(recipe_file).resolve():
        raise ConfigError(f"{report_to} is the recipe and would be lost. Name another file.")
    if report_to:
        _prepare_report_file(report_to, report)
    process, text, recipe, runner = current_process(), "", None, None
    try:
        process.signals.arm()
        text = read_document(recipe_file)
        recipe = load_recipe(
            recipe_file, report.redact, plugin_folders=plugin_folders, catalog=catalog, text=text
        )
        report.pipeline = recipe.writer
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
        saved = not report_to or _save(report, report_to)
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


def _save(report: Report, path: Path) -> bool:
    try:
        _write_report_file(path, report.as_json())
    except IngestError as error:
        say(f"Error: {error}", err=True, fg="red")
        return False
    return True


def _print(report: Report, recipe: Recipe | None, *, err: bool) -> None:
    if recipe and report.run_id:
        data = summary.naming_catalog(report.as_json(), summary.catalog_of(recipe))
        say(summary.headline(data), err=err, fg=_COLOURS[report.status], bold=True)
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
@options.recipe_option
@click.option("--connect", is_flag=True, help="Also try the source and the sink.")
@options.plugins_option
@options.on_catalog
@click.pass_context
def check_command(
    ctx: click.Context, recipe_file: str, connect: bool, plugin_folders: tuple[Path, ...]
) -> None:
    """Validate a recipe, and optionally try its connections. Writes nothing."""
    report, catalog = Report(dry_run=True), options.named_catalog()
    try:
        recipe = load_recipe(
            recipe_file, report.redact, plugin_folders=plugin_folders, catalog=catalog
        )
        runner = Runner(recipe, report, catalog=catalog)
        if connect:
            runner.check_connections()
    except Exception as error:
        report.stop_on(error)
        print_error(report)
        ctx.exit(report.exit_code)
    steps = [recipe.source.type, *(step.type for step in recipe.transformers)]
    connects = " and connects" if connect and not report.failures.count else ""
    say(f"The recipe is valid{connects}: {' -> '.join(steps)} -> {report.destination}")
    for line in summary.problems(report.as_json(), full=True):
        say(line)
    ctx.exit(1 if report.failures.count else 0)


def _prepare_report_file(path: Path, report: Report) -> None:
    """Check that the report can be written, and replace an earlier run's with "running".

    The earlier one would pass for this run's after a `kill -9`. Any other file is left for now, as
    it may turn out to be an input of the run.
    """
    if not _holds_a_report(path):
        if not path.is_fifo():
            AtomicFile(path).discard()
        return
    try:
        _write_report_file(path, report.as_json() | {"status": "running", "exit_code": None})
    except IngestError:
        # Emptying it needs neither space nor a writable folder.
        with suppress(OSError):
            path.write_bytes(b"")
        raise


def _write_report_file(path: Path, report: Json) -> None:
    file = AtomicFile(path)
    try:
        file.write(json.dumps(report, indent=2).encode() + b"\n")
        file.commit()
    finally:
        file.discard()


def _holds_a_report(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(_START)) == _START
    return False
