"""The pages about one entity: the head that all of them share, its overview and its columns."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from ingest.api.errors import NotFoundError
from ingest.catalog import (
    INFO,
    LABEL_TYPES,
    REFERENCE_FACETS,
    Blamed,
    Card,
    LocalCatalog,
    RunRecord,
    SchemaColumn,
    card_of,
    deprecation_details,
    description_of,
    facet_value,
    member_to_edit,
    no_column,
)
from ingest.model import Json
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.joins import without_joins
from ingest.model.links import column_of, holder_of, targets_in
from ingest.model.propagation import PROPAGATION, mode_of
from ingest.model.registry import AspectType, values_at
from ingest.model.urn import entity_type_of
from ingest.server.limits import Text
from ingest.server.portal.rendering import PageNumber, Pager, address, redirect, render
from ingest.server.routing import Call, Reply, Routes

_MAX_BANNERS = 3
routes = Routes(pages=True)

_COLUMNS, _ENTRIES, _RELATED = 200, 50, 12
_LINKS = "institutionalMemory.elements"
_LABELS = {
    "tag": ("globalTags", "globalTags.tags.tag"),
    "term": ("glossaryTerms", "glossaryTerms.terms.urn"),
    "domain": ("domains", "domains.domains"),
}
# Each has a place of its own on the pages.
_SHOWN_ELSEWHERE = ("IsPartOf", "Asserts", "IncidentOn", "SiblingOf", "IsAssociatedWith")
_LABELLING = ("OwnedBy", "TaggedWith", "TermedWith", "AssociatedWith", "FromQuery")
_TOO_LONG_TO_LIST = ("schemaMetadata", "editableSchemaMetadata", "upstreamLineage", "inputFields")


class About(msgspec.Struct):
    urn: Text
    page: PageNumber = 1
    done: Text = ""
    """The run that the person has just made."""


class EntityPage:
    """Loads an entity for any of its pages, and renders that page under the shared head.

    Any member of an asset leads to the representative, except on a page that is `of_member`.
    """

    def __init__(self, call: Call, query: About, *, of_member: bool = False) -> None:
        self._call, self._query, self.catalog = call, query, call.catalog
        self.found = self.catalog.look_up(query.urn, getattr(query, "column", None))
        asked = self.catalog.find(holder_of(self.found.urn), referred=True)
        self.members = self.catalog.members([asked])[asked.urn]
        self.row = asked if of_member else self.members[0]
        self.edited = member_to_edit(self.members)
        self.urn, self.card = self.row.urn, card_of(self.row, call.types)
        self.types = call.types
        self.aspects = self.catalog.aspects_of([self.row])[self.urn]
        self.kind = call.types.entity(self.card.type)
        for platform in values_at(self.aspects, "dataPlatformInstance.platform"):
            self.card.platform = self.card.platform or facet_value("platform", platform)
        self.siblings = [row for row in self.members if row.id != self.row.id]
        self.ids = [self.row.id, *(row.id for row in self.siblings)]
        self.series = self.catalog.series_names(self.urn)

    @property
    def is_declared(self) -> bool:
        return self.card.type in self.types.entities.keys() - BUILT_IN_TYPES.entities.keys()

    @property
    def is_editable(self) -> bool:
        return self.row.exists or self.card.type in LABEL_TYPES

    def columns(self) -> list[SchemaColumn]:
        """Return the asset's columns, with people's notes and what they inherit."""
        return self.catalog.asset_columns(self.row)

    def _deprecation(self) -> str | None:
        """Return what is said of it, if any member of the asset is deprecated."""
        said = self.catalog.aspects_of(self.members, ["deprecation"]).values()
        found = (deprecation_details(aspects.get("deprecation")) for aspects in said)
        return next((details for details in found if details is not None), None)

    def render(self, template: str, tab: str, /, **values: Any) -> Reply:
        """Render a template with the head's values added. `tab` is the one to mark as open."""
        catalog = self.catalog
        own, inherited = catalog.active_incidents(self.ids)
        # A pipeline's lineage is that of its tasks.
        is_traceable = self.kind.asset and self.card.type != "dataFlow"
        is_visit = tab == "Overview" and self._query.page == 1 and not self._query.done
        return render(
            self._call,
            template,
            tab,
            [("view", self.urn)] if is_visit else [],
            subject=self,
            card=self.card,
            siblings=[card_of(row, self.types) for row in self.siblings],
            ancestors=catalog.ancestors(self.row.id),
            deprecation=self._deprecation(),
            subtype=next(iter(values_at(self.aspects, "subTypes.typeNames")), None),
            has_lineage=is_traceable or catalog.has_lineage(self.row.id),
            test_count=len(catalog.tests(self.ids)),
            own_count=len(own),
            own=catalog.load_incidents(own[-_MAX_BANNERS:]),
            inherited_count=len(inherited),
            inherited=catalog.load_incidents(inherited[-_MAX_BANNERS:]),
            done=just_done(catalog, self._query.done),
            **values,
        )


