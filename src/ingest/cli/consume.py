import click

from ingest.api.errors import needing_extra
from ingest.cli import options
from ingest.cli.opening import open_service_catalog
from ingest.cli.output import counted, say
from ingest.cli.process import current_process
from ingest.cli.service import running_with, settings_option
from ingest.pipeline.report import EXIT_PARTIAL
from ingest.pipeline.signals import handle_stop_signals

_TOPIC = "MetadataChangeProposal_v1"
_QUEUE_SECONDS = 5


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
@settings_option
@options.catalog_option
@options.debug_option
@click.pass_context
def command(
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
    with running_with(settings_file) as settings, open_service_catalog() as catalog:
        catalog.database.require_writable()
        kafka = settings.kafka
        kafka.bootstrap = bootstrap or kafka.bootstrap
        kafka.schema_registry_url = schema_registry or kafka.schema_registry_url
        # It tries again for as long as it takes, and in between it can stop.
        catalog.database.patience = _QUEUE_SECONDS
        member = Member(catalog.database, kafka, subscription)
        handle_stop_signals(lambda *_: member.stop.set())
        current_process().stop_requiring_output()
        say(f"Applying {topic} at {kafka.bootstrap} to {catalog.database.location}", err=True)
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
