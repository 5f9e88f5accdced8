"""The fields of a JSON Schema."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from ingest import ColumnType, Json
from ingest.sources.kafka.fields import Document, Field, Schema, SchemaError, joined, text_or_none

_TYPES: dict[str, ColumnType] = {
    "boolean": "boolean",
    "integer": "number",
    "number": "number",
    "string": "string",
    "enum": "enum",
    "array": "array",
    "object": "record",
    "union": "union",
}
_COMBINATIONS = ("oneOf", "anyOf", "allOf")
_DATA = ("const", "default", "enum", "examples")
_NAMED = ("properties", "patternProperties", "definitions", "$defs", "dependentSchemas")
_TARGET = "$target"


def parse(document: Document, references: Mapping[str, Document], tags_key: str) -> Schema:
    """Parse a schema. A `$ref` is looked for in it and in the references, and never fetched."""
    root = json.loads(document.text)
    documents = {"": root}
    for name, reference in references.items():
        # An object without a title is named after its subject.
        documents[name] = {"title": reference.subject} | _as_dict(json.loads(reference.text))
    _link(documents)
    top = _followed(root)
    names = [top["title"]] if isinstance(top.get("title"), str) else []
    return Schema([*_fields(root, _Place(""))], names, text_or_none(top.get("description")))


def _as_dict(schema: Any) -> Json:
    """`true` is a schema too, which allows anything."""
    return schema if isinstance(schema, dict) else {}


def _subschemas(node: Any, base: str) -> Iterator[tuple[Json, str]]:
    """Yield each schema in a document, with the address that its references start from."""
    if isinstance(node, list):
        for each in node:
            yield from _subschemas(each, base)
    elif isinstance(node, dict):
        if isinstance(own := node.get("$id"), str) and not own.startswith("#"):
            base = urljoin(base, own).rstrip("#")
        yield node, base
        for key, value in node.items():
            if key not in _DATA:
                yield from _subschemas(
                    [*_as_dict(value).values()] if key in _NAMED else value, base
                )


def _link(documents: Mapping[str, Any]) -> None:
    """Give each `$ref` its target. One that has none fails only if a field needs it."""
    found = [each for name, root in documents.items() for each in _subschemas(root, name)]
    known = dict(documents)
    for node, base in found:
        known.setdefault(base, node)
        for key in ("$anchor", "$id"):
            if isinstance(anchor := node.get(key), str):
                known.setdefault(f"{base}#{anchor.lstrip('#')}", node)
    for node, base in found:
        if not isinstance(reference := node.get("$ref"), str):
            continue
        address, _, fragment = reference.partition("#")
        home = address if address and address in known else urljoin(base, address)
        if fragment and not fragment.startswith("/"):
            node[_TARGET] = known.get(f"{home}#{fragment}")
            continue
        target = known.get(home)
        for step in unquote(fragment).split("/")[1:]:
            children = {str(n): v for n, v in enumerate(target)} if type(target) is list else target
            target = _as_dict(children).get(step.replace("~1", "/").replace("~0", "~"))
        if fragment and isinstance(target, dict):
            # A definition without a title is named after its key.
            target.setdefault("title", fragment.rpartition("/")[2])
        node[_TARGET] = target


def _followed(schema: Any) -> Json:
    """Return what a reference points to, and any other schema as it is."""
    node, seen = _as_dict(schema), set[int]()
    while _TARGET in node:
        if node[_TARGET] is None or id(node) in seen:
            raise SchemaError(f"the reference {node['$ref']} leads to no schema")
        seen.add(id(node))
        node = _as_dict(node[_TARGET])
    return node


def _declared(schema: Json) -> list[str]:
    types = schema.get("type", [])
    return types if isinstance(types, list) else [types]


def _kind(schema: Json) -> str:
    if any(schema.get(key) for key in _COMBINATIONS):
        return "union"
    if "enum" in schema:
        return "enum"
    types = _declared(schema)
    implied = "array" if "items" in schema and "properties" not in schema else "object"
    types = [each for each in types if each != "null"] or types or [implied]
    if len(types) > 1:
        return "union"
    is_map = isinstance(schema.get("additionalProperties"), dict) and not schema.get("properties")
    return "map" if types[0] == "object" and is_map else types[0]


def _label(schema: Json) -> str:
    """Return the name that a type has in a field's path."""
    kind = _kind(schema)
    if kind == "object" and "javaType" in schema:
        return str(schema["javaType"]).rpartition(".")[2]
    if kind == "object" and "title" in schema and "properties" in schema:
        return str(schema["title"])
    return f"{kind}({schema['format']})" if "format" in schema and kind != "enum" else kind


