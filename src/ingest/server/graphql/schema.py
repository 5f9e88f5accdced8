"""Builds the schema: base.graphql, and a type for each entity type and aspect in the registry."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from importlib.resources import files
from typing import Any

import graphql as g
from msgspec import inspect

from ingest.api.errors import ConfigError
from ingest.model.builtin import BUILT_IN_TYPES, aspects_of
from ingest.model.registry import AspectType, EntityType, Registry
from ingest.model.urn import entity_type_of
from ingest.server.graphql import resolvers
from ingest.server.graphql.loading import Entity, Loader, Part

_SCALARS: dict[type, g.GraphQLScalarType] = {
    inspect.StrType: g.GraphQLString,
    inspect.LiteralType: g.GraphQLString,
    inspect.FloatType: g.GraphQLFloat,
    inspect.BoolType: g.GraphQLBoolean,
}
_OTHER = "OtherEntity"


def legal(name: str) -> str:
    """Return a name as GraphQL allows it."""
    return re.sub(r"^(?=\d)|^__", "x", re.sub(r"\W", "_", name, flags=re.ASCII))


class AspectTypes:
    """Makes a GraphQL type for each aspect, from the shape that checks it.

    A field that names an entity gives that entity. `base` has the types of base.graphql.
    """

    def __init__(self, base: Mapping[str, Any], name: Callable[[str], str]) -> None:
        self._entity, self._json, self._name = base["Entity"], base["JSON"], name
        self._scalars = _SCALARS | {inspect.IntType: base["Long"]}
        self._made: dict[str, g.GraphQLObjectType] = {}

    def of(self, aspect: AspectType) -> g.GraphQLObjectType:
        """Return the aspect's type, which is made on first use."""
        if aspect.name not in self._made:
            self._made[aspect.name] = self._object(aspect, "", inspect.type_info(aspect.shape))
        return self._made[aspect.name]

    def _object(
        self, aspect: AspectType, at: str, shape: inspect.Type | None
    ) -> g.GraphQLObjectType:
        members = {field.encode_name: field.type for field in getattr(shape, "fields", ())}
        # The registry may know of fields that the shape lets pass unchecked.
        known = [*aspect.relationships, *aspect.searchable, *aspect.lists, aspect.title or ""]
        inside = (path.removeprefix(at) for path in known if path.startswith(at))
        names = dict.fromkeys([*members, *(path.partition(".")[0] for path in inside if path)])
        fields = {"json": g.GraphQLField(self._json, resolve=lambda part, _: part.value)}
        fields |= {legal(name): self._field(aspect, at, name, members.get(name)) for name in names}
        words = [aspect.name, *filter(None, at.split("."))]
        return g.GraphQLObjectType(self._name("".join(w[0].upper() + w[1:] for w in words)), fields)

    def _field(
        self, aspect: AspectType, at: str, name: str, shape: inspect.Type | None
    ) -> g.GraphQLField:
        path, many = at + name, at + name in aspect.lists
        if isinstance(shape, inspect.ListType):
            shape, many = shape.item_type, True
        is_link = path in aspect.relationships and aspect.series_key is None
        holds_links = any(link.startswith(f"{path}.") for link in aspect.relationships)
        is_object = holds_links or hasattr(shape, "fields")

        def resolve(part: Part, _: object) -> Any:
            if (value := part.value.get(name)) is None:
                return None
            items = value if many and isinstance(value, list) else [value]
            if is_link:
                items = part.group.targets(aspect.name, path).members(items)
            elif is_object:
                part.group.loader.spend(len(items))
                items = [Part(item, part.group) for item in items if isinstance(item, dict)]
            return items if many else next(iter(items), None)

        kind: Any = self._scalars.get(type(shape), self._json)
        if is_link:
            kind = self._entity
        elif is_object:
            kind = self._object(aspect, f"{path}.", shape)
        return g.GraphQLField(g.GraphQLList(kind) if many else kind, resolve=resolve)


def default_resolver(source: Any, info: Any) -> Any:
    """Return the key or attribute that has the field's name in snake case."""
    name = re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", info.field_name)
    return source.get(name) if isinstance(source, dict) else getattr(source, name)


@lru_cache(maxsize=2)
def schema_for(registry: Registry) -> g.GraphQLSchema:
    """Return the schema for a catalog's types."""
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
    aspects = AspectTypes(types, unique)
    for aspect in BUILT_IN_TYPES.aspects.values():
        aspects.of(aspect)
    names = {
        e.name: unique(e.name)
        for e in registry.entities.values()
        if e.described_in or e.name_part or e.name == "schemaField"
    }
    objects = []
    for entity in map(registry.entity, names):
        own = {legal(a.name): _aspect_field(a, aspects) for a in aspects_of(entity, registry)}
        kind = g.GraphQLObjectType(names[entity.name], own | interface.fields, [interface])
        objects.append(kind)
        query.fields.setdefault(legal(entity.name), _getter(entity, kind))
    other = g.GraphQLObjectType(_OTHER, dict(interface.fields), [interface])
    interface.resolve_type = lambda entity, *_: names.get(entity_type_of(entity.urn), _OTHER)
    return g.GraphQLSchema(query, types["Mutation"], types=[*objects, other])


def _attach(owner: Any, own: resolvers.Resolvers) -> None:
    for name, resolver in own.items():
        owner.fields[name].resolve = partial(_without_info, resolver)


def _without_info(resolver: Callable[..., Any], source: Any, _: Any, /, **given: Any) -> Any:
    return resolver(source, **given)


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
    page = {"offset": g.GraphQLArgument(number, 0), "limit": g.GraphQLArgument(number, 10)}
    values = g.GraphQLList(aspects.of(aspect))
    return g.GraphQLField(values, page, newest, description="Newest first.")


def _getter(entity: EntityType, kind: g.GraphQLObjectType) -> g.GraphQLField:
    def resolve(loader: Loader, _: object, urn: str) -> Entity | None:
        found = resolvers.entity(loader, urn, f"urn:li:{entity.name}:")
        if found and entity_type_of(found.urn) != entity.name:
            raise ConfigError(f"{found.urn} is not a {entity.name}.")
        return found

    argument = g.GraphQLArgument(g.GraphQLNonNull(g.GraphQLString))
    return g.GraphQLField(kind, {"urn": argument}, resolve)
