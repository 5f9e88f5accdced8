"""`ingest rollback` and `ingest restore`: preview, ask, act, and say what was done."""

from functools import partial
from typing import TYPE_CHECKING

import click

from ingest.api.errors import ConflictError
from ingest.catalog import EVERY_CHANGE, Breakage, Catalog, Switch
from ingest.cli import options
from ingest.cli.breakages import print_breakages
from ingest.cli.changes import print_aspect_names, print_changes
from ingest.cli.opening import confirm, datahub_server, open_catalog, say_undo
from ingest.cli.output import command_line, counted, print_json, say
from ingest.cli.process import current_process
from ingest.cli.summary import change_counts, rename_rows
from ingest.model import Json

if TYPE_CHECKING:
    from ingest.datahub.server import DataHubServer

_ENTITIES_SHOWN = 20


@click.command("rollback")
@options.run_id_option
@click.option("--and-later", is_flag=True, help="Also undo the pipeline's later runs.")
@options.changes_catalog
def rollback_command(run_id: str, and_later: bool, person: str, **how: bool) -> None:
    """Undo a run: the catalog becomes what it would be had the run never happened.

    The id of a project's run undoes all of its runs, or none.
    """
    if server := datahub_server(and_later=and_later):
        _roll_back_on_datahub(server, run_id, **how)
    else:
        _switch(run_id, person, live=False, and_later=and_later, **how)


@click.command("restore")
@options.run_id_option
@options.changes_catalog
def restore_command(run_id: str, person: str, **how: bool) -> None:
    """Undo a rollback: bring back the run, and the later ones that were rolled back with it."""
    _switch(run_id, person, live=True, and_later=False, **how)


def _switch(
    run_id: str,
    person: str,
    *,
    live: bool,
    and_later: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    with open_catalog() as catalog:
        asks = not yes and not dry_run
        which = {"live": live, "and_later": and_later}
        carry_out = partial(catalog.switch, run_id, by=f"@{person}", live=live, and_later=and_later)
        preview = partial(catalog.preview_switch, run_id, detailed=EVERY_CHANGE, **which)
        if dry_run or asks:
            result, breakages = preview()
        else:
            result, breakages = carry_out(detailed=EVERY_CHANGE if as_json else _ENTITIES_SHOWN), []
        while asks and result.runs:
            if not as_json:
                shown = breakages[:_ENTITIES_SHOWN]
                _describe(catalog, run_id, result, shown, done=False, limit=_ENTITIES_SHOWN)
            confirm(may_ask=not as_json)
            try:
                result, breakages = carry_out(detailed=0, expect=result.fingerprint), []
                break
            except ConflictError as error:
                say(str(error), fg="yellow", err=True)
                result, breakages = preview()
        if as_json:
            print_json(_as_json(result, dry_run) | ({"breaking": breakages} if dry_run else {}))
        elif not result.runs:
            say(f"Run {run_id} is {'not' if live else 'already'} rolled back. Nothing to do.")
        else:
            limit = None if dry_run else 0 if asks else _ENTITIES_SHOWN
            _describe(catalog, run_id, result, breakages, done=not dry_run, limit=limit)


def _as_json(result: Switch, dry_run: bool) -> dict[str, object]:
    return {
        "runs": [record.id for record in result.runs],
        "dry_run": dry_run,
        "changes": result.counts | {"series_values": result.series_values},
        "repeated": result.repeated,
        "renames": result.renames,
        "later_runs": result.later_runs,
        "entities": [change.as_json() for change in result.changes],
    }


def _describe(
    catalog: Catalog,
    run_id: str,
    result: Switch,
    breakages: list[Breakage],
    *,
    done: bool,
    limit: int | None,
) -> None:
    print_changes(result.changes, limit)
    print_breakages([breakage for breakage in breakages if breakage.is_read])
    live, (first, *later) = result.live, result.runs
    past, present = ("Restored", "restores") if live else ("Rolled back", "rolls back")
    verb = past if done else f"This {present}"
    is_project = any(record.project_run == run_id for record in result.runs)
    is_several = is_project or any(record.writer != first.writer for record in later)
    what = f"{first.id} and {counted(len(later), 'later run')}" if later else first.id
    if is_several or (later and not done):
        for record in result.runs[:limit]:
            say(f"  {record.id} ({record.writer})")
    if is_several:
        what = f"{run_id} ({counted(len(result.runs), 'run')})"
    whose, again = ("its pipelines", run_id) if is_several else (first.writer, first.id)
    series = f", {counted(n, 'time-series value')}" if (n := result.series_values) else ""
    say(f"{verb} {what}: {change_counts(result.counts)}{series}", bold=True)
    for line in rename_rows(result.renames, full=limit is None):
        say(line)
    if result.renames and result.later_runs:
        say(
            f"Later runs of {whose} still give the new names, so curation is left on names "
            "that are gone. `ingest doctor` lists it.",
            fg="yellow",
        )
    if result.repeated or (result.later_runs and not result.changes):
        values = f"{result.repeated:,} of its values stay" if result.repeated else "Nothing changes"
        say(
            f"{values}, because later runs of {whose} repeated or replaced what it said. "
            f"To undo {counted(result.later_runs, 'later run')} too:\n  "
            + command_line(catalog.location, "rollback", "--run-id", again, "--and-later")
        )
    if done and is_several:
        # The project's id would also switch those of its runs that this has left as they were.
        say_undo(catalog, str(result.id))
    elif done:
        # Rolling back the first of several restored runs would leave the others.
        target = str(result.id) if live and later else first.id
        say_undo(catalog, target, "rollback" if live else "restore")


def _roll_back_on_datahub(
    server: "DataHubServer", run_id: str, *, dry_run: bool, yes: bool, as_json: bool
) -> None:
    result = server.preview_rollback(run_id)
    if not dry_run:
        if not yes:
            if not as_json:
                _describe_on_datahub(result)
            confirm(may_ask=not as_json)
        with current_process().committing():
            result = server.rollback(run_id)
    (print_json if as_json else _describe_on_datahub)(result)


def _describe_on_datahub(result: Json) -> None:
    print_aspect_names(result["entities"])
    verb, counts = "This rolls back" if result["dry_run"] else "Rolled back", result["changes"]
    entities = counted(counts["entities"], "entity", "entities")
    aspects = counted(counts["aspects"], "aspect")
    say(f"{verb} {result['runs'][0]}: {aspects}, {entities}", bold=True)
    for urn in result["unsafe"]:
        say(f"Soft-deleted, although other runs wrote to it too: {urn}")
    say("DataHub skips what later runs have changed, and cannot undo a rollback.")
