"""What a run may read of the catalog, and of its own pipeline's past."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from ingest.api.errors import NotFoundError
from ingest.model import Json
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.registry import Registry

Listed = tuple[str, str | None]
"""A URN, and that of its container."""


@dataclass(frozen=True)
class KnownDataset:
    """A dataset that a catalog has."""

    urn: str
    columns: list[str] | None
    """Field paths in the schema's order, or None if it has no schema."""
    plain: bool = False
    """A listing of its database shows it to be one table, and not a family of shards."""
    siblings: tuple[str, ...] = ()
    """The URNs of its dbt node, or of a node's table. Only `CatalogView.datasets` gives them."""
    borrowed: bool = False
    """No source describes the table, and these are the columns of its dbt node."""


class Wanted(NamedTuple):
    """An entity by its name, with the start and the end of its URN."""

    name: str
    entity_type: str
    start: str = ""
    end: str = ""

    @property
    def pattern(self) -> str:
        start = self.start or f"urn:li:{self.entity_type}:"
        return rf"(?s){re.escape(start)}.*{re.escape(self.end)}$"


class CatalogView:
    """Reads a catalog or a DataHub server. This base class is the view of an empty one."""

    types: Registry = BUILT_IN_TYPES
    """The entity types and aspects that it knows."""

    def __init__(self, types: Registry = BUILT_IN_TYPES) -> None:
        self.types = types

    def find_dataset(self, urn: str) -> KnownDataset | None:
        """Return the dataset with this URN, or else the only one that differs just by case."""
        return None

    def datasets(self, keyword: str = "", after: str = "") -> list[KnownDataset]:
        """Return a page of the live datasets that sources describe, in the order of their URNs.

        Each URN holds `keyword`, in any case of its ASCII letters, and comes after `after`.
        """
        return []

    def aspect(self, urn: str, name: str) -> Json | None:
        """Return the present body of one aspect of an entity."""
        return None

    def find(self, name: str, entity_type: str, start: str = "", end: str = "") -> str:
        """Return the URN of the one entity with this name, whose URN starts and ends so.

        Raises `NotFoundError` if there is none, and `ConfigError` if there are several.
        """
        raise NotFoundError(f"There is no catalog to look {name} up in.")


class PipelinePast:
    """Reads what a pipeline's earlier runs have left. This base class is that of a new one."""

    def load_state(self) -> Json:
        return {}

    def listed_after(self, after: str) -> list[Listed]:
        """Return a page of what the pipeline lists so far, in the order of URNs."""
        return []
