"""`ingest monitor`."""

import click


@click.command("monitor")
def monitor_command() -> None:
    """To come."""
    raise NotImplementedError
