import click

from ingest.catalog.read.wording import subject
from ingest.cli import options
from ingest.cli.opening import open_catalog, say_which
from ingest.cli.output import one_line, print_json, print_table, say


@click.command("blame")
@options.entity_argument
@click.option("--column", help="Only this column.")
@options.json_option
@options.catalog_option
@options.debug_option
def command(name: str, column: str | None, as_json: bool) -> None:
    """Show which writer and run gave each owner, tag, term, description, link and edge."""
    with open_catalog() as catalog:
        found = [
            b
            for b in catalog.blame(say_which(catalog, name))
            if column is None or b.column.lower() == column.lower()
        ]
    if as_json:
        print_json(found)
        return
    rows: list[list[str]] = []
    for blamed in found:
        what = subject(blamed.kind, blamed.column, blamed.item)
        what += (
            " (hidden)" if blamed.hidden else f": {one_line(blamed.value, 40)}" * bool(blamed.value)
        )
        rows += (
            [what * (by is blamed.by[0]), by.pipeline, by.time[:10], by.run_id] for by in blamed.by
        )
    if rows:
        print_table([["WHAT", "WRITER", "SINCE", "RUN ID"], *rows])
        if any(blamed.hidden for blamed in found):
            say(
                "To show what is hidden, add it with `ingest edit`, or roll its run back.", err=True
            )
    else:
        say("It has no owner, tag, term, description, link or edge.", err=True)
