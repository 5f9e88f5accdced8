"""GraphQL types for aspects, from the shapes that check them."""

import re
from collections.abc import Callable
from typing import Any

import graphql as g
from msgspec import inspect

from ingest.model.registry import AspectType
from ingest.server.graphql.loading import Part

_SCALARS: dict[type, g.GraphQLScalarType] = {
    inspect.StrType: g.GraphQLString,
    inspect.LiteralType: g.GraphQLString,
    inspect.FloatType: g.GraphQLFloat,
    inspect.BoolType: g.GraphQLBoolean,
}


def legal(name: str) -> str:
    return re.sub(r"^(?=\d)|^__", "x", re.sub(r"\W", "_", name, flags=re.ASCII))


class AspectTypes:
    """A field that names an entity gives that entity."""

    def __init__(
        self,
        entity: g.GraphQLInterfaceType,
        name: Callable[[str], str],
        json: g.GraphQLScalarType,
        long: g.GraphQLScalarType,
    ) -> None:
        self._json, self._scalars = json, _SCALARS | {inspect.IntType: long}
        self._entity, self._name = entity, name
        self._made: dict[str, g.GraphQLObjectType] = {}

    def of(self, aspect: AspectType) -> g.GraphQLObjectType:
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
        names = dict.fromkeys(
            [*members, *filter(None, (path.partition(".")[0] for path in inside))]
        )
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
        is_object = hasattr(shape, "fields") or any(
            p.startswith(f"{path}.") for p in aspect.relationships
        )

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
