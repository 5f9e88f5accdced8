"""`ingest notify`: sends a project's notifications."""

from contextlib import suppress
from functools import partial

import click
import msgspec

from ingest.api.errors import ConfigError, did_you_mean
from ingest.catalog import Catalog
from ingest.cli import options
from ingest.cli.opening import open_catalog
from ingest.cli.output import counted, print_json, say
from ingest.config.redaction import Redactor
from ingest.notify import sending
from ingest.notify.channels import Channels, as_printed
from ingest.notify.collecting import Collector
from ingest.notify.settings import NotificationSettings
from ingest.pipeline.project.settings import load_settings
from ingest.pipeline.report import EXIT_PARTIAL
from ingest.pipeline.signals import Stopped


@click.command("notify")
@click.option(
    "-c",
    "--config",
    "location",
    metavar="PROJECT",
    required=True,
    shell_complete=options.any_file,
    help="A project's file or folder.",
)
@click.option("-n", "--dry-run", is_flag=True, help="Print the messages, and send nothing.")
@click.option(
    "--test",
    "tested",
    metavar="[CHANNEL]",
    multiple=True,
    is_flag=False,
    flag_value="*",
    help="Only send a test message, to this channel or else to all.",
)
@click.option("--follow", is_flag=True, help="Keep running, and send messages as things happen.")
@options.reads_catalog
def notify_command(
    location: str, dry_run: bool, tested: tuple[str, ...], follow: bool, as_json: bool
) -> None:
    """Tell of the problems that began or ended since the last call, and send what still waits.

    It exits with 3 if a message could not be sent. That one waits for the next call.
    """
    if dry_run + bool(tested) + follow > 1:
        raise click.UsageError("Give one of --dry-run, --test and --follow.")
    project = load_settings(location, Redactor())
    if not (settings := project.notifications) or not settings.channels:
        raise ConfigError(f"The project {project.name} has no `channels` under `notifications`.")
    show = partial(say, err=as_json)
    if tested:
        _finish(sending.send_test(project.name, settings, _named(tested, settings), show), as_json)
        return
    options.default_catalog(project.catalog)
    with open_catalog(create=follow, keeps_running=True) as catalog:
        if dry_run:
            _preview(catalog, project.name, settings, as_json)
        elif follow:
            with suppress(Stopped):
                _follow(catalog, project.name, settings, as_json)
        else:
            _finish(sending.notify(catalog, project.name, settings, show), as_json)


def _named(names: tuple[str, ...], settings: NotificationSettings) -> list[str]:
    if "*" in names:
        return [*settings.channels]
    for name in (name for name in names if name not in settings.channels):
        hint = did_you_mean(name, settings.channels)
        raise ConfigError(f"--test takes one of {', '.join(settings.channels)}.{hint}")
    return [*names]


def _preview(catalog: Catalog, project: str, settings: NotificationSettings, as_json: bool) -> None:
    collector, channels = Collector(catalog, project, settings), Channels(project, settings, say)
    messages = collector.preview()
    _print_troubles(sending.Notified(warnings=collector.warnings))
    texts = [(message, channels.text_of([message])) for message in messages]
    if as_json:
        print_json(
            [
                {"recipient": m.recipient.name, "title": text.title, "text": text.body()}
                | {"problem": m.problem, "error": m.error}
                for m, text in texts
            ]
        )
        return
    for message, text in texts:
        say(as_printed(message.recipient.name, text))
    say(f"{counted(len(messages), 'message')} to send.", bold=True)


def _follow(catalog: Catalog, project: str, settings: NotificationSettings, as_json: bool) -> None:
    last_errors: list[str] = []
    for result in sending.follow(catalog, project, settings, partial(say, err=as_json)):
        is_new = result.sent or result.warnings or result.errors not in ([], last_errors)
        last_errors = result.errors
        if is_new and as_json:
            click.echo(msgspec.json.encode(result))
        elif is_new:
            _print_result(result)


def _finish(result: sending.Notified, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        _print_result(result)
    if result.errors:
        click.get_current_context().exit(EXIT_PARTIAL)


def _print_result(result: sending.Notified) -> None:
    for line in result.sent:
        say(f"Sent to {line}")
    _print_troubles(result)
    waiting = f", {result.waiting:,} waiting" if result.waiting else ""
    say(f"{counted(len(result.sent), 'message')} sent{waiting}.", bold=True)


def _print_troubles(result: sending.Notified) -> None:
    for warning in result.warnings:
        say(warning, err=True, fg="yellow")
    for error in result.errors:
        say(error, err=True, fg="red")
