"""Lays people's notes, siblings' columns and what is inherited over a schema."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection

from ingest.catalog.index.current import Current
from ingest.catalog.index.entries import short_name
from ingest.catalog.index.inheritance.loading import Loader
from ingest.catalog.read.cards import bodies_of, cards_of
from ingest.catalog.read.former_names import former_column_names
from ingest.catalog.read.inherited import ColumnMark, MarkReader
from ingest.catalog.replay.facts import deprecation_details
from ingest.model import Json
from ingest.model.field_paths import simple_path
from ingest.model.links import column_of
from ingest.model.registry import values_at

_MAX_INDENT = 6
_WITH_COLUMNS = ("schemaMetadata", "editableSchemaMetadata")


@dataclass
class SchemaColumn:
    """A column as people see it, with the descriptions and labels of all writers."""

    path: str
    type: str
    nullable: bool
    is_key: bool
    description: str = ""
    tags: list[str] = field(default_factory=list)
    terms: list[str] = field(default_factory=list)
    refers_to: str | None = None
    name: str = ""
    """Within its parent."""
    depth: int = 0
    inherited: list[ColumnMark] = field(default_factory=list)
    """None of them is among the above."""
    deprecation: str | None = None
    """If it is deprecated, what is said of that."""
    label_names: dict[str, str] = field(default_factory=dict)
    """What its tags and terms are called, by URN. The inherited ones are here too."""
    former_names: list[str] = field(default_factory=list)
    """The latest first."""

    @property
    def inherited_description(self) -> ColumnMark | None:
        return next((mark for mark in self.inherited if mark.kind == "description"), None)

    def matches(self, text: str) -> bool:
        """Return whether the text is in the column's names, type, description, tags or terms."""
        described = mark.value if (mark := self.inherited_description) else self.description
        texts = [self.path, self.type, described, *self.label_names.values(), *self.former_names]
        return text.casefold() in " ".join(texts).casefold()


def asset_columns(connection: Connection, row: Current) -> list[SchemaColumn]:
    """Return the columns of an entity and its siblings, with all that they have and inherit."""
    loader = Loader(connection)
    (asset,) = loader.load_assets([row.id])
    bodies = bodies_of(connection, asset.members, _WITH_COLUMNS)
    columns = columns_of(bodies.pop(row.urn), bodies.values())
    marks, reader = loader.marks_of(row.urn), MarkReader(loader)
    reader.fetch_paths([marks])
    for column in columns:
        column.description = asset.descriptions.get(asset.key(column.path), column.description)
        for mark in reader.at(marks, column.path):
            own = column.tags if mark.kind == "tag" else column.terms
            if mark.inherited:
                column.inherited.append(mark)
            elif mark.value not in own:
                own.append(mark.value)
    _name_labels(connection, columns)
    if former := former_column_names(connection, [member.urn for member in asset.members]):
        for column in columns:
            column.former_names = former.get(column.path.lower(), [])
    return columns


def _name_labels(connection: Connection, columns: list[SchemaColumn]) -> None:
    """Give the columns their labels' names, and take the deleted labels off them."""
    labelled = [column for column in columns if column.tags or column.terms or column.inherited]
    names = label_names(connection, {urn for column in labelled for urn in _labels(column)})
    for column in labelled:
        column.label_names = {urn: names[urn] for urn in _labels(column) if urn in names}
        column.tags = [urn for urn in column.tags if urn in names]
        column.terms = [urn for urn in column.terms if urn in names]
        column.inherited = [
            mark for mark in column.inherited if mark.kind == "description" or mark.value in names
        ]


def _labels(column: SchemaColumn) -> list[str]:
    inherited = (mark.value for mark in column.inherited if mark.kind != "description")
    return [*column.tags, *column.terms, *inherited]


def label_names(connection: Connection, urns: Collection[str]) -> dict[str, str]:
    """Return what these labels or owners are called, in their order, without the deleted ones."""
    cards = cards_of(connection, urns)
    live = (urn for urn in urns if urn not in cards or not cards[urn].deleted)
    return {urn: cards[urn].name if urn in cards else short_name(urn) for urn in live}


def columns_of(aspects: Json, siblings: Iterable[Json] = ()) -> list[SchemaColumn]:
    """Return an entity's columns and its siblings'. Its own description comes first."""
    keys, columns = {*values_at(aspects, "schemaMetadata.primaryKeys")}, dict[str, SchemaColumn]()
    for listed in values_at(aspects, "schemaMetadata.fields"):
        path, kind = simple_path(listed["fieldPath"]), next(iter(listed["type"]["type"]))
        native = listed["nativeDataType"] or kind.rpartition(".")[2].removesuffix("Type").lower()
        native = "unknown" if native.lower() == "null" else native
        is_key = bool(listed.get("isPartOfKey")) or path in keys
        column = SchemaColumn(
            path, native + _enum_values(listed), listed.get("nullable", True), is_key
        )
        _annotate(columns.setdefault(path, column), listed)
    for notes in values_at(aspects, "editableSchemaMetadata.editableSchemaFieldInfo"):
        if noted := columns.get(simple_path(notes["fieldPath"])):
            _annotate(noted, notes)
    for key in values_at(aspects, "schemaMetadata.foreignKeys"):
        for source in key["sourceFields"]:
            if referring := columns.get(column_of(source).name):
                referring.refers_to = key["foreignDataset"]
    for sibling in siblings:
        alike = {path.lower(): column for path, column in columns.items()}
        for other in columns_of(sibling):
            column = columns.get(other.path) or alike.get(other.path.lower(), other)
            column.description = column.description or other.description
            if column.deprecation is None:
                column.deprecation = other.deprecation
            column.tags = [*dict.fromkeys(column.tags + other.tags)]
            column.terms = [*dict.fromkeys(column.terms + other.terms)]
            columns[column.path] = column
    for column in columns.values():
        parent, _, last = column.path.rpartition(".")
        is_nested = parent in columns
        column.name = last if is_nested else column.path
        column.depth = min(columns[parent].depth + 1, _MAX_INDENT) if is_nested else 0
    return [*columns.values()]


def _enum_values(field: Json) -> str:
    """Return the values that a SQL source lists beside an enum's type, to show after it."""
    with suppress(KeyError, TypeError, ValueError):
        return f" ({', '.join(json.loads(field['jsonProps'])['enumValues'])})"
    return ""


def _annotate(column: SchemaColumn, notes: Json) -> None:
    column.description = notes.get("description") or column.description
    if "deprecation" in notes:
        column.deprecation = deprecation_details(notes["deprecation"])
    if "globalTags" in notes:
        column.tags = [*dict.fromkeys(column.tags + values_at(notes, "globalTags.tags.tag"))]
    if "glossaryTerms" in notes:
        column.terms = [*dict.fromkeys(column.terms + values_at(notes, "glossaryTerms.terms.urn"))]
