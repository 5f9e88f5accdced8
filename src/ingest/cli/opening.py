"""Opens the catalog or the server that a command names, and holds what such commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime
from typing import TYPE_CHECKING, cast

import click

from ingest.api.errors import ConfigError, LocalOnlyError
from ingest.catalog import Catalog, Found, LocalCatalog
from ingest.cli.options import named_catalog
from ingest.cli.output import command_line, say, use_types
from ingest.cli.process import current_process
from ingest.io.moments import moment as moment
from ingest.opening import connect_if, open_service

if TYPE_CHECKING:
    from ingest.datahub.server import DataHubServer


@contextmanager
def open_catalog(*, create: bool = False, keeps_running: bool = False) -> Iterator[Catalog]:
    """Open the catalog that the command names, directly or through its server.

    One that `keeps_running` commits many times, so no commit decides its exit code.
    """
    catalog = _open(create, keeps_running)
    with catalog:
        use_types(catalog.model().registry())
        yield catalog


def open_local_catalog(*, create: bool = False, keeps_running: bool = False) -> LocalCatalog:
    """Open the catalog for a command that cannot work through a server."""
    if client := connect_if(named_catalog(), ours=True):
        client.close()
        raise LocalOnlyError("This needs the catalog's file or database, and not its server.")
    return cast(LocalCatalog, _open(create, keeps_running))


def datahub_server(**unsupported: object) -> "DataHubServer | None":
    """Return the DataHub that the command names, if it does. It lacks the `unsupported` options."""
    if not (client := connect_if(named_catalog(), ours=False)):
        return None
    from ingest.datahub.server import DataHubServer

    click.get_current_context().call_on_close(client.close)
    for name in (name for name, value in unsupported.items() if value):
        raise ConfigError(f"A DataHub server has nothing like --{name.replace('_', '-')}.")
    return DataHubServer(client)


def _open(create: bool, keeps_running: bool) -> Catalog:
    around_commit = nullcontext if keeps_running else current_process().committing
    catalog = open_service(named_catalog(), around_commit, create=create)
    if isinstance(catalog, LocalCatalog) and catalog.is_empty:
        from ingest.datahub.config import default_server

        usual = not named_catalog() and default_server()
        hint = (
            f"For DataHub, add --catalog {usual['server']}" if usual else "`ingest run` creates it."
        )
        say(f"There is no catalog at {catalog.location} yet. {hint}", err=True)
    return catalog


def say_which(catalog: Catalog, name: str) -> str:
    """Return the URN that a name means, and print it for a command whose output would not."""
    found = say_if_renamed(catalog, name)
    if found.urn != name and not found.renamed_from:
        say(found.urn, err=True, dim=True)
    return found.urn


def say_if_renamed(catalog: Catalog, name: str, column: str | None = None) -> Found:
    """Return what a name and a column's name mean, and say so if either is an old one."""
    found = catalog.look_up(name, column)
    if found.renamed_from:
        say(f"{name} has been renamed to {found.urn}", err=True, fg="yellow")
    if found.column_renamed_from:
        say(f"The column {column} has been renamed to {found.column}", err=True, fg="yellow")
    return found


def local_time(milliseconds: int) -> str:
    """Format a time in this machine's zone."""
    return datetime.fromtimestamp(milliseconds / 1000).strftime("%Y-%m-%d %H:%M:%S")


def confirm(*, may_ask: bool = True) -> None:
    """Ask whether to go ahead, and end the command unless the answer is yes."""
    if not may_ask or not sys.stdin.isatty():
        raise ConfigError("Nothing was changed, as there is no terminal to ask on. Add --yes.")
    click.confirm("Go ahead?", abort=True, err=True)


def say_undo(catalog: Catalog, run_id: str, command: str = "rollback") -> None:
    """Print the command that undoes what was just done."""
    say(f"Undo: {command_line(catalog.location, command, '--run-id', run_id)}")
