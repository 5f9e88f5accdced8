"""Finds and opens the catalogs that a project's recipes write to."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from pydantic import ValidationError

from ingest.api.errors import ConfigError
from ingest.catalog import Catalog, LocalCatalog, Location, catalog_location
from ingest.pipeline.lookup import ALIASES
from ingest.pipeline.project.loading import Project, ProjectRecipe
from ingest.pipeline.recipe import sink_section

if TYPE_CHECKING:
    from ingest.datahub.config import ServerConfig


def catalog_of(recipe: ProjectRecipe, named: str | None) -> "Location | ServerConfig | None":
    """Return the catalog or the server that a recipe writes to, if its sink names one."""
    try:
        named = named or (recipe.project.catalog() if recipe.project else None)
        sink = sink_section(recipe.outline.sections.get("sink"), named)
        options = sink.get("config") or {} if isinstance(sink, dict) else None
        if not isinstance(options, dict):
            return None
        kind = str(sink.get("type"))
        if kind == "catalog":
            return catalog_location(str(options.get("url") or named or ""))
        if ALIASES.get(("sink", kind), kind) != "datahub-rest":
            return None
        from ingest.datahub.config import ServerConfig

        known = {key: value for key, value in options.items() if key in ServerConfig.model_fields}
        return ServerConfig.model_validate(known)
    except (ConfigError, ValidationError):
        # The recipe fails as it is loaded, and says why.
        return None


def catalogs_of(project: Project, named: str | None) -> "list[Location | ServerConfig]":
    """Return each catalog and each server that a project writes to."""
    found = filter(None, (catalog_of(recipe, named) for recipe in project.recipes))
    return [*{address_of(catalog): catalog for catalog in found}.values()]


def address_of(catalog: "Location | ServerConfig") -> Location | str:
    """Return what `--catalog` would call it, without any secret."""
    return catalog if isinstance(catalog, Location) else catalog.server


@contextmanager
def opened(catalog: "Location | ServerConfig") -> Iterator[Catalog | None]:
    """Open a catalog, and create it if need be. For a DataHub server, give None."""
    if isinstance(catalog, Location):
        with LocalCatalog.open(catalog, create=True) as local:
            yield local
        return
    from ingest.datahub.client import Client
    from ingest.remote import RemoteCatalog

    with closing(Client(catalog)) as client:
        client.handshake()
        with RemoteCatalog(client) as remote:
            yield remote if client.is_ours else None
