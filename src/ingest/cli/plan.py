"""`ingest plan`: shows what a run would change, as text, JSON or a pull request's comment."""

from collections.abc import Sequence
from pathlib import Path

import click

from ingest.catalog import COLUMN_RENAME, Effect, Event, Finding
from ingest.cli import options, summary
from ingest.cli.breakages import print_breakages
from ingest.cli.changes import print_changes
from ingest.cli.output import counted, print_error, print_json, say, say_parts
from ingest.cli.plan_markdown import failure_markdown, plan_markdown
from ingest.cli.planning import Plan, Request, make_plan
from ingest.cli.process import current_process
from ingest.model import Json
from ingest.pipeline.report import Report

EXIT_MATCHED = 4
_BREACHES_SHOWN = 15


@click.command("plan")
@options.recipes_option
@options.only_option
@click.option(
    "--fail-on",
    type=click.Choice(["change", "removal", "breaking", "rule"], case_sensitive=False),
    multiple=True,
    help="Exit with 4 if the run would change anything, remove anything, break something, or "
    "newly break a rule.",
)
@click.option(
    "--rules",
    metavar="PROJECT",
    shell_complete=options.any_file,
    help="The project file whose rules to apply. Default: that of the project.",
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
    locations: tuple[str, ...],
    only: tuple[str, ...],
    fail_on: tuple[str, ...],
    rules: str | None,
    markdown: bool,
    as_json: bool,
    full: bool,
    allow_removals: bool,
    plugin_folders: tuple[Path, ...],
) -> None:
    """Show what a run would add, change and remove, and what that breaks. Nothing is written.

    For a project, that is the net effect of all of its recipes.
    """
    if markdown and as_json:
        raise click.UsageError("Choose --markdown or --json.")
    request = Request(locations, only, fail_on, rules, allow_removals, plugin_folders)
    report, plan = Report(dry_run=True), None
    try:
        plan = make_plan(request, report)
    except BaseException as error:
        report.stop_on(error)
    current_process().signals.disarm()
    if plan is None:
        for line in summary.problems(report.as_json(), full=True):
            say(line, err=True)
        print_error(report)
        if markdown:
            say(failure_markdown(report.as_json()["error"]))
        ctx.exit(report.exit_code)
    found = _found(plan.effect)
    matched = [condition for condition in fail_on if found[condition]]
    in_words = summary.naming_catalog(plan.report, plan.catalog)
    if as_json:
        print_json(plan.report | _as_json(plan.effect) | {"matched": matched})
    elif markdown:
        say("\n".join(plan_markdown(plan.name, in_words, plan.effect, full=full)))
    else:
        _print(plan, in_words, full)
    if matched:
        say(f"The plan matches --fail-on {matched[0]}.", err=True, fg="red")
    ctx.exit(EXIT_MATCHED if matched else plan.report["exit_code"])


def _found(effect: Effect) -> dict[str, bool]:
    changes, gone = effect.changes, effect.gone
    breaches = effect.rules.broken if effect.rules else []
    events = (event for change in changes for event in change.events or ())
    return {
        "change": bool(changes or gone),
        "removal": bool(gone)
        or any(change.verb in ("removed", "renamed") for change in changes)
        or any(map(_takes_away, events)),
        "breaking": bool(effect.breakages),
        "rule": any(breach.severity == "error" for breach in breaches),
    }


def _takes_away(event: Event) -> bool:
    """Return whether something goes. So does the old name of a column."""
    return event.kind == COLUMN_RENAME or (event.change == "removed" and event.kind != "deleted")


def _as_json(effect: Effect) -> Json:
    data: Json = {"entities": [change.as_json() for change in effect.changes]}
    data["breaking"] = effect.breakages
    if rules := effect.rules:
        data |= {"broken_rules": rules.broken, "existing_breaches": rules.existing}
    return data


def _print(plan: Plan, report: Json, full: bool) -> None:
    effect, rules = plan.effect, plan.effect.rules
    print_changes(effect.changes, full=full)
    print_breakages(effect.breakages, full=full)
    if rules:
        _print_breaches("new", rules.broken, "red", None)
        _print_breaches("existing", rules.existing, "dim", None if full else _BREACHES_SHOWN)
    has_printed = effect.changes or effect.breakages or (rules and (rules.broken or rules.existing))
    say(f"{chr(10) * bool(has_printed)}Plan; nothing was written", bold=True)
    if "recipes" not in report:
        lines = [*summary.details(report, full=full)]
    else:
        lines = [summary.row("Project", plan.name)]
        lines += (summary.row("Recipe", _recipe_text(each)) for each in report["recipes"])
        lines.append(summary.row("Entities", summary.change_counts(report["changes"])))
        lines += summary.rename_rows(report["renames"], full=full)
        lines += (summary.row("Gone", urn) for urn in report["gone"][: None if full else 2])
        lines += summary.problems(report, full=full)
    for line in lines:
        say(line)
    if "recipes" in report and report["failures"]:
        say("The plan is incomplete: the failures may hide breaking changes.", fg="red")


def _recipe_text(report: Json) -> str:
    if report["changes"]:
        return f"{report['name']}: {summary.change_counts(report['changes'])}"
    if report["status"] == "elsewhere":
        return f"{report['name']}: left out, as it writes to {report['destination']}"
    return f"{report['name']}: {report['status']}. {report['error']}"


def _print_breaches(
    which: str, breaches: Sequence[Finding], colour: str, limit: int | None
) -> None:
    if breaches:
        nouns = f"{which} breach of a rule", f"{which} breaches of rules"
        say(f"\n{counted(len(breaches), *nouns)}:", bold=True)
    for breach in breaches[:limit]:
        label = "Warning: " if breach.severity == "warning" else ""
        say_parts((f"! {label}{breach.message}", colour))
    if limit and len(breaches) > limit:
        say(f"... and {len(breaches) - limit:,} more; --full lists them all")
