"""`ingest pipeline`: the writers, and their upkeep."""

from collections.abc import Callable
from functools import partial

import click

from ingest.catalog import Catalog, Pipeline, RunResult, count_changes
from ingest.cli import options
from ingest.cli.changes import print_changes
from ingest.cli.opening import confirm, local_time, open_catalog, say_undo
from ingest.cli.output import print_json, print_table, say
from ingest.cli.summary import change_counts
from ingest.io.times import milliseconds

_ENTITIES_SHOWN = 20


@click.group("pipeline")
@options.catalog_option
def pipeline_command() -> None:
    """List, rename and retire pipelines."""


@pipeline_command.command("list")
@options.reads_catalog
def list_(as_json: bool) -> None:
    """List the pipelines, with the systems that they read and how many entities they hold."""
    with open_catalog() as catalog:
        found = catalog.pipelines()
    if as_json:
        print_json(found)
    else:
        header = ["PIPELINE", "STATUS", "LAST RUN", "ENTITIES", "SYSTEM ID", "SYSTEM"]
        print_table(header, [row for each in found for row in _rows(each)], "No pipelines.")


@pipeline_command.command("rename")
@click.argument("old")
@click.argument("new")
@options.changes_catalog
def rename(old: str, new: str, person: str, **how: bool) -> None:
    """Hand all that OLD has said, and its state, to NEW. `rollback` undoes it.

    NEW may have run already. It asks first only if an entity would change.
    """
    with open_catalog() as catalog:
        act = partial(catalog.rename_pipeline, person, old, new)
        _carry_out(catalog, act, **how)
    if not (how["dry_run"] or how["as_json"]):
        say(f"The recipe must run as {new} from now on: see that its `pipeline_name` says so.")


@pipeline_command.command("retire")
@click.argument("name")
@click.option("--system", metavar="ID", help="Only what it listed from this one of its systems.")
@options.changes_catalog
def retire(name: str, system: str | None, person: str, **how: bool) -> None:
    """Withdraw all that a pipeline has said. `rollback` undoes it.

    What only this pipeline lists is soft-deleted. It asks first if an entity would change.
    """
    with open_catalog() as catalog:
        act = partial(catalog.retire_pipeline, person, name, system)
        _carry_out(catalog, act, **how)


def _rows(pipeline: Pipeline) -> list[list[str]]:
    """Return a row for each system, of which only the first names the pipeline."""
    status = f"renamed to {pipeline.renamed_to}" if pipeline.renamed_to else pipeline.status
    last = local_time(milliseconds(pipeline.last_run)) if pipeline.last_run else "-"
    systems = [[f"{s.entities:,}", s.id, s.name or "-"] for s in pipeline.systems]
    first, *others = systems or [["0", "-", "-"]]
    return [[pipeline.pipeline, status, last, *first], *(["", "", "", *row] for row in others)]


def _carry_out(
    catalog: Catalog, act: Callable[..., RunResult], *, dry_run: bool, yes: bool, as_json: bool
) -> None:
    done = act(dry_run=dry_run or not yes)
    if not as_json:
        print_changes(done.changes, None if dry_run else _ENTITIES_SHOWN)
        say(f"{done.summary}: {change_counts(count_changes(done.changes))}", bold=True)
    if not (dry_run or yes):
        if done.changes:
            confirm(may_ask=not as_json)
        done = act(dry_run=False)
    if as_json:
        entities = [change.as_json() for change in done.changes]
        facts = {"run_id": done.run_id, "dry_run": dry_run, "changes": count_changes(done.changes)}
        print_json(facts | {"entities": entities})
    elif done.run_id:
        say_undo(catalog, done.run_id)
