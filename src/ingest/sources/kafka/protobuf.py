"""The fields of a Protobuf schema."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from antlr4.error.ErrorListener import ErrorListener
from proto_schema_parser import ast
from proto_schema_parser.parser import Parser

from ingest import ColumnType
from ingest.sources.kafka.fields import Document, Field, Schema, SchemaError

# For each scalar: its name in a field's path, and its kind.
_SCALARS: dict[str, tuple[str, ColumnType]] = {
    **{f"{sign}int32": ("int", "number") for sign in ("", "u", "s")},
    **{f"{sign}int64": ("long", "number") for sign in ("", "u", "s")},
    **dict.fromkeys(("fixed32", "sfixed32"), ("int", "number")),
    **dict.fromkeys(("fixed64", "sfixed64"), ("long", "number")),
    "float": ("float", "number"),
    "double": ("double", "number"),
    "bool": ("bool", "boolean"),
    "string": ("string", "string"),
    "bytes": ("bytes", "bytes"),
}
# A registry has these built in, so a schema needs no reference to them.
_BUILT_IN_PACKAGES = ("google.protobuf.", "google.type.", "confluent.")
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
_BUILT_IN = {
    **{f"google.protobuf.{name}Value": f"{name.lower()} value" for name in _WRAPPED},
    "google.protobuf.Timestamp": "int64 seconds, int32 nanos",
    "google.protobuf.Duration": "int64 seconds, int32 nanos",
    "google.protobuf.Any": "string type_url, bytes value",
    "google.type.Date": "int32 year, int32 month, int32 day",
    "google.type.Decimal": "string value",
    "google.type.LatLng": "double latitude, double longitude",
    "google.type.Money": "string currency_code, int64 units, int32 nanos",
    "google.type.TimeOfDay": "int32 hours, int32 minutes, int32 seconds, int32 nanos",
    "confluent.type.Decimal": "bytes value, uint32 precision, int32 scale",
}
_BUILT_IN_ENUMS = ("google.protobuf.NullValue", "google.type.DayOfWeek", "google.type.Month")
_COMMENT = re.compile(r"""(?s)("(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+')|//[^\n]*+|/\*.*?\*/""")


class _Member(NamedTuple):
    name: str
    type: str
    cardinality: ast.FieldCardinality | None = None
    oneof: str | None = None


class _Strict(ErrorListener):  # type: ignore[misc]
    """Stops at a mistake, which the parser would print and step over."""

    def attach(self, recognizer: Any) -> None:
        recognizer.removeErrorListeners()
        recognizer.addErrorListener(self)

    def syntaxError(self, recognizer: Any, symbol: Any, line: int, *_: Any) -> None:
        raise SchemaError(f"it is not valid Protobuf at line {line}")


@lru_cache(256)
def _file(text: str) -> ast.File:
    attach = _Strict().attach
    # The parser takes a comment only between declarations.
    text = _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    return Parser(setup_lexer=attach, setup_parser=attach).parse(text.lstrip("\ufeff"))


def parse(document: Document, references: Mapping[str, Document], tags_key: str) -> Schema:
    """Parse a schema. Its fields are those of each message that no other message holds."""
    types = _Types()
    for reference in references.values():
        types.add_file(reference.text)
    own = types.add_file(document.text)
    roots, fields = types.roots(own), list[Field]()
    for root in roots:
        path = f".[type={root.replace('.', '_')}]"
        if len(roots) == 1:
            fields += types.fields(root, path, ())
        else:
            path += f".{root.rpartition('.')[2]}"
            children = partial(types.fields, root, path, ())
            fields.append(Field(path, "record", root, children=children))
    return Schema(fields, own)


