import click
import msgspec

from ingest.catalog.curate.delete import DeletePreview, DeleteRequest
from ingest.cli import options
from ingest.cli.opening import confirm, moment, open_catalog, say_undo
from ingest.cli.output import counted, print_json, say, say_parts

_URNS_SHOWN = 20


@click.command("delete")
@click.argument("names", metavar="[URN]...", nargs=-1)
@click.option("--urn", "urns", multiple=True, help="The same as the argument.")
@options.filter_options("type", "platform", "env", "container", "pipeline")
@click.option("--hard", is_flag=True, help="Also remove its time series and all references to it.")
@click.option("--soft", is_flag=True, hidden=True)
@click.option("-a", "--aspect", help="Delete only the values of this time series, or of `all`.")
@click.option("--start", "--start-time", metavar="TIME", help="With --aspect: values from then on.")
@click.option("--end", "--end-time", metavar="TIME", help="With --aspect: values before then.")
@options.dry_run_option
@options.yes_option
@options.person_option
@options.json_option
@options.catalog_option
@options.debug_option
def command(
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
        doomed, run_id = catalog.preview_delete(request), None
        if not as_json:
            _describe(doomed, None if dry_run else _URNS_SHOWN)
        if doomed.urns and not dry_run:
            if not yes:
                confirm(may_ask=not as_json)
            run_id = catalog.delete(person, request, doomed).run_id
    if as_json:
        print_json({"run_id": run_id, "dry_run": dry_run, **msgspec.structs.asdict(doomed)})
    elif run_id:
        say("Deleted.", bold=True)
        say_undo(catalog, run_id)


def _describe(doomed: DeletePreview, limit: int | None) -> None:
    for urn in doomed.urns[:limit]:
        say_parts((f"- {urn}", "red"))
    if limit and len(doomed.urns) > limit:
        say(f"... and {len(doomed.urns) - limit:,} more; --dry-run lists them all")
    entities = counted(len(doomed.urns), "entity", "entities")
    values = counted(doomed.series_values, "time-series value")
    references = counted(doomed.references, "reference")
    told = {
        "soft": f"This soft-deletes {entities}. Other entities keep their {references}.",
        "hard": f"This hard-deletes {entities}, {values} and {references} from other entities.",
        "series": f"This deletes {values} of {entities}.",
    }
    say(told[doomed.kind] if doomed.urns else "There is nothing to delete.", bold=True)
    if doomed.skipped:
        say(f"{len(doomed.skipped):,} more can only be hard-deleted, such as {doomed.skipped[0]}.")
