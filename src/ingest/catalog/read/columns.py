"""Lays people's notes, siblings' columns and what is inherited over a schema."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection

from ingest.catalog.index.current import Current
from ingest.catalog.index.inheritance.loading import Loader
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.inherited import ColumnMark, MarkReader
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

    @property
    def inherited_description(self) -> ColumnMark | None:
        return next((mark for mark in self.inherited if mark.kind == "description"), None)

    def matches(self, text: str) -> bool:
        """Return whether the text is in the column's path, type or description."""
        described = mark.value if (mark := self.inherited_description) else self.description
        return text.casefold() in f"{self.path} {self.type} {described}".casefold()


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
    return columns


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
    if "globalTags" in notes:
        column.tags = [*dict.fromkeys(column.tags + values_at(notes, "globalTags.tags.tag"))]
    if "glossaryTerms" in notes:
        column.terms = [*dict.fromkeys(column.terms + values_at(notes, "glossaryTerms.terms.urn"))]
