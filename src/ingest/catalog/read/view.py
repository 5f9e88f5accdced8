"""A catalog as a run's plugins see it."""

from ingest.api.views import CatalogView, KnownDataset, Wanted
from ingest.catalog.index.current import by_urn
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.entities import find_dataset
from ingest.catalog.read.names import find_named
from ingest.catalog.store.database import Database
from ingest.model import Json
from ingest.model.registry import Registry


class DatabaseView(CatalogView):
    """Answers each question in a transaction of its own."""

    def __init__(self, database: Database, types: Registry) -> None:
        self._database, self.types = database, types

    def find_dataset(self, urn: str) -> KnownDataset | None:
        with self._database.reading() as connection:
            return find_dataset(connection, urn)

    def aspect(self, urn: str, name: str) -> Json | None:
        with self._database.reading() as connection:
            found = bodies_of(connection, by_urn(connection, [urn]).values(), [name])
        return found.get(urn, {}).get(name)

    def find(self, name: str, entity_type: str, start: str = "", end: str = "") -> str:
        with self._database.reading() as connection:
            return find_named(connection, Wanted(name, entity_type, start, end))
