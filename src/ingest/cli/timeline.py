import click

from ingest.catalog.replay.diff import EntityChange
from ingest.catalog.replay.facts import CATEGORIES
from ingest.cli import options
from ingest.cli.changes import event_lines, lines_of, print_lines
from ingest.cli.opening import local_time, moment, open_catalog, say_which
from ingest.cli.output import print_json, say, say_parts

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
@options.json_option
@options.catalog_option
@options.debug_option
def command(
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
        who = "(earlier history is pruned)" if version.baseline else version.pipeline
        say_parts(
            (version.version, _COLOURS[version.severity]),
            (f"{whole}  {local_time(version.timestamp)}  {who}", "bold"),
            (f"  {version.run_id}" * (not version.baseline), "dim"),
        )
        summed_up = EntityChange(name, version.change, {}, version.events)
        print_lines(event_lines(version.events) if wanted or full else lines_of(summed_up))
    if not versions:
        say("Nothing of that kind changed then.", err=True)
