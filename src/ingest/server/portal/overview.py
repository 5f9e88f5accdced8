"""An entity's overview: whether it can be used, what it holds, and what it has to do with."""

from itertools import chain
from typing import Any

from ingest.catalog import INFO, REFERENCE_FACETS, Card, card_of, description_of
from ingest.io.times import milliseconds
from ingest.model import Json
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.discussion import is_discussion
from ingest.model.links import column_of, targets_in
from ingest.model.propagation import PROPAGATION, mode_of
from ingest.model.registry import AspectType, values_at
from ingest.server.limits import Text
from ingest.server.portal.details import relations_of
from ingest.server.portal.entity import About, EntityPage
from ingest.server.portal.rendering import Pager, address, redirect
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_COLUMNS, _ENTRIES, _RELATED, _JOINS, _LABELLED_COLUMNS, _RESULTS = 200, 50, 12, 5, 20, 20
_LABEL_ASPECTS = {"tag": "globalTags", "term": "glossaryTerms", "domain": "domains"}
_STATEMENTS = ("viewProperties.viewLogic", "queryProperties.statement.value")
_LONG = {"schemaMetadata", "editableSchemaMetadata", "upstreamLineage", "inputFields"}


class Overview(About):
    q: Text = ""
    """Among its columns."""
    after: Text = ""
    """For a tag or a term, where the list of the columns that have it goes on."""


@routes.add("GET /entity", "reader")
def overview(call: Call, query: Overview) -> Reply:
    """Show an entity's summary, columns, joins and relations."""
    if is_discussion(query.urn):
        return redirect(address("/thread", id=query.urn))
    page, catalog = EntityPage(call, query), call.catalog
    if column := column_of(page.found.urn).name:
        return redirect(address("/entity/column", urn=page.urn, column=column))
    asset, columns = catalog.summary(page.members), page.columns()
    by_member = catalog.aspects_of(
        page.members, {name for row in page.members for name in row.digests} - _LONG
    )
    aspects = by_member[page.urn]
    matching = [column for column in columns if column.matches(query.q.strip())]
    pager = Pager(query.page, _COLUMNS, len(matching))
    labels = {"tag": asset.tags, "term": asset.terms, "domain": asset.domains}
    added = call.types.aspects.keys() - BUILT_IN_TYPES.aspects.keys()
    declared = {n: _below_head(call.types.aspect(n), aspects[n]) for n in aspects if n in added}
    hidden = page.hidden(columns)
    joins = catalog.joins(page.urn, _JOINS + 1) if asset.type == "dataset" else []
    named = chain(
        (each.urn for each in chain(asset.owners, *labels.values())),
        (urn for each in matching[pager.part] for urn in (*each.label_names, each.refers_to)),
        (urn for name in declared for urn in targets_in(call.types.aspect(name), aspects[name])),
        (each.item for each in hidden if each.kind != "link"),
    )
    cards = catalog.cards(filter(None, named))
    return page.render(
        "overview",
        "Overview",
        asset=asset,
        milliseconds=milliseconds,
        description=description_of(by_member[page.edited.urn], call.types),
        borrowed=_borrowed_descriptions(page, by_member),
        q=query.q,
        column_count=len(columns),
        columns=matching[pager.part],
        column_pager=pager,
        hidden=hidden,
        labels={k: own for k, own in labels.items() if _LABEL_ASPECTS[k] not in page.kind.lacks},
        joins=joins[:_JOINS],
        has_more_joins=len(joins) > _JOINS,
        facts=_facts(by_member),
        mode=mode_of(page.urn, aspects.get(PROPAGATION)),
        declared=declared,
        cards=cards,
        linked=cards,
        relations=[
            (row, incoming, relations_of(page, row, incoming, 0, _RELATED))
            for incoming in (False, True)
            for row in page.members
        ],
        incident=next(iter(catalog.load_incidents([page.row.id] * (INFO in aspects))), None),
        tested=catalog.load_tests([page.row.id], _RESULTS) if asset.type == "assertion" else [],
        **_contents(page, 1 if columns else query.page),
        **_labelled(page, query.after),
    )


def _borrowed_descriptions(page: EntityPage, by_member: Json) -> list[tuple[Card, str]]:
    """List the members' descriptions that differ from the one which people edit."""
    texts = {urn: description_of(aspects, page.types) or "" for urn, aspects in by_member.items()}
    seen, borrowed = {texts[page.edited.urn].strip(), ""}, []
    for row in page.members:
        if (text := texts[row.urn]).strip() not in seen:
            seen.add(text.strip())
            borrowed.append((card_of(row, page.types), text))
    return borrowed


def _below_head(aspect: AspectType, body: Any) -> Any:
    """Return an aspect's body without what the page's head shows."""
    return {key: v for key, v in body.items() if key not in (aspect.title, aspect.description)}


def _facts(by_member: Json) -> Json:
    """Return a person's address, and a view's or a query's SQL."""
    members = by_member.values()
    bodies = (body for own in members for body in own.values())
    emails = (email for body in bodies for email in values_at(body, "email"))
    statements = (sql for path in _STATEMENTS for own in members for sql in values_at(own, path))
    return {"email": next(emails, None), "sql": next(statements, None)}


def _contents(page: EntityPage, number: int) -> Json:
    """Return a page of what lies inside it."""
    catalog = page.catalog
    if page.card.type == "dataFlow":
        tasks = catalog.tasks(page.urn)
        pager = Pager(number, _COLUMNS, len(tasks))
        urns = [task.card.urn for task in tasks[pager.part]]
        statuses = catalog.series_pages(urns, "runStatus", slice(1))
        return {"tasks": tasks[pager.part], "statuses": statuses, "pager": pager}
    if not page.row.id:
        return {"pager": Pager(1, _ENTRIES, 0)}
    inside = catalog.browse(page.urn, (number - 1) * _ENTRIES, _ENTRIES)
    return {"inside": inside.entities, "pager": Pager(number, _ENTRIES, inside.total)}


def _labelled(page: EntityPage, after: str) -> Json:
    """Return the assets and the columns that have it, if it is a label or an owner."""
    facet = next((f for f, types in REFERENCE_FACETS.items() if page.card.type in types), None)
    if not facet:
        return {}
    having = {facet: [page.urn]}
    found = {"facet": facet, "used_by": page.catalog.search("", having, facets=False)}
    if facet in ("tag", "term"):
        columns = page.catalog.columns("", having, after=after or None, limit=_LABELLED_COLUMNS)
        return found | {"labelled_columns": columns, "after": after}
    return found