def just_done(catalog: LocalCatalog, run_id: str) -> RunRecord | None:
    """Return the run that the person has just made, if the address names one."""
    with suppress(NotFoundError):
        return catalog.find_run(run_id) if run_id else None
    return None


class Overview(About):
    q: Text = ""
    """Among its columns."""


class OneColumn(About, kw_only=True):
    column: Text


@routes.add("GET /entity", "reader")
def overview(call: Call, query: Overview) -> Reply:
    """Show an entity's description, columns, labels and relations."""
    page = EntityPage(call, query)
    if column := column_of(call.catalog.resolve(query.urn)).name:
        return redirect(address("/entity/column", urn=page.urn, column=column))
    aspects, columns = page.aspects, page.columns()
    by_member = {page.urn: aspects} | call.catalog.aspects_of(page.siblings)
    every = [by_member[row.urn] for row in page.members]
    matching = [column for column in columns if column.matches(query.q.strip())]
    pager = Pager(query.page, _COLUMNS, len(matching))
    labels = {kind: [*dict.fromkeys(_gathered(every, path))] for kind, (_, path) in _LABELS.items()}
    owners = _owners(every)
    added = call.types.aspects.keys() - BUILT_IN_TYPES.aspects.keys()
    declared = {n: _below_head(call.types.aspect(n), aspects[n]) for n in aspects if n in added}
    named = [*owners, *(urn for urns in labels.values() for urn in urns)]
    named += (u for c in matching[pager.part] for u in (*c.tags, *c.terms, c.refers_to) if u)
    named += (m.value for c in matching[pager.part] for m in c.inherited if m.name)
    named += (u for n in declared for u in targets_in(call.types.aspect(n), aspects[n]))
    hidden = _hidden(page, columns)
    incidents = call.catalog.load_incidents([page.row.id]) if INFO in aspects else []
    named += (each.item for each in hidden if each.kind != "link" and each.item)
    return page.render(
        "overview",
        "Overview",
        description=description_of(by_member[page.edited.urn], call.types),
        borrowed=_borrowed_descriptions(page, by_member),
        q=query.q,
        column_count=len(columns),
        columns=matching[pager.part],
        column_pager=pager,
        owners=owners,
        hidden=hidden,
        labels={k: urns for k, urns in labels.items() if _LABELS[k][0] not in page.kind.lacks},
        links=[*{link["url"]: link for link in _gathered(every, _LINKS)}.values()],
        facts=_facts(every),
        mode=mode_of(page.urn, aspects.get(PROPAGATION)),
        declared=declared,
        cards=page.catalog.cards(named),
        relations=_relations(page),
        incident=next(iter(incidents), None),
        **_members(page, 1 if columns else query.page),
    )


@routes.add("GET /entity/column", "reader")
def column_page(call: Call, query: OneColumn) -> Reply:
    """Show one column, or lead to the page that knows of it."""
    page = EntityPage(call, query)
    if not (columns := page.columns()):
        # Only lineage knows of the column.
        return redirect(address("/entity/lineage", urn=page.urn, column=query.column))
    column = _column_named(page, columns, page.found.column or query.column)
    hidden = [each for each in _hidden(page, columns) if each.column == column.path]
    named = [*column.tags, *column.terms, column.refers_to, *(each.item for each in hidden)]
    named += (mark.value for mark in column.inherited if mark.name)
    cards = page.catalog.cards(filter(None, named))
    return page.render("column", "Column", column=column, cards=cards, hidden=hidden)


@routes.add("GET /entity/properties", "reader")
def properties(call: Call, query: About) -> Reply:
    """Show an entity's custom properties and its aspects."""
    page = EntityPage(call, query, of_member=True)
    custom: Json = {}
    for body in page.aspects.values():
        if isinstance(body, dict) and isinstance(body.get("customProperties"), dict):
            custom |= without_joins(body["customProperties"])
    listed = {n: body for n, body in page.aspects.items() if n not in _TOO_LONG_TO_LIST}
    return page.render("properties", "Properties", custom=custom, aspects=listed, cards={})


