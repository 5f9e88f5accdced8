"""`ingest status`: what is broken, what it hits, and who was told."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import get_args

import click

from ingest.catalog import NOBODY, Catalog, Problem, ProblemKind, iso_time, short_name
from ingest.cli import options
from ingest.cli.opening import moment, open_catalog
from ingest.cli.output import counted, one_line, print_json, say, say_parts

_FOUND = 4
_PROBLEMS_SHOWN, _DETAILS_SHOWN, _NAMES_SHOWN = 20, 5, 5
# These are told in notifications, and are no problems that last.
_ONLY_NEWS = ("sensitive column", "comment", "suggestion")
_KINDS = [kind.replace(" ", "-") for kind in get_args(ProblemKind) if kind not in _ONLY_NEWS]


@click.command("status")
@click.option(
    "--since",
    metavar="AGE",
    help="Go back this far, such as 3d, for breaking changes and for failures that are over. "
    "Default: a day of breaking changes.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["any", "error", *_KINDS], case_sensitive=False),
    metavar="KIND",
    multiple=True,
    help=f"Exit with 4 if there is such a problem: any, error, {', '.join(_KINDS)}.",
)
@click.option("--full", is_flag=True, help="Shorten no list.")
@options.reads_catalog
def status_command(since: str | None, fail_on: tuple[str, ...], full: bool, as_json: bool) -> None:
    """Show failed and missing runs, breaking changes, failed tests, findings and incidents.

    Each comes with what it hits, who owns that, and who was told.
    """
    start = moment(since, "--since")
    with open_catalog() as catalog:
        problems = catalog.status(start)
        lasting = [problem for problem in problems if not problem.resolved]
        if as_json:
            print_json(problems)
        else:
            _print_problems(problems, full)
            if lasting:
                say(_summary(lasting), bold=True)
            else:
                _print_all_clear(catalog, start)
    met = {word for p in lasting for word in ("any", p.severity, p.kind.replace(" ", "-"))}
    if met.intersection(fail_on):
        click.get_current_context().exit(_FOUND)


def _print_problems(problems: Sequence[Problem], full: bool) -> None:
    for _, group in groupby(problems, lambda problem: (problem.kind, problem.resolved)):
        own = [*group]
        shown = own if full else own[:_PROBLEMS_SHOWN]
        for problem in shown:
            _print_problem(problem, full)
        if len(shown) < len(own):
            say(f"... and {len(own) - len(shown):,} more of this kind; --full lists them.\n")


def _print_problem(problem: Problem, full: bool) -> None:
    colour = "green" if problem.resolved else "red" if problem.severity == "error" else "yellow"
    note = " (over)" if problem.resolved else " (warning)" if problem.severity == "warning" else ""
    say_parts((f"{problem.kind.capitalize()}{note}: ", colour), (problem.title, "bold"))
    details = problem.details if full else [one_line(text, 300) for text in problem.details]
    if not full and len(details) > _DETAILS_SHOWN + 1:
        details[_DETAILS_SHOWN:] = ["... --full lists more"]
    for text in details:
        say_parts(f"  {text}")
    run = f", run {problem.run_id}" if problem.run_id and problem.kind != "missing run" else ""
    _row("Since", _in_utc(problem.since) + run)
    hits = [hit.name for hit in problem.hits][: None if full else _NAMES_SHOWN]
    if more := problem.hit_count - len(hits):
        hits.append(f"and {more:,} more{' at least' * problem.more_hits}")
    _row("Hits", *hits or ["nothing else that is known"])
    owners = _some([*map(short_name, problem.owners)], full)
    _row("Owners", owners or "none")
    told, untold = defaultdict[str, list[str]](list), []
    for each in problem.told:
        if each.sent_at:
            told[_in_utc(each.sent_at)].append(each.recipient)
        elif each.recipient == NOBODY.name:
            untold.append("owners: none could be reached")
        else:
            untold.append(f"{each.recipient}: {one_line(each.error or 'the message waits', 200)}")
    _row("Told", *[f"{_some(own, full)} at {time}" for time, own in told.items()] or ["nobody"])
    _row("Not told", *untold[: None if full else _NAMES_SHOWN])
    say()


def _row(label: str, *lines: str) -> None:
    for number, text in enumerate(lines):
        say_parts((f"  {'' if number else label:<9}", "dim"), text)


def _some(names: Sequence[str], full: bool) -> str:
    shown = names if full else names[:_NAMES_SHOWN]
    return ", ".join(shown) + f" and {len(names) - len(shown):,} more" * (len(names) > len(shown))


def _in_utc(time: str) -> str:
    """Format a time as findings and messages do."""
    return f"{datetime.fromisoformat(time).astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _summary(problems: Sequence[Problem]) -> str:
    counts = {kind: len([*own]) for kind, own in groupby(problems, lambda problem: problem.kind)}
    kinds = ", ".join(counted(count, kind) for kind, count in counts.items())
    return f"{counted(len(problems), 'problem')}: {kinds}."


def _print_all_clear(catalog: Catalog, start: int | None) -> None:
    """Say that nothing is wrong, and how much the catalog could have known of."""
    times = [p.last_success for p in catalog.pipelines() if p.status == "active" and p.last_success]
    tests = catalog.search("", {"type": ["assertion"]}, deleted=False, offset=0, limit=1).total
    say("Nothing is known to be wrong.", fg="green", bold=True)
    if times:
        published = f"{counted(len(times), 'pipeline')}, none failed or overdue"
        _row("Runs", f"{published}; all have published since {_in_utc(min(times))}")
    else:
        _row("Runs", "no pipeline has published yet")
    window = "in the last day" if start is None else f"since {_in_utc(iso_time(start))}"
    _row("Changes", f"none {window} that leaves something broken")
    _row(
        "Tests", f"{tests:,}, of which none failed when it last ran" if tests else "none are known"
    )
    _row("Monitor", "no incident is open; only `ingest monitor` finds late or short tables")
