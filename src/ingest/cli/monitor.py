"""`ingest monitor`: judges what the catalog holds, and keeps an incident for each finding."""

import click

from ingest.catalog import Finding, Judgement, MonitorRequest, short_name
from ingest.cli import options
from ingest.cli.opening import moment, open_catalog, say_undo
from ingest.cli.output import counted, print_json, say, say_parts

_AFFECTED_SHOWN = 5
_FOUND = 4


@click.command("monitor")
@click.option(
    "-c",
    "--config",
    "project",
    metavar="PROJECT",
    shell_complete=options.any_file,
    help="A project's file or folder, for its rules.",
)
@click.option("--at", metavar="TIME", help="Judge by the events up to this time. Default: now.")
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning"], case_sensitive=False),
    help="Exit with 4 if a finding is at least this severe.",
)
@options.dry_run_option
@options.person_option
@options.reads_catalog
def monitor_command(
    project: str | None,
    at: str | None,
    fail_on: str | None,
    dry_run: bool,
    person: str,
    as_json: bool,
) -> None:
    """Find what is late, short, failing or against a rule, by what the catalog holds.

    Each finding opens one incident, which closes itself on recovery. No warehouse is queried.
    """
    request = MonitorRequest(at=moment(at, "--at"), dry_run=dry_run)
    if project:
        _add_settings(request, project)
    with open_catalog() as catalog:
        judgement = catalog.monitor(person, request)
    for warning in judgement.warnings:
        say(warning, err=True, fg="yellow")
    if as_json:
        print_json(judgement.findings)
    else:
        print_judgement(judgement)
        if judgement.run_id:
            say_undo(catalog, judgement.run_id)
    if fail_on and any(fail_on in ("warning", each.severity) for each in judgement.findings):
        click.get_current_context().exit(_FOUND)


def _add_settings(request: MonitorRequest, location: str) -> None:
    from ingest.config.redaction import Redactor
    from ingest.pipeline.project.settings import load_settings

    settings = load_settings(location, Redactor(), with_notifications=False)
    options.default_catalog(settings.catalog)
    request.project = settings.name
    request.settings = settings.monitor.model_dump(mode="json")


def print_judgement(judgement: Judgement) -> None:
    """Print the findings, and a line that sums them up."""
    for finding in judgement.findings:
        _print_finding(finding)
    found = counted(len(judgement.findings), "finding") if judgement.findings else "No findings"
    summary = f"{found}; {judgement.judged:,} judged."
    if judgement.opened or judgement.closed:
        opened = counted(len(judgement.opened), "incident")
        summary += f" {opened} opened, {len(judgement.closed):,} closed."
    elif not judgement.judged:
        summary += " Nothing has enough history, a test result or a rule yet."
    say(summary, bold=True)


def _print_finding(finding: Finding) -> None:
    colour = "red" if finding.severity == "error" else "yellow"
    say_parts((f"{finding.check:<10}", colour), finding.message)
    if finding.affected:
        names = ", ".join(map(short_name, finding.affected[:_AFFECTED_SHOWN]))
        rest = len(finding.affected) - _AFFECTED_SHOWN
        more = f" and {rest:,} more" if rest > 0 else ""
        say_parts(" " * 10, (f"Affects {names}{more}", "dim"))
