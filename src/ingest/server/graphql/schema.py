"""The schema: base.graphql, and a type for each entity type and aspect in the registry."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from importlib.resources import files
from typing import Any

import graphql as g

from ingest.api.errors import ConfigError
from ingest.model.builtin import REGISTRY, aspects_of
from ingest.model.registry import AspectType, EntityType
from ingest.model.urn import entity_type_of
from ingest.server.graphql import resolvers
from ingest.server.graphql.aspects import AspectTypes, legal
from ingest.server.graphql.loading import Entity, Loader, Part

_OTHER = "OtherEntity"


def current_schema() -> g.GraphQLSchema:
    return _schema(REGISTRY.extension.stamp)


def default_resolver(source: Any, info: Any) -> Any:
    name = re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", info.field_name)
    return source.get(name) if isinstance(source, dict) else getattr(source, name)


@lru_cache(maxsize=2)
def _schema(_stamp: str) -> g.GraphQLSchema:
    base = g.build_schema(files(__package__).joinpath("base.graphql").read_text("utf-8"))
    types: Mapping[str, Any] = base.type_map
    interface, query = types["Entity"], types["Query"]
    taken = {*types, _OTHER, "Float", "ID", "Subscription"}

    def unique(name: str) -> str:
        name = legal(name[0].upper() + name[1:])
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    _attach(interface, resolvers.ENTITY)
    _attach(query, resolvers.QUERY)
    _attach(types["Mutation"], resolvers.MUTATION)
    # Built-in names are given first, so that no declaration changes one.
    aspects = AspectTypes(interface, unique, types["JSON"], types["Long"])
    objects: dict[str, Any] = {}
    for aspect in REGISTRY.built_in_aspects.values():
        aspects.of(aspect)
    names = {
        e.name: unique(e.name)
        for e in REGISTRY.entities.values()
        if e.described_in or e.name_part or e.name == "schemaField"
    }
    for entity in map(REGISTRY.entity, names):
        own_fields = {legal(a.name): _aspect_field(a, aspects) for a in aspects_of(entity)}
        objects[entity.name] = g.GraphQLObjectType(
            names[entity.name], own_fields | interface.fields, [interface]
        )
        query.fields.setdefault(legal(entity.name), _getter(entity, objects[entity.name]))
    other = g.GraphQLObjectType(_OTHER, dict(interface.fields), [interface])
    interface.resolve_type = lambda entity, *_: names.get(entity_type_of(entity.urn), _OTHER)
    return g.GraphQLSchema(query, types["Mutation"], types=[*objects.values(), other])


def _attach(owner: Any, own: resolvers.Resolvers) -> None:
    def adapted(resolver: Callable[..., Any]) -> Callable[..., Any]:
        def resolve(source: Any, info: Any, /, **given: Any) -> Any:
            return resolver(source, **given)

        return resolve

    for name, resolver in own.items():
        owner.fields[name].resolve = adapted(resolver)


def _aspect_field(aspect: AspectType, aspects: AspectTypes) -> g.GraphQLField:
    def newest(entity: Entity, _: object, **page: int) -> list[Part]:
        values = entity.group.series(aspect.name, **page)[entity.urn]
        return [Part(value, entity.group) for value in values]

    def stored(entity: Entity, _: object) -> Part | None:
        body = entity.aspect(aspect.name)
        return None if body is None else Part(body, entity.group)

    if aspect.series_key is None:
        return g.GraphQLField(aspects.of(aspect), resolve=stored)
    number = g.GraphQLNonNull(g.GraphQLInt)
    page = {
        name: g.GraphQLArgument(number, default) for name, default in (("offset", 0), ("limit", 10))
    }
    return g.GraphQLField(
        g.GraphQLList(aspects.of(aspect)), page, newest, description="Newest first."
    )


def _getter(entity: EntityType, kind: g.GraphQLObjectType) -> g.GraphQLField:
    def resolve(loader: Loader, _: object, urn: str) -> Entity | None:
        found = resolvers.entity(loader, urn, f"urn:li:{entity.name}:")
        if found and entity_type_of(found.urn) != entity.name:
            raise ConfigError(f"{found.urn} is not a {entity.name}.")
        return found

    return g.GraphQLField(
        kind, {"urn": g.GraphQLArgument(g.GraphQLNonNull(g.GraphQLString))}, resolve
    )
