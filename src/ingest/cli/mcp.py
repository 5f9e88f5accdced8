"""`ingest mcp`."""

import click


@click.command("mcp")
def mcp_command() -> None:
    """To come."""
    raise NotImplementedError
