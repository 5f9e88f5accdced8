"""Answers the fields of base.graphql. The root value of an operation is its `Loader`."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import msgspec

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog import (
    BOTH_WAYS,
    Card,
    FoundColumns,
    Version,
    asset_description,
    checked,
    edit_requests,
)
from ingest.model import Json
from ingest.model.registry import Direction
from ingest.server.graphql.loading import Entity, Loader

Resolvers = dict[str, Callable[..., Any]]


def _filters(given: list[Json] | None) -> dict[str, list[str]]:
    if len({each["name"] for each in given or ()}) < len(given or ()):
        raise ConfigError("A filter comes twice. Give its values in one list.")
    return {each["name"]: each["values"] for each in given or ()}


def _description(entity: Entity) -> str | None:
    types = entity.group.loader.types
    names = tuple(name for name, aspect in types.aspects.items() if aspect.description)
    return asset_description(entity.asset_aspects(names), types)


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


ENTITY: Resolvers = {
    **{name: attrgetter(f"card.{name}") for name in Card.__struct_fields__},
    "urn": attrgetter("urn"),
    "description": _description,
    "owners": lambda entity: entity.named_in("ownership", "owners.owner"),
    "tags": lambda entity: entity.named_in("globalTags", "tags.tag"),
    "terms": lambda entity: entity.named_in("glossaryTerms", "terms.urn"),
    "domain": lambda entity: next(iter(entity.named_in("domains", "domains")), None),
    "health": lambda entity: entity.group.health[entity.group.rows[entity.urn].id],
    "assetMembers": lambda entity: entity.group.asset_members.members(entity.asset_urns),
    "aspect": Entity.aspect,
    "aspects": lambda entity: entity.group.aspects(None)[entity.urn],
    "series": lambda entity, **which: entity.group.series(**which)[entity.urn],
    "related": _related,
    "upstream": _neighbours("upstream"),
    "downstream": _neighbours("downstream"),
}


def entity(loader: Loader, urn: str, among: str = "") -> Entity | None:
    """Return the entity that a name means, if any. `among` is a regex for the start of its URN."""
    try:
        urn = loader.catalog.resolve(urn, among)
        return loader.entities([loader.catalog.find(urn, referred=True).urn])[0]
    except NotFoundError:
        return None


def _search(loader: Loader, query: str, filters: list[Json] | None = None, **how: Any) -> Json:
    found = loader.catalog.search(query, _filters(filters), **how)
    entities = loader.entities(hit.urn for hit in found.hits)
    pairs = zip(entities, found.hits, strict=True)
    return {
        "total": found.total,
        "partial": found.partial,
        "entities": entities,
        "hits": [{"entity": each, "partial": hit.partial, "why": hit.why} for each, hit in pairs],
        "facets": [{"name": name, "values": values} for name, values in found.facets.items()],
        "suggestion": found.suggestion,
    }


def _autocomplete(
    loader: Loader, query: str, limit: int, filters: list[Json] | None = None
) -> list[Entity]:
    cards = loader.catalog.autocomplete(query, _filters(filters), limit=limit)
    return loader.entities(card.urn for card in cards)


def _columns(
    loader: Loader, query: str, filters: list[Json] | None = None, **how: Any
) -> FoundColumns:
    return loader.catalog.columns(query, _filters(filters), **how)


def _browse(loader: Loader, **which: Any) -> Json:
    found = loader.catalog.browse(**which)
    entities = loader.entities(entry.urn for entry in found.entities)
    return {"folders": found.folders, "total": found.total, "entities": entities}


def _lineage(loader: Loader, urn: str, direction: str | None = None, **how: Any) -> Json:
    if how.get("depth") is not None and how["depth"] < 1:
        raise ConfigError("`depth` is 1 or more.")
    directions = [way for way in BOTH_WAYS if direction in (None, way.upper())]
    graph = loader.catalog.lineage(urn, directions=directions, **how)
    entities = zip(graph.nodes, loader.entities(node.urn for node in graph.nodes), strict=True)
    nodes = [msgspec.structs.asdict(node) | {"entity": entity} for node, entity in entities]
    return msgspec.structs.asdict(graph) | {"nodes": nodes}


def _timeline(
    loader: Loader, urn: str, offset: int, limit: int, categories: list[str] | None = None
) -> list[Version]:
    return loader.catalog.timeline(urn, categories or ())[offset:][:limit]


def _runs(loader: Loader, limit: int, offset: int, pipeline: str | None = None) -> list[Json]:
    found = loader.catalog.runs(writer=pipeline, offset=offset, limit=limit) if limit else []
    return [record.as_json() for record in found]


def _edit(
    loader: Loader,
    urn: str,
    column: str | None = None,
    description: str | None = None,
    add: Json | None = None,
    remove: Json | None = None,
    ownerType: str | None = None,
    linkLabel: str | None = None,
    propagation: str | None = None,
    deprecated: bool | None = None,
    deprecationNote: str | None = None,
    replacement: str | None = None,
) -> Json:
    details = description, ownerType, linkLabel, None, propagation
    deprecation = deprecated, deprecationNote, replacement
    requests = edit_requests(add or {}, remove or {}, *details, *deprecation)
    urn = loader.catalog.resolve(urn)
    done = loader.catalog.edit(loader.person, urn, requests, column)
    events = [event for change in done.changes for event in change.events or ()]
    (edited,) = loader.entities([urn])
    return {"run_id": done.run_id, "notes": done.notes, "events": events, "entity": edited}


QUERY: Resolvers = {
    "entity": entity,
    "entities": lambda loader, urns: loader.entities(checked(urn, loader.types) for urn in urns),
    "search": _search,
    "autocomplete": _autocomplete,
    "columns": _columns,
    "browse": _browse,
    "lineage": _lineage,
    "timeline": _timeline,
    "runs": _runs,
}
MUTATION: Resolvers = {"edit": _edit}
