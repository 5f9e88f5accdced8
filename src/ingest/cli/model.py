"""`ingest model`: declares, lists and removes entity types and aspects."""

import click

from ingest.catalog import RunResult
from ingest.cli import options
from ingest.cli.opening import open_catalog, open_local_catalog
from ingest.cli.output import print_json, say
from ingest.model.declared import FieldSpec, Model, walk_fields

_FLAGS = ("required", "searchable", "autocomplete", "title", "filter")


@click.group("model")
@options.catalog_option
def model_command() -> None:
    """Declare entity types and aspects, with no code."""


@model_command.command("add")
@click.argument("file", shell_complete=options.any_file)
@options.person_option
@options.on_catalog
def add(file: str, person: str) -> None:
    """Store what a YAML file declares, in place of earlier declarations of the same names."""
    with open_local_catalog(create=True) as catalog:
        _print_done(catalog.add_to_model(person, file))


@model_command.command("list")
@options.reads_catalog
def list_(as_json: bool) -> None:
    """List the declared types and aspects."""
    with open_catalog() as catalog:
        model = catalog.model()
    if as_json:
        print_json(model)
    else:
        _print(model)


@model_command.command("remove")
@click.argument("name")
@options.person_option
@options.on_catalog
def remove(name: str, person: str) -> None:
    """Remove a declared type or aspect that nothing stored uses."""
    with open_local_catalog() as catalog:
        _print_done(catalog.remove_from_model(person, name))


def _print_done(done: RunResult) -> None:
    say(f"{done.summary}{': done' * bool(done.run_id)}.")


def _print(model: Model) -> None:
    holders = {*model.entities, *(e for spec in model.aspects.values() for e in spec.entities)}
    for entity in sorted(holders):
        parts = model.entities[entity].key if entity in model.entities else []
        key = f"({','.join(parts)})" if len(parts) > 1 else f"<{''.join(parts)}>"
        say(f"urn:li:{entity}:{key}" if parts else f"{entity} (built in)", bold=True)
        for name, spec in model.aspects.items():
            if entity in spec.entities:
                say(f"  {name}{' (time series)' * spec.timeseries}")
                for path, field in walk_fields(spec.fields):
                    say(f"    {path}: {_described(field)}")
    if not holders:
        say("Nothing has been declared. `ingest model add FILE` does that.", err=True)


def _described(field: FieldSpec) -> str:
    kind = " | ".join(field.values or field.to) or field.type
    notes = [field.relationship, field.lineage, *(flag for flag in _FLAGS if getattr(field, flag))]
    return ", ".join(filter(None, [f"list of {kind}" if field.many else kind, *notes]))
