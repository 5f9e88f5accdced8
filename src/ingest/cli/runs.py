"""`ingest list-runs` and `ingest show`: list runs, and show what one of them did."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, get_args

import click

from ingest.catalog import RunGroup, RunRecord, RunStatus, entity_counts
from ingest.cli import options, summary
from ingest.cli.changes import print_aspect_names, print_changes
from ingest.cli.opening import datahub_server, local_time, moment, open_catalog
from ingest.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from ingest.datahub.server import DataHubServer

_TABLE_ROWS = 30
_COUNTS = ("added", "changed", "removed")


@click.command("list-runs")
@click.option("--pipeline", help="Only this pipeline's runs.")
@click.option("--project-run", metavar="ID", help="Only the parts of this run of a project.")
@click.option(
    "--status",
    type=click.Choice(get_args(RunStatus), case_sensitive=False),
    multiple=True,
    help="Only those with this status. May be repeated.",
)
@click.option(
    "--since", metavar="TIME", help="Started from then on: a date, a time, or an age such as 12h."
)
@click.option("--until", metavar="TIME", help="Started before then.")
@click.option(
    "--limit",
    type=click.IntRange(0, 2**31),
    help=f"At most this many; 0 for all. Default: {_TABLE_ROWS}, or all with --json.",
)
@click.option("--all", "switches", is_flag=True, help="List rollbacks and restores as well.")
@click.option(
    "--only",
    type=click.Choice(get_args(RunGroup), case_sensitive=False),
    help="Only runs of this kind. Comments are listed only so.",
)
@options.reads_catalog
def list_runs_command(
    pipeline: str | None,
    project_run: str | None,
    status: tuple[str, ...],
    since: str | None,
    until: str | None,
    limit: int | None,
    switches: bool,
    only: RunGroup | None,
    as_json: bool,
) -> None:
    """List runs, newest first. Edits and deletes are runs too."""
    if limit is None:
        limit = 0 if as_json else _TABLE_ROWS
    start, end = moment(since, "--since"), moment(until, "--until")
    filters = {"project_run": project_run, "status": status, "since": since, "until": until}
    if server := datahub_server(pipeline=pipeline, only=only, **filters):
        found, header = server.runs(limit), ["RUN ID", "TIME", "ASPECTS"]
        _say_if_cut(server)
        rows = [[r["run_id"], r["started_at"] or "", f"{r['aspects'] or 0:,}"] for r in found]
    else:
        with open_catalog() as catalog:
            records = catalog.runs(
                writer=pipeline,
                limit=limit,
                switches=switches,
                only=only,
                statuses=status,
                start=start,
                end=end,
                project_run=project_run,
            )
        counts = [entity_counts(record.report.get("changes") or {}) for record in records]
        verbs = [*_COUNTS, "renamed"] if any("renamed" in each for each in counts) else _COUNTS
        found = [record.as_json() for record in records]
        rows = [_row(record, own, verbs) for record, own in zip(records, counts, strict=True)]
        header = ["RUN ID", "PIPELINE", "STARTED", "STATUS", *map(str.upper, verbs)]
        if any(record.project_run for record in records):
            header.append("PROJECT RUN")
            rows = [[*row, r.project_run or "-"] for row, r in zip(rows, records, strict=True)]
    if as_json:
        print_json(found)
        return
    print_table(header, rows, "No runs.")
    if found and len(found) == limit and not server:
        say(f"These are the newest {limit}; --limit 0 lists all.", err=True)


def _row(record: RunRecord, counts: Mapping[str, int], verbs: Sequence[str]) -> list[str]:
    cells = (f"{counts.get(verb, 0):,}" if counts else "-" for verb in verbs)
    return [record.id, record.writer, local_time(record.started_at), record.status, *cells]


@click.command("show")
@options.run_id_option
@options.json_option
@options.full_option
@options.on_catalog
def show_command(run_id: str, as_json: bool, full: bool) -> None:
    """Show a run's report, and what it changed. For a project's run, that is the net effect."""
    if server := datahub_server():
        entities = server.written_by(run_id)
        if as_json:
            print_json({"run_id": run_id, "entities": entities, "truncated": server.is_cut})
        else:
            say(f"Run {run_id} last wrote these aspects:", bold=True)
            print_aspect_names(entities)
        _say_if_cut(server)
        return
    with open_catalog() as catalog:
        record, changes = catalog.run(run_id)
    facts, report = record.as_json(), record.report
    if as_json:
        print_json(facts | {"report": report, "entities": [c.as_json() for c in changes]})
        return
    say(f"Run {record.id}: {record.status}, started {facts['started_at']}", bold=True)
    if parts := report.get("parts"):
        rows = [[part["run_id"], part["pipeline"], part["status"]] for part in parts]
        print_table(["RUN ID", "PIPELINE", "STATUS"], rows, "")
    elif "summary" in report:
        say(f"  {report['summary']}, by {report.get('by') or record.writer}")
    elif report:
        for line in summary.details(summary.naming_catalog(report, catalog.location), full=True):
            say(line)
        if report.get("by"):
            say(f"  By        {report['by']}")
        if report["error"]:
            say(f"  Error     {report['error']}", fg="red")
    if record.project_run and not parts:
        say(f"  Part of   {record.project_run}")
    say()
    print_changes(changes, full=full)
    if not changes:
        say("It changed no entity.")


def _say_if_cut(server: "DataHubServer") -> None:
    if server.is_cut:
        say("The server gives no more rows than these, though it may have more.", err=True)
