import click

from ingest.catalog.read.search import Results
from ingest.cli import options
from ingest.cli.cards import card_parts
from ingest.cli.opening import open_catalog
from ingest.cli.output import counted, one_line, print_json, say, say_parts

_FACET_VALUES = 5


@click.command("search")
@click.argument("words", nargs=-1)
@options.filter_options(
    "type", "platform", "env", "container", "pipeline", "owner", "tag", "term", "domain"
)
@click.option("--deleted", is_flag=True, help="Include soft-deleted entities.")
@click.option("--complete", is_flag=True, help="Autocomplete: match the start of names only.")
@options.limit_option(10)
@options.offset_option
@options.json_option
@options.catalog_option
@options.debug_option
def command(
    words: tuple[str, ...],
    filters: dict[str, list[str]],
    deleted: bool,
    complete: bool,
    limit: int,
    offset: int,
    as_json: bool,
) -> None:
    """Find entities by name, column, description, tag, term or owner.

    Every word must match, or begin a word. A repeated filter takes any of its values.
    """
    text = " ".join(words)
    if complete and (deleted or offset):
        raise click.UsageError("--complete takes neither --deleted nor --offset.")
    with open_catalog() as catalog:
        if complete:
            cards = catalog.autocomplete(text, filters, limit)
        else:
            results = catalog.search(text, filters, deleted=deleted, offset=offset, limit=limit)
    if as_json:
        print_json(cards if complete else results)
    elif complete:
        for card in cards:
            say_parts(*card_parts(card))
    else:
        _print(results, offset)


def _print(results: Results, offset: int) -> None:
    for hit in results.hits:
        say_parts(*card_parts(hit), (f"  used {counted(hit.uses, 'time')}" * bool(hit.uses), "dim"))
        if hit.description:
            say_parts(f"  {one_line(hit.description, 96)}")
        if hit.columns:
            say_parts("  columns: ", (", ".join(hit.columns), "yellow"))
        say_parts((f"  {hit.urn}", "dim"))
    if not results.total:
        hint = f" Did you mean `{results.suggestion}`?" if results.suggestion else ""
        say(f"Nothing matches.{hint}", err=True)
        return
    end = offset + len(results.hits)
    more = f"; --offset {end} gives the next" if end < results.total else ""
    say(f"\n{counted(results.total, 'result')}{more}", bold=True)
    for facet, values in results.facets.items():
        told = ", ".join(f"{value.name} ({value.count:,})" for value in values[:_FACET_VALUES])
        say_parts((f"  {facet:<9} ", "dim"), told)
