"""`ingest describe`."""

import click


@click.command("describe")
def describe_command() -> None:
    """To come."""
    raise NotImplementedError
