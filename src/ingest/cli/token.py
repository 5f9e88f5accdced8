import click

from ingest.catalog.access import tokens
from ingest.catalog.store.runs import count_runs, iso_time
from ingest.cli import options
from ingest.cli.opening import local_time, open_catalog
from ingest.cli.output import print_json, print_table, say


@click.group("token")
@options.catalog_option
def command() -> None:
    """Create, list and revoke the server's access tokens."""


@command.command("create")
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(tokens.ROLES, case_sensitive=False),
    default="reader",
    help="An editor also pushes and edits; an admin also deletes and rolls back. Default: reader.",
)
@options.person_option
@options.catalog_option
@options.debug_option
def create(name: str, role: tokens.Role, person: str) -> None:
    """Print a new token, this once. From then on, the catalog's servers ask for tokens."""
    with open_catalog(create=True) as catalog, catalog.database.writing() as connection:
        if not count_runs(connection) and not tokens.has_tokens(connection):
            say("This catalog is new and empty. Check that it is the server's.", err=True)
        secret = tokens.create_token(connection, name, role, person)
        # Before the commit: a token that nobody got would only lock people out of the server.
        say(secret)
    say(f"The {role} token {name} for {catalog.database.location}. It is shown only now.", err=True)


@command.command("list")
@options.json_option
@options.catalog_option
@options.debug_option
def list_(as_json: bool) -> None:
    """List the tokens' names and roles."""
    with open_catalog() as catalog, catalog.database.reading() as connection:
        found = tokens.list_tokens(connection)
    show = iso_time if as_json else local_time
    rows = [(*t[:3], show(t.created_at), t.revoked_at and show(t.revoked_at)) for t in found]
    if as_json:
        print_json([dict(zip(tokens.Token._fields, row, strict=True)) for row in rows])
    elif rows:
        cells = ([str(cell or "") for cell in row] for row in rows)
        print_table([["NAME", "ROLE", "BY", "CREATED", "REVOKED"], *cells])
    else:
        say("No tokens. `ingest token create NAME --role ROLE` makes one.", err=True)


@command.command("revoke")
@click.argument("name")
@options.catalog_option
@options.debug_option
def revoke(name: str) -> None:
    """Revoke a token, at once and on every server. Its name is then free for a new one."""
    with open_catalog() as catalog, catalog.database.writing() as connection:
        tokens.revoke_token(connection, name)
    say(f"The token {name} is revoked.")
