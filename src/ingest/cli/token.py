"""`ingest token`: creates, lists and revokes the server's access tokens."""

import click

from ingest.catalog import ROLES, Role, Token, iso_time
from ingest.cli import options
from ingest.cli.opening import local_time, open_local_catalog
from ingest.cli.output import print_json, print_table, say


@click.group("token")
@options.catalog_option
def token_command() -> None:
    """Create, list and revoke the server's access tokens."""


@token_command.command("create")
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(ROLES, case_sensitive=False),
    default="reader",
    help="An editor also pushes and edits; an admin also deletes and rolls back. Default: reader.",
)
@options.person_option
@options.on_catalog
def create(name: str, role: Role, person: str) -> None:
    """Print a new token, this once. From then on, the catalog's servers ask for tokens."""
    with open_local_catalog(create=True) as opened, opened.transaction() as catalog:
        if not catalog.count_runs() and not catalog.has_tokens():
            say("This catalog is new and empty. Check that it is the server's.", err=True)
        secret = catalog.create_token(name, role, person)
        # Before the commit: a token that nobody got would only lock people out of the server.
        say(secret)
    say(f"The {role} token {name} for {catalog.location}. It is shown only now.", err=True)


@token_command.command("list")
@options.reads_catalog
def list_(as_json: bool) -> None:
    """List the tokens' names and roles."""
    with open_local_catalog() as catalog:
        found = catalog.list_tokens()
    show = iso_time if as_json else local_time
    rows = [(*t[:3], show(t.created_at), t.revoked_at and show(t.revoked_at)) for t in found]
    if as_json:
        print_json([dict(zip(Token._fields, row, strict=True)) for row in rows])
    else:
        cells = [[str(cell or "") for cell in row] for row in rows]
        none = "No tokens. `ingest token create NAME --role ROLE` makes one."
        print_table(["NAME", "ROLE", "BY", "CREATED", "REVOKED"], cells, none)


@token_command.command("revoke")
@click.argument("name")
@options.on_catalog
def revoke(name: str) -> None:
    """Revoke a token, at once and on every server. Its name is then free for a new one."""
    with open_local_catalog() as catalog:
        catalog.revoke_token(name)
    say(f"The token {name} is revoked.")
