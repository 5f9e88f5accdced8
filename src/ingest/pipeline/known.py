"""Views of what is known already, for runs whose sink is not the catalog."""

import re
from contextlib import ExitStack, closing
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from ingest.api.errors import ConfigError, NotFoundError
from ingest.api.views import CatalogView, KnownDataset, Wanted
from ingest.catalog.store.location import is_missing, local_catalog
from ingest.model import Json

if TYPE_CHECKING:
    from ingest.datahub.client import Client
    from ingest.datahub.config import ServerConfig


class LocalView(CatalogView):
    """Reads the local catalog, if there is one, and opens it only once a plugin asks."""

    def __init__(self, catalog: str | None, resources: ExitStack) -> None:
        self._catalog, self._resources = catalog, resources

    def find_dataset(self, urn: str) -> KnownDataset | None:
        return self._view.find_dataset(urn)

    def datasets(self, keyword: str = "", after: str = "") -> list[KnownDataset]:
        return self._view.datasets(keyword, after)

    def aspect(self, urn: str, name: str) -> Json | None:
        return self._view.aspect(urn, name)

    def find(self, name: str, entity_type: str, start: str = "", end: str = "") -> str:
        return self._view.find(name, entity_type, start, end)

    @cached_property
    def _view(self) -> CatalogView:
        location = local_catalog(self._catalog)
        if is_missing(location):
            return CatalogView()
        from ingest.catalog.read.view import DatabaseView
        from ingest.catalog.store.opening import open_database

        return DatabaseView(self._resources.enter_context(open_database(location)), self.types)


class DataHubView(CatalogView):
    """Reads a DataHub server, and connects only once it is asked."""

    def __init__(self, config: "ServerConfig", resources: ExitStack) -> None:
        self._config, self._resources = config, resources
        self._find_dataset = lru_cache(4096)(lambda urn: self._client.find_dataset(urn))

    def find_dataset(self, urn: str) -> KnownDataset | None:
        return self._find_dataset(urn)

    def datasets(self, keyword: str = "", after: str = "") -> list[KnownDataset]:
        raise ConfigError("A DataHub server's tables cannot be matched by pattern. Name them.")

    def aspect(self, urn: str, name: str) -> Json | None:
        return self._client.aspect(urn, name)

    def find(self, name: str, entity_type: str, start: str = "", end: str = "") -> str:
        from ingest.datahub.client import ServerError

        try:
            named = self._client.named(entity_type, name)
        except ServerError as error:
            # Any other error would be taken to mean that there is none.
            raise ConfigError(str(error)) from None
        found = [u for u in named if re.match(Wanted(name, entity_type, start, end).pattern, u)]
        if len(found) != 1:
            kind = ConfigError if found else NotFoundError
            raise kind(f"{len(found) or 'No'} entities on the server are named {name}.")
        return found[0]

    def check(self) -> None:
        self._client.handshake()

    @cached_property
    def _client(self) -> "Client":
        from ingest.datahub.client import Client

        return self._resources.enter_context(closing(Client(self._config)))
