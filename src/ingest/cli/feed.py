"""`ingest changes`."""

import click


@click.command("changes")
def changes_command() -> None:
    """To come."""
    raise NotImplementedError
