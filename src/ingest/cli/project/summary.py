"""Sums up a project's run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ingest.catalog import Judgement, Location
from ingest.cli import options, summary
from ingest.cli.output import command_line, counted, say
from ingest.cli.summary import row
from ingest.model import Json
from ingest.pipeline.project.catalogs import address_of, catalog_of
from ingest.pipeline.project.loading import Project, ProjectRecipe
from ingest.pipeline.project.report import Notifications, ProjectReport, RecipeResult

_FINDINGS_SHOWN, _IGNORED_SHOWN = 10, 5


def print_summary(project: Project, report: ProjectReport, *, err: bool) -> None:
    """Print a line for each recipe with its problems, the later steps, and how to undo it all."""
    say(summary.headline(report.as_json()), err=err, fg=summary.COLOURS[report.status], bold=True)
    statuses = Counter(result.status for result in report.results)
    say(row("Recipes", ", ".join(f"{n} {status}" for status, n in statuses.items())), err=err)
    width = max(len(result.name) for result in report.results)
    first_with: dict[str, str] = {}
    for recipe, result in zip(project.recipes, report.results, strict=True):
        line = f"    {result.name:<{width}}  {result.status:<9}  {_outcome(result)}"
        colour = None if result.status == "succeeded" else summary.COLOURS.get(result.status)
        say(line.rstrip(), err=err, fg=colour)
        for line in _problems(result, _catalog_of(recipe), first_with):
            say(f"    {line}", err=err)
    for line in (*ignored_rows(project.ignored), *_later_steps(report), *_undo(project, report)):
        say(line, err=err)


def print_new_warnings(project: Project, report: ProjectReport) -> None:
    """Print the warnings that each recipe's previous run did not have."""
    for recipe, result in zip(project.recipes, report.results, strict=True):
        if result.new_warnings and result.report:
            say(f"{summary.headline(result.report)}: {result.name}", err=True, bold=True)
            for line in summary.new_warnings(result.new_warnings, _catalog_of(recipe)):
                say(line, err=True)


def ignored_rows(paths: Sequence[Path], *, full: bool = False) -> Iterator[str]:
    """Yield the line that names the files which were not taken for recipes."""
    if names := [path.name for path in paths[: None if full else _IGNORED_SHOWN]]:
        more = f" and {len(paths) - len(names):,} more" if len(paths) > len(names) else ""
        yield row("Ignored", f"{', '.join(names)}{more} (not recipes)")


def _catalog_of(recipe: ProjectRecipe) -> Location | str | None:
    catalog = catalog_of(recipe, options.named_catalog())
    return address_of(catalog) if catalog else None


def _outcome(result: RecipeResult) -> str:
    data = result.report
    if data is None or data["error"]:
        return result.reason or ""
    if data["changes"]:
        counts = summary.change_counts(data["changes"])
    else:
        counts = f"{counted(data['entities'], 'entity', 'entities')} to {data['destination']}"
    return f"{counts} in {data['seconds']:.1f} s"


def _problems(
    result: RecipeResult, catalog: Location | str | None, first_with: dict[str, str]
) -> Iterator[str]:
    """Yield a recipe's problems. An error in the shared settings is given in full only once."""
    if result.report is None:
        return
    data: Json = summary.naming_catalog(result.report, catalog)
    yield from summary.rename_rows(data["renames"], full=False)
    if data["failures"] or data["warnings"]:
        yield from summary.problems(data, full=False)
    if data["error"]:
        yield from error_rows(result.name, data["error"], result.traceback, first_with)


def error_rows(name: str, error: str, traceback: str, first_with: dict[str, str]) -> Iterator[str]:
    """Yield a recipe's error, unless `first_with` knows of another recipe that had the same."""
    if (first := first_with.setdefault(error, name)) != name:
        yield row("Error", f"The same as for {first}.")
        return
    if options.debugging():
        yield from traceback.splitlines()
    for number, line in enumerate(error.splitlines()):
        yield row("" if number else "Error", line)


def _later_steps(report: ProjectReport) -> Iterator[str]:
    if report.judgement:
        yield from _findings(report.judgement)
    yield from (row("Monitor", f"Failed: {error}") for error in report.monitor_errors)
    if report.notifications:
        yield from _messages(report.notifications)


def _findings(judgement: Judgement) -> Iterator[str]:
    found = counted(len(judgement.findings), "finding") if judgement.findings else "no findings"
    line = f"{found}; {judgement.judged:,} judged"
    if judgement.opened or judgement.closed:
        opened = counted(len(judgement.opened), "incident")
        line += f"; {opened} opened, {len(judgement.closed):,} closed"
    yield row("Monitor", line)
    new_first = sorted(judgement.findings, key=lambda f: f.incident not in judgement.opened)
    for finding in new_first[:_FINDINGS_SHOWN]:
        affected = f" It affects {len(finding.affected):,} more." if finding.affected else ""
        yield row("", finding.message + affected)
    if len(new_first) > _FINDINGS_SHOWN:
        yield row("", "There are more; `ingest status` lists them.")
    yield from (row("Warning", warning) for warning in judgement.warnings)


def _messages(told: Notifications) -> Iterator[str]:
    waiting = f", {told.waiting:,} waiting" if told.waiting else ""
    yield row("Messages", f"{len(told.sent):,} sent{waiting}")
    yield from (row("", f"Failed: {error}") for error in told.errors)
    yield from (row("Warning", warning) for warning in told.warnings)


def _undo(project: Project, report: ProjectReport) -> Iterator[str]:
    """Yield the rollback command for each catalog. DataHub knows only the recipes' own ids."""
    if report.own.dry_run:
        return
    commands = []
    for recipe, result in zip(project.recipes, report.results, strict=True):
        data, catalog = result.report, _catalog_of(recipe)
        if data and catalog and (data["changes"] or data["delivered"]):
            run_id = report.own.run_id if data["changes"] else data["run_id"]
            commands.append(command_line(catalog, "rollback", "--run-id", str(run_id)))
    yield from (row("Undo", command) for command in dict.fromkeys(commands))
