"""`ingest changes`: prints the change feed, sends it to Kafka, and looks after its readers."""

import select
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Protocol

import click
import msgspec

from ingest.api.errors import PipelineBusyError, needing_extra
from ingest.catalog import PAGE, Catalog, FeedPage, LocalCatalog
from ingest.cli import options
from ingest.cli.opening import open_catalog, open_local_catalog
from ingest.cli.output import counted, print_json, print_table, say
from ingest.cli.process import current_process
from ingest.pipeline.signals import Stopped

_TOPIC = "MetadataChangeLog_Versioned_v1"
_POLL_SECONDS = 0.5
# The options that go with each way to use the command.
_FOR_READING = {"after", "follow", "limit", "reader"}
_ALLOWED = {
    "list_readers": set(),
    "forget": set(),
    "kafka": _FOR_READING | {"bootstrap", "topic", "schema_registry", "settings_file"},
}


class _Reading(NamedTuple):
    """Says which entries to read."""

    after: str | None
    follow: bool
    limit: int | None
    runs: bool
    bodies: bool


class _Outlet(Protocol):
    """Takes the pages of the feed, and keeps its reader's place."""

    cursor: str | None
    """How far the reader had come. None if it is new or has no name."""

    def take(self, page: FeedPage) -> None:
        """Pass on a page's entries, and move the reader past them."""

    def wait(self, seconds: float) -> None:
        """Let time pass until there may be more."""


@click.command("changes")
@click.option(
    "--after", metavar="CURSOR", help="That of an entry, `start` or `now`. Default: the start."
)
@click.option("--follow", is_flag=True, help="Wait for more, until SIGINT or SIGTERM.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Stop after so many entries.")
@click.option("--runs", is_flag=True, help="Add the end of each run, also of a failed one.")
@click.option("--bodies", is_flag=True, help="Add the changed aspects, before and after.")
@click.option(
    "--reader", metavar="NAME", help="Go on where this reader stopped, or move it to --after."
)
@click.option("--list-readers", is_flag=True, help="List the named readers instead.")
@click.option("--forget", metavar="NAME", help="Forget a named reader instead.")
@click.option("--kafka", is_flag=True, help="Send DataHub's change events to a Kafka topic.")
@click.option("--bootstrap", metavar="HOST:PORT", help="The brokers. Default: localhost:9092.")
@click.option("--topic", help=f"Default: {_TOPIC}.")
@click.option("--schema-registry", metavar="URL", help="Default: that of `ingest serve`.")
@click.option(
    "-c",
    "--config",
    "settings_file",
    metavar="FILE",
    shell_complete=options.any_file,
    help="A file of settings, with `kafka`.",
)
@options.reads_catalog
def changes_command(as_json: bool, **given: Any) -> None:
    """Print every committed change in order, as JSON Lines, or send them to Kafka."""
    _refuse_mixed({name for name, value in given.items() if value not in (None, False)})
    if given["list_readers"]:
        _list_readers(as_json)
    elif (name := given["forget"]) is not None:
        with open_catalog() as catalog:
            catalog.forget_reader(name)
        say(f"Forgot the reader {name}.", err=True)
    else:
        reading = _Reading(*(given[name] for name in _Reading._fields))
        try:
            if given["kafka"]:
                _send(reading._replace(bodies=True), given)
            else:
                _print(reading, given["reader"])
        except (Stopped, BrokenPipeError):
            # Nothing else ends it.
            if not reading.follow:
                raise
            current_process().stop_requiring_output()


def _refuse_mixed(given: set[str]) -> None:
    flags = {each.name: each.opts[-1] for each in click.get_current_context().command.params}
    mode = next((name for name in _ALLOWED if name in given), None)
    allowed = _ALLOWED[mode] | {mode} if mode else _FOR_READING | {"runs", "bodies"}
    for name in sorted(given - allowed):
        problem = f"does not go with {flags[mode]}" if mode else "needs --kafka"
        raise click.UsageError(f"{flags[name]} {problem}.")


