"""What answers the fields of base.graphql. The root value of a query is its `Reading`."""

from collections.abc import Callable
from typing import Any

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog.curate.edit import edit, wishes_in
from ingest.catalog.read import browse, lineage, search, timeline
from ingest.catalog.read.cards import description_of
from ingest.catalog.read.names import checked, find, resolve
from ingest.model import Json
from ingest.model.builtin import REGISTRY
from ingest.model.registry import Direction
from ingest.server.graphql.loading import Entity, Reading
from ingest.server.routing import Call

Resolvers = dict[str, Callable[..., Any]]


def _filters(given: list[Json] | None) -> dict[str, list[str]]:
    if len({each["name"] for each in given or ()}) < len(given or ()):
        raise ConfigError("A filter comes twice. Give its values in one list.")
    return {each["name"]: each["values"] for each in given or ()}


def _description(entity: Entity) -> str | None:
    names = tuple(name for name, aspect in REGISTRY.aspects.items() if aspect.description)
    return description_of(entity.group.aspects(names)[entity.urn])


def _related(
    entity: Entity, incoming: bool, offset: int, limit: int, names: list[str] | None = None
) -> Json:
    pages, group = entity.group.related(incoming, tuple(names or ()), offset, limit)
    page = pages[entity.group.rows[entity.urn].id]
    pairs = zip(page.entities, group.members(each.urn for each in page.entities), strict=True)
    relations = [{"relationship": card.relationship, "entity": other} for card, other in pairs]
    return {"total": page.total, "relations": relations}


def _neighbours(direction: Direction) -> Callable[..., Json]:
    def resolver(entity: Entity, offset: int, limit: int) -> Json:
        pages, group = entity.group.neighbours(direction, offset, limit)
        total, urns = pages[entity.urn]
        return {"total": total, "entities": group.members(urns)}

    return resolver


def _of_card(name: str) -> Callable[[Entity], Any]:
    return lambda entity: getattr(entity.card, name)


ENTITY: Resolvers = {
    "urn": lambda entity: entity.urn,
    **{name: _of_card(name) for name in ("type", "name", "platform", "env", "deleted", "missing")},
    "description": _description,
    "owners": lambda entity: entity.named_in("ownership", "owners.owner"),
    "tags": lambda entity: entity.named_in("globalTags", "tags.tag"),
    "terms": lambda entity: entity.named_in("glossaryTerms", "terms.urn"),
    "domain": lambda entity: next(iter(entity.named_in("domains", "domains")), None),
    "aspect": Entity.aspect,
    "aspects": lambda entity: entity.group.aspects(None)[entity.urn],
    "series": lambda entity, **which: entity.group.series(**which)[entity.urn],
    "related": _related,
    "upstream": _neighbours("upstream"),
    "downstream": _neighbours("downstream"),
}


def entity(reading: Reading, urn: str, among: str = "") -> Entity | None:
    try:
        urn = resolve(reading.connection, urn, among)
        return reading.entities([find(reading.connection, urn, referred=True).urn])[0]
    except NotFoundError:
        return None


def _search(reading: Reading, query: str, filters: list[Json] | None = None, **how: Any) -> Json:
    found = search.search(reading.connection, query, _filters(filters), **how)
    return {
        "total": found.total,
        "entities": reading.entities(hit.urn for hit in found.hits),
        "facets": [{"name": name, "values": values} for name, values in found.facets.items()],
        "suggestion": found.suggestion,
    }


def _autocomplete(
    reading: Reading, query: str, limit: int, filters: list[Json] | None = None
) -> list[Entity]:
    cards = search.autocomplete(reading.connection, query, _filters(filters), limit=limit)
    return reading.entities(card.urn for card in cards)


def _browse(reading: Reading, **which: Any) -> Json:
    found = browse.browse(reading.connection, **which)
    entities = reading.entities(entry.urn for entry in found.entities)
    return {"folders": found.folders, "total": found.total, "entities": entities}


def _lineage(reading: Reading, urn: str, direction: str | None = None, **how: Any) -> Json:
    if (how.get("depth") or 1) < 1 or how.get("depth") == 0:
        raise ConfigError("`depth` is 1 or more.")
    directions: Any = [direction.lower()] if direction else ["upstream", "downstream"]
    graph = lineage.lineage_of(reading.connection, urn, directions=directions, **how)
    entities = zip(graph.nodes, reading.entities(node.urn for node in graph.nodes), strict=True)
    nodes = [{"id": n.id, "column": n.column, "depth": n.depth, "entity": e} for n, e in entities]
    return {
        "start": graph.start,
        "nodes": nodes,
        "edges": graph.edges,
        "truncated": graph.truncated,
    }


def _timeline(
    reading: Reading, urn: str, offset: int, limit: int, categories: list[str] | None = None
) -> list[timeline.Version]:
    connection = reading.connection
    return timeline.timeline(connection, resolve(connection, urn), categories or ())[offset:][
        :limit
    ]


def _runs(
    reading: Reading, call: Call, limit: int, offset: int, pipeline: str | None = None
) -> list[Json]:
    found = call.catalog.runs(writer=pipeline, offset=offset, limit=limit) if limit else []
    return [record.as_json() for record in found]


def _edit(
    reading: Reading,
    call: Call,
    urn: str,
    column: str | None = None,
    description: str | None = None,
    add: Json | None = None,
    remove: Json | None = None,
    ownerType: str | None = None,
    linkLabel: str | None = None,
) -> Json:
    wishes = wishes_in(add or {}, remove or {}, description, ownerType, linkLabel)
    urn = resolve(reading.connection, urn)
    done = edit(reading.connection, call.person, urn, wishes, column)
    events = [event for change in done.changes for event in change.events or ()]
    (edited,) = reading.entities([urn])
    return {"run_id": done.run_id, "notes": done.notes, "events": events, "entity": edited}


QUERY: Resolvers = {
    "entity": entity,
    "entities": lambda reading, urns: reading.entities(map(checked, urns)),
    "search": _search,
    "autocomplete": _autocomplete,
    "browse": _browse,
    "lineage": _lineage,
    "timeline": _timeline,
}
WITH_CALL: dict[str, Resolvers] = {"Query": {"runs": _runs}, "Mutation": {"edit": _edit}}