class _Types:
    """Holds the messages and enums of some files, by their full names."""

    def __init__(self) -> None:
        self._enums = set(_BUILT_IN_ENUMS)
        self._messages = {
            name: [_Member(own, type) for type, own in map(str.split, members.split(","))]
            for name, members in _BUILT_IN.items()
        }

    def add_file(self, text: str) -> list[str]:
        """Learn a file's types, and return the names of its messages."""
        file = _file(text)
        package = next((e.name for e in file.file_elements if isinstance(e, ast.Package)), "")
        return [*self._add_types(file.file_elements, package, file.syntax == "proto3")]

    def _add_types(self, elements: Sequence[object], scope: str, is_proto3: bool) -> Iterator[str]:
        for each in elements:
            if isinstance(each, ast.Enum):
                self._enums.add(f"{scope}.{each.name}".lstrip("."))
            elif isinstance(each, ast.OneOf):
                yield from self._add_types(each.elements, scope, is_proto3)
            elif isinstance(each, ast.Message | ast.Group):
                name = f"{scope}.{each.name}".lstrip(".")
                self._messages[name] = [*self._members(each.elements, name, is_proto3)]
                yield name
                yield from self._add_types(each.elements, name, is_proto3)

    def _members(
        self, elements: Sequence[object], scope: str, is_proto3: bool, oneof: str | None = None
    ) -> Iterator[_Member]:
        """Yield a message's fields as the compiler has them, which DataHub's paths follow."""
        for each in elements:
            if isinstance(each, ast.OneOf):
                yield from self._members(each.elements, scope, is_proto3, each.name)
            elif isinstance(each, ast.Group):
                yield _Member(each.name.lower(), each.name, each.cardinality, oneof)
            elif isinstance(each, ast.MapField):
                entry = "".join(w[:1].upper() + w[1:] for w in each.name.split("_")) + "Entry"
                pair = [_Member("key", each.key_type), _Member("value", each.value_type)]
                self._messages[f"{scope}.{entry}"] = pair
                yield _Member(each.name, entry, ast.FieldCardinality.REPEATED)
            elif isinstance(each, ast.Field):
                is_optional = is_proto3 and each.cardinality == ast.FieldCardinality.OPTIONAL
                own = f"_{each.name}" if is_optional else oneof
                yield _Member(each.name, each.type, each.cardinality, own)

    def _resolve(self, name: str, scope: str) -> str:
        """Return the full name of a type, looking from the innermost scope outwards."""
        if name in _SCALARS:
            return name
        parts = [] if name.startswith(".") else scope.split(".")
        name = name.lstrip(".")
        for length in range(len(parts), -1, -1):
            full = ".".join([*parts[:length], name])
            if full in self._messages or full in self._enums:
                return full
        if name.startswith(_BUILT_IN_PACKAGES):
            return name
        raise SchemaError(f"the type {name} is not defined")

    def _held_by(self, messages: Iterable[str]) -> set[str]:
        """Return the types that these messages hold, at any depth."""
        found, waiting = set[str](), [*messages]
        while waiting:
            message = waiting.pop()
            held = {self._resolve(m.type, message) for m in self._messages.get(message, ())}
            waiting += held - found
            found |= held
        return found

    def roots(self, messages: list[str]) -> list[str]:
        """Return those that no other holds. Of some that hold each other, the first counts."""
        held = self._held_by(messages)
        roots = [each for each in messages if each not in held]
        reached = self._held_by(roots)
        for each in messages:
            if each in held and each not in reached:
                inside = self._held_by([each])
                roots = [*(root for root in roots if root not in inside), each]
                reached |= inside
        return roots

    def fields(self, message: str, path: str, above: tuple[str, ...]) -> Iterator[Field]:
        members, above = self._messages.get(message, []), (*above, message)
        for member in members:
            if member.oneof:
                union = f"{path}.[type=union].{member.oneof}"
                choices = [m for m in members if m.oneof == member.oneof]
                if member is choices[0]:
                    children = partial(map, partial(self._field, union, above), choices)
                    yield Field(union, "union", "oneof", nullable=True, children=children)
            else:
                yield self._field(path, above, member)

    def _field(self, path: str, above: tuple[str, ...], member: _Member) -> Field:
        type = self._resolve(member.type, above[-1])
        label, kind = _SCALARS.get(type) or (type.replace(".", "_"), "record")
        if type in self._enums:
            label, kind = "enum", "enum"
        if member.cardinality == ast.FieldCardinality.REPEATED:
            path, kind = f"{path}.[type=array]", "array"
        nullable = member.cardinality != ast.FieldCardinality.REQUIRED
        field = Field(f"{path}.[type={label}].{member.name}", kind, type, nullable)
        field.recursive = type in above
        if not field.recursive:
            field.children = partial(self.fields, type, field.path, above)
        return field
