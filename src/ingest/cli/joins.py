"""`ingest joins`."""

import click


@click.command("joins")
def joins_command() -> None:
    """To come."""
    raise NotImplementedError
