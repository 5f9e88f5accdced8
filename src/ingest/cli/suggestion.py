"""`ingest suggestion`: the edits that people have proposed with `ingest edit --suggest`."""

from typing import get_args

import click

from ingest.catalog import Decision, Suggestion, SuggestionState
from ingest.cli import options
from ingest.cli.opening import local_time, open_catalog, say_undo
from ingest.cli.output import print_json, print_table, say
from ingest.io.times import milliseconds

_id_argument = click.argument("id")


@click.group("suggestion")
@options.catalog_option
def suggestion_command() -> None:
    """List, accept and decline suggested edits. `ingest edit --suggest` makes one."""


@suggestion_command.command("list")
@click.argument("name", required=False)
@click.option("--state", type=click.Choice(get_args(SuggestionState)), default="open")
@click.option("--offset", type=click.IntRange(0), default=0, help="How many to skip.")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@options.reads_catalog
def list_(name: str | None, state: SuggestionState, offset: int, limit: int, as_json: bool) -> None:
    """List the open suggestions, or those for the asset NAME, newest first."""
    with open_catalog() as catalog:
        found = catalog.suggestions(name, state, offset, limit)
    if as_json:
        print_json(found.items)
    else:
        rows = [
            [each.id, _time(each), each.by, "stale" if each.is_stale else each.state, each.summary]
            for each in found.items
        ]
        print_table(["ID", "TIME", "BY", "STATE", "SUGGESTION"], rows, f"No suggestion is {state}.")
    if (end := offset + len(found.items)) < found.total:
        say(f"{found.total - end:,} more follow; add --offset {end}.", err=True)


@suggestion_command.command("show")
@_id_argument
@options.reads_catalog
def show(id: str, as_json: bool) -> None:
    """Show what a suggestion would change."""
    with open_catalog() as catalog:
        found = catalog.suggestion(id)
    if as_json:
        print_json(found)
        return
    say(found.summary, bold=True)
    say(f"Suggested by {found.by}, {_time(found)}. {found.reason}".strip())
    for each in found.differences:
        for sign, value, colour in (("-", each.before, "red"), ("+", each.after, "green")):
            if value is not None:
                say(f"{sign} {' '.join(filter(None, [each.kind, each.name, value]))}", fg=colour)
    for note in found.notes:
        say(note, fg="yellow")
    if found.state != "open":
        say(f"{found.state.capitalize()} by {found.decided_by}. {found.decision_reason}".strip())
    elif found.problem:
        say(f"It cannot be accepted now. {found.problem}", fg="red")
    elif found.is_stale:
        say("That has changed since it was suggested; above is the present text.", fg="yellow")
        say(f"To accept it all the same, add --seen {found.fingerprint}")


@suggestion_command.command("accept")
@_id_argument
@click.option("--reason", default="", metavar="TEXT", help="A word to whoever suggested it.")
@click.option("--seen", metavar="FINGERPRINT", help="For a stale one: what `show` has printed.")
@options.person_option
@options.reads_catalog
def accept(id: str, reason: str, seen: str | None, person: str, as_json: bool) -> None:
    """Make the suggested edit, as a run that names both of you."""
    _decide(person, Decision(id, "accepted", reason, seen), as_json)


@suggestion_command.command("decline")
@_id_argument
@click.option("--reason", required=True, metavar="TEXT", help="For whoever suggested it.")
@options.person_option
@options.reads_catalog
def decline(id: str, reason: str, person: str, as_json: bool) -> None:
    """Turn a suggestion down."""
    _decide(person, Decision(id, "declined", reason), as_json)


@suggestion_command.command("withdraw")
@_id_argument
@options.person_option
@options.reads_catalog
def withdraw(id: str, person: str, as_json: bool) -> None:
    """Take back a suggestion of your own."""
    _decide(person, Decision(id, "withdrawn"), as_json)


def print_made(made: Suggestion, as_json: bool) -> None:
    """Print the suggestion that a person has just made."""
    for note in made.notes:
        say(note, err=True, fg="yellow")
    if as_json:
        print_json(made)
    else:
        say(f"Suggested: {made.summary}.")
        say(f"Its id is {made.id}. An owner of the asset or an admin can accept it.")


def _time(suggestion: Suggestion) -> str:
    return local_time(milliseconds(suggestion.created_at))


def _decide(person: str, decision: Decision, as_json: bool) -> None:
    with open_catalog() as catalog:
        done = catalog.decide(person, decision)
    if as_json:
        print_json({"run_id": done.run_id, "summary": done.summary})
    else:
        say(f"{done.summary}.")
        say_undo(catalog, str(done.run_id))
