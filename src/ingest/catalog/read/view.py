"""A catalog as a run's plugins see it."""

from sqlalchemy import Connection, func, or_, select

from ingest.api.views import CatalogView, KnownDataset, Wanted
from ingest.catalog.index.current import Current, by_urn
from ingest.catalog.index.inheritance.marks import DESCRIPTION, load_marks
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.entities import find_dataset
from ingest.catalog.read.names import find_named
from ingest.catalog.store.database import Database
from ingest.catalog.store.tables import entity
from ingest.model import Json
from ingest.model.registry import Registry, values_at

PAGE_SIZE = 500

_DATASETS = "urn:li:dataset:"
_FROM_SOURCES = ("siblings", "upstreamLineage", "status")
"""Aspects that a dataset with no properties and no schema may have, and no annotation gives."""


class DatabaseView(CatalogView):
    """Answers each question in a transaction of its own."""

    def __init__(self, database: Database, types: Registry) -> None:
        self._database, self.types = database, types

    def find_dataset(self, urn: str) -> KnownDataset | None:
        with self._database.reading() as connection:
            return find_dataset(connection, urn)

    def datasets(self, keyword: str = "", after: str = "") -> list[KnownDataset]:
        with self._database.reading() as connection:
            return datasets_after(connection, keyword, after)

    def aspect(self, urn: str, name: str) -> Json | None:
        with self._database.reading() as connection:
            return present_aspect(connection, urn, name)

    def column_labels(self, urn: str) -> dict[str, list[str]]:
        with self._database.reading() as connection:
            return column_labels(connection, urn)

    def find(self, name: str, entity_type: str, start: str = "", end: str = "") -> str:
        with self._database.reading() as connection:
            return find_named(connection, Wanted(name, entity_type, start, end))


def present_aspect(connection: Connection, urn: str, name: str) -> Json | None:
    """Return the present body of one aspect of an entity."""
    found = bodies_of(connection, by_urn(connection, [urn]).values(), [name])
    return found.get(urn, {}).get(name)


def column_labels(connection: Connection, urn: str) -> dict[str, list[str]]:
    """Return the tags and terms of a dataset's columns, as `CatalogView.column_labels` does."""
    ids = [row.id for row in by_urn(connection, [urn]).values()]
    return {
        marks.name(key): labels
        for marks in load_marks(connection, ids).values()
        for key, own in marks.columns.items()
        if (labels := sorted(own.keys() - {DESCRIPTION}))
    }


def datasets_after(connection: Connection, keyword: str, after: str) -> list[KnownDataset]:
    """Return a page of the datasets, as `CatalogView.datasets` describes it."""
    c = entity.c
    is_described = or_(
        c.folded.is_not(None), *(c.aspects.contains(f'"{name}"') for name in _FROM_SOURCES)
    )
    query = select(entity).where(
        c.urn > max(after, _DATASETS),
        c.urn < "urn:li:dataset;",
        func.lower(c.urn).contains(keyword.lower(), autoescape=True),
        ~c.removed,
        is_described,
    )
    rows = [Current(*row) for row in connection.execute(query.order_by(c.urn).limit(PAGE_SIZE))]
    return [
        KnownDataset(
            urn,
            values_at(aspects, "schemaMetadata.fields.fieldPath")
            if "schemaMetadata" in aspects
            else None,
            siblings=tuple(values_at(aspects, "siblings.siblings")),
        )
        for urn, aspects in bodies_of(connection, rows, ("schemaMetadata", "siblings")).items()
    ]
