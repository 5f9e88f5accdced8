"""`ingest sql`."""

import click


@click.command("sql")
def sql_command() -> None:
    """To come."""
    raise NotImplementedError