def _list_readers(as_json: bool) -> None:
    with open_catalog() as catalog:
        readers = catalog.readers()
    if as_json:
        print_json(readers)
        return
    rows = [
        (each.name, f"{each.unread_runs:,}", "behind a prune" * each.behind_prune, each.cursor)
        for each in readers
    ]
    print_table(("Reader", "Unread runs", "Problem", "Cursor"), rows, "The feed has no readers.")


def _print(reading: _Reading, reader: str | None) -> None:
    with ExitStack() as stack:
        catalog = stack.enter_context(open_catalog(keeps_running=True))
        if isinstance(catalog, LocalCatalog) and (reading.follow or reader is not None):
            # A catalog that is missing or read-only is read from a copy, which never changes.
            if catalog.is_empty:
                catalog = stack.enter_context(open_local_catalog(create=True, keeps_running=True))
            catalog.require_writable()
        stack.enter_context(_alone_as(catalog, reader))
        _read(catalog, reading, _Printer(catalog, reader))


def _send(reading: _Reading, given: dict[str, Any]) -> None:
    from ingest.cli.daemons import running_with

    with needing_extra("kafka"):
        from ingest.server.kafka.publisher import Publisher

    topic = given["topic"] or _TOPIC
    reader = f"kafka:{topic}" if given["reader"] is None else given["reader"]
    with running_with(given["settings_file"]) as (settings, catalog), ExitStack() as stack:
        catalog.require_writable()
        stack.enter_context(_alone_as(catalog, reader))
        kafka = settings.kafka
        kafka.bootstrap = given["bootstrap"] or kafka.bootstrap
        kafka.schema_registry_url = given["schema_registry"] or kafka.schema_registry_url
        with Publisher(catalog, kafka, topic, reader) as publisher:
            try:
                if reading.after is not None:
                    publisher.move_to(reading.after)
                _read(catalog, reading._replace(after=None), publisher)
            finally:
                say(f"Sent {counted(publisher.sent, 'event')} to {topic}.", err=True)


@contextmanager
def _alone_as(catalog: Catalog, reader: str | None) -> Iterator[None]:
    """Keep a second process from reading under the same name, which would repeat entries.

    Through a server there is no such lock, and the later one to move the reader fails.
    """
    with ExitStack() as stack:
        if reader is not None and isinstance(catalog, LocalCatalog):
            try:
                # No pipeline's name starts so.
                stack.enter_context(catalog.database.lock(f"@feed {reader}"))
            except PipelineBusyError:
                message = f"Another process is reading the feed as {reader}."
                raise PipelineBusyError(message) from None
        yield


def _read(catalog: Catalog, reading: _Reading, outlet: _Outlet) -> None:
    after = outlet.cursor if reading.after is None else reading.after
    left = reading.limit or sys.maxsize
    while True:
        page = catalog.changes(after, min(left, PAGE), runs=reading.runs, bodies=reading.bodies)
        outlet.take(page)
        after, left = page.cursor, left - len(page.items)
        if not left or not (page.more or reading.follow):
            return
        if not page.more:
            outlet.wait(_POLL_SECONDS)


class _Printer:
    """Prints entries as JSON Lines. A signal lets it end the line, and store its reader's place."""

    def __init__(self, catalog: Catalog, reader: str | None) -> None:
        self._catalog, self._reader = catalog, reader
        self._signals = current_process().signals
        self.cursor = None if reader is None else catalog.reader_cursor(reader)

    def take(self, page: FeedPage) -> None:
        printed = self.cursor
        try:
            for entry in page.items:
                self._signals.disarm()
                click.echo(msgspec.json.encode(entry))
                printed = entry["cursor"]
                self._signals.arm()
            self._signals.disarm()
        except Stopped:
            self._advance(printed)
            raise
        self._advance(page.cursor)
        self._signals.arm()

    def wait(self, seconds: float) -> None:
        # With no events asked for, it wakes only if the other end of a pipe is closed.
        watcher = select.poll()
        watcher.register(sys.stdout, 0)
        if watcher.poll(seconds * 1000):
            raise BrokenPipeError

    def _advance(self, cursor: str | None) -> None:
        if self._reader is not None and cursor and cursor != self.cursor:
            self._catalog.advance_reader(self._reader, self.cursor, cursor)
            self.cursor = cursor
