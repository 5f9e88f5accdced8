"""The pages behind an entity's overview: a column, its properties, all its joins and relations."""

from collections.abc import Iterator
from typing import Any

from ingest.catalog import Current, Relations, SchemaColumn, ThreadFilter, no_column
from ingest.model import Json
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.discussion import DISCUSSION_ASPECTS, DISCUSSION_RELATIONSHIPS
from ingest.model.joins import without_joins
from ingest.server.limits import Text
from ingest.server.portal.entity import About, EntityPage
from ingest.server.portal.rendering import Pager, address, redirect
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_LISTED, _THREADS = 50, 10
# Each has a place of its own on the pages.
_SHOWN_ELSEWHERE = {
    *("IsPartOf", "Asserts", "IncidentOn", "SiblingOf", "IsAssociatedWith", "FiledUnder"),
    *("OwnedBy", "TaggedWith", "TermedWith", "AssociatedWith", "FromQuery"),
    *DISCUSSION_RELATIONSHIPS,
}
_NOT_LISTED = {
    *("schemaMetadata", "editableSchemaMetadata", "upstreamLineage", "inputFields"),
    *DISCUSSION_ASPECTS,
}


class OneColumn(About, kw_only=True):
    column: Text


class Related(About):
    incoming: bool = False


@routes.add("GET /entity/column", "reader")
def column_page(call: Call, query: OneColumn) -> Reply:
    """Show one column, or lead to the page that knows of it."""
    page = EntityPage(call, query)
    if not (columns := page.columns()):
        # Only lineage knows of the column.
        return redirect(address("/entity/lineage", urn=page.urn, column=query.column))
    column = _column_named(page, columns, page.found.column or query.column)
    hidden = [each for each in page.hidden(columns) if each.column == column.path]
    named = [*column.label_names, column.refers_to, *(each.item for each in hidden)]
    cards = page.catalog.cards(filter(None, named))
    threads = page.catalog.threads(ThreadFilter(subject=page.urn, column=column.path), 0, _THREADS)
    values = {"column": column, "cards": cards, "hidden": hidden, "threads": threads}
    return page.render("column", "Column", **values)


@routes.add("GET /entity/properties", "reader")
def properties(call: Call, query: About) -> Reply:
    """Show an entity's custom properties and its aspects."""
    page = EntityPage(call, query, of_member=True)
    listed = page.catalog.aspects_of([page.row], page.row.digests.keys() - _NOT_LISTED)[page.urn]
    custom: Json = {}
    for body in listed.values():
        if isinstance(body, dict) and isinstance(body.get("customProperties"), dict):
            custom |= without_joins(body["customProperties"])
    cards = page.catalog.cards(_urns_in(listed))
    values = {"custom": custom, "aspects": listed, "cards": cards, "linked": cards}
    return page.render("properties", "Properties", **values)


@routes.add("GET /entity/joins", "reader")
def all_joins(call: Call, query: About) -> Reply:
    """Show all the ways in which a table is joined, a page of its partners at a time."""
    page = EntityPage(call, query)
    start = (query.page - 1) * _LISTED
    joins, partners = call.catalog.joins_by_partner(page.urn, start, _LISTED)
    return page.render("joins", "Joins", joins=joins, pager=Pager(query.page, _LISTED, partners))


@routes.add("GET /entity/related", "reader")
def all_related(call: Call, query: Related) -> Reply:
    """Show all that an entity refers to, or all that refers to it."""
    page = EntityPage(call, query, of_member=True)
    found = relations_of(page, page.row, query.incoming, (query.page - 1) * _LISTED, _LISTED)
    pager = Pager(query.page, _LISTED, found.total)
    return page.render("related", "Related", found=found, incoming=query.incoming, pager=pager)


def relations_of(
    page: EntityPage, member: Current, incoming: bool, offset: int, limit: int
) -> Relations:
    """Return a page of a member's direct references that have no other place on its pages."""
    names = {
        relationship.name
        for aspect in page.types.aspects.values()
        for relationship in aspect.relationships.values()
        if not relationship.lineage or aspect.name not in BUILT_IN_TYPES.aspects
    } - _SHOWN_ELSEWHERE
    if not incoming:
        names |= {"Contains", "Consumes", "Produces"}
    return page.catalog.related_to_each([member.id], incoming, names, offset, limit)[member.id]


def _column_named(page: EntityPage, columns: list[SchemaColumn], name: str) -> SchemaColumn:
    exact = [column for column in columns if column.path == name]
    alike = exact or [column for column in columns if column.path.lower() == name.lower()]
    if len(alike) != 1:
        raise no_column(page.row, name, [column.path for column in columns])
    return alike[0]


def _urns_in(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        match pending.pop():
            case dict(items):
                pending += items.values()
            case list(items):
                pending += items
            case str(text) if text.startswith("urn:") and text.isprintable():
                yield text
