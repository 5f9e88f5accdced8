"""`ingest doctor`, `prune`, `export` and `catalog copy`: looking after a catalog as a whole."""

import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

import click

from ingest.catalog import (
    TABLES,
    Diagnosis,
    FileFormat,
    LocalCatalog,
    Location,
    Pruned,
    catalog_location,
)
from ingest.cli import options
from ingest.cli.changes import name_of
from ingest.cli.curated_yaml import as_yaml
from ingest.cli.left_behind import print_left_behind
from ingest.cli.opening import confirm, moment, open_catalog, open_local_catalog
from ingest.cli.output import command_line, counted, print_json, say, say_parts, use_types
from ingest.cli.process import current_process
from ingest.datahub.own_aspects import loadable
from ingest.io.files import AtomicFile, JsonArrayWriter
from ingest.io.numbers import percent
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.urn import entity_type_of
from ingest.model.wire import proposal

_SHOWN, _UNCURATED_SHOWN = 20, 10
_RECORDS_AT_ONCE = 500


@click.command("doctor")
@options.reads_catalog
def doctor_command(as_json: bool) -> None:
    """Find lineage that points at no table or no column, curation on what has gone, names that
    differ only by case, stopped pipelines, and datasets without owners or descriptions."""
    with open_local_catalog() as catalog:
        use_types(catalog.types())
        found = catalog.doctor()
        problems = [] if as_json else catalog.status(None)
    if as_json:
        print_json(found)
    else:
        _print_diagnosis(found, catalog.location)
    if problems:
        command = command_line(catalog.location, "status")
        say(f"{counted(len(problems), 'problem')} with runs or data: see `{command}`.", fg="red")


def _print_diagnosis(found: Diagnosis, location: Location) -> None:
    _heading("Lineage that points at nothing", found.dead_end_count)
    for end in found.dead_ends[:_SHOWN]:
        say_parts(f"  {end.urn}", ("  (deleted)" * end.deleted, "red"))
        say_parts(("    named by ", "dim"), ", ".join(map(name_of, end.referred_to_by)))
        for match in end.near_matches:
            say_parts(("    is it    ", "dim"), match)
    _heading("Lineage that points at a column which has gone", found.lost_column_count)
    for lost in found.lost_columns[:_SHOWN]:
        say_parts(f"  {name_of(lost.urn)}: ", (lost.column, "yellow"))
        say_parts(("    named by ", "dim"), ", ".join(map(name_of, lost.referred_to_by[:_SHOWN])))
    _heading("Curation that is left on something gone", found.left_behind_count)
    for left in found.left_behind[:_SHOWN]:
        print_left_behind(left, location)
    _heading("Names that differ only by case", len(found.case_twins))
    for first, *others in found.case_twins[:_SHOWN]:
        say_parts(f"  {first}")
        for other in others:
            say_parts(f"    {other}")
    _heading("Pipelines that have stopped", len(found.stopped))
    for stopped in found.stopped[:_SHOWN]:
        when = stopped.last_success
        last = f"last published {when[:10]}" if when else "never published"
        say_parts(f"  {stopped.pipeline}: {stopped.reason}", (f"  ({last})", "dim"))
    total = found.coverage.datasets
    say(f"Datasets: {total:,}", bold=True)
    for what, count, lacking in (
        ("an owner", found.coverage.with_owners, found.without_owners),
        ("a description", found.coverage.with_descriptions, found.without_descriptions),
    ):
        if total:
            say(f"  {percent(count / total, 0):>4} have {what} ({count:,})")
        for each in lacking[:_UNCURATED_SHOWN]:
            used = f"  used {counted(each.uses, 'time')}" * bool(each.uses)
            say_parts(("    without  ", "dim"), name_of(each.urn), (used, "dim"))
        if (rest := total - count - _UNCURATED_SHOWN) > 0:
            say_parts((f"    ... and {rest:,} more, which --json lists", "dim"))


def _heading(title: str, count: int) -> None:
    shown = f"{count:,}{f', of which the first {_SHOWN}' * (count > _SHOWN)}" if count else "none"
    say_parts((f"{title}: ", "bold"), (shown, "yellow" if count else "green"))


@click.command("prune")
@click.option("--history", metavar="TIME", help="Drop history older than this, such as 90d.")
@click.option("--series", metavar="TIME", help="Drop time-series values older than this.")
@options.changes_catalog
def prune_command(
    history: str | None, series: str | None, dry_run: bool, yes: bool, person: str, as_json: bool
) -> None:
    """Erase what was hard-deleted, and history and time series past an age. It cannot be undone."""
    cutoffs = moment(history, "--history"), moment(series, "--series")
    with open_local_catalog() as catalog:
        if dry_run or not yes:
            result = catalog.prune(person, *cutoffs, dry_run=True)
            if not as_json:
                _print_pruned(result, "This erases")
        if not dry_run:
            if not yes:
                confirm(may_ask=not as_json)
            result = catalog.prune(person, *cutoffs)
            if not as_json:
                _print_pruned(result, "Erased")
    if as_json:
        print_json(result)


