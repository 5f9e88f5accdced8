import click

from ingest.catalog.curate.copy import copy_catalog
from ingest.catalog.store.database import open_database
from ingest.catalog.store.location import catalog_location
from ingest.cli import options
from ingest.cli.output import counted, say
from ingest.cli.process import current_process


@click.group("catalog")
def command() -> None:
    """Work on a catalog as a whole."""


@command.command("copy")
@click.argument("source", metavar="SRC", shell_complete=options.any_file)
@click.argument("destination", metavar="DST", shell_complete=options.any_file)
@options.debug_option
def copy(source: str, destination: str) -> None:
    """Copy a catalog with all its history, to move it or to back it up.

    Each is a file or a postgresql:// URL. DST must be new or empty; SRC may be in use.
    """
    if not source.strip() or not destination.strip():
        raise click.UsageError("SRC and DST cannot be blank.")
    target = catalog_location(destination)
    with open_database(catalog_location(source), upgrade=False) as database:
        counts = copy_catalog(database, target, current_process().committing)
    entities = counted(counts["entities"], "entity", "entities")
    say(f"Copied {entities} and {counted(counts['runs'], 'run')} to {target}.")
