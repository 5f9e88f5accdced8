"""Narrows down by the index which assets a `Match` may pick, so that few have to be loaded."""

import re
from collections.abc import Iterator
from functools import cache, cached_property, partial
from itertools import compress

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.api.context import Context
from ingest.catalog.index.entries import PARENT
from ingest.catalog.index.postings import ids_of, sets_starting, union
from ingest.catalog.read.assets import representatives
from ingest.catalog.read.filters import listed
from ingest.catalog.read.names import FACET_OF_TYPE
from ingest.catalog.store.bulk import fetch_rows
from ingest.config.match import Match, has_label, platform_name, with_broader, with_containers
from ingest.model.urn import dataset_name

_DATASETS = "SELECT id, urn FROM entity WHERE urn > 'urn:li:dataset:' AND urn < 'urn:li:dataset;'"


class Shortlists:
    """Gives for a `Match` all the live assets that it picks, and perhaps some more.

    Only datasets are narrowed down. The rest are few, and their names are not in their URNs.
    """

    def __init__(self, connection: Connection, ctx: Context) -> None:
        self._connection, self._ctx = connection, ctx
        self._listed = listed(connection)
        self._sets = cache(partial(sets_starting, connection))

    def of(self, match: Match) -> BitMap:
        """Return the ids of the entities that stand for those assets."""
        assets = [entity.name for entity in self._ctx.types.entities.values() if entity.asset]
        covered = self._listed & ids_of(self._connection, "type", *match.entity_types or assets)
        datasets = covered & self._sets("type").get("dataset", BitMap())
        possible = (covered - datasets) | BitMap.intersection(datasets, datasets, *self._by(match))
        # A warning about one that picks nothing names what it was tried on.
        return possible | (datasets or covered)[:1]

    def _by(self, match: Match) -> Iterator[BitMap]:
        """Yield for each condition that the index knows of the assets which may meet it."""
        ctx = self._ctx
        if match.urn:
            yield self._fitting(re.compile(match.urn), [*self._urns.values()])
        if match.name:
            yield self._fitting(re.compile(match.name, re.IGNORECASE), self._names)
        if platforms := {*map(platform_name, match.platform)}:
            yield union(
                ids for name, ids in self._sets("platform").items() if name.lower() in platforms
            )
        if places := {*map(str.lower, match.container)}:
            inside = self._sets(PARENT, "urn:li:container:").items()
            yield union(ids for urn, ids in inside if places & with_containers(urn, ctx))
        for kind, wanted in match._labels:
            yield union(
                ids
                for urn, ids in self._sets(FACET_OF_TYPE[kind]).items()
                if has_label(with_broader([urn], kind, ctx), wanted, kind, ctx)
            )

    @cached_property
    def _urns(self) -> dict[int, str]:
        return dict(fetch_rows(self._connection, _DATASETS))

    @cached_property
    def _names(self) -> list[str]:
        return [*map(dataset_name, self._urns.values())]

    def _fitting(self, regex: re.Pattern[str], texts: list[str]) -> BitMap:
        ids = BitMap(compress(self._urns, map(regex.match, texts)))
        return representatives(self._connection, ids)
