import os

import click

from ingest.api.errors import needing_extra
from ingest.cli import options
from ingest.cli.opening import open_service_catalog
from ingest.cli.output import say
from ingest.cli.service import running_with, settings_option

_MAX_WORKERS = 8


@click.command("serve")
@click.option("--host", default="127.0.0.1", help="Default: 127.0.0.1. Any other needs tokens.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, help="Default: 8080.")
@click.option(
    "--workers",
    type=click.IntRange(0, 256),
    help=f"Processes for reads. Default: one for each core, 2 to {_MAX_WORKERS}. "
    "With 0, one process does all.",
)
@click.option("--access-log", is_flag=True, help="Log each request.")
@settings_option
@options.catalog_option
@options.debug_option
def command(
    host: str, port: int, workers: int | None, access_log: bool, settings_file: str | None
) -> None:
    """Serve the web portal, REST, GraphQL and OpenLineage, until SIGINT or SIGTERM."""
    with needing_extra("server"):
        from ingest.server.listen import Server

    if workers is None:
        workers = min(max(os.cpu_count() or 1, 2), _MAX_WORKERS)
    with running_with(settings_file) as settings, open_service_catalog() as catalog:
        server = Server(catalog.database, settings, host, port, workers, access_log=access_log)

        def announce() -> None:
            say(f"Serving {catalog.database.location} at {server.url}", err=True, bold=True)
            if not server.asks_for_tokens:
                say("It has no tokens, so any program on this machine may use it.", err=True)

        server.on_ready = announce
        server.stop_on_signals()
        server.run_until_stopped()
