"""`ingest get`, `search`, `browse` and `related`: finding entities, and reading one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ingest.api.errors import IngestError, did_you_mean
from ingest.cli import options
from ingest.cli.opening import datahub_server, moment, open_catalog, say_if_renamed, say_which
from ingest.cli.output import (
    counted,
    current_types,
    one_line,
    print_json,
    print_table,
    say,
    say_parts,
)
from ingest.model.urn import platform_of

if TYPE_CHECKING:
    from ingest.catalog import Card, Hit, Results

_HEALTH = {
    "failing": ("  failing", "red"),
    "warning": ("  warning", "yellow"),
    "upstream": ("  failing upstream", "yellow"),
}


@click.command("get")
@options.entity_argument
@click.option(
    "-a",
    "--aspect",
    "wanted",
    multiple=True,
    help="Only this aspect; for a time series, its newest value. May be repeated.",
)
@click.option(
    "--as-of",
    metavar="TIME",
    help="As it was then, such as 2025-01-31T09:00. Local time, unless it ends in Z or an offset.",
)
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
@options.on_catalog
def get_command(name: str, wanted: tuple[str, ...], as_of: str | None) -> None:
    """Print an entity's aspects as JSON. A plain name that matches one entity works as its URN."""
    if server := datahub_server(as_of=as_of):
        print_json(server.get(name, wanted))
        return
    with open_catalog() as catalog:
        found, aspects, series = catalog.get(name, moment(as_of, "--as-of"))
        if as_of is None or found == catalog.resolve(name):
            say_if_renamed(catalog, name)
        else:
            say(f"Its name then was {found}", err=True, fg="yellow")
    everything, known = aspects | series, current_types().aspects
    for aspect in wanted:
        if aspect not in everything and aspect not in known:
            hint = did_you_mean(aspect, [*everything, *known])
            raise IngestError(f"{found} has no aspect `{aspect}`.{hint}")
    print_json({a: everything[a] for a in wanted if a in everything} if wanted else aspects)


@click.command("search")
@click.argument("words", nargs=-1)
@options.filter_options(
    *("type", "platform", "env", "container", "pipeline", "owner", "tag", "term", "domain"),
    *("health", "missing", "match"),
)
@click.option("--deprecated", is_flag=True, help="Only what is deprecated.")
@click.option("--deleted", is_flag=True, help="Include soft-deleted entities.")
@click.option("--complete", is_flag=True, help="Autocomplete: match the start of names only.")
@click.option(
    "--facet-limit",
    type=click.IntRange(1, 1000),
    default=10,
    help="List this many values of each facet.",
)
@options.limit_option(10)
@options.offset_option
@options.reads_catalog
def search_command(
    words: tuple[str, ...],
    filters: dict[str, list[str]],
    deprecated: bool,
    deleted: bool,
    complete: bool,
    facet_limit: int,
    limit: int,
    offset: int,
    as_json: bool,
) -> None:
    """Find entities by keywords or by a question.

    Those that have every word come first, and then partial matches. A repeated filter takes any
    of its values.
    """
    if deprecated:
        filters.setdefault("deprecated", []).append("true")
    text = " ".join(words)
    if complete and (deleted or offset):
        raise click.UsageError("--complete takes neither --deleted nor --offset.")
    if complete and "match" in filters:
        raise click.UsageError("--complete gives only full matches, and takes no --match.")
    with open_catalog() as catalog:
        if complete:
            cards = catalog.autocomplete(text, filters, limit)
        else:
            results = catalog.search(
                text, filters, deleted=deleted, offset=offset, limit=limit, facet_limit=facet_limit
            )
            is_empty = not (results.total or catalog.browse("", 0, 0).folders or results.facets)
    if as_json:
        print_json(cards if complete else results)
    elif complete:
        for card in cards:
            say_parts(*card_parts(card, card.column))
    elif is_empty:
        say("Nothing matches: the catalog is empty. `ingest run -c RECIPE` fills it.", err=True)
    else:
        _print_results(results, offset)


