"""`ingest joins`: prints the tables that a table is joined to."""

import click

from ingest.cli import options
from ingest.cli.opening import open_catalog, say_if_renamed
from ingest.cli.output import print_json, print_table, say


@click.command("joins")
@options.entity_argument
@options.limit_option(100)
@options.reads_catalog
def joins_command(name: str, limit: int, as_json: bool) -> None:
    """Show which tables a table is joined to, on what keys and how often."""
    with open_catalog() as catalog:
        say_if_renamed(catalog, name)
        joins = catalog.joins(name, limit)
    if as_json:
        print_json(joins)
    else:
        rows = [
            (
                join.name,
                " and ".join(f"{own} = {theirs}" for own, theirs in join.keys),
                f"{join.count:,}",
                ", ".join(join.evidence),
            )
            for join in joins
        ]
        header = "PARTNER", "ON (OWN = PARTNER'S)", "COUNT", "EVIDENCE"
        print_table(header, rows, "No joins of it are known.")
    if len(joins) == limit:
        say(f"It stops after {limit:,}; --limit raises that.", err=True)
