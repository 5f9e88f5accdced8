"""What the commands that use the catalog share."""

import re
import sys
from contextlib import nullcontext
from datetime import datetime

import click

from ingest.api.errors import ConfigError
from ingest.catalog.service import Catalog
from ingest.catalog.store.database import AroundCommit, open_database
from ingest.catalog.store.location import catalog_location
from ingest.cli.options import named_catalog, named_server
from ingest.cli.output import command_line, say
from ingest.cli.process import current_process
from ingest.io import times


def open_catalog(*, create: bool = False) -> Catalog:
    """Open the catalog for a command that reads it, or makes one change and ends."""
    return _open(create, current_process().committing)


def open_service_catalog() -> Catalog:
    """Open the catalog for a command that keeps running, and commits many times."""
    return _open(True, nullcontext)


def _open(create: bool, around_commit: AroundCommit) -> Catalog:
    if url := named_server():
        from ingest.cli.remote import client_of
        from ingest.cli.served import ServedCatalog

        if (client := client_of(url)).is_ours:
            return ServedCatalog(client, around_commit)
        client.close()
    database = open_database(catalog_location(named_catalog()), create=create)
    database.around_commit = around_commit
    if database.is_empty:
        from ingest.datahub.config import default_server

        usual = not named_catalog() and default_server()
        hint = (
            f"For DataHub, add --catalog {usual['server']}" if usual else "`ingest run` creates it."
        )
        say(f"There is no catalog at {database.location} yet. {hint}", err=True)
    return Catalog(database)


def say_which(catalog: Catalog, name: str) -> str:
    """For a command whose output does not show what a plain name was taken to mean."""
    urn = catalog.resolve(name)
    if urn != name:
        say(urn, err=True, dim=True)
    return urn


def moment(text: str | None, option: str) -> int | None:
    """A date, a time, or an age such as `30d`."""
    if text is None:
        return None
    try:
        if age := re.fullmatch(
            r"-?\s*(\d+\s*[wdh][a-z]*|\d+\s*min[a-z]*)( ago)?", text.strip().lower()
        ):
            return times.moment(f"-{age[1]}", None)
        return int(datetime.fromisoformat(text.strip()).timestamp() * 1000)
    except (ValueError, OverflowError):
        raise ConfigError(
            f"{option} {text} is not a time. Write it as 2025-01-31 or 2025-01-31T09:00:00Z, or "
            "as an age such as 12h, 30d or 8w."
        ) from None


def local_time(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000).strftime("%Y-%m-%d %H:%M:%S")


def confirm(*, may_ask: bool = True) -> None:
    if not may_ask or not sys.stdin.isatty():
        raise ConfigError("Nothing was changed, as there is no terminal to ask on. Add --yes.")
    click.confirm("Go ahead?", abort=True, err=True)


def say_undo(catalog: Catalog, run_id: str, command: str = "rollback") -> None:
    say(f"Undo: {command_line(catalog.location, command, '--run-id', run_id)}")
