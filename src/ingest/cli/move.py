"""`ingest move`: a person confirms a rename."""

import click

from ingest.cli import options
from ingest.cli.changes import print_changes
from ingest.cli.opening import open_catalog, say_undo
from ingest.cli.output import print_json, say

_ENTITIES_SHOWN = 20


@click.command("move")
@click.argument("old")
@click.argument("new", required=False)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="OLD:NEW",
    help="A renamed column. May be repeated.",
)
@options.dry_run_option
@options.person_option
@options.reads_catalog
def move_command(
    old: str, new: str | None, columns: tuple[str, ...], dry_run: bool, person: str, as_json: bool
) -> None:
    """Confirm that OLD was renamed to NEW, or that columns of OLD were renamed.

    Edits, annotations, history and references follow. It is a run, so `rollback` undoes it.
    """
    if new is None and not columns:
        raise click.UsageError("Give the new name, or --column OLD:NEW.")
    with open_catalog() as catalog:
        done = catalog.move(person, old, new, [*map(_pair, columns)], dry_run=dry_run)
    if as_json:
        entities = [change.as_json() for change in done.changes]
        print_json({"run_id": done.run_id, "dry_run": dry_run, "entities": entities})
        return
    print_changes(done.changes, None if dry_run else _ENTITIES_SHOWN)
    say(done.summary, bold=True)
    if done.run_id:
        say_undo(catalog, done.run_id)


def _pair(text: str) -> tuple[str, str]:
    """Split `OLD:NEW`. A colon in a name is written `\\:`."""
    names = [name.replace("\0", ":") for name in text.replace("\\:", "\0").split(":")]
    if len(names) != 2 or not all(names):
        raise click.UsageError(
            f"--column takes OLD:NEW, and not {text}. Write a name's colon as \\:"
        )
    return names[0], names[1]
