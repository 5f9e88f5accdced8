"""An entity's overview, its columns and its properties, for any type in the registry."""

from collections.abc import Iterator
from typing import Any

from ingest.catalog.read.blame import Blamed, hidden_items
from ingest.catalog.read.browse import browse
from ingest.catalog.read.cards import bodies_of, card_of, description_of
from ingest.catalog.read.filters import REFERENCE_FACETS
from ingest.catalog.read.incidents import INFO, load_incidents
from ingest.catalog.read.names import no_column, resolve
from ingest.catalog.read.relations import related
from ingest.catalog.read.search import search
from ingest.catalog.read.tasks import tasks_of
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.series import newest_values
from ingest.model import Json
from ingest.model.builtin import REGISTRY
from ingest.model.links import column_of, targets_in
from ingest.model.registry import values_at
from ingest.model.urn import entity_type_of
from ingest.server.limits import Text
from ingest.server.portal.columns import Column, columns_of
from ingest.server.portal.rendering import Pager, address, redirect
from ingest.server.portal.subject import About, Subject, looking_at
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_COLUMNS, _ENTRIES, _RELATED = 200, 50, 12
_SCHEMA = "schemaMetadata"
_LABELS = {
    "tag": ("globalTags", "globalTags.tags.tag"),
    "term": ("glossaryTerms", "glossaryTerms.terms.urn"),
    "domain": ("domains", "domains.domains"),
}
# Each has a place of its own on the pages.
_SHOWN_ELSEWHERE = ("IsPartOf", "Asserts", "IncidentOn", "SiblingOf", "IsAssociatedWith")
_LABELLING = ("OwnedBy", "TaggedWith", "TermedWith", "AssociatedWith", "FromQuery")
_TOO_LONG_TO_LIST = ("schemaMetadata", "editableSchemaMetadata", "upstreamLineage", "inputFields")


class Overview(About):
    q: Text = ""
    """Among its columns."""


class OneColumn(About, kw_only=True):
    column: Text


@routes.add("GET /entity", "reader")
def overview(call: Call, query: Overview) -> Reply:
    with looking_at(call, query) as subject:
        if column := column_of(resolve(subject.connection, query.urn)).name:
            return redirect(address("/entity/column", urn=subject.urn, column=column))
        aspects, twins = subject.aspects, bodies_of(subject.connection, subject.twins)
        # Of a table that only dbt describes, the columns are its model's.
        holder = next(
            (u for u, a in ({subject.urn: aspects} | twins).items() if _SCHEMA in a), None
        )
        columns = columns_of(twins.get(holder or "", aspects), twins.values())
        matching = [column for column in columns if column.matches(query.q.strip())]
        pager = Pager(query.page, _COLUMNS, len(matching))
        labels = {kind: values_at(aspects, path) for kind, (_, path) in _LABELS.items()}
        owners = _owners(aspects)
        declared = {n: body for n, body in aspects.items() if n not in REGISTRY.built_in_aspects}
        declared = {n: _untold(n, body) for n, body in declared.items() if n in REGISTRY.aspects}
        named = [*owners, *(urn for urns in labels.values() for urn in urns)]
        named += (u for c in matching[pager.part] for u in (*c.tags, *c.terms, c.refers_to) if u)
        named += (u for n in declared for u in targets_in(REGISTRY.aspect(n), aspects[n]))
        hidden = _hidden(subject, columns)
        named += (each.item for each in hidden if each.kind != "link" and each.item)
        return subject.page(
            "overview",
            "Overview",
            description=subject.description,
            borrowed=next(_borrowed_descriptions(subject, twins), None),
            q=query.q,
            column_holder=holder,
            column_count=len(columns),
            columns=matching[pager.part],
            column_pager=pager,
            owners=owners,
            hidden=hidden,
            labels={
                k: urns for k, urns in labels.items() if _LABELS[k][0] not in subject.kind.lacks
            },
            links=values_at(aspects, "institutionalMemory.elements"),
            facts=_facts(aspects),
            declared=declared,
            cards=subject.cards(named),
            relations=_relations(subject),
            incident=next(iter(load_incidents(subject.connection, [subject.row.id])), None)
            if INFO in aspects
            else None,
            **_members(subject, 1 if columns else query.page),
        )


