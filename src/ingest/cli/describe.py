"""`ingest describe`: what an asset is, and whether it can be used."""

from collections import Counter
from collections.abc import Iterable, Iterator

import click

from ingest.catalog import Asset, AssetColumn, Label, Reach, short_name
from ingest.cli import options
from ingest.cli.entities import also_in, card_parts
from ingest.cli.opening import local_time, open_catalog, say_if_renamed
from ingest.cli.output import counted, one_line, print_json, print_table, say, say_parts
from ingest.io.times import milliseconds

_SHOWN = 3


@click.command("describe")
@options.entity_argument
@options.reads_catalog
def describe_command(name: str, as_json: bool) -> None:
    """Sum up a table, a dashboard, a job or a term: its owners, health, use and columns.

    A table and its dbt model are described as one.
    """
    with open_catalog() as catalog:
        say_if_renamed(catalog, name)
        asset = catalog.describe(name)
    if as_json:
        print_json(asset)
        return
    say_parts(*card_parts(asset), (also_in(asset.siblings), "cyan"))
    say(asset.urn, dim=True)
    if asset.deprecation is not None:
        say(f"Deprecated. {asset.deprecation}".strip(), fg="red")
    if asset.description:
        say(f"\n{asset.description.strip()}")
    say()
    for title, text in (*_curation(asset), *_condition(asset), *_use(asset)):
        if text:
            say_parts((f"{title:<11}", "dim"), text)
    if asset.columns:
        say()
        rows = [[c.name, one_line(c.type, 40), _about(c)] for c in asset.columns]
        print_table(["COLUMN", "TYPE", "ABOUT"], rows)


def _curation(asset: Asset) -> Iterator[tuple[str, str]]:
    yield "Part of", " / ".join(parent.name for parent in asset.parents)
    yield "Formerly", ", ".join(map(short_name, asset.former_names))
    yield "Owners", _names(asset.owners) or ("none" if asset.health.state else "")
    yield "Domain", _names(asset.domains)
    yield "Tags", _names(asset.tags)
    yield "Terms", _names(asset.terms)
    yield "URL", asset.url or ""
    yield from (("Link", f"{link.label} {link.url}".strip()) for link in asset.links)


def _condition(asset: Asset) -> Iterator[tuple[str, str]]:
    health = asset.health
    yield "Health", "failing upstream" if health.state == "upstream" else health.state or ""
    for reason in health.reasons:
        yield "", f"{reason.state} {reason.kind}: {one_line(reason.title)}"
    yield from (("", f"{card.name} is failing") for card in health.upstream)
    results = Counter(test.result or "not run" for test in asset.tests)
    yield "Tests", ", ".join(f"{count:,} {result}" for result, count in results.items())
    if asset.last_updated:
        yield "Updated", _time(asset.last_updated)
    if run := asset.last_run:
        yield "Last run", f"{run.status} at {_time(run.time)}"
    if rows := asset.rows:
        yield "Rows", f"{'about ' * rows.estimated}{rows.count:,} at {_time(rows.time)}"


def _use(asset: Asset) -> Iterator[tuple[str, str]]:
    yield "Upstream", _reach(asset.upstream)
    yield "Downstream", _reach(asset.downstream)
    yield from (("Similar", f"{each.name} ({each.reason})") for each in asset.similar[:_SHOWN])
    if asset.labelled is not None:
        yield "Found on", counted(asset.labelled, "asset")
    usage = asset.usage
    if usage.count:
        users = ", ".join(map(short_name, usage.users[:_SHOWN]))
        by = f", most by {users}" if users else ""
        yield "Used", f"{counted(usage.count, 'time')} in the 90 days to {usage.last_used}{by}"
    elif asset.uses:
        yield "Used", counted(asset.uses, "time")
    for query in usage.queries[:_SHOWN]:
        yield "Query", f"{one_line(query.text)} ({counted(query.count, 'run')})"


def _reach(reach: Reach) -> str:
    if not reach.total:
        return ""
    names = [card.name for card in reach.nearest[:_SHOWN]]
    more = f" and {reach.direct - len(names):,} more" if reach.direct > len(names) else ""
    total = f"{'over ' * reach.truncated}{reach.total:,} in all"
    return f"{', '.join(names)}{more}; {total}" if names else total


def _about(column: AssetColumn) -> str:
    origins = {
        mark.value: f" (from {short_name(mark.origin.dataset)}.{mark.origin.column})"
        for mark in column.inherited
    }
    parts = [
        "deprecated" if column.deprecation is not None else "",
        "key" if column.is_key else "",
        f"formerly {', '.join(column.former_names)}" if column.former_names else "",
        f"refers to {short_name(column.refers_to)}" if column.refers_to else "",
        *(f"[{each.name}]{origins.get(each.urn, '')}" for each in (*column.tags, *column.terms)),
    ]
    if column.description:
        parts.append(one_line(column.description) + origins.get(column.description, ""))
    return "; ".join(filter(None, parts))


def _names(labels: Iterable[Label]) -> str:
    return ", ".join(label.name for label in labels)


def _time(text: str) -> str:
    return local_time(milliseconds(text))
