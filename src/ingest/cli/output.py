"""Prints for people and for scripts."""

import json
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ingest.catalog import Location, catalog_location, default_path, server_named
from ingest.cli.options import debugging

if TYPE_CHECKING:
    from ingest.catalog import Rows
    from ingest.model.registry import Registry
    from ingest.pipeline.report import Report

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def use_types(types: "Registry") -> None:
    """Note the types of the command's catalog, which say what part of a URN is the name."""
    click.get_current_context().meta["ingest.types"] = types


def current_types() -> "Registry":
    """Return what `use_types` was given."""
    types: Registry = click.get_current_context().meta["ingest.types"]
    return types


def say(text: str = "", *, err: bool = False, **style: Any) -> None:
    """Print text that may come from a source, so that it cannot command the terminal."""
    text = _printable(text)
    click.echo(click.style(text, **style) if style else text, err=err)


def print_json(value: Any) -> None:
    """Print a value as indented JSON in UTF-8."""
    import msgspec

    click.echo(json.dumps(msgspec.to_builtins(value), indent=2, ensure_ascii=False).encode())


def one_line(text: object, length: int = 80) -> str:
    """Return text on one line, cut to this length."""
    words = " ".join(str(text).split())
    return words if len(words) <= length else f"{words[: length - 3]}..."


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], if_empty: str = "") -> None:
    """Print rows under a header, or else `if_empty`. Nothing is cut, as ids are to be copied."""
    if not rows:
        say(if_empty, err=True)
        return
    rows = [[cell.replace("\n", " ") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        say(line.rstrip(), bold=number == 0)


def print_csv(rows: Iterable[Sequence[object]]) -> None:
    """Print rows as CSV in UTF-8. A spreadsheet shows each text, and does not evaluate it."""
    import csv
    import io

    def cell(value: object) -> str:
        is_formula = isinstance(value, str) and value.lstrip(" \n").startswith(_STARTS_A_FORMULA)
        return f"'{value}" if is_formula else _cell_text(value)

    csv.writer(text := io.StringIO()).writerows(map(cell, row) for row in rows)
    click.echo(text.getvalue().encode(errors="replace"), nl=False)


def print_rows(rows: "Rows", *, as_csv: bool, as_json: bool, if_empty: str = "No rows.") -> None:
    """Print a query's or a report's result as CSV, as a list of objects, or as a table."""
    if as_csv:
        print_csv([rows.columns, *rows.rows])
    elif as_json:
        print_json(rows.as_objects())
    else:
        print_table(rows.columns, [[*map(_cell_text, row)] for row in rows.rows], if_empty)


def _cell_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def say_parts(*parts: str | tuple[str, str]) -> None:
    """Print a line whose parts may each have a colour, or be `bold` or `dim`."""
    styled = []
    for part in parts:
        text, look = (part, "") if isinstance(part, str) else part
        text = _printable(text).replace("\n", " ")
        style: dict[str, Any] = {look: True} if look in ("bold", "dim") else {"fg": look}
        styled.append(click.style(text, **style) if look else text)
    click.echo("".join(styled))


def _printable(text: str) -> str:
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def print_error(report: "Report") -> None:
    """Print a report's error, and with `--debug` its traceback."""
    if debugging():
        say(report.traceback, err=True)
    say(f"Error: {report.error}".replace("\n", "\n       "), err=True, fg="red")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Return a number with its noun, such as `1 run` or `2,000 runs`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def command_line(catalog: Location | str, *words: str) -> str:
    """Return a command to copy, which names the catalog unless it would be found anyway."""
    if isinstance(catalog, str):
        implied = (server_named(None) or "").rstrip("/") == catalog
    else:
        # A URL is shown without its password, so the one in the environment serves better.
        lasting = catalog == default_path() or not isinstance(catalog, Path)
        implied = lasting and not server_named(None) and catalog == catalog_location(None)
    return shlex.join(["ingest", *words, *([] if implied else ["--catalog", str(catalog)])])
