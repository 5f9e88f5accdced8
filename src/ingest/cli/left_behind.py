"""Prints curation that is left on something gone, with what to do about it."""

import shlex

from ingest.catalog import LeftBehind, Location
from ingest.cli.changes import name_of
from ingest.cli.output import command_line, one_line, say_parts


def print_left_behind(left: LeftBehind, catalog: Location) -> None:
    """Print one entity or column, its curation, and the commands that carry it over or drop it."""
    if left.column:
        place = f"{name_of(left.urn)}: "
        move = [left.urn, "--column", "{}:NEW".format(left.column.replace(":", "\\:"))]
        edit = command_line(catalog, "edit", left.urn, "--column", left.column)
        drop = f"{edit} --remove-tag TAG (or the like), or delete it in its source"
    else:
        place, move = left.urn, [left.urn, "NEW"]
        drop = command_line(catalog, "delete", "--hard", left.urn)
    move = shlex.split(left.move)[2:] if left.move else move
    say_parts(f"  {place}", (left.column or "", "yellow"))
    say_parts(("    has        ", "dim"), one_line(", ".join(left.curation), 300))
    say_parts(("    if renamed ", "dim"), command_line(catalog, "move", *move))
    say_parts(("    to drop it ", "dim"), drop)
