from collections.abc import Sequence
from pathlib import Path

import click
import msgspec

from ingest.api.errors import IngestError
from ingest.catalog import Breakage, EntityChange, LocalCatalog
from ingest.cli import options, summary
from ingest.cli.changes import print_breakages, print_changes
from ingest.cli.markdown import failure_markdown, plan_markdown
from ingest.cli.output import print_error, print_json, say
from ingest.cli.process import current_process
from ingest.cli.progress import progress_display
from ingest.model import Json
from ingest.pipeline.recipe import load_recipe
from ingest.pipeline.report import Report
from ingest.pipeline.runner import Runner
from ingest.sinks.catalog import CatalogSink

EXIT_MATCHED = 4


@click.command("plan")
@options.recipe_option
@click.option(
    "--fail-on",
    type=click.Choice(["change", "removal", "breaking"], case_sensitive=False),
    multiple=True,
    help="Exit with 4 if the run would change anything, remove anything, or break something.",
)
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@options.json_option
@options.full_option
@options.allow_removals_option
@options.plugins_option
@options.on_catalog
@click.pass_context
def plan_command(
    ctx: click.Context,
    recipe_file: str,
    fail_on: tuple[str, ...],
    markdown: bool,
    as_json: bool,
    full: bool,
    allow_removals: bool,
    plugin_folders: tuple[Path, ...],
) -> None:
    """Show what a run would add, change and remove, and what that breaks. Nothing is written."""
    if markdown and as_json:
        raise click.UsageError("Choose --markdown or --json.")
    report, named = Report(dry_run=True), options.named_catalog()
    signals = current_process().signals
    try:
        recipe = load_recipe(
            recipe_file,
            report.redact,
            plugin_folders=plugin_folders,
            catalog=named,
            into_catalog=True,
        )
        runner = Runner(recipe, report, catalog=named, allow_removals=allow_removals, is_plan=True)
        say(f"Comparing with {report.destination}", err=True)
        if isinstance(sink := recipe.sink.plugin, CatalogSink):
            _report_missing_catalog(sink, report, is_check=bool(fail_on))
        with progress_display(quiet=False, may_draw=True) as progress:
            runner.run(progress, signals.disarm)
    except BaseException as error:
        signals.disarm()
        report.stop_on(error)
    if report.receipt is None or report.outcome is None:
        for line in summary.problems(report.as_json(), full=True):
            say(line, err=True)
        print_error(report)
        if markdown:
            say(failure_markdown(report.as_json()))
        ctx.exit(report.exit_code)
    changes, data = sorted(report.receipt.changes), report.as_json()
    breakages = msgspec.convert(report.receipt.breakages, list[Breakage])
    found = _found(changes, breakages, report.outcome.gone)
    matched = [condition for condition in fail_on if found[condition]]
    if as_json:
        entities = [change.as_json() for change in changes]
        print_json(data | {"entities": entities, "breaking": breakages, "matched": matched})
    elif markdown:
        say("\n".join(plan_markdown(data, changes, breakages, full=full)))
    else:
        _print(data, changes, breakages, full)
    if matched:
        say(f"The plan matches --fail-on {matched[0]}.", err=True, fg="red")
    ctx.exit(EXIT_MATCHED if matched else report.exit_code)


def _report_missing_catalog(sink: CatalogSink, report: Report, *, is_check: bool) -> None:
    """Against nothing, nothing breaks, so a check with a mistyped path would pass for ever."""
    with LocalCatalog.open(sink.location) as catalog:
        if catalog.is_empty and is_check:
            raise IngestError(f"There is no catalog at {sink.location} to check against.")
        if catalog.is_empty:
            report.warnings.add("There is no catalog yet, so all is new", str(sink.location))


def _found(
    changes: Sequence[EntityChange], breakages: Sequence[Breakage], gone: Sequence[str]
) -> dict[str, bool]:
    events = (event for change in changes for event in change.events or ())
    return {
        "change": bool(changes or gone),
        "removal": bool(gone)
        or any(change.verb == "removed" for change in changes)
        or any(event.change == "removed" and event.kind != "deleted" for event in events),
        "breaking": bool(breakages),
    }


def _print(
    report: Json, changes: Sequence[EntityChange], breakages: Sequence[Breakage], full: bool
) -> None:
    print_changes(changes, full=full)
    print_breakages(breakages, full=full)
    say(f"{chr(10) * bool(changes or breakages)}Plan; nothing was written", bold=True)
    for line in summary.details(report, full=full):
        say(line)
