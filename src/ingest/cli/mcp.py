"""`ingest mcp`."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import click

from ingest.api.errors import IngestError, NotFoundError, needing_extra
from ingest.catalog import Catalog, LocalCatalog
from ingest.cli import options
from ingest.cli.opening import open_catalog
from ingest.cli.output import say
from ingest.pipeline.signals import handle_stop_signals


@click.command("mcp")
@click.option(
    "--allow-edits",
    is_flag=True,
    help="Let the assistant edit descriptions, owners, tags and terms, as `assistant:NAME`.",
)
@options.person_option
@options.on_catalog
@click.pass_context
def mcp_command(ctx: click.Context, allow_edits: bool, person: str) -> None:
    """Give an assistant the catalog, by the Model Context Protocol on standard input and output.

    The assistant's program starts this command. Without --allow-edits it can only suggest edits.
    """
    with needing_extra("mcp"):
        from ingest.mcp.stdio import serve

    @contextmanager
    def opened() -> Iterator[Catalog]:
        # Calls run in threads, to which click's context does not reach by itself.
        with ctx.scope(cleanup=False), open_catalog(keeps_running=True) as catalog:
            if isinstance(catalog, LocalCatalog) and catalog.is_empty:
                raise NotFoundError(
                    f"There is no catalog at {catalog.location}. Start `ingest mcp` with "
                    "--catalog and its full path or URL, or create it with `ingest run`."
                )
            yield catalog

    # It goes on after an error, since clients show a tool's error and hide a failure to start.
    try:
        with opened() as catalog:
            say(f"Serving {catalog.location} on standard input and output.", err=True)
    except IngestError as error:
        say(str(error), err=True, fg="red")
    # An edit is one transaction, and a clean stop would wait for a line of input.
    handle_stop_signals(signal.SIG_DFL)
    asyncio.run(serve(opened, person, edits=allow_edits))