def _hidden(page: EntityPage, columns: list[SchemaColumn]) -> list[Blamed]:
    """List what people have hidden, but not a column's label that is shown for another reason."""
    shown = {(column.path, urn) for column in columns for urn in (*column.tags, *column.terms)}
    found = [each for row in page.members for each in page.catalog.hidden_items(row.urn)]
    return [each for each in found if (each.column, each.item) not in shown]


def _column_named(page: EntityPage, columns: list[SchemaColumn], name: str) -> SchemaColumn:
    exact = [column for column in columns if column.path == name]
    alike = exact or [column for column in columns if column.path.lower() == name.lower()]
    if len(alike) != 1:
        raise no_column(page.row, name, [column.path for column in columns])
    return alike[0]


def _gathered(members: Sequence[Json], path: str) -> list[Any]:
    """Return the values at a path in the aspects of each member of an asset."""
    return [value for aspects in members for value in values_at(aspects, path)]


def _borrowed_descriptions(page: EntityPage, by_member: Json) -> list[tuple[Card, str]]:
    """List the members' descriptions that differ from the one which people edit."""
    texts = {urn: description_of(aspects, page.types) or "" for urn, aspects in by_member.items()}
    seen, borrowed = {texts[page.edited.urn].strip(), ""}, []
    for row in page.members:
        if (text := texts[row.urn]).strip() not in seen:
            seen.add(text.strip())
            borrowed.append((card_of(row, page.types), text))
    return borrowed


def _owners(members: Sequence[Json]) -> dict[str, list[str]]:
    """Return the owners, each with their roles."""
    roles: dict[str, list[str]] = {}
    for owner in _gathered(members, "ownership.owners"):
        role = (owner.get("typeUrn") or owner["type"]).rpartition(":")[2]
        roles.setdefault(owner["owner"], []).append(role.removeprefix("__system__"))
    return {owner: [*dict.fromkeys(each)] for owner, each in roles.items()}


def _below_head(aspect: AspectType, body: Any) -> Any:
    """Return an aspect's body without what the page's head shows."""
    return {key: v for key, v in body.items() if key not in (aspect.title, aspect.description)}


def _facts(members: Sequence[Json]) -> Json:
    found = {
        key: body[key]
        for aspects in reversed(members)
        for body in aspects.values()
        for key in ("externalUrl", "email")
        if isinstance(body, dict) and isinstance(body.get(key), str)
    }
    statements = _gathered(members, "viewProperties.viewLogic")
    statements += _gathered(members, "queryProperties.statement.value")
    return found | {"sql": next(iter(statements), None)}


def _relations(page: EntityPage) -> list[tuple[bool, Any]]:
    """List direct references that nothing else on the page shows, and whether each is incoming."""
    names = {
        relationship.name
        for aspect in page.types.aspects.values()
        for relationship in aspect.relationships.values()
        if not relationship.lineage or aspect.name not in BUILT_IN_TYPES.aspects
    } - {*_SHOWN_ELSEWHERE, *_LABELLING, "FiledUnder"}
    own = {"Contains", "Consumes", "Produces"}
    return [
        (incoming, relation)
        for incoming, wanted in ((False, names | own), (True, names))
        for row in page.members
        for relation in page.catalog.related(row.urn, incoming, wanted, 0, _RELATED).entities
    ]


def _members(page: EntityPage, number: int) -> Json:
    """Return what lies inside it, and what is labelled with it."""
    catalog, offset, found = page.catalog, (number - 1) * _ENTRIES, dict[str, Any]()
    if page.card.type == "dataFlow":
        tasks = catalog.tasks(page.urn)
        pager = Pager(number, _COLUMNS, len(tasks))
        urns = [task.card.urn for task in tasks[pager.part]]
        statuses = catalog.series_pages(urns, "runStatus", slice(1))
        return {"tasks": tasks[pager.part], "statuses": statuses, "pager": pager}
    inside = catalog.browse(page.urn, offset, _ENTRIES)
    found |= {"inside": inside.entities, "pager": Pager(number, _ENTRIES, inside.total)}
    for facet, types in REFERENCE_FACETS.items():
        if entity_type_of(page.urn) in types:
            found["used_by"] = catalog.search("", {facet: [page.urn]}, facets=False)
            found["facet"] = facet
    return found