@routes.add("GET /entity/column", "reader")
def column_page(call: Call, query: OneColumn) -> Reply:
    with looking_at(call, query) as subject:
        if not (columns := subject.columns()):
            # The column is its dbt model's, or only lineage knows of it.
            twins = [row.urn for row in subject.twins if _SCHEMA in row.digests]
            if twins and _SCHEMA not in subject.aspects:
                return redirect(address("/entity/column", urn=twins[0], column=query.column))
            return redirect(address("/entity/lineage", urn=subject.urn, column=query.column))
        column = _column_named(subject, columns, query.column)
        hidden = [each for each in _hidden(subject, columns) if each.column == column.path]
        named = [*column.tags, *column.terms, column.refers_to, *(each.item for each in hidden)]
        cards = subject.cards(filter(None, named))
        return subject.page("column", "Column", column=column, cards=cards, hidden=hidden)


@routes.add("GET /entity/properties", "reader")
def properties(call: Call, query: About) -> Reply:
    with looking_at(call, query) as subject:
        custom: Json = {}
        for body in subject.aspects.values():
            if isinstance(body, dict) and isinstance(body.get("customProperties"), dict):
                custom |= body["customProperties"]
        listed = {n: body for n, body in subject.aspects.items() if n not in _TOO_LONG_TO_LIST}
        return subject.page("properties", "Properties", custom=custom, aspects=listed, cards={})


def _hidden(subject: Subject, columns: list[Column]) -> list[Blamed]:
    """List what people have hidden, but not a column's label that is shown for another reason."""
    shown = {(column.path, urn) for column in columns for urn in (*column.tags, *column.terms)}
    found = hidden_items(subject.connection, subject.urn)
    return [each for each in found if (each.column, each.item) not in shown]


def _column_named(subject: Subject, columns: list[Column], name: str) -> Column:
    alike = [c for c in columns if c.path == name] or [
        c for c in columns if c.path.lower() == name.lower()
    ]
    if len(alike) != 1:
        raise no_column(subject.row, name, [column.path for column in columns])
    return alike[0]


def _borrowed_descriptions(subject: Subject, twins: dict[str, Json]) -> Iterator[tuple[Any, str]]:
    for row in subject.twins:
        if text := description_of(twins[row.urn]):
            yield card_of(row), text


def _owners(aspects: Json) -> dict[str, list[str]]:
    """Each with their roles."""
    roles: dict[str, list[str]] = {}
    for owner in values_at(aspects, "ownership.owners"):
        role = (owner.get("typeUrn") or owner["type"]).rpartition(":")[2]
        roles.setdefault(owner["owner"], []).append(role.removeprefix("__system__"))
    return roles


def _untold(name: str, body: Any) -> Any:
    """Without what the page's head shows."""
    aspect = REGISTRY.aspect(name)
    return {key: v for key, v in body.items() if key not in (aspect.title, aspect.description)}


def _facts(aspects: Json) -> Json:
    found = {
        key: body[key]
        for body in aspects.values()
        for key in ("externalUrl", "email")
        if isinstance(body, dict) and isinstance(body.get(key), str)
    }
    statements = values_at(aspects, "viewProperties.viewLogic")
    statements += values_at(aspects, "queryProperties.statement.value")
    return found | {"sql": next(iter(statements), None)}


def _relations(subject: Subject) -> list[tuple[bool, Any]]:
    """Direct references that nothing else on the page shows, and whether each is incoming."""
    names = {
        relationship.name
        for aspect in REGISTRY.aspects.values()
        for relationship in aspect.relationships.values()
        if not relationship.lineage or aspect.name not in REGISTRY.built_in_aspects
    } - {*_SHOWN_ELSEWHERE, *_LABELLING, "FiledUnder"}
    id, own = subject.row.id, {"Contains", "Consumes", "Produces"}
    return [
        (incoming, relation)
        for incoming, wanted in ((False, names | own), (True, names))
        for relation in related(subject.connection, [id], incoming, wanted, 0, _RELATED)[
            id
        ].entities
    ]


def _members(subject: Subject, page: int) -> Json:
    """What lies inside it, and what is labelled with it."""
    connection, offset, found = subject.connection, (page - 1) * _ENTRIES, dict[str, Any]()
    if subject.card.type == "dataFlow":
        tasks = tasks_of(connection, subject.urn)
        pager = Pager(page, _COLUMNS, len(tasks))
        urns = [task.card.urn for task in tasks[pager.part]]
        statuses = newest_values(connection, urns, Timeline(connection), "runStatus", 1)
        return {"tasks": tasks[pager.part], "statuses": statuses, "pager": pager}
    inside = browse(connection, subject.urn, offset=offset, limit=_ENTRIES)
    found |= {"inside": inside.entities, "pager": Pager(page, _ENTRIES, inside.total)}
    for facet, types in REFERENCE_FACETS.items():
        if entity_type_of(subject.urn) in types:
            found["used_by"] = search(connection, "", {facet: [subject.urn]}, facets=False)
            found["facet"] = facet
    return found
