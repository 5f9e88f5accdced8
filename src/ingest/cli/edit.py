from collections.abc import Callable
from typing import Any

import click

from ingest.catalog.curate.edit import Kind, wishes_in
from ingest.cli import options
from ingest.cli.changes import print_changes
from ingest.cli.opening import open_catalog, say_undo
from ingest.cli.output import print_json, say

_KINDS: dict[Kind, str] = {
    "owner": "A user's name, or a user's or group's URN.",
    "tag": "A name or a URN.",
    "term": "A glossary term's name, id or URN.",
    "link": "An http or https URL.",
    "domain": "A name or a URN.",
}


def _item_options(command: Callable[..., None]) -> Callable[..., None]:
    for kind, help in reversed(_KINDS.items()):
        for option, text in ((f"--remove-{kind}", None), (f"--add-{kind}", help)):
            command = click.option(option, multiple=True, metavar=kind.upper(), help=text)(command)
    return command


@click.command("edit")
@options.entity_argument
@click.option("--column", help="Edit this column's description, tags and terms instead.")
@click.option("--description", help="In Markdown. A blank one withdraws people's text.")
@_item_options
@click.option("--owner-type", help="Such as BUSINESS_OWNER. Default for new ones: TECHNICAL_OWNER.")
@click.option("--link-label", help="What the new link is called.")
@options.person_option
@options.json_option
@options.catalog_option
@options.debug_option
def command(
    name: str,
    column: str | None,
    description: str | None,
    owner_type: str | None,
    link_label: str | None,
    person: str,
    as_json: bool,
    **items: Any,
) -> None:
    """Change an entity or a column. The edit is a run, and outlasts re-ingestion.

    Each --add and --remove option may be repeated.
    """
    add, remove = ({f"{k}s": items[f"{verb}_{k}"] for k in _KINDS} for verb in ("add", "remove"))
    wishes = wishes_in(add, remove, description, owner_type, link_label)
    if not wishes:
        raise click.UsageError("Say what to change, such as --add-tag pii or --description TEXT.")
    with open_catalog() as catalog:
        done = catalog.edit(person, name, wishes, column)
    for note in done.notes:
        say(note, err=True, fg="yellow")
    if as_json:
        print_json({"run_id": done.run_id, "entities": [c.as_json() for c in done.changes]})
        return
    print_changes(done.changes, full=True)
    if not done.changes and any(wish.value.strip() for wish in wishes):
        say("It was so already. Now it stays so, whatever the sources say.")
    elif not done.changes:
        say("Nothing has changed: only a description that a person gave can be withdrawn.")
    say_undo(catalog, str(done.run_id))
