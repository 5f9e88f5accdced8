"""`ingest notify`."""

import click


@click.command("notify")
def notify_command() -> None:
    """To come."""
    raise NotImplementedError
