"""Reads what an asset or its column shows of the things that people can edit."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from sqlalchemy import Connection

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog.curate.draft import Draft, EditRequest
from ingest.catalog.index.current import Current
from ingest.catalog.index.entries import short_name
from ingest.catalog.index.inheritance.loading import Loader
from ingest.catalog.index.inheritance.marks import Mark
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.filters import REFERENCE_FACETS
from ingest.catalog.read.names import LABEL_TYPES, find, no_column, referred_to
from ingest.catalog.read.old_names import present_column
from ingest.catalog.replay.facts import deprecation_details
from ingest.model import Json
from ingest.model.discussion import is_discussion
from ingest.model.field_paths import simple_path
from ingest.model.links import column_of
from ingest.model.propagation import STOPPED
from ingest.model.registry import values_at
from ingest.model.urn import entity_type_of

_NOTES, _SCHEMA = "editableSchemaMetadata", "schemaMetadata"


class AssetLoader(Loader):
    """Also remembers aspects and column paths, since many views of a wide table may share it."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.aspects = cache(self._aspects)
        self._paths = cache(self._paths_by_name)

    def column_path(self, row: Current, typed: str, only_removes: bool) -> str | None:
        """Return the path of the one column of an entity that a typed name means."""
        alike = self._paths(row, only_removes).get(simple_path(typed).lower(), [])
        if exact := [path for path in alike if typed in (path, simple_path(path))]:
            return exact[0]
        return alike[0] if len({*map(simple_path, alike)}) == 1 else None

    def _aspects(self, row: Current) -> Json:
        return bodies_of(self.connection, [row])[row.urn]

    def _paths_by_name(self, row: Current, with_notes: bool) -> dict[str, list[str]]:
        paths: list[str] = values_at(self.aspects(row), f"{_SCHEMA}.fields.fieldPath")
        if with_notes:
            # Notes outlast their column.
            paths += values_at(self.aspects(row), f"{_NOTES}.editableSchemaFieldInfo.fieldPath")
        found = defaultdict(list)
        for path in paths:
            found[simple_path(path).lower()].append(path)
        return found


class AssetView:
    """Holds the entities that requests concern: `main`, its siblings and a column's own entity."""

    def __init__(
        self, loader: AssetLoader, name: str, requests: Sequence[EditRequest], column: str | None
    ) -> None:
        connection = loader.connection
        if column == "":
            raise ConfigError("A column without a name cannot be edited.")
        row = find(connection, name, referred=True)
        if not row.exists and entity_type_of(row.urn) not in LABEL_TYPES:
            raise NotFoundError(f"{row.urn} is not in the catalog.")
        if is_discussion(row.urn):
            raise ConfigError("Threads and comments take no edits. Reply, or change the comment.")
        self._connection, self._loader = connection, loader
        self._load(row, column and present_column(connection, row.urn, column), requests)

    @property
    def column(self) -> str | None:
        return self.main.column and simple_path(self.main.column)

    @property
    def place(self) -> str:
        """The name of the entity, or of the column with its table's."""
        row = self.main.row
        return ".".join(filter(None, [row.label or short_name(row.urn), self.column]))

    def _load(self, row: Current, typed: str | None, requests: Sequence[EditRequest]) -> None:
        connection, loader = self._connection, self._loader
        (self._asset,) = loader.load_assets([row.id])
        rows = [row, *(each for each in self._asset.members if each.exists and each != row)]
        paths: dict[Current, str | None] = dict.fromkeys(rows)
        self._is_listed = True
        if typed is not None:
            removes = all(map(_takes_away, requests))
            paths = {r: p for r in rows if (p := loader.column_path(r, typed, removes))}
            self._is_listed = bool(paths)
            paths = paths or {row: self._unlisted_column(row, typed, requests)}
            name = simple_path(path := next(iter(paths.values())) or "")
            # A sibling may hold notes or a stop without listing the column.
            paths |= {each: path for each in rows if each not in paths}
            for each in self._asset.field_entities:
                if self._asset.key(column_of(each.urn).name) == self._asset.key(name):
                    paths[each] = None
        self.parts = [Draft(connection, r, loader.aspects(r), path) for r, path in paths.items()]
        self.main = self.parts[0]

    def shown(self, request: EditRequest) -> str | None:
        """Return the text that a request is about, or its item's role or label. None is absent."""
        if request.kind == "description":
            if not self.column:
                return self.main.description() or None
            return self._column_description() or None
        if request.kind == "deprecation":
            return deprecation_details(self._deprecation())
        if request.kind == "propagation":
            return self.main.mode()
        for part in self.parts:
            if part.shows(request._replace(detail=None), request.value):
                return part.detail(request.kind, request.value) or ""
        return "" if request.value in self._inherited() else None

    def _column_description(self) -> str:
        """Return a person's text for the column, or else a source's."""
        if not any(edit.path == "description" for edit in self.main.edits):
            return self._asset.descriptions.get(self._asset.key(self.column or ""), "")
        shown = [(part, part.aspects()) for part in self.parts]
        texts = [
            entry.get("description")
            for path in (f"{_NOTES}.editableSchemaFieldInfo", f"{_SCHEMA}.fields")
            for part, aspects in shown
            for entry in values_at(aspects, path)
            if part.column and simple_path(entry["fieldPath"]) == simple_path(part.column)
        ]
        return next(filter(None, texts), "")

    def _deprecation(self) -> Json | None:
        return next(filter(None, (part.deprecation() for part in self.parts)), None)

    def _inherited(self) -> dict[str, Mark]:
        column = simple_path(self.main.column or "")
        marks = self._loader.marks_of(self.main.row.urn).at(column)
        return {label: mark for label, mark in marks.items() if mark.hops}

    def _unlisted_column(self, row: Current, typed: str, requests: Sequence[EditRequest]) -> str:
        """Return a column that no schema lists. It takes only stops, and their ends."""
        marks, key = self._loader.marks_of(row.urn), self._asset.key(simple_path(typed))
        stops = self._asset.stops.get(key, ())

        def is_allowed(request: EditRequest) -> bool:
            if request.kind not in STOPPED:
                return False
            if request.remove:
                return key in marks.columns
            types = REFERENCE_FACETS[request.kind]
            return bool(stops) and referred_to(self._connection, request.value, *types) in stops

        if all(map(is_allowed, requests)):
            return marks.names.get(key, typed if stops else key)
        schema = self._loader.aspects(row)
        listed = map(simple_path, values_at(schema, f"{_SCHEMA}.fields.fieldPath"))
        raise no_column(row, typed, sorted({*listed, *self._asset.names.values()}))


def _takes_away(request: EditRequest) -> bool:
    return request.remove or (request.kind == "description" and not request.value.strip())
