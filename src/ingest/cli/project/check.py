"""Checks a whole project, and shows the order of its recipes."""

from collections.abc import Sequence
from pathlib import Path

from ingest.api.errors import ConfigError
from ingest.cli import options, summary
from ingest.cli.checking import check_recipe, steps_of
from ingest.cli.output import counted, print_error, say
from ingest.cli.project.summary import error_rows, ignored_rows
from ingest.pipeline.project.loading import Project, ProjectRecipe, load_project
from ingest.pipeline.report import Report


def check_project(
    locations: Sequence[str], only: Sequence[str], plugin_folders: Sequence[Path], connect: bool
) -> int:
    """Check every recipe and the settings, whichever fail, and return the exit code."""
    project = load_project(locations, only=only, plugin_folders=plugin_folders)
    say(f"{project.name} has {counted(len(project.recipes), 'recipe')}, in this order:", bold=True)
    turns: dict[str, int] = {}
    for recipe in project.recipes:
        turns[recipe.name] = 1 + max((turns[name] for name in recipe.waits_for), default=0)
    width = max(map(len, turns))
    first_with: dict[str, str] = {}
    codes = [
        _check(recipe, f"{turns[recipe.name]:>3}  {recipe.name:<{width}}", connect, first_with)
        for recipe in sorted(project.recipes, key=lambda recipe: turns[recipe.name])
    ]
    for line in ignored_rows(project.ignored, full=True):
        say(line)
    code = max(*codes, _check_settings(project))
    if failed := sum(map(bool, codes)):
        say(f"Error: {failed} of {counted(len(codes), 'recipe')} failed.", err=True, fg="red")
    elif not code:
        say(f"The project is valid{' and connects' if connect else ''}.")
    return code


def _check(member: ProjectRecipe, label: str, connect: bool, first_with: dict[str, str]) -> int:
    report, catalog = Report(dry_run=True), options.named_catalog()
    recipe = check_recipe(lambda: member.load(report.redact, catalog=catalog), report, connect)
    after = f" (only after {', '.join(member.after)})" if member.after else ""
    say(f"{label}  {steps_of(recipe, report) if recipe else member.location}{after}")
    if report.failures.count or report.warnings.count:
        for line in summary.problems(report.as_json(), full=True):
            say(f"   {line}")
    if report.error:
        for line in error_rows(member.name, report.error, report.traceback, first_with):
            say(f"   {line}", err=True, fg="red")
    return report.error_code or (1 if report.failures.count else 0)


def _check_settings(project: Project) -> int:
    report = Report()
    try:
        found = project.settings(report.redact)
    except ConfigError as error:
        report.stop_on(error)
        print_error(report)
        return report.exit_code
    steps = {"the monitors": any(each.runs_monitor for each in found)}
    steps["notifications"] = any(each.notifications for each in found)
    if any(steps.values()):
        say(summary.row("Then", " and ".join(step for step, is_on in steps.items() if is_on)))
    return 0
