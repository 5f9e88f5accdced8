"""What the three kinds of schema have in common: a document, and the tree of its fields."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ingest import ColumnType

MAX_FIELDS = 10_000


class SchemaError(Exception):
    """Says why one schema cannot be fetched or understood."""


class Document(NamedTuple):
    """Holds one version of a subject."""

    subject: str
    format: str
    text: str


@dataclass
class Field:
    """Describes a field. `path` is DataHub's, without the marks of the version and the key."""

    path: str
    type: ColumnType
    native_type: str
    nullable: bool = False
    description: str | None = None
    tags: Sequence[str] = ()
    recursive: bool = False
    children: Callable[[], Iterable["Field"]] = tuple
    """Makes the fields inside it. Types that share types may have millions in all."""


@dataclass
class Schema:
    """Describes a parsed document. `names` are the full names of the records that it is for."""

    fields: list[Field]
    names: Sequence[str] = ()
    description: str | None = None
    tags: Sequence[str] = field(default_factory=list)


def flatten(top: Iterable[Field]) -> tuple[list[Field], bool]:
    """Return each field before those inside it, and whether the deepest had to be left out."""
    inside: dict[str | None, list[Field]] = {}
    waiting: deque[tuple[str | None, Iterable[Field]]] = deque([(None, top)])
    seen = set[str]()
    is_cut, room = False, MAX_FIELDS
    while waiting and not is_cut:
        parent, fields = waiting.popleft()
        for each in fields:
            if is_cut := not room:
                break
            room -= 1
            # Two forms in a union may have one path, which then holds the fields of both.
            if each.path not in seen:
                seen.add(each.path)
                inside.setdefault(parent, []).append(each)
            waiting.append((each.path, each.children()))

    def in_order(parent: str | None) -> Iterator[Field]:
        for each in inside.get(parent, ()):
            yield each
            yield from in_order(each.path)

    return [*in_order(None)], is_cut


def joined(path: str, name: str | None) -> str:
    return f"{path}.{name}" if name else path


def text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) else None
