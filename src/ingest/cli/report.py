"""`ingest report`: what is unowned, undocumented, stale, sensitive, unused or similar."""

import click

from ingest.catalog import REPORTS, Filters, ReportRequest, Rows, report_sql
from ingest.cli import options
from ingest.cli.opening import moment, open_catalog
from ingest.cli.output import print_rows, say
from ingest.model.urn import dataset_name

_ROWS_SHOWN, _ALL = 100, 2**31


@click.command("report")
@click.argument("name", required=False, shell_complete=lambda *typed: _names(typed[2]))
@click.argument("dataset", required=False)
@options.filter_options("platform", "env", "container", "owner", "domain", "tag")
@click.option(
    "--since",
    "--older-than",
    metavar="AGE",
    help="Not written (stale) or not used (unused) since this date, or for an age such as 8w. "
    "Default: 30d for stale and 90d for unused.",
)
@click.option("--until", metavar="TIME", help="Accept logs that end at this time (unused).")
@click.option(
    "--min-days",
    type=click.IntRange(1, 100_000),
    metavar="N",
    help="The fewest days of log that count as evidence (unused). Default: 7.",
)
@click.option(
    "--limit",
    type=click.IntRange(1, _ALL),
    metavar="N",
    help=f"At most this many. Default: {_ROWS_SHOWN} in a table, and all in CSV or JSON.",
)
@click.option("--sql", "as_sql", is_flag=True, help="Print the query, to adapt for `ingest sql`.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@options.reads_catalog
def report_command(
    name: str | None,
    dataset: str | None,
    filters: Filters,
    since: str | None,
    until: str | None,
    min_days: int | None,
    limit: int | None,
    as_sql: bool,
    as_csv: bool,
    as_json: bool,
) -> None:
    """Run a report: unowned, undocumented, stale, sensitive, unused or similar.

    With no NAME, list the reports. `similar DATASET` finds those that are like this one.
    """
    if as_sql + as_csv + as_json > 1:
        raise click.UsageError("Choose one of --csv, --json and --sql.")
    if name is None:
        if as_sql:
            raise click.UsageError("Name the report whose query you want.")
        listed = [[name, report.description] for name, report in REPORTS.items()]
        print_rows(Rows(["name", "description"], listed), as_csv=as_csv, as_json=as_json)
        return
    request = ReportRequest(
        name=name,
        limit=limit or (_ALL if as_csv or as_json else _ROWS_SHOWN),
        filters={key: [*values] for key, values in filters.items()},
        since=moment(since, "--since"),
        until=moment(until, "--until"),
        min_days=min_days,
        dataset=dataset,
    )
    if as_sql:
        if filters or dataset or limit:
            raise click.UsageError("--sql prints the whole report's query. Narrow it in the SQL.")
        say(report_sql(request).rstrip())
        return
    with open_catalog() as catalog:
        result = catalog.report(request)
    print_rows(result if as_csv or as_json else _for_people(result), as_csv=as_csv, as_json=as_json)
    for note in result.notes:
        say(note, err=True)
    if result.truncated:
        say("There are more. Raise --limit, or use --csv or --json without it.", err=True)


def _names(typed: str) -> list[str]:
    return [name for name in REPORTS if name.startswith(typed)]


def _for_people(result: Rows) -> Rows:
    """Return the rows with names in place of URNs, which would fill the screen."""
    columns = [column for column in result.columns if not column.endswith("urn")]
    rows = result.as_objects()
    for row in rows:
        if "inherited_from" in row:
            row["inherited_from"] = [*map(dataset_name, row["inherited_from"])]
    return Rows(columns, [[row[column] for column in columns] for row in rows])
