from pathlib import Path

import click

from ingest.cli import options, summary
from ingest.cli.output import print_error, say
from ingest.pipeline.recipe import load_recipe
from ingest.pipeline.report import Report
from ingest.pipeline.runner import Runner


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
