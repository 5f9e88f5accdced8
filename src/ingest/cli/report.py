"""`ingest report`."""

import click


@click.command("report")
def report_command() -> None:
    """To come."""
    raise NotImplementedError
