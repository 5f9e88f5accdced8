"""`ingest sql`."""

import sys

import click

from ingest.api.errors import ConfigError, IngestError
from ingest.catalog import MAX_ROWS, TABLES, table_listing
from ingest.cli import options
from ingest.cli.opening import open_catalog
from ingest.cli.output import counted, print_json, print_rows, say

_ROWS_SHOWN = 100


class _QueryCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keep a query that starts with a comment from being taken for an option."""
        words = [f"\n{word}" if word.startswith("--") and "\n" in word else word for word in args]
        return super().parse_args(ctx, words)


@click.command("sql", cls=_QueryCommand)
@click.argument("query", required=False)
@click.option("--tables", is_flag=True, help="List the tables and their columns.")
@click.option(
    "--limit",
    type=click.IntRange(1, MAX_ROWS),
    metavar="N",
    help=f"At most this many rows. Default: {_ROWS_SHOWN} in a table, and all in CSV or JSON.",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@options.reads_catalog
def sql_command(
    query: str | None, tables: bool, limit: int | None, as_csv: bool, as_json: bool
) -> None:
    """Query the catalog with DuckDB's SQL. A QUERY of `-` is read from standard input.

    For example: ingest sql "SELECT name, uses FROM datasets WHERE owners = [] ORDER BY uses DESC"
    """
    if as_csv and as_json:
        raise click.UsageError("Choose --csv or --json.")
    if tables:
        if query is not None or as_csv:
            raise click.UsageError("--tables takes no query, and no --csv.")
        _print_tables(as_json)
        return
    if query is None:
        raise click.UsageError("Give a query. --tables lists what it can read.")
    text, wants_all = _read_input() if query == "-" else query, (as_csv or as_json) and not limit
    with open_catalog() as catalog:
        rows = catalog.sql(text, MAX_ROWS if wants_all else limit or _ROWS_SHOWN)
    if rows.truncated and wants_all:
        raise IngestError(
            f"The result is too large: only {counted(len(rows.rows), 'row')} would fit. Narrow the "
            "query, take a part with --limit, or use `ingest export --tables`."
        )
    print_rows(rows, as_csv=as_csv, as_json=as_json)
    if rows.truncated:
        cure = " ".join(rows.notes) or "Raise --limit for more."
        say(f"There are more rows than these {len(rows.rows):,}. {cure}", err=True)


def _read_input() -> str:
    """Return standard input as text, in the encodings that editors and shells save."""
    data = sys.stdin.buffer.read()
    try:
        return data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError("The query on standard input is not in UTF-8.") from None


def _print_tables(as_json: bool) -> None:
    if as_json:
        print_json(
            [t._asdict() | {"columns": [c._asdict() for c in t.columns]} for t in TABLES.values()]
        )
    else:
        say(table_listing())
