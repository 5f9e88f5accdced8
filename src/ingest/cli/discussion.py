"""`ingest thread` and `ingest follow`: discusses assets, and follows them."""

import sys

import click

from ingest.catalog import Posted, Thread, ThreadFilter, place_of
from ingest.cli import options
from ingest.cli.opening import local_time, open_catalog
from ingest.cli.output import one_line, print_json, print_table, say
from ingest.io.times import milliseconds


def _text(ctx: click.Context, parameter: click.Parameter, typed: str | None) -> str:
    return sys.stdin.read() if typed == "-" else typed or ""


_text_argument = click.argument("text", callback=_text)
_column_option = click.option("--column", help="A column of the asset.")


@click.group("thread")
@options.catalog_option
def thread_command() -> None:
    """Read and write the threads on assets and columns.

    TEXT is Markdown with @mentions, or - for standard input.
    """


@thread_command.command("list")
@click.argument("name", metavar="[URN]", required=False)
@_column_option
@click.option(
    "--state",
    type=click.Choice(["open", "resolved", "all"], case_sensitive=False),
    default="open",
    help="Default: open.",
)
@click.option("--with", "person", help="Only those that this person wrote in or is mentioned in.")
@click.option("--words", default="", help="Only those whose comments have these words.")
@options.limit_option(50)
@options.reads_catalog
def list_(
    name: str | None,
    column: str | None,
    state: str,
    person: str | None,
    words: str,
    limit: int,
    as_json: bool,
) -> None:
    """List threads, newest first: all, or those on one asset."""
    wanted = ThreadFilter(
        subject=name,
        column=column,
        state="open" if state == "open" else "resolved" if state == "resolved" else None,
        person=person,
        words=words,
    )
    with open_catalog() as catalog:
        found = catalog.threads(wanted, 0, limit)
    if as_json:
        print_json(found.threads)
    else:
        rows = [
            [t.id, t.state, place_of(t), t.author, str(len(t.comments)), one_line(t.title, 60)]
            for t in found.threads
        ]
        print_table(["ID", "STATE", "ON", "BY", "COMMENTS", "TEXT"], rows, "No such threads.")
    if more := found.total - len(found.threads):
        say(f"And {more:,} more. Raise --limit to see them.", err=True)


@thread_command.command("show")
@click.argument("id")
@options.reads_catalog
def show(id: str, as_json: bool) -> None:
    """Print a thread's comments, each with its id."""
    with open_catalog() as catalog:
        thread = catalog.thread(id)
    if as_json:
        print_json(thread)
    else:
        _print_thread(thread)


@thread_command.command("start")
@click.argument("name", metavar="URN")
@_text_argument
@_column_option
@options.person_option
@options.on_catalog
def start(name: str, text: str, column: str | None, person: str) -> None:
    """Start a thread on an asset or a column, and print its id."""
    with open_catalog() as catalog:
        done = catalog.start_thread(person, name, text, column)
    _report(done, done.thread)


@thread_command.command("reply")
@click.argument("id")
@_text_argument
@options.person_option
@options.on_catalog
def reply(id: str, text: str, person: str) -> None:
    """Add a comment to a thread, and print the comment's id."""
    with open_catalog() as catalog:
        done = catalog.reply(person, id, text)
    _report(done, done.comment)


@thread_command.command("resolve")
@click.argument("id")
@click.argument("text", required=False, callback=_text)
@click.option("--reopen", is_flag=True, help="Open a resolved one again.")
@options.person_option
@options.on_catalog
def resolve(id: str, text: str, reopen: bool, person: str) -> None:
    """Resolve a thread, with a last comment if there is TEXT."""
    with open_catalog() as catalog:
        _report(catalog.resolve_thread(person, id, text, resolved=not reopen))


@thread_command.command("edit")
@click.argument("id", metavar="COMMENT")
@_text_argument
@options.person_option
@options.on_catalog
def edit(id: str, text: str, person: str) -> None:
    """Change a comment. Through a server, only its author or an admin may."""
    with open_catalog() as catalog:
        _report(catalog.change_comment(person, id, text, None, is_admin=True))


@thread_command.command("delete")
@click.argument("id", metavar="COMMENT")
@options.person_option
@options.on_catalog
def delete(id: str, person: str) -> None:
    """Delete a comment. `ingest prune` then erases it for good."""
    with open_catalog() as catalog:
        _report(catalog.delete_comment(person, id, is_admin=True))


@click.command("follow")
@click.argument("name", metavar="[URN]", required=False)
@click.option("--stop", is_flag=True, help="No longer follow it.")
@options.person_option
@options.reads_catalog
def follow_command(name: str | None, stop: bool, person: str, as_json: bool) -> None:
    """Follow an asset, to hear of its problems and threads. Without one, list what you follow."""
    if stop and name is None:
        raise click.UsageError("--stop needs the asset's name.")
    with open_catalog() as catalog:
        done = None if name is None else catalog.follow(person, name, following=not stop)
        cards = catalog.followed(person)
    if as_json:
        print_json(cards)
    elif done:
        say(f"{done.summary}.")
    else:
        rows = [[card.name, card.urn] for card in cards]
        print_table(["NAME", "URN"], rows, "You follow nothing. `ingest follow NAME` starts to.")


def _print_thread(thread: Thread) -> None:
    by = f" by {thread.changed_by}" if thread.state == "resolved" else ""
    say(f"On {place_of(thread)}, {thread.state}{by}", bold=True)
    if thread.suggestion is not None:
        say(f"{thread.author} suggests: {thread.title}")
    for comment in thread.comments:
        edited = f", edited by {comment.edited_by}" if comment.edited_by else ""
        time = local_time(milliseconds(comment.created_at))
        say(f"\n{comment.author}, {time}{edited} ({comment.id})", bold=True)
        for line in comment.text.splitlines():
            say(f"  {line}")


def _report(done: Posted, id: str | None = None) -> None:
    """Say what was done. A new id stands alone on standard output, for a script to take."""
    say(f"{done.summary}.", err=bool(id))
    for note in done.notes:
        say(note, err=True, fg="yellow")
    if id:
        say(id)
