"""`ingest plugins`, `init` and `schema`: what plugins there are, and how to write their recipes."""

import inspect
import json
import os
import re
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import click

from ingest.api.config import StatefulIngestion
from ingest.api.errors import ConfigError, did_you_mean
from ingest.api.plugins import Plugin, config_class
from ingest.cli import options
from ingest.cli.output import print_json, print_table, say
from ingest.io.files import write_error
from ingest.model import Json
from ingest.pipeline import lookup
from ingest.pipeline.bridge import kinds
from ingest.pipeline.bridge.source import BridgedSource, bridged
from ingest.pipeline.json_schema import project_schema, recipe_schema
from ingest.pipeline.project.contents import PROJECT_FILE, project_file_in
from ingest.pipeline.project.file import name_of_folder
from ingest.pipeline.recipe import STATEFUL_KEY
from ingest.pipeline.reference import Option, options_in, options_of, summary

_DATAHUB = "DataHub"
_FEW_OPTIONS = 6
"""A starter recipe lists so many options in full. Of more, it has only those to fill in."""
_LOGIN = ("username", "password")
_PLACEHOLDERS = {"integer": 1, "number": 1, "boolean": True, "allow/deny": {"allow": [".*"]}}
_ENDING = """\

# transformers:
#   - type: add_tags
#     config: {tags: [reviewed]}

sink:
  type: catalog
"""
_PROJECT = """\
# `ingest run -c FOLDER` runs the recipes in this folder, then the monitors and notifications.
project_name: NAME

# By default, every recipe in this folder. Paths start from this file.
# recipes:
#   - warehouses/*.yml
#   - {path: dbt.yml, after: [postgres]}

# catalog: catalog.db

# Options for each source that has them.
# source_defaults:
#   env: PROD

# Applied after each recipe's own.
# transformers:
#   - type: add_tags
#     config: {tags: [reviewed]}

# notifications:
#   channels:
#     team: {url: "${file:/run/secrets/slack_url}"}
"""


@click.command("plugins")
@click.argument("name", required=False, shell_complete=options.plugin_names(*lookup.BASES))
@options.json_option
@options.plugins_option
@options.debug_option
def plugins_command(name: str | None, as_json: bool, plugin_folders: tuple[Path, ...]) -> None:
    """List the plugins, or show the options of one. One-file plugins in ./plugins count too."""
    folders = [*plugin_folders, Path("plugins")]
    found = list(_describe(name, folders))
    if name and not found:
        for kind in lookup.BASES:
            lookup.refuse(kind, name.removeprefix(kinds.PREFIX))
        known = {other for kind in lookup.BASES for other in lookup.origins(kind, folders)}
        known |= kinds.TYPES - lookup.REFUSED["source"].keys()
        raise ConfigError(f"There is no plugin called `{name}`.{did_you_mean(name, known)}")
    if as_json:
        print_json(found)
    elif name:
        for plugin in found:
            _print_one(plugin)
    else:
        keys = ("kind", "name", "origin", "summary")
        print_table([key.upper() for key in keys], [[p[key] for key in keys] for p in found])


def _describe(wanted: str | None, folders: Sequence[Path]) -> Iterator[Json]:
    for kind in lookup.BASES:
        origins = lookup.origins(kind, folders)
        for name in [wanted] if wanted else sorted(origins):
            entry: Json = {"kind": kind, "name": name, "origin": origins.get(name, "import path")}
            try:
                plugin = lookup.find_plugin(kind, name, folders)
            except lookup.UnknownPluginError:
                continue
            except ConfigError as error:
                if name in origins:
                    yield entry | {"summary": f"BROKEN: {error}"}
                continue
            entry["summary"] = summary(plugin)
            if issubclass(plugin, BridgedSource):
                entry["origin"] = _DATAHUB
            if wanted:
                config = config_class(plugin)
                entry["options"] = [asdict(option) for option in _options_of(plugin)]
                entry["ignored"] = dict(config.ignored_keys)
                entry["refused"] = dict(config.refused_keys)
            yield entry
        if kind == "source" and not wanted:
            for name in lookup.datahub_types():
                if name not in origins:
                    described = summary(bridged(name))
                    yield {"kind": kind, "name": name, "origin": _DATAHUB, "summary": described}


def _options_of(plugin: type[Plugin]) -> list[Option]:
    """Return a plugin's options. Those of a DataHub source come from its environment."""
    if not issubclass(plugin, BridgedSource):
        return options_of(plugin)
    schema = plugin.options_schema()
    found = [
        Option(
            key=key,
            type=_type_in(field),
            required=key in schema.get("required", ()),
            default=field.get("default"),
            description=" ".join(field.get("description", "").split()),
        )
        for key, field in schema.get("properties", {}).items()
        if key != STATEFUL_KEY
    ]
    stateful = options_in(StatefulIngestion, f"{STATEFUL_KEY}.", set())
    return [*sorted(found, key=lambda option: not option.required), *stateful]


def _type_in(schema: Json) -> str:
    """Name the type that a JSON Schema describes, as we name those of our own options."""
    if choices := schema.get("anyOf") or schema.get("allOf"):
        return " or ".join(dict.fromkeys(_type_in(c) for c in choices if c.get("type") != "null"))
    if "$ref" in schema:
        return "allow/deny" if schema["$ref"].endswith("/AllowDenyPattern") else "section"
    name = "secret" if schema.get("format") == "password" else str(schema.get("type", "any"))
    return {"string": "text", "array": "list", "object": "map"}.get(name, name)


