"""`ingest timeline` and `ingest blame`: how an entity has changed, and who says what of it."""

import click

from ingest.catalog import CATEGORIES, EntityChange
from ingest.cli import options
from ingest.cli.changes import event_lines, fact_text, lines_of, path_text, print_lines
from ingest.cli.opening import local_time, moment, open_catalog, say_if_renamed, say_which
from ingest.cli.output import print_json, print_table, say, say_parts
from ingest.model.propagation import STOPS

_COLOURS = {"major": "red", "minor": "yellow", "patch": "green"}


@click.command("timeline")
@options.entity_argument
@click.option(
    "--category",
    "categories",
    multiple=True,
    help=f"Only {', '.join(CATEGORIES)}. May be repeated.",
)
@click.option(
    "--start", metavar="TIME", help="From then on: a date, a time, or an age such as 30d."
)
@click.option("--end", metavar="TIME", help="Before then.")
@click.option("--full", is_flag=True, help="List all that the entity had when it came or went.")
@options.reads_catalog
def timeline_command(
    name: str,
    categories: tuple[str, ...],
    start: str | None,
    end: str | None,
    full: bool,
    as_json: bool,
) -> None:
    """Show how an entity has changed, oldest first, with the run and the version of each change."""
    wanted = [part for given in categories for part in given.split(",")]
    with open_catalog() as catalog:
        urn = say_which(catalog, name)
        versions = catalog.timeline(urn, wanted, moment(start, "--start"), moment(end, "--end"))
    if as_json:
        print_json(versions)
        return
    for version in versions:
        whole = "" if version.change == "changed" else f"  {version.change}"
        who = "(earlier history is pruned)" if version.baseline else version.author
        say_parts(
            (version.version, _COLOURS[version.severity]),
            (f"{whole}  {local_time(version.timestamp)}  {who}", "bold"),
            (f"  {version.run_id}" * (not version.baseline), "dim"),
        )
        if version.summary and not version.baseline:
            say_parts((f"    {version.summary}", "dim"))
        summed_up = EntityChange(name, version.change, {}, version.events)
        print_lines(event_lines(version.events) if wanted or full else lines_of(summed_up))
    if not versions:
        say("Nothing of that kind changed then.", err=True)


@click.command("blame")
@options.entity_argument
@click.option("--column", help="Only this column.")
@options.reads_catalog
def blame_command(name: str, column: str | None, as_json: bool) -> None:
    """Show which writer and run gave each owner, tag, term, description, link and edge."""
    with open_catalog() as catalog:
        urn = say_which(catalog, name)
        column = column and say_if_renamed(catalog, urn, column).column
        everything = catalog.blame(urn)
    found = [b for b in everything if column is None or b.column.lower() == column.lower()]
    if as_json:
        print_json(found)
        return
    rows: list[list[str]] = []
    for blamed in found:
        what = fact_text(blamed, [blamed.value] if blamed.value else [], 40)
        if blamed.hidden:
            what += " (stopped)" if blamed.aspect == STOPS else " (hidden)"
        if isinstance(blamed.path, list):
            what += f" (inherited from {path_text(blamed.path[:1])})"
        for number, by in enumerate(blamed.by):
            who = by.pipeline + f" (suggested by {by.suggested_by})" * bool(by.suggested_by)
            rows.append(["" if number else what, who, by.time[:10], by.run_id])
    none = "It has no owner, tag, term, description, link or edge."
    print_table(["WHAT", "WRITER", "SINCE", "RUN ID"], rows, none)
    if any(blamed.hidden for blamed in found):
        say("To show what is hidden, add it with `ingest edit`, or roll its run back.", err=True)
