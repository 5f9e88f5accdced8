"""`ingest columns`: the columns that have a tag, a term or some words, and how they came by it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import click

from ingest.catalog import PAGE, Catalog, ColumnMark, Filters, FoundColumn
from ingest.cli import options
from ingest.cli.changes import name_of, path_text
from ingest.cli.opening import open_catalog
from ingest.cli.output import one_line, print_csv, print_json, print_table, say

_ROWS_SHOWN, _READERS_SHOWN = 100, 10
_CSV_HEADER = (
    *("dataset", "column", "name", "platform", "description", "tags", "terms", "sensitive"),
    *("paths", "untraced_readers"),
)


@click.command("columns")
@click.argument("words", nargs=-1)
@options.filter_options("tag", "term", "type", "platform", "env", "container", "owner", "domain")
@click.option("--sensitive", is_flag=True, help="With a tag or a term that is sensitive.")
@click.option(
    "--limit",
    type=click.IntRange(1, 2**31),
    metavar="N",
    help=f"At most this many. Default: {_ROWS_SHOWN} in a table, and all in CSV or JSON.",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@options.reads_catalog
def columns_command(
    words: tuple[str, ...],
    filters: Filters,
    sensitive: bool,
    limit: int | None,
    as_csv: bool,
    as_json: bool,
) -> None:
    """List columns with their tags and terms, and the path by which each inherited them.

    --tag and --term are tests of the column, and the other filters of its dataset.
    """
    if as_csv and as_json:
        raise click.UsageError("Choose --csv or --json.")
    if not (as_csv or as_json):
        limit = limit or _ROWS_SHOWN
    with open_catalog() as catalog:
        found = _all_pages(catalog, " ".join(words), filters, sensitive, limit)
        if as_csv:
            _print_csv(islice(found, limit))
        elif as_json:
            print_json([*islice(found, limit)])
        else:
            _print_table([*islice(found, limit)])
        if next(found, None):
            say("There are more. Raise --limit, or use --csv or --json without it.", err=True)


def _all_pages(
    catalog: Catalog, text: str, filters: Filters, sensitive: bool, limit: int | None
) -> Iterator[FoundColumn]:
    size, after = min(limit + 1, 10 * PAGE) if limit else 10 * PAGE, None
    while True:
        page = catalog.columns(text, filters, sensitive=sensitive, after=after, limit=size)
        yield from page.columns
        if not (after := page.next):
            return


def _print_table(columns: list[FoundColumn]) -> None:
    rows, readers = [], dict[str, list[str]]()
    for column in columns:
        by_path = defaultdict(list)
        for mark in column.marks:
            by_path[path_text(mark.path[:-1])].append(_mark_text(mark))
        place = [name_of(column.dataset), column.column]
        for path, marks in sorted(by_path.items()) or [("", [])]:
            rows.append([*place, ", ".join(marks), path])
            place = ["", ""]
        if column.untraced_readers:
            readers[column.dataset] = column.untraced_readers
    print_table(["DATASET", "COLUMN", "MARKS", "INHERITED THROUGH"], rows, "No column matches.")
    if readers:
        say("\nThese may have them too, but have no column lineage to tell:", bold=True)
    for dataset, urns in readers.items():
        for urn in urns[:_READERS_SHOWN]:
            say(f"  {name_of(urn)}, from {name_of(dataset)}")
        if len(urns) > _READERS_SHOWN:
            say(f"  and {len(urns) - _READERS_SHOWN:,} more from {name_of(dataset)}")


def _mark_text(mark: ColumnMark) -> str:
    if mark.kind == "description":
        return f'"{one_line(mark.value, 30)}"'
    return mark.name + " (sensitive)" * mark.sensitive


def _print_csv(columns: Iterator[FoundColumn]) -> None:
    # Asking first keeps the header out of the output of a search that is refused.
    rows = [_CSV_HEADER, *map(_csv_row, islice(columns, PAGE))]
    while rows:
        print_csv(rows)
        rows = [*map(_csv_row, islice(columns, PAGE))]


def _csv_row(found: FoundColumn) -> Sequence[str]:
    marks = found.marks
    cells = [found.dataset, found.column, found.name, found.platform, found.description]
    cells += ("|".join(m.name for m in marks if m.kind == kind) for kind in ("tag", "term"))
    cells.append(str(found.sensitive).lower())
    cells.append("|".join(f"{m.name or m.kind}: {path_text(m.path)}" for m in marks if m.inherited))
    cells.append("|".join(found.untraced_readers))
    return [cell or "" for cell in cells]
