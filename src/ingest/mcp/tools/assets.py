"""The `describe` and `joins` tools."""

from typing import Annotated

from msgspec import Meta

from ingest.api.errors import NotFoundError, did_you_mean
from ingest.catalog import Asset, AssetColumn, Catalog, Join, Reach, RecentUse, short_name
from ingest.mcp.answers import Answer, Page, present
from ingest.mcp.tool import Arguments, Limit, Name, Offset, Text
from ingest.mcp.tools.naming import entity, find_column, find_table, health_in_words, short_names
from ingest.model import Json

_MAX_JOINS = 1000


class Describe(Arguments):
    name: Name
    column: Annotated[Text, Meta(description="Only the columns whose names contain this.")] = ""
    offset: Offset = 0
    limit: Limit = 100


def describe(catalog: Catalog, asked: Describe) -> Answer:
    """Describe a table, dashboard, job or glossary term.

    Gives its meaning, owners, tags, health, size, use and neighbours, and its columns with their
    types, keys, descriptions and tags. `offset` and `limit` page the columns.
    """
    found = find_column(catalog, asked.name, asked.column)
    asset = catalog.describe(found.urn)
    wanted = (found.column or "").lower()
    columns = [column for column in asset.columns if wanted in column.name.lower()]
    if wanted and not columns:
        hint = did_you_mean(wanted, [column.name for column in asset.columns])
        raise NotFoundError(f"{asset.name} has no column with `{wanted}` in its name.{hint}")
    # Whoever pages, or asks for a column, has seen the rest.
    facts = entity(asset) | ({} if asked.offset or wanted else _summary(asset))
    page = Page.of("columns", [*map(_column, columns)], asked.offset, asked.limit)
    has_more = any("more_direct" in facts.get(way, ()) for way in ("upstream", "downstream"))
    return Answer(facts, page if columns else None, ["`lineage` lists all neighbours."] * has_more)


def _summary(asset: Asset) -> Json:
    return present(
        kind=asset.subtype or asset.type,
        description=asset.description,
        deprecated=_deprecated(asset.deprecation),
        only_referred_to=asset.missing,
        owners=[f"{short_name(o.urn)} ({', '.join(o.roles).lower()})" for o in asset.owners],
        domains=[label.name for label in asset.domains],
        tags=[label.name for label in asset.tags],
        terms=[label.name for label in asset.terms],
        health=health_in_words(asset.health.state),
        failing_upstream=[card.name for card in asset.health.upstream],
        problems=[reason.title for reason in asset.health.reasons],
        last_updated=asset.last_updated,
        rows=asset.rows and asset.rows.count,
        use=use(asset.usage),
        upstream=_reach(asset.upstream),
        downstream=_reach(asset.downstream),
        assets_with_it=asset.labelled,
        inside=[parent.name for parent in asset.parents],
        same_asset=asset.siblings,
        former_names=asset.former_names,
        similar=[f"{each.name} ({each.reason})" for each in asset.similar],
        url=asset.url,
        links=[{"label": link.label, "url": link.url} for link in asset.links],
        column_count=len(asset.columns) or None,
    )


def _column(column: AssetColumn) -> Json:
    return present(
        name=column.name,
        type=column.type,
        key=column.is_key,
        not_null=not column.nullable and not column.is_key,
        refers_to=column.refers_to and short_name(column.refers_to),
        description=column.description,
        tags=[label.name for label in column.tags],
        terms=[label.name for label in column.terms],
        deprecated=_deprecated(column.deprecation),
        former_names=column.former_names,
    )


def _deprecated(note: str | None) -> str | bool:
    return note or note is not None


def _reach(reach: Reach) -> Json:
    total = f"over {reach.total}" if reach.truncated else reach.total or None
    nearest = [card.name for card in reach.nearest]
    more = reach.direct - len(nearest)
    return present(direct=nearest, more_direct=more or None, total=total)


def use(usage: RecentUse | None) -> Json:
    """Sum up the logged queries, if there are any."""
    if not usage:
        return {}
    return present(queries=usage.count, last=usage.last_used, users=short_names(usage.users))


class Joins(Arguments):
    name: Name
    to: Annotated[Text, Meta(description="Only the joins to this other table.")] = ""
    offset: Offset = 0
    limit: Limit = 20


def joins(catalog: Catalog, asked: Joins) -> Answer:
    """Show how a table is joined to others, and the queries that people most often run on it.

    Each join has its keys, its evidence (foreign keys, dbt tests, Looker explores, views, logged
    queries) and how often it was seen. Call this before you write SQL on a table.
    """
    urn, notes = find_table(catalog, asked.name)
    asset = catalog.describe(urn)
    found = catalog.joins(asset.urn, _MAX_JOINS)
    facts = entity(asset)
    if len(found) == _MAX_JOINS:
        notes.append(f"Only its {_MAX_JOINS} most usual joins were looked at.")
    items = [_join(join) for join in found]
    if asked.to:
        other = catalog.describe(find_table(catalog, asked.to)[0])
        members = {other.urn, *other.siblings}
        items = [_join(join) for join in found if join.urn in members]
        if not items:
            onward = {join.urn: join for join in reversed(catalog.joins(other.urn, _MAX_JOINS))}
            items = [
                _join(join) | {"then": onward[join.urn].on} for join in found if join.urn in onward
            ]
            notes.append("No direct join is known." + " These go through a third." * bool(items))
    elif not asked.offset:
        queries = [present(sql=query.text, runs=query.count) for query in asset.usage.queries]
        facts |= present(common_queries=queries)
        if (more := asset.usage.query_count - len(queries)) > 0:
            notes.append(f"{more} rarer queries are left out.")
    return Answer(facts, Page.of("joins", items, asked.offset, asked.limit), notes)


def _join(join: Join) -> Json:
    sql = {"join": join.table, "on": join.on}
    return {"urn": join.urn, **sql, "evidence": join.evidence, "seen": join.count}
