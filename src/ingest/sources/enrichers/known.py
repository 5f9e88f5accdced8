"""Looks up the entities and columns that a YAML file names, among those that are known."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from ingest import (
    Context,
    KnownDataset,
    Namer,
    NotFoundError,
    dataset_name,
    entity_type_of,
    is_urn,
    spellings,
    split_urn,
    unescape,
    values_at,
)
from ingest.sources.enrichers.names import present_urn
from ingest.sources.enrichers.patterns import NamePattern

_DBT = "urn:li:dataset:(urn:li:dataPlatform:dbt,"
_LABELS = ("tag", "glossaryTerm", "domain", "corpuser", "corpGroup")
_FROM_SOURCES = ("status", "dataPlatformInstance", "subTypes", "siblings", "upstreamLineage")


class Scope(NamedTuple):
    """Narrows down the tables that names and patterns mean."""

    platform: str | None
    instance: str | None
    env: str | None

    @property
    def namer(self) -> Namer | None:
        return Namer(self.platform, self.env or "PROD", self.instance) if self.platform else None

    @property
    def ends(self) -> tuple[str, str]:
        """Return how the tables' URNs start and end."""
        return self.namer.ends()[0] if self.namer else "", f",{self.env})" if self.env else ""


class Known:
    """Finds what a source has described. A miss raises `NotFoundError`, and a tie `ConfigError`."""

    def __init__(self, ctx: Context) -> None:
        self._ctx, self._catalog = ctx, ctx.catalog
        self.is_complete = ctx.run.target == "catalog" or ctx.datahub is not None
        """It is the destination that is asked, so what it lacks would be made up."""
        self._datasets = cache(lambda keyword: [*self._listing(keyword)])

    def table(self, name: str, scope: Scope) -> KnownDataset:
        """Return the table that a name or a URN means."""
        if is_urn(name):
            if self._ctx.types.check_urn(name) != "dataset":
                raise ValueError("that is not a table's URN. Put it under `entities`")
            return self._table_at(name)
        misses = []
        for spelling in spellings(name):
            try:
                return self._table_at(self._catalog.find(spelling, "dataset", *scope.ends))
            except NotFoundError as error:
                misses.append(error)
        if scope.namer:
            with suppress(NotFoundError):
                return self._table_at(scope.namer.urn_of(name))
        raise misses[0]

    def matching(self, pattern: NamePattern, scope: Scope) -> list[KnownDataset]:
        """Return the live tables that fit, dbt's nodes included."""
        start, end = scope.ends
        return [
            table
            for table in self._datasets(pattern.keyword)
            if table.urn.startswith(start) and table.urn.endswith(end)
            if pattern.matches(unescape(dataset_name(table.urn)))
        ]

    def columns(self, table: KnownDataset) -> list[str]:
        """Return a table's field paths, or those of its dbt node if only that has any."""
        if table.columns is not None:
            return table.columns
        siblings = values_at(self._catalog.aspect(table.urn, "siblings"), "siblings")
        nodes = map(self._catalog.find_dataset, siblings)
        return next((node.columns for node in nodes if node and node.columns), [])

    def entity(self, urn: str) -> str:
        """Return a URN of any type, once it is checked."""
        entity_type = self._ctx.types.check_urn(urn)
        if entity_type == "dataset":
            return self._table_at(urn).urn
        if entity_type == "schemaField":
            raise ValueError(f"put it under the `columns` of {split_urn(urn)[1][0]}")
        urn = present_urn(self._ctx, urn)
        if self.is_complete and entity_type not in _LABELS and not self._is_described(urn):
            raise NotFoundError(f"No source has described {urn}.")
        return urn

    def is_deleted(self, urn: str) -> bool:
        """Return whether an entity is soft-deleted."""
        return bool((self._catalog.aspect(urn, "status") or {}).get("removed"))

    def _table_at(self, urn: str) -> KnownDataset:
        table = next(filter(None, map(self._catalog.find_dataset, spellings(urn))), None)
        urn = table.urn if table else urn
        if (present := present_urn(self._ctx, urn)) != urn:
            urn, table = present, self._catalog.find_dataset(present)
        if table:
            return table
        if self.is_complete and not self._is_described(urn):
            raise NotFoundError(f"No source has described {urn}.")
        return KnownDataset(urn, None)

    def _is_described(self, urn: str) -> bool:
        """Return whether it has more than annotations, which may be all ours from the last run."""
        entity_type = entity_type_of(urn)
        own = (
            name
            for name, aspect in self._ctx.types.aspects.items()
            if name.startswith(entity_type) or entity_type in (aspect.entities or ())
        )
        return any(self._catalog.aspect(urn, name) is not None for name in (*_FROM_SOURCES, *own))

    def _listing(self, keyword: str) -> Iterator[KnownDataset]:
        after = ""
        while page := self._catalog.datasets(keyword, after):
            yield from page
            after = page[-1].urn


def one_of_each_asset(tables: list[KnownDataset]) -> list[KnownDataset]:
    """Leave out a dbt node whose table is there too, or that table if only the node has columns."""
    by_urn, spare = {table.urn: table for table in tables}, set()
    for node in (table for table in tables if table.urn.startswith(_DBT)):
        for table in filter(None, map(by_urn.get, node.siblings)):
            if not table.urn.startswith(_DBT):
                spare.add(table.urn if table.columns is None else node.urn)
    return [table for table in tables if table.urn not in spare]