def _print_results(results: Results, offset: int) -> None:
    for hit in results.hits:
        say_parts(
            *card_parts(hit),
            (also_in(hit.siblings), "cyan"),
            _HEALTH.get(hit.health or "", ""),
            ("".join(f"  {figure}" for figure in _figures(hit)), "dim"),
            ("  deprecated" * hit.deprecated, "red"),
            ("  partial match" * hit.partial, "yellow"),
        )
        if hit.deprecation:
            say_parts((f"  deprecated: {one_line(hit.deprecation, 96)}", "red"))
        if hit.description:
            say_parts(f"  {one_line(hit.description, 96)}")
        if hit.columns:
            say_parts("  columns: ", (", ".join(hit.columns), "yellow"))
        labels = {"owners": hit.owners, "tags": hit.tags, "terms": hit.terms}
        if named := [
            f"{k}: {', '.join(hit.names[urn] for urn in urns)}"
            for k, urns in labels.items()
            if urns
        ]:
            say_parts(f"  {one_line('; '.join(named), 96)}")
        if hit.why:
            say_parts((f"  why: {one_line('; '.join(hit.why), 200)}", "dim"))
        say_parts((f"  {hit.urn}", "dim"))
    hint = f" Did you mean `{results.suggestion}`?" if results.suggestion else ""
    if not results.total:
        say(f"Nothing matches.{hint}{_tests_left_out(results)}", err=True)
        return
    end = offset + len(results.hits)
    more = f"; --offset {end} gives the next" if end < results.total else ""
    partial = f", {results.partial:,} partial" * bool(results.partial)
    say(f"\n{counted(results.total, 'result')}{partial}{more}", bold=True)
    if tests := _tests_left_out(results):
        say(tests.strip(), err=True)
    if hint:
        say(f"Nothing has every word.{hint}", err=True)
    for facet, values in results.facets.items():
        if facet == "subtype":
            continue
        parts = ", ".join(f"{value.name} ({value.count:,})" for value in values)
        left_out = results.more_values.get(facet)
        rest = f", and {left_out:,} more (--facet-limit)" if left_out else ""
        say_parts((f"  {facet:<9} ", "dim"), parts, (rest, "dim"))


def _figures(hit: Hit) -> Iterator[str]:
    if hit.rows:
        yield "about " * hit.rows.estimated + counted(hit.rows.count, "row")
    if hit.last_updated:
        yield f"updated {hit.last_updated[:16].replace('T', ' ')} UTC"
    if hit.uses:
        yield f"used {counted(hit.uses, 'time')}"


def _tests_left_out(results: Results) -> str:
    tests = results.tests_left_out
    return f" `--type assertion` gives {counted(tests, 'test')} that matched." if tests else ""


@click.command("browse")
@click.argument("path", default="")
@options.limit_option(100)
@options.offset_option
@options.reads_catalog
def browse_command(path: str, limit: int, offset: int, as_json: bool) -> None:
    """List the catalog as a tree, one level at a time.

    PATH is a platform and its containers (postgres/shop/public), a container's URN, or a browse
    path that starts with a slash (/finance/reports). Without one, the top level is listed.
    """
    with open_catalog() as catalog:
        listing = catalog.browse(path, offset, limit)
    if as_json:
        print_json(listing)
        return
    rows = [[f"{f.path}/", f.kind, f"{f.count:,}", ""] for f in listing.folders]
    for entry in listing.entities:
        count = f"{entry.count:,}" if entry.count else ""
        rows.append([entry.name + "/" * bool(count), entry.kind, count, entry.urn])
    header = ["NAME", "KIND", "HOLDS", "URN" * bool(listing.entities)]
    print_table(header, rows, "Nothing is there.")
    if rows and (end := offset + limit) < listing.total:
        say(f"There are {listing.total:,}; --offset {end} gives the next.", err=True)


@click.command("related")
@options.entity_argument
@click.option("--relationship", "names", multiple=True, help="Only this one, such as OwnedBy.")
@options.limit_option(100, "At most this many in each direction.")
@options.offset_option
@options.reads_catalog
def related_command(
    name: str, names: tuple[str, ...], limit: int, offset: int, as_json: bool
) -> None:
    """List what an entity refers to (->), and what refers to it (<-)."""
    with open_catalog() as catalog:
        urn = say_which(catalog, name)
        out, into = (catalog.related(urn, way, names, offset, limit) for way in (False, True))
    if as_json:
        print_json({"outgoing": out, "incoming": into})
        return
    rows = [
        [f"{arrow} {other.relationship}", other.name, kind_of(other), other.urn]
        for arrow, found in (("->", out), ("<-", into))
        for other in found.entities
    ]
    print_table(["RELATIONSHIP", "NAME", "KIND", "URN"], rows, "Nothing is related to it.")
    if rows and (end := offset + limit) < max(out.total, into.total):
        say(f"There are {out.total + into.total:,}; --offset {end} gives the next.", err=True)


def kind_of(card: Card) -> str:
    """Return an entity's platform, kind and unusual environment."""
    return " ".join(card.caption)


def also_in(siblings: list[str]) -> str:
    """Return where the other members of an asset are, to follow its kind."""
    platforms = sorted({platform_of(urn) or "" for urn in siblings})
    return f", also in {', '.join(platforms)}" if platforms else ""


def card_parts(card: Card, column: str | None = None) -> list[tuple[str, str]]:
    """Return an entity on one line, for `say_parts`."""
    state = "deleted" if card.deleted else "not in the catalog" if card.missing else ""
    return [
        (card.name, "bold"),
        (f".{column}" if column else "", "yellow"),
        (f"  {kind_of(card)}", "cyan"),
        (f"  ({state})" if state else "", "red"),
    ]
