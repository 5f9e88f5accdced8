import click

from ingest.catalog.read.doctor import Diagnosis
from ingest.catalog.read.wording import named
from ingest.cli import options
from ingest.cli.opening import open_catalog
from ingest.cli.output import print_json, say, say_parts

_SHOWN = 20


@click.command("doctor")
@options.json_option
@options.catalog_option
@options.debug_option
def command(as_json: bool) -> None:
    """Find lineage that points at nothing, names that differ only by case, pipelines that have
    stopped, and datasets without owners or descriptions."""
    with open_catalog() as catalog:
        found = catalog.doctor()
    if as_json:
        print_json(found)
    else:
        _print(found)


def _print(found: Diagnosis) -> None:
    _heading("Lineage that points at nothing", found.dead_end_count)
    for end in found.dead_ends[:_SHOWN]:
        say_parts(f"  {end.urn}", ("  (deleted)" * end.deleted, "red"))
        say_parts(("    named by ", "dim"), ", ".join(map(named, end.referred_to_by)))
        for match in end.near_matches:
            say_parts(("    is it    ", "dim"), match)
    _heading("Names that differ only by case", len(found.case_twins))
    for first, *others in found.case_twins[:_SHOWN]:
        say_parts(f"  {first}")
        for other in others:
            say_parts(f"    {other}")
    _heading("Pipelines that have stopped", len(found.stopped))
    for stopped in found.stopped[:_SHOWN]:
        last = (
            f"last published {stopped.last_success[:10]}"
            if stopped.last_success
            else "never published"
        )
        say_parts(f"  {stopped.pipeline}: {stopped.reason}", (f"  ({last})", "dim"))
    total = found.coverage.datasets
    say(f"Datasets: {total:,}", bold=True)
    for what, count in (
        ("an owner", found.coverage.with_owners),
        ("a description", found.coverage.with_descriptions),
    ):
        if total:
            say(f"  {100 * count // total:>3}% have {what} ({count:,})")


def _heading(title: str, count: int) -> None:
    told = f"{count:,}{f', of which the first {_SHOWN}' * (count > _SHOWN)}" if count else "none"
    say_parts((f"{title}: ", "bold"), (told, "yellow" if count else "green"))
