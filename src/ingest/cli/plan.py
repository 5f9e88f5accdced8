"""`ingest plan`: shows what a run would change, as text, JSON or a pull request's comment."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import msgspec

from ingest.api.errors import IngestError
from ingest.catalog import (
    COLUMN_RENAME,
    SUSPECTED_RENAME,
    Breakage,
    EntityChange,
    Event,
    breakage_text,
    by_importance,
    hit_text,
    usage_text,
)
from ingest.cli import options, summary
from ingest.cli.changes import (
    MARKS,
    current_types,
    lines_of,
    more_hits,
    name_of,
    print_breakages,
    print_changes,
    use_types,
)
from ingest.cli.output import counted, one_line, print_error, print_json, say
from ingest.cli.process import current_process
from ingest.cli.progress import progress_display
from ingest.cli.summary import change_counts
from ingest.model import Json
from ingest.pipeline.recipe import load_recipe
from ingest.pipeline.report import Report
from ingest.pipeline.runner import Runner
from ingest.sinks.catalog import CatalogSink

EXIT_MATCHED = 4
# GitHub refuses a comment of more than 65,536 characters.
_BUDGET = 25_000
_HITS_SHOWN, _EXAMPLES_SHOWN = 15, 3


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
        if isinstance(sink := recipe.sink.plugin, CatalogSink) and not sink.has_catalog():
            # Against nothing, nothing breaks, so a check with a mistyped path would always pass.
            if fail_on:
                raise IngestError(f"There is no catalog at {sink.location} to check against.")
            report.warnings.add("There is no catalog yet, so all is new", str(sink.location))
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
            say(f"### The plan failed\n\n{_code(report.as_json()['error'], 2000)}")
        ctx.exit(report.exit_code)
    assert runner.destination and runner.destination.catalog
    use_types(runner.destination.catalog.types)
    changes, data = sorted(report.receipt.changes), report.as_json()
    breakages = msgspec.convert(report.receipt.breakages, list[Breakage])
    found = _found(changes, breakages, report.outcome.gone)
    matched = [condition for condition in fail_on if found[condition]]
    in_words = summary.naming_catalog(data, summary.catalog_of(recipe))
    if as_json:
        entities = [change.as_json() for change in changes]
        print_json(data | {"entities": entities, "breaking": breakages, "matched": matched})
    elif markdown:
        say("\n".join(_plan_markdown(in_words, changes, breakages, full=full)))
    else:
        _print(in_words, changes, breakages, full)
    if matched:
        say(f"The plan matches --fail-on {matched[0]}.", err=True, fg="red")
    ctx.exit(EXIT_MATCHED if matched else report.exit_code)


def _found(
    changes: Sequence[EntityChange], breakages: Sequence[Breakage], gone: Sequence[str]
) -> dict[str, bool]:
    events = (event for change in changes for event in change.events or ())
    return {
        "change": bool(changes or gone),
        "removal": bool(gone)
        or any(change.verb in ("removed", "renamed") for change in changes)
        or any(map(_takes_away, events)),
        "breaking": bool(breakages),
    }


def _takes_away(event: Event) -> bool:
    """Return whether something goes. So does the old name of a column."""
    return event.kind == COLUMN_RENAME or (event.change == "removed" and event.kind != "deleted")


def _print(
    report: Json, changes: Sequence[EntityChange], breakages: Sequence[Breakage], full: bool
) -> None:
    print_changes(changes, full=full)
    print_breakages(breakages, full=full)
    say(f"{chr(10) * bool(changes or breakages)}Plan; nothing was written", bold=True)
    for line in summary.details(report, full=full):
        say(line)


def _plan_markdown(
    report: Json, changes: Sequence[EntityChange], breakages: Sequence[Breakage], *, full: bool
) -> Iterator[str]:
    yield f"### Plan for {_code(report['pipeline'])}\n"
    yield f"{change_counts(report['changes'])}; {counted(len(breakages), 'breaking change')}.\n"
    if report["failures"]:
        yield "**The plan is incomplete:** the failures below may hide breaking changes.\n"
    if breakages:
        yield "| Breaking change | Hits | Owners |\n|---|---|---|"
        yield from _within_budget([_row(breakage) for breakage in breakages], "\n")
        yield ""
    for label, key in (("Failure", "failures"), ("Warning", "warnings")):
        for group in report[key][:5]:
            yield f"- **{label}** ({group['count']:,}): {_code(group['message'])}"
            # A suggested command is of use only if it is whole.
            length = 2000 if group["message"] == SUSPECTED_RENAME else 300
            yield from (
                f"  - {_code(text, length)}" for text in group["examples"][:_EXAMPLES_SHOWN]
            )
    if changes:
        yield "\n<details><summary>All changes</summary>\n\n````diff"
        yield from _within_budget([_block(change, full) for change in changes], "")
        yield "````\n\n</details>"


def _row(breakage: Breakage) -> str:
    types = current_types()
    hits = [_code(hit_text(hit, types)) for hit in by_importance(breakage.hits)[:_HITS_SHOWN]]
    more = more_hits(breakage, len(hits))
    if breakage.usage:
        more.append(_code(f"read by {usage_text(breakage.usage, types)}"))
    owners = ", ".join(_code(name_of(owner)) for owner in breakage.owners[:_HITS_SHOWN])
    if others := breakage.owners[_HITS_SHOWN:]:
        owners += f" and {len(others):,} more"
    what = _code(breakage_text(breakage, types))
    cells = (what, "<br>".join([*hits, *more]) or "nothing known", owners)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _block(change: EntityChange, full: bool) -> str:
    """Return an entity's lines of the diff. Each starts with a mark, so none can end the fence."""
    lines = (
        f"{MARKS[verb]}     {one_line(text, 300)}" for verb, text in lines_of(change, full=full)
    )
    return "\n".join([f"{MARKS[change.verb]} {one_line(change.urn, 2000)}", *lines])


def _within_budget(parts: Sequence[str], gap: str) -> Iterator[str]:
    spent = 0
    for number, part in enumerate(parts):
        if (spent := spent + len(part) + 1) > _BUDGET:
            yield f"{gap}... and {len(parts) - number:,} more"
            return
        yield part


def _code(text: str, length: int = 300) -> str:
    """Return text as a code span, where it cannot become a link, a mention or HTML."""
    text = one_line(text, length)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
