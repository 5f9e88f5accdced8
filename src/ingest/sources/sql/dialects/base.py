"""What each dialect has to answer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from sqlalchemy import Connection

from ingest.relational import Kind, Table


class SystemCatalog(ABC):
    """Asks a database's own catalog, on one connection."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @abstractmethod
    def schemas(self) -> dict[str, str | None]:
        """Return each schema that is not the system's own, with its comment."""

    @abstractmethod
    def relations(self, schema: str) -> dict[str, Kind]:
        """Return the kind of each table and view in a schema."""

    @abstractmethod
    def describe(self, schema: str, relations: Mapping[str, Kind]) -> dict[str, Table]:
        """Return those relations that still exist, in as few queries as the database allows."""
