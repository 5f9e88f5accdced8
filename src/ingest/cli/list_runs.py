import click

from ingest.catalog.store.runs import RunRecord
from ingest.cli import options
from ingest.cli.opening import local_time, open_catalog
from ingest.cli.output import print_json, print_table, say

_TABLE_ROWS = 30
_COUNTS = ("added", "changed", "removed")


@click.command("list-runs")
@click.option("--pipeline", help="Only this pipeline's runs.")
@click.option(
    "--limit",
    type=click.IntRange(0, 2**31),
    help=f"At most this many; 0 for all. Default: {_TABLE_ROWS}, or all with --json.",
)
@click.option("--all", "switches", is_flag=True, help="List rollbacks and restores as well.")
@options.json_option
@options.catalog_option
@options.debug_option
def command(pipeline: str | None, limit: int | None, switches: bool, as_json: bool) -> None:
    """List runs, newest first. Edits and deletes are runs too."""
    if limit is None:
        limit = 0 if as_json else _TABLE_ROWS
    if url := options.named_datahub():
        from ingest.cli import remote

        with remote.connected(url, pipeline=pipeline) as client:
            remote.list_runs(client, limit, as_json=as_json)
        return
    with open_catalog() as catalog:
        found = catalog.runs(writer=pipeline, limit=limit, switches=switches)
    if as_json:
        print_json([record.as_json() for record in found])
    elif found:
        header = ["RUN ID", "PIPELINE", "STARTED", "STATUS", *map(str.upper, _COUNTS)]
        print_table([header, *map(_row, found)])
        if len(found) == limit:
            say(f"These are the newest {limit}; --limit 0 lists all.", err=True)
    else:
        say("No runs.", err=True)


def _row(record: RunRecord) -> list[str]:
    started = local_time(record.started_at)
    changes = record.report.get("changes")
    counts = (f"{changes[key]:,}" if changes else "-" for key in _COUNTS)
    return [record.id, record.writer, started, record.status, *counts]
