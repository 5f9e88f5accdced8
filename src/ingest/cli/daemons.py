"""`ingest serve` and `ingest consume`: the commands that keep running."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import click

from ingest.api.errors import IngestError, needing_extra
from ingest.catalog import LocalCatalog
from ingest.cli import options
from ingest.cli.opening import open_local_catalog
from ingest.cli.options import any_file
from ingest.cli.output import counted, say
from ingest.cli.process import current_process
from ingest.pipeline.report import EXIT_PARTIAL
from ingest.pipeline.signals import handle_stop_signals
from ingest.server.errors import log_to_standard_error
from ingest.server.settings import Settings, load_settings

_settings_option = click.option(
    "-c",
    "--config",
    "settings_file",
    metavar="FILE",
    shell_complete=any_file,
    help="A file of settings.",
)

_MAX_WORKERS = 8
_TOPIC = "MetadataChangeProposal_v1"
_QUEUE_SECONDS = 5


@contextmanager
def running_with(settings_file: str | None) -> Iterator[tuple[Settings, LocalCatalog]]:
    """Give the settings and the catalog, and keep their secrets out of the log and of errors."""
    settings = load_settings(settings_file)
    redact = log_to_standard_error(settings)
    try:
        with open_local_catalog(create=True, keeps_running=True) as catalog:
            yield settings, catalog
    except IngestError as error:
        error.args = (redact(str(error)),)
        raise


@click.command("serve")
@click.option("--host", default="127.0.0.1", help="Default: 127.0.0.1. Any other needs tokens.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, help="Default: 8080.")
@click.option(
    "--workers",
    type=click.IntRange(0, 256),
    help=f"Processes for reads. Default: one for each core, 2 to {_MAX_WORKERS}. "
    "With 0, one process does all.",
)
@click.option(
    "--auth",
    type=click.Choice(["auto", "tokens", "none"]),
    default="auto",
    help="Who gets in while the catalog has no token. auto, the default: your own programs on "
    "this machine, as admins. tokens: nobody. none: any program on this machine.",
)
@click.option("--access-log", is_flag=True, help="Log each request.")
@_settings_option
@options.on_catalog
def serve_command(
    host: str,
    port: int,
    workers: int | None,
    auth: Literal["auto", "tokens", "none"],
    access_log: bool,
    settings_file: str | None,
) -> None:
    """Serve the web portal, REST, GraphQL, MCP and OpenLineage, until SIGINT or SIGTERM."""
    with needing_extra("server"):
        from ingest.server.listen import Server

    if workers is None:
        workers = min(max(os.cpu_count() or 1, 2), _MAX_WORKERS)
    with running_with(settings_file) as (settings, catalog):
        server = Server(catalog, settings, host, port, workers, auth=auth, access_log=access_log)

        def announce() -> None:
            say(f"Serving {catalog.location} at {server.url}", err=True, bold=True)
            if server.authenticator.admits_anonymous():
                who = "your programs" if auth == "auto" else "any program"
                say(f"It has no tokens, so {who} on this machine may use it.", err=True)
            elif not settings.oidc and not catalog.has_tokens():
                say("Nobody can get in yet: ingest token create NAME --role admin", err=True)

        server.on_ready = announce
        server.stop_on_signals()
        server.run_until_stopped()


@click.command("consume")
@click.option("--bootstrap", metavar="HOST:PORT", help="The brokers. Default: localhost:9092.")
@click.option("--topic", default=_TOPIC, help=f"Default: {_TOPIC}.")
@click.option("--group", default="ingest", help="Its members share the topic. Default: ingest.")
@click.option(
    "--dead-letter-topic", help="For bad messages. Default: the topic's name and `.dead`."
)
@click.option(
    "--schema-registry", metavar="URL", help="Needed unless producers use that of `ingest serve`."
)
@click.option(
    "--once", is_flag=True, help="Stop at the end of the topic; with 3 after bad messages."
)
@_settings_option
@options.on_catalog
@click.pass_context
def consume_command(
    ctx: click.Context,
    bootstrap: str | None,
    topic: str,
    group: str,
    dead_letter_topic: str | None,
    schema_registry: str | None,
    once: bool,
    settings_file: str | None,
) -> None:
    """Apply proposals from a Kafka topic to the catalog, until SIGINT or SIGTERM."""
    with needing_extra("kafka"):
        from ingest.server.kafka.consumer import Member, Subscription

    if dead_letter_topic == topic:
        raise click.UsageError("The dead-letter topic must be another one.")
    subscription = Subscription(topic, group, dead_letter_topic or f"{topic}.dead")
    with running_with(settings_file) as (settings, catalog):
        catalog.require_writable()
        kafka = settings.kafka
        kafka.bootstrap = bootstrap or kafka.bootstrap
        kafka.schema_registry_url = schema_registry or kafka.schema_registry_url
        # It tries again for as long as it takes, and in between it can stop.
        catalog.set_patience(_QUEUE_SECONDS)
        member = Member(catalog, kafka, subscription)
        handle_stop_signals(lambda *_: member.stop.set())
        current_process().stop_requiring_output()
        say(f"Applying {topic} at {kafka.bootstrap} to {catalog.location}", err=True)
        member.run(until_caught_up=once)
    applied, repeated, dead = member.counts
    say(
        f"Applied {counted(applied, 'message')}, passed over {repeated:,} that it had already, "
        f"and sent {dead:,} to {subscription.dead_letters}."
    )
    if member.dropped:
        say(
            f"The catalog lacks up to {counted(member.dropped, 'message')} that the broker had "
            "dropped already. Run their producers again.",
            err=True,
            fg="red",
        )
    ctx.exit(EXIT_PARTIAL if member.dropped or (once and dead) else 0)
