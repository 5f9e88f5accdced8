"""What `rollback` and `restore` share: preview, ask, act, tell."""

from collections.abc import Sequence
from functools import partial

from ingest.catalog.read.impact import Breakage
from ingest.catalog.service import Catalog
from ingest.catalog.write.refold import EVERY_CHANGE
from ingest.catalog.write.undo import Switch
from ingest.cli.changes import print_breakages, print_changes
from ingest.cli.opening import confirm, open_catalog, say_undo
from ingest.cli.output import command_line, counted, print_json, say
from ingest.cli.summary import change_counts

_ENTITIES_SHOWN = 20


def switch(
    run_id: str,
    *,
    live: bool,
    and_later: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    person: str,
) -> None:
    with open_catalog() as catalog:
        carry_out = partial(catalog.switch, run_id, live=live, and_later=and_later, by=f"@{person}")
        previews, asks = dry_run or not yes, not yes and not dry_run
        detailed = EVERY_CHANGE if previews or as_json else _ENTITIES_SHOWN
        result = carry_out(dry_run=previews, detailed=detailed)
        breakages = catalog.breakages(result.changes) if previews else []
        if asks and result.runs:
            if not as_json:
                _describe(
                    catalog, result, breakages[:_ENTITIES_SHOWN], done=False, limit=_ENTITIES_SHOWN
                )
            confirm(may_ask=not as_json)
            result, breakages = carry_out(dry_run=False), []
        if as_json:
            print_json(_as_json(result, dry_run) | ({"breaking": breakages} if dry_run else {}))
        elif not result.runs:
            say(f"Run {run_id} is {'not' if live else 'already'} rolled back. Nothing to do.")
        else:
            limit = None if dry_run else 0 if asks else _ENTITIES_SHOWN
            _describe(catalog, result, breakages, done=not dry_run, limit=limit)


def _as_json(result: Switch, dry_run: bool) -> dict[str, object]:
    return {
        "runs": [record.id for record in result.runs],
        "dry_run": dry_run,
        "changes": result.counts | {"series_values": result.series_values},
        "repeated": result.repeated,
        "later_runs": result.later_runs,
        "entities": [change.as_json() for change in result.changes],
    }


def _describe(
    catalog: Catalog,
    result: Switch,
    breakages: Sequence[Breakage],
    *,
    done: bool,
    limit: int | None,
) -> None:
    print_changes(result.changes, limit)
    print_breakages([breakage for breakage in breakages if breakage.hits])
    live, (first, *later) = result.live, result.runs
    verb = (
        ("Restored" if live else "Rolled back")
        if done
        else f"This {'restores' if live else 'rolls back'}"
    )
    more = f" and {counted(len(later), 'later run')}" if later else ""
    series = (
        f", {counted(result.series_values, 'time-series value')}" if result.series_values else ""
    )
    say(
        f"{verb} {first.id}{more}: {change_counts(result.counts)}{series}",
        bold=True,
    )
    if result.repeated or (result.later_runs and not result.changes):
        values = f"{result.repeated:,} of its values stay" if result.repeated else "Nothing changes"
        say(
            f"{values}, because later runs of {first.writer} repeated or replaced what it said. "
            f"To undo {counted(result.later_runs, 'later run')} too:\n  "
            + command_line(catalog.location, "rollback", "--run-id", first.id, "--and-later")
        )
    if done:
        # Rolling back the first of several restored runs would leave the others.
        target = str(result.id) if live and later else first.id
        say_undo(catalog, target, "rollback" if live else "restore")
