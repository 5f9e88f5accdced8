import json
import textwrap
from collections.abc import Iterator
from pathlib import Path

import click

from ingest.api.errors import ConfigError
from ingest.cli import options
from ingest.cli.output import say
from ingest.io.files import write_error
from ingest.pipeline.lookup import find_plugin
from ingest.pipeline.reference import Option, options_of, summary

_PLACEHOLDERS = {"integer": 1, "number": 1, "boolean": True, "allow/deny": {"allow": [".*"]}}
_ENDING = """\

# transformers:
#   - type: add_tags
#     config: {tags: [reviewed]}

sink:
  type: catalog
"""


@click.command("init")
@click.argument("source_type", metavar="TYPE", shell_complete=options.plugin_names("source"))
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="A new file. Default: standard output."
)
@options.plugins_option
@options.debug_option
def command(source_type: str, output: Path | None, plugin_folders: tuple[Path, ...]) -> None:
    """Write a starter recipe for a source."""
    plugin = find_plugin("source", source_type, [*plugin_folders, Path("plugins")])
    lines = [
        *textwrap.wrap(summary(plugin), 98, initial_indent="# ", subsequent_indent="# "),
        "# Give each recipe a name of its own: it owns what the recipe says.",
        f"pipeline_name: {json.dumps(output.stem if output else source_type)}\n",
        f"source:\n  type: {source_type}\n  config:",
        *(
            line
            for option in options_of(plugin)
            if "." not in option.key
            for line in _lines(option)
        ),
    ]
    text = "\n".join(lines) + "\n" + _ENDING
    if output is None:
        click.echo(text, nl=False)
        return
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise ConfigError(f"{output} exists already. Name a new file.") from None
    except OSError as error:
        raise write_error(output, error) from error
    say(f"Wrote {output}. Edit it, then: ingest check -c {output} --connect", err=True)


def _lines(option: Option) -> Iterator[str]:
    indent = "    # "
    yield from textwrap.wrap(
        option.description, 98, initial_indent=indent, subsequent_indent=indent
    )
    needed = option.required or option.example is not None
    value = option.default if option.example is None else option.example
    if value is None and option.type == "secret":
        value = f"${{{option.key.upper()}}}"
    elif value is None and (needed or option.type == "allow/deny"):
        value = _PLACEHOLDERS.get(option.type, "CHANGE_ME")
    written = "" if value is None else f" {json.dumps(value)}"
    yield f"{'    ' if needed else indent}{option.key}:{written}"
