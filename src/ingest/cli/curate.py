"""`ingest edit` and `ingest delete`: a person's changes, each of which is a run."""

from collections.abc import Callable
from typing import Any

import click
import msgspec

from ingest.catalog import DeletePreview, DeleteRequest, EditKind, edit_requests
from ingest.cli import options
from ingest.cli.changes import print_changes
from ingest.cli.opening import confirm, moment, open_catalog, say_if_renamed, say_undo
from ingest.cli.output import counted, print_json, say, say_parts
from ingest.cli.suggestion import print_made
from ingest.model.propagation import MODES

_KINDS: dict[EditKind, str] = {
    "owner": "A user's name, or a user's or group's URN.",
    "tag": "A name or a URN.",
    "term": "A glossary term's name, id or URN.",
    "link": "An http or https URL.",
    "domain": "A name or a URN.",
}
_URNS_SHOWN = 20


def _item_options(command: Callable[..., None]) -> Callable[..., None]:
    for kind, help in reversed(_KINDS.items()):
        for option, text in ((f"--remove-{kind}", None), (f"--add-{kind}", help)):
            command = click.option(option, multiple=True, metavar=kind.upper(), help=text)(command)
    return command


@click.command("edit")
@options.entity_argument
@click.option("--column", help="Edit this column, and not its table.")
@click.option("--description", help="In Markdown. A blank one withdraws people's text.")
@_item_options
@click.option("--owner-type", help="Such as BUSINESS_OWNER. Default for new ones: TECHNICAL_OWNER.")
@click.option("--link-label", help="What the new link is called.")
@click.option(
    "--propagation",
    type=click.Choice([*MODES, "default"]),
    help="For a tag or a term: stay on its column, follow copies, or follow expressions too.",
)
@click.option(
    "--deprecate/--undeprecate", default=None, help="Mark it as deprecated, or no longer so."
)
@click.option("--deprecation-note", metavar="TEXT", help="Deprecate it, and say why.")
@click.option("--replacement", metavar="NAME", help="Deprecate it, and say what to use instead.")
@click.option("--suggest", is_flag=True, help="Only propose it, for an owner or admin to decide.")
@click.option("--reason", metavar="TEXT", help="With --suggest: why.")
@options.person_option
@options.reads_catalog
def edit_command(
    name: str,
    column: str | None,
    description: str | None,
    owner_type: str | None,
    link_label: str | None,
    propagation: str | None,
    deprecate: bool | None,
    deprecation_note: str | None,
    replacement: str | None,
    suggest: bool,
    reason: str | None,
    person: str,
    as_json: bool,
    **items: Any,
) -> None:
    """Change an entity or a column. The edit is a run, and outlasts re-ingestion.

    Each --add and --remove option may be repeated.
    """
    add, remove = ({f"{k}s": items[f"{verb}_{k}"] for k in _KINDS} for verb in ("add", "remove"))
    details = description, owner_type, link_label, None, propagation
    requests = edit_requests(add, remove, *details, deprecate, deprecation_note, replacement)
    if reason is not None and not suggest:
        raise click.UsageError("--reason goes with --suggest.")
    if not requests:
        raise click.UsageError("Say what to change, such as --add-tag pii or --description TEXT.")
    with open_catalog() as catalog:
        say_if_renamed(catalog, name, column)
        if suggest:
            print_made(catalog.suggest(person, name, requests, column, reason or ""), as_json)
            return
        done = catalog.edit(person, name, requests, column)
    for note in done.notes:
        say(note, err=True, fg="yellow")
    if as_json:
        print_json({"run_id": done.run_id, "entities": [c.as_json() for c in done.changes]})
        return
    print_changes(done.changes, full=True)
    if done.run_id:
        say(f"{done.summary}{'' if done.changes else ', whatever the sources say'}.")
        say_undo(catalog, done.run_id)
    elif propagation == "default":
        say("Nothing has changed: only a mode that a person set can be withdrawn.")
    elif description is not None and not description.strip():
        say("Nothing has changed: only a description that a person gave can be withdrawn.")
    else:
        say("Nothing has changed: it was so already.")


@click.command("delete")
@click.argument("names", metavar="[URN]...", nargs=-1)
@click.option("--urn", "urns", multiple=True, help="The same as the argument.")
@options.filter_options("type", "platform", "env", "container", "pipeline")
@click.option("--hard", is_flag=True, help="Also remove its time series and all references to it.")
@click.option("--soft", is_flag=True, hidden=True)
@click.option("-a", "--aspect", help="Delete only the values of this time series, or of `all`.")
@click.option("--start", "--start-time", metavar="TIME", help="With --aspect: values from then on.")
@click.option("--end", "--end-time", metavar="TIME", help="With --aspect: values before then.")
@options.changes_catalog
def delete_command(
    names: tuple[str, ...],
    urns: tuple[str, ...],
    filters: dict[str, list[str]],
    hard: bool,
    soft: bool,
    aspect: str | None,
    start: str | None,
    end: str | None,
    dry_run: bool,
    yes: bool,
    person: str,
    as_json: bool,
) -> None:
    """Delete entities, by URN or by filters that must all match. `rollback` undoes it.

    It is soft by default: the entity is hidden, and keeps its metadata.
    """
    if hard and soft:
        raise click.UsageError("Choose --hard or --soft.")
    request = DeleteRequest(
        (*names, *urns),
        filters,
        hard,
        series=aspect is not None,
        aspect=None if aspect == "all" else aspect,
        start=moment(start, "--start"),
        end=moment(end, "--end"),
    )
    with open_catalog() as catalog:
        preview, run_id = catalog.preview_delete(request), None
        if not as_json:
            _describe(preview, None if dry_run else _URNS_SHOWN)
        if preview.urns and not dry_run:
            if not yes:
                confirm(may_ask=not as_json)
            run_id = catalog.delete(person, request, preview).run_id
    if as_json:
        print_json({"run_id": run_id, "dry_run": dry_run, **msgspec.structs.asdict(preview)})
    elif run_id:
        say("Deleted.", bold=True)
        say_undo(catalog, run_id)


def _describe(preview: DeletePreview, limit: int | None) -> None:
    for urn in preview.urns[:limit]:
        say_parts((f"- {urn}", "red"))
    if limit and len(preview.urns) > limit:
        say(f"... and {len(preview.urns) - limit:,} more; --dry-run lists them all")
    entities = counted(len(preview.urns), "entity", "entities")
    values = counted(preview.series_values, "time-series value")
    references = counted(preview.references, "reference")
    sentences = {
        "soft": f"This soft-deletes {entities}. Other entities keep their {references}.",
        "hard": f"This hard-deletes {entities}, {values} and {references} from other entities.",
        "series": f"This deletes {values} of {entities}.",
    }
    say(sentences[preview.kind] if preview.urns else "There is nothing to delete.", bold=True)
    if skipped := preview.skipped:
        say(f"{len(skipped):,} more can only be hard-deleted, such as {skipped[0]}.")