def _print_one(plugin: Json) -> None:
    say(f"{plugin['name']} ({plugin['kind']}, {plugin['origin']})", bold=True)
    say(f"{plugin['summary']}\n")
    for fields in plugin.get("options", ()):
        default = Option(**fields).default_text
        label = default if fields["required"] else default and f"default {default}"
        say(f"  {fields['key']} ({'; '.join(filter(None, (fields['type'], label)))})")
        if fields["description"]:
            say(textwrap.indent(textwrap.fill(fields["description"], 90), " " * 6))
    for key, label in (("ignored", "Ignored, with a warning"), ("refused", "Refused")):
        if plugin.get(key):
            say(textwrap.fill(f"{label}: {', '.join(plugin[key])}", 96))
    say()


@click.command("init")
@click.argument(
    "source_types", metavar="TYPE...", nargs=-1, shell_complete=options.plugin_names("source")
)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="A new file. Default: standard output."
)
@click.option(
    "--project",
    "folder",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Start a project in this folder: its ingest.yml, and a recipe for each TYPE.",
)
@options.plugins_option
@options.debug_option
def init_command(
    source_types: tuple[str, ...],
    output: Path | None,
    folder: Path | None,
    plugin_folders: tuple[Path, ...],
) -> None:
    """Write a starter recipe for a source, or start a project."""
    folders = [*plugin_folders, Path("plugins")]
    if folder and output:
        raise click.UsageError("Choose --project or --output.")
    if folder:
        _start_project(folder, source_types, folders)
        return
    if len(source_types) != 1:
        raise click.UsageError("Give one TYPE, or --project FOLDER with any number of them.")
    (source_type,) = source_types
    text = _starter(source_type, output.stem if output else source_type, folders) + _ENDING
    if output is None:
        click.echo(text, nl=False)
        return
    _write_new(output, text)
    say(f"Wrote {output}. Edit it, then: ingest check -c {output} --connect", err=True)


def _start_project(folder: Path, source_types: Sequence[str], folders: Sequence[Path]) -> None:
    """Write the project file, unless there is one and recipes are only to be added."""
    name, files = name_of_folder(folder), {}
    if not (source_types and project_file_in(folder)):
        files[folder / PROJECT_FILE] = _PROJECT.replace("NAME", json.dumps(name))
    for source_type in source_types:
        stem = re.sub(r"[^\w-]+", "-", source_type.removeprefix(kinds.PREFIX))
        starter = _starter(source_type, f"{name}-{stem}", [*folders, folder / "plugins"])
        files[folder / f"{stem}.yml"] = starter
    for taken in filter(os.path.lexists, files):
        raise ConfigError(f"{taken} exists already, so nothing was written.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise write_error(folder, error) from error
    for path, text in files.items():
        _write_new(path, text)
        say(f"Wrote {path}", err=True)
    check = shlex.join(["ingest", "check", "-c", str(folder), "--connect"])
    say(f"Edit the recipes in {folder} or add more, then: {check}", err=True)


def _starter(source_type: str, name: str, folders: Sequence[Path]) -> str:
    plugin = lookup.find_plugin("source", source_type, folders)
    lines = [
        *textwrap.wrap(summary(plugin), 98, initial_indent="# ", subsequent_indent="# "),
        *_example_lines(plugin),
        "# Give each recipe a name of its own: it owns what the recipe says.",
        f"pipeline_name: {json.dumps(name)}\n",
        f"source:\n  type: {source_type}\n  config:",
    ]
    every = [option for option in _options_of(plugin) if "." not in option.key]
    for option in every:
        if _is_needed(option) or option.key in _LOGIN or len(every) <= _FEW_OPTIONS:
            lines += _option_lines(option)
    lines.append(f"    # To see all options: {shlex.join(['ingest', 'plugins', source_type])}")
    return "\n".join(lines) + "\n"


def _write_new(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise ConfigError(f"{path} exists already. Name a new file.") from None
    except OSError as error:
        raise write_error(path, error) from error


def _example_lines(plugin: type[Plugin]) -> list[str]:
    """Return the rest of a source's docstring as comments, if it shows an indented example."""
    details = inspect.cleandoc(plugin.__doc__ or "").partition("\n\n")[2]
    lines = [*details.splitlines(), ""] if "\n    " in details else []
    return [f"# {line}".rstrip() for line in lines]


def _is_needed(option: Option) -> bool:
    return option.required or option.example is not None


def _option_lines(option: Option) -> Iterator[str]:
    indent = "    # "
    yield from textwrap.wrap(
        option.description, 98, initial_indent=indent, subsequent_indent=indent
    )
    needed = _is_needed(option)
    value = option.default if option.example is None else option.example
    if value is None and option.type == "secret":
        value = f"${{{option.key.upper()}}}"
    elif value is None and (needed or option.type == "allow/deny"):
        value = _PLACEHOLDERS.get(option.type, "CHANGE_ME")
    written = "" if value is None else f" {json.dumps(value)}"
    yield f"{'    ' if needed else indent}{option.key}:{written}"


@click.command("schema")
@click.option("--project", is_flag=True, help="Describe a project file, and not a recipe.")
@options.plugins_option
@options.debug_option
def schema_command(project: bool, plugin_folders: tuple[Path, ...]) -> None:
    """Print a JSON Schema of recipes, for completion in an editor."""
    schema = project_schema if project else recipe_schema
    print_json(schema([*plugin_folders, Path("plugins")]))
