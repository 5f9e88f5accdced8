"""What a stream of documents shows of their fields, in bounded memory. It keeps no value."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

ANY_KEY = "\0"
"""It stands for the keys that are data. No real key can hold this character."""
MAX_FIELDS = 50_000
_MAX_KEYS = 2000
_MANY_KEYS = 50
_MANY_NUMBERS = 10
_LAYOUTS_KEPT = 200
_NUMBERS = ("int", "Int64", "Decimal128")
# Keys that are data wherever they stand: hashes, UUIDs, dates, addresses and long numbers; then
# numbers in groups as of phones and cards, bank accounts, signed tokens, and ids with a prefix.
_DATA = re.compile(
    r"[\da-f]{24,}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|\d{4}[-/]\d\d([-/]\d\d([T ].*)?)?"
    r"|[^@\s]+@[^@\s]+[._]\w+|\d+(\.\d+){3}|[+-]?\d{6,}"
    r"|\d\d?[-/.]\d\d?[-/.]\d{4}|\w+://.*|[\da-f]*(:[\da-f]*){2,}"
    r"|(?=(\D*\d){9})\+?[\d ().-]+|[a-z]{2}\d\d ?(?=(\D*\d){8})[a-z\d ]{11,38}|eyJ[\w=.-]{20,}"
    r"|[a-z]+[_:-]([\da-f]{24,}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12})",
    re.IGNORECASE,
)

_Layout = tuple[tuple[str, ...], tuple[type, ...]]


class Field:
    """A field, or the document itself. Documents in an array count as if in its place."""

    __slots__ = ("documents", "elements", "fields", "is_map", "layouts", "types")

    def __init__(self) -> None:
        self.types = Counter[type]()
        self.elements = Counter[type]()
        self.documents = 0
        self.fields: dict[str, Field] = {}
        self.is_map = False
        self.layouts: dict[_Layout, list[Any]] = {}

    @property
    def present(self) -> int:
        return self.types.total() - self.types[type(None)]


class Sample:
    """Counts documents' fields. Most repeat a layout of keys and types, which costs one look-up."""

    def __init__(self, documents: Iterable[dict[str, Any]]) -> None:
        self.root = Field()
        self.overflowed = False
        self._size = 0
        for document in documents:
            self._add_document(self.root, document)
        self._finish(self.root)

    def _add_document(self, field: Field, document: dict[str, Any]) -> None:
        layout = tuple(document), tuple(map(type, document.values()))
        entry = field.layouts.get(layout) or self._add_layout(field, layout)
        entry[0] += 1
        for key, inner, add in entry[2]:
            add(inner, document[key])

    def _add_array(self, field: Field, array: list[Any]) -> None:
        elements = field.elements
        for element in array:
            kind = type(element)
            elements[kind] += 1
            if kind is dict:
                self._add_document(field, element)
            elif kind is list:
                self._add_inner_array(field, element)

    def _add_inner_array(self, field: Field, array: list[Any]) -> None:
        for element in array:
            if type(element) is dict:
                self._add_document(field, element)
            elif type(element) is list:
                self._add_inner_array(field, element)

    def _add_layout(self, field: Field, layout: _Layout) -> list[Any]:
        """Its count, its fields, and how to go into those that hold more."""
        if len(field.layouts) >= _LAYOUTS_KEPT or len(layout[0]) > _MAX_KEYS:
            self._settle(field)
        fields = [self._field(field, key) for key in layout[0]]
        adders = {dict: self._add_document, list: self._add_array}
        deeper = [
            (key, inner, adders[kind])
            for key, kind, inner in zip(*layout, fields, strict=True)
            if kind in adders and inner is not field.fields.get(ANY_KEY)
        ]
        entry = field.layouts[layout] = [0, fields, deeper]
        return entry

    def _field(self, parent: Field, key: str) -> Field:
        if key not in parent.fields:
            is_full = self._size >= MAX_FIELDS
            self.overflowed |= is_full and not parent.is_map
            if is_full or parent.is_map or _DATA.fullmatch(key):
                key = ANY_KEY
        if key not in parent.fields:
            parent.fields[key] = Field()
            self._size += 1
        return parent.fields[key]

    def _settle(self, field: Field, *, last: bool = False) -> None:
        """Count the layouts into the fields, and see whether the keys are data."""
        for (_, kinds), (count, fields, _) in field.layouts.items():
            field.documents += count
            for kind, inner in zip(kinds, fields, strict=True):
                inner.types[kind] += count
        field.layouts.clear()
        if field is self.root or field.is_map:
            return
        if len(field.fields) > _MAX_KEYS or (last and _looks_like_a_map(field)):
            values = field.fields.pop(ANY_KEY, None) or Field()
            for key, inner in [*field.fields.items()]:
                # A name that most documents have is a field, whatever stands beside it.
                if key.isdigit() or inner.types.total() * 2 <= field.documents or not last:
                    values.types += field.fields.pop(key).types
                    self._size -= _size_of(inner)
            field.is_map = not field.fields
            field.fields[ANY_KEY] = values

    def _finish(self, field: Field) -> None:
        self._settle(field, last=True)
        for inner in field.fields.values():
            self._finish(inner)


def _size_of(field: Field) -> int:
    return 1 + sum(map(_size_of, field.fields.values()))


def _looks_like_a_map(field: Field) -> bool:
    uses = {key: inner.types.total() for key, inner in field.fields.items()}
    total = sum(uses.values())
    numbered = [count for key, count in uses.items() if key.isdigit()]
    of_data = uses.get(ANY_KEY, 0) + (sum(numbered) if len(numbered) >= _MANY_NUMBERS else 0)
    if of_data * 2 > total:
        return True
    # Many keys, each in few documents, and all with the same kind of value.
    kinds = Counter[type]()
    for inner in field.fields.values():
        for kind, count in inner.types.items():
            kinds[float if kind.__name__ in _NUMBERS else kind] += count
    nulls = kinds.pop(type(None), 0)
    is_sparse = len(uses) >= _MANY_KEYS and total * 10 <= len(uses) * field.documents
    return is_sparse and (max(kinds.values(), default=0) + nulls) * 10 >= total * 9
