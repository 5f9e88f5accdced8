"""`ingest status`."""

import click


@click.command("status")
def status_command() -> None:
    """To come."""
    raise NotImplementedError