class _Place(NamedTuple):
    """Says where a schema is used."""

    path: str
    name: str | None = None
    required: bool = True
    above: tuple[Json, ...] = ()
    """The schemas round it."""
    holder: ColumnType | None = None
    """The map or union of which it is a form."""
    description: str | None = None


def _fields(
    given: Any, place: _Place, label: str | None = None, shared: Json | None = None
) -> Iterator[Field]:
    """Yield a field for each form of a schema. `shared` is the union that it is a member of."""
    schema = _followed(given)
    recursive, above = any(each is schema for each in place.above), (*place.above, schema)
    own = text_or_none(_as_dict(given).get("description") or schema.get("description"))
    place = place._replace(above=above, description=place.description or own)
    # Properties beside a `$ref` add to those of its target.
    for outer in (_as_dict(given), shared or {}):
        if outer is not above[-1] and (added := _all_properties(outer)):
            schema = schema | {
                "properties": added | schema.get("properties", {}),
                "required": [*_required(outer), *_required(schema)],
            }
    kind, label = _kind(schema), label or _label(schema)
    path = f"{place.path}.[type={kind if kind in ('map', 'union') else label}]"
    if kind == "map" and not recursive:
        inside = place._replace(path=path, holder=place.holder or "map")
        yield from _fields(schema["additionalProperties"], inside)
        return
    field = Field(
        joined(path, place.name),
        place.holder or _TYPES.get(kind, "null"),
        f"map<{label}>" if place.holder == "map" else label,
        nullable=not place.required or "null" in _declared(schema),
        description=place.description,
        recursive=recursive,
    )
    if recursive:
        yield field
    elif kind == "union":
        yield from _union(schema, place, field)
    elif kind == "object" and not place.name:
        yield from _properties(schema, path, above)
    else:
        if kind in ("object", "array"):
            children = _properties if kind == "object" else _items
            field.children = partial(children, schema, field.path, above)
        yield field


def _required(schema: Json) -> list[str]:
    return names if isinstance(names := schema.get("required"), list) else []


def _all_properties(schema: Json) -> Json:
    """Return an object's properties, and then those that it has only under some condition."""
    found: Json = {}
    waiting, seen = [schema], set[int]()
    for node in waiting:
        if id(node) not in seen:
            seen.add(id(node))
            found |= {k: v for k, v in node.get("properties", {}).items() if k not in found}
            dependents = _as_dict(node.get("dependentSchemas") or node.get("dependencies"))
            branches = (node.get("then"), node.get("else"), *dependents.values())
            waiting += [_followed(each) for each in branches if isinstance(each, dict)]
    return found


def _properties(schema: Json, path: str, above: tuple[Json, ...]) -> Iterator[Field]:
    for name, each in _all_properties(schema).items():
        yield from _fields(each, _Place(path, name, name in _required(schema), above))


def _items(schema: Json, path: str, above: tuple[Json, ...]) -> Iterator[Field]:
    first = schema.get("prefixItems", [])
    items = schema.get("items", [] if first else {"type": "string"})
    for each in [*first, *(items if isinstance(items, list) else [items])]:
        if each is False:
            continue
        name = _followed(each).get("title") or _kind(_followed(each))
        yield from _fields(each, _Place(path, name, above=above))


def _union(schema: Json, place: _Place, field: Field) -> Iterator[Field]:
    members = [member for key in _COMBINATIONS for member in schema.get(key) or ()]
    items = {key: schema[key] for key in ("items", "prefixItems") if key in schema}
    members = members or [{"type": each} | items for each in _declared(schema)]
    if not place.name and len(members) == 1:
        yield from _fields(members[0], place, shared=schema)
        return
    field.nullable |= any("null" in _declared(_followed(each)) for each in members)
    if place.name:
        yield field
    inside = place._replace(
        path=f"{place.path}.[type=union]",
        required=not field.nullable,
        holder=place.holder or "union",
    )
    for number, member in enumerate(members):
        label = _label(_followed(member))
        yield from _fields(
            member, inside, f"union_{number}" if label == "object" else label, schema
        )
