"""What is known already, for runs whose sink is not the catalog."""

import re
from contextlib import ExitStack, closing
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from ingest.api.errors import ConfigError, IngestError, NotFoundError
from ingest.api.run import KnownDataset, Wanted
from ingest.catalog.location import is_missing, local_catalog
from ingest.model import Json

if TYPE_CHECKING:
    from ingest.catalog.database import Database
    from ingest.datahub.client import Client
    from ingest.datahub.config import ServerConfig


class LocalCatalog:
    """Reads the local catalog, if there is one, and only once a source asks."""

    def __init__(self, catalog: str | None) -> None:
        self._catalog = catalog
        self._resources = ExitStack()

    def find_dataset(self, urn: str) -> KnownDataset | None:
        if self._database is None:
            return None
        from ingest.catalog.reads import find_dataset

        with self._database.reading() as connection:
            return find_dataset(connection, urn)

    def aspect(self, urn: str, name: str) -> Json | None:
        if self._database is None:
            return None
        from ingest.catalog.reads import find_aspect

        with self._database.reading() as connection:
            return find_aspect(connection, urn, name)

    def find_named(self, wanted: Wanted) -> str:
        if self._database is None:
            raise NotFoundError(f"There is no catalog to look {wanted.name} up in.")
        from ingest.catalog.explore.names import find_named

        with self._database.reading() as connection:
            return find_named(connection, wanted)

    def close(self) -> None:
        self._resources.close()

    @cached_property
    def _database(self) -> "Database | None":
        location = local_catalog(self._catalog)
        if is_missing(location):
            return None
        from ingest.catalog.database import open_database

        return self._resources.enter_context(open_database(location))


class RemoteCatalog:
    """Reads a DataHub server, and connects only once it is asked."""

    def __init__(self, config: "ServerConfig") -> None:
        self._config = config
        self._resources = ExitStack()
        self.find_dataset = lru_cache(4096)(lambda urn: self._client.find_dataset(urn))

    def aspect(self, urn: str, name: str) -> Json | None:
        return self._client.aspect(urn, name)

    def named(self, entity_type: str, name: str) -> list[str]:
        return self._client.named(entity_type, name)

    def find_named(self, wanted: Wanted) -> str:
        from ingest.datahub.client import ServerError

        try:
            named = self.named(wanted.entity_type, wanted.name)
        except ServerError as error:
            # Any other error would be taken to mean that there is none.
            raise ConfigError(str(error)) from None
        found = [urn for urn in named if re.match(wanted.pattern, urn)]
        if len(found) != 1:
            kind = ConfigError if found else IngestError
            raise kind(f"{len(found) or 'No'} entities on the server are named {wanted.name}.")
        return found[0]

    def check(self) -> None:
        self._client.handshake()

    def close(self) -> None:
        self._resources.close()

    @cached_property
    def _client(self) -> "Client":
        from ingest.datahub.client import Client

        return self._resources.enter_context(closing(Client(self._config)))