def _print_pruned(result: Pruned, verb: str) -> None:
    say(
        f"{verb} {counted(result.erased, 'hard-deleted entity', 'hard-deleted entities')}, "
        f"{counted(result.versions, 'old version')} and "
        f"{counted(result.series_values, 'time-series value')}. "
        f"{counted(result.runs, 'more run')} can then no longer be rolled back."
    )
    if result.readers:
        names = ", ".join(result.readers)
        say(f"These readers of the change feed are left behind: {names}.", fg="yellow")
    say("A prune cannot be undone. `ingest catalog copy` makes a backup.", fg="red", bold=True)


@click.command("export")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="A file. Default: standard output."
)
@click.option(
    "--no-declared",
    is_flag=True,
    help="Leave out the types and aspects from `ingest model add`, which DataHub lacks.",
)
@click.option(
    "--curated",
    is_flag=True,
    help="Write only people's edits, as a YAML file for the yaml-enricher source.",
)
@click.option(
    "--tables",
    type=click.Choice(["parquet", "csv"]),
    help="Write the tables of `ingest sql` in this format, into the folder that -o names.",
)
@options.on_catalog
def export_command(
    output: Path | None, no_declared: bool, curated: bool, tables: FileFormat | None
) -> None:
    """Write the whole catalog as a DataHub metadata file. The same state gives the same bytes."""
    if tables:
        if curated or no_declared or output is None or str(output) == "-":
            raise click.UsageError("--tables takes -o FOLDER, and neither of the other options.")
        with open_catalog() as catalog:
            catalog.save_tables(output, tables)
        say(f"Wrote {counted(len(TABLES), 'table')} into {output}.", err=True)
        return
    if curated and no_declared:
        raise click.UsageError("--curated does not take --no-declared.")
    export = _export_curated if curated else partial(_export, no_declared=no_declared)
    if output is None or str(output) == "-":
        export(sys.stdout.buffer.write)
        sys.stdout.buffer.flush()
        return
    file = AtomicFile(output)
    try:
        export(file.write)
        file.commit()
    finally:
        file.discard()


def _export_curated(write: Callable[[bytes], object]) -> None:
    with open_catalog() as catalog:
        edits = catalog.curated()
    write(as_yaml(edits.content))
    if edits.left_out:
        say(f"The file cannot hold {counted(len(edits.left_out), 'edit')}:", err=True)
    for line in edits.left_out:
        say(f"  {line}", err=True)


def _export(write: Callable[[bytes], object], no_declared: bool) -> None:
    array, seen = JsonArrayWriter(write), set[str]()
    with open_local_catalog() as catalog, closing(catalog.export()) as records:
        types = catalog.types()
        declared = types.entities.keys() - BUILT_IN_TYPES.entities.keys()
        declared |= types.aspects.keys() - BUILT_IN_TYPES.aspects.keys()
        while chunk := [*islice(records, _RECORDS_AT_ONCE)]:
            entries = []
            for urn, record in chunk:
                own = declared and declared & {entity_type_of(urn), str(record.aspect)}
                seen |= own
                if not (own and no_declared):
                    entries.append(proposal(*loadable(urn, record)))
            array.extend(entries)
    array.finish()
    if listed := ", ".join(sorted(seen)):
        kept = "DataHub lacks these, and `--no-declared` leaves them out"
        say(f"{'Left out' if no_declared else kept}: {listed}.", err=True)


@click.group("catalog")
def catalog_command() -> None:
    """Work on a catalog as a whole."""


@catalog_command.command("copy")
@click.argument("source", metavar="SRC", shell_complete=options.any_file)
@click.argument("destination", metavar="DST", shell_complete=options.any_file)
@options.debug_option
def copy(source: str, destination: str) -> None:
    """Copy a catalog with all its history, to move it or to back it up.

    Each is a file or a postgresql:// URL. DST must be new or empty; SRC may be in use.
    """
    if not source.strip() or not destination.strip():
        raise click.UsageError("SRC and DST cannot be blank.")
    target, committing = catalog_location(destination), current_process().committing
    with LocalCatalog.open(catalog_location(source), committing, upgrade=False) as catalog:
        counts = catalog.copy_to(target)
    entities = counted(counts["entities"], "entity", "entities")
    say(f"Copied {entities} and {counted(counts['runs'], 'run')} to {target}.")
