"""`ingest token`: creates, lists and revokes the server's tokens, and gives them pipelines."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from ingest.api.errors import ConfigError
from ingest.catalog import ROLES, LocalCatalog, Role, Token, iso_time
from ingest.cli import options
from ingest.cli.opening import local_time, open_local_catalog
from ingest.cli.output import print_json, print_table, say

_F = TypeVar("_F", bound=Callable[..., Any])
_TO_GIVE = "A pipeline that it may write as, or a pattern such as 'sales-*'. Repeat it for more."
_role_option = click.option(
    "--role",
    type=click.Choice(ROLES, case_sensitive=False),
    help="An editor also pushes and edits; an admin also deletes and rolls back. "
    "Default: reader, or editor with --pipeline.",
)


def _pipelines_option(help: str, *, required: bool = True) -> Callable[[_F], _F]:
    return click.option(
        "--pipeline", "pipelines", multiple=True, required=required, metavar="NAME", help=help
    )


@click.group("token")
@options.catalog_option
def token_command() -> None:
    """Create, list and revoke the server's access tokens."""


@token_command.command("create")
@click.argument("name")
@_role_option
@_pipelines_option(_TO_GIVE, required=False)
@options.person_option
@options.on_catalog
def create(name: str, role: Role | None, pipelines: tuple[str, ...], person: str) -> None:
    """Print a new token, this once. From then on, the catalog's servers ask for tokens."""
    role = _role_for(role, pipelines)
    with open_local_catalog(create=True) as opened, opened.transaction() as catalog:
        if not catalog.count_runs() and not catalog.has_tokens():
            say("This catalog is new and empty. Check that it is the server's.", err=True)
        secret = catalog.create_token(name, role, person)
        _give(catalog, name, pipelines)
        # Before the commit: a token that nobody got would only lock people out of the server.
        say(secret)
    say(f"The {role} token {name} for {catalog.location}. It is shown only now.", err=True)


@token_command.command("set")
@click.argument("name")
@click.option(
    "--from-env",
    "variable",
    required=True,
    metavar="VARIABLE",
    help="The environment variable that holds the token: 32 random characters or more.",
)
@_role_option
@_pipelines_option(_TO_GIVE, required=False)
@options.person_option
@options.on_catalog
def set_(
    name: str, variable: str, role: Role | None, pipelines: tuple[str, ...], person: str
) -> None:
    """Store a token from a secret manager. It is safe to repeat at every start.

    It replaces the token of that name, its role and the pipelines that it was given.
    A token that has been revoked stays revoked.
    """
    role = _role_for(role, pipelines)
    if not (secret := os.environ.get(variable, "").strip()):
        # Its name is not shown, in case the token itself was typed there.
        raise ConfigError("The variable that --from-env names is empty or not set.")
    with open_local_catalog(create=True) as opened, opened.transaction() as catalog:
        if not catalog.set_token(name, role, person, secret):
            say(f"That token was revoked, and stays so. Give {name} a new one.", err=True)
            return
        for held in catalog.holdings():
            if held.holder == name and held.basis == "given" and held.pipeline not in pipelines:
                catalog.take_pipeline(name, held.pipeline)
        _give(catalog, name, pipelines)
    say(f"The {role} token {name} is set.")


def _role_for(role: Role | None, pipelines: tuple[str, ...]) -> Role:
    if pipelines and role == "reader":
        raise click.UsageError("A reader writes nothing. With --pipeline, use --role editor.")
    return role or ("editor" if pipelines else "reader")


@token_command.command("list")
@options.reads_catalog
def list_(as_json: bool) -> None:
    """List the tokens with their roles and pipelines, and the people who hold pipelines."""
    with open_local_catalog() as opened, opened.snapshot() as catalog:
        tokens, holdings = catalog.list_tokens(), catalog.holdings()
    show = iso_time if as_json else local_time
    rows: list[dict[str, Any]] = [
        t._asdict()
        | {"created_at": show(t.created_at), "revoked_at": t.revoked_at and show(t.revoked_at)}
        for t in tokens
    ]
    people = sorted({each.holder for each in holdings} - {each.name for each in tokens})
    rows += (dict.fromkeys(Token._fields) | {"name": name} for name in people)
    newest = {row["name"]: row for row in rows}
    for row in rows:
        own = [h for h in holdings if h.holder == row["name"] and newest[h.holder] is row]
        row["pipelines"] = [each.pipeline for each in own]
        row["used_first"] = [each.pipeline for each in own if each.basis == "first"]
    if as_json:
        print_json(rows)
    else:
        cells = [[*(str(row[key] or "") for key in Token._fields), _held(row)] for row in rows]
        none = "No tokens. `ingest token create NAME --role ROLE` makes one."
        print_table(["NAME", "ROLE", "BY", "CREATED", "REVOKED", "PIPELINES"], cells, none)


def _held(row: dict[str, Any]) -> str:
    return ", ".join(n + " (used first)" * (n in row["used_first"]) for n in row["pipelines"])


@token_command.command("give")
@click.argument("name")
@_pipelines_option(_TO_GIVE)
@options.on_catalog
def give(name: str, pipelines: tuple[str, ...]) -> None:
    """Let a token, or a person who signs in, write as a pipeline."""
    with open_local_catalog() as opened, opened.transaction() as catalog:
        _give(catalog, name, pipelines)
        if any(t[:2] == (name, "reader") and not t.revoked_at for t in catalog.list_tokens()):
            raise ConfigError(f"{name} is a reader's token. Replace it with an editor's first.")
    say(f"{name} may write as {', '.join(pipelines)}.")


def _give(catalog: LocalCatalog, name: str, pipelines: tuple[str, ...]) -> None:
    for pipeline in pipelines:
        if others := catalog.give_pipeline(name, pipeline):
            shared = f"{pipeline} is shared with {', '.join(others)}."
            say(f"{shared} `ingest token take` ends that.", err=True)


@token_command.command("take")
@click.argument("name")
@_pipelines_option("A pipeline or a pattern, as `token list` shows it. Repeat it for more.")
@options.on_catalog
def take(name: str, pipelines: tuple[str, ...]) -> None:
    """Take a pipeline away from a token or a person. What it has written stays."""
    with open_local_catalog() as opened, opened.transaction() as catalog:
        left = {each: catalog.take_pipeline(name, each) for each in dict.fromkeys(pipelines)}
    for pipeline, patterns in left.items():
        covering = ", ".join(each for each in patterns if each not in left)
        but = f", but may still write as it through {covering}" if covering else ""
        say(f"{name} no longer holds {pipeline}{but}.")


@token_command.command("revoke")
@click.argument("name")
@options.on_catalog
def revoke(name: str) -> None:
    """Revoke a token, at once and on every server. A new one of its name gets its pipelines."""
    with open_local_catalog() as catalog:
        catalog.revoke_token(name)
    say(f"The token {name} is revoked.")
